use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use crate::input::names::{CrdName, Label};
use crate::model::{Cause, Evaluation, Finding, Proof};
use crate::requirements::{Context, Listable, Served};
use crate::rules::grants::{CRDS, Grants, LIST, Need, READ, SERVER_IDENTITY};
use crate::rules::kinds::GroupResource;

/// The CRD is established, and every API server serves it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Crd {
    /// Its plural and group, such as `certificates.cert-manager.io`.
    name: CrdName,
    /// A version that must be served. Without it, all that the CRD marks as served.
    version: Option<Label>,
}

impl Check for Crd {
    fn label(&self) -> String {
        format!("Crd {}", self.name)
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let unserved =
                |why: &str| Finding::new(Cause::KindNotServed, format!("CRD {} {why}", self.name));
            let definition = context.reader().definition(&GroupResource::named(&self.name)).await?;
            let definition = definition.ok_or_else(|| unserved("does not exist"))?;
            let wanted = self.version.as_deref();
            let versions =
                definition.served_versions().filter(|it| wanted.is_none_or(|wanted| wanted == *it));
            let versions: Vec<&str> = versions.collect();
            if versions.is_empty() {
                return Err(unserved(&format!(
                    "does not serve {}",
                    wanted.unwrap_or("any version")
                )));
            }
            definition.established()?;
            for &version in &versions {
                context.require(Served {
                    definition: Rc::clone(&definition),
                    version: version.into(),
                });
                context.require(Listable {
                    definition: Rc::clone(&definition),
                    version: version.into(),
                });
            }
            Ok(Proof::of(format!("established, and served in {}", versions.join(", "))))
        })
    }

    fn needs() -> Vec<Need> {
        vec![Need::Named(READ, CRDS, "{Name}"), Need::All(LIST, "{Name}"), SERVER_IDENTITY]
    }

    fn access(&self, grants: &mut Grants) {
        grants.fill(&Self::needs(), &[("Name", Some(&self.name))]);
    }
}
