use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Check;
use crate::cluster::{Form, Path, View};
use crate::input::names::{CrdName, Label};
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Proof};
use crate::probe::{Memory, served};
use crate::rules::grants::{CRDS, Grants, LIST, Need, READ, SERVER_IDENTITY};
use crate::rules::kinds::{GroupResource, api_version};

/// The CRD is established, and every API server serves it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Crd {
    /// Its plural and group, such as `certificates.cert-manager.io`.
    name: CrdName,
    /// A version that must be served. Without it, all that the CRD marks as served.
    version: Option<Label>,
}

impl Crd {
    async fn prove(&self, view: &View, memory: &Memory) -> Look {
        let unserved =
            |why: &str| Finding::new(Cause::KindNotServed, format!("CRD {} {why}", self.name));
        let definition = view.definition(&GroupResource::named(&self.name)).await?;
        let definition = definition.ok_or_else(|| unserved("does not exist"))?;
        let is_wanted =
            |version: &&str| self.version.as_deref().is_none_or(|wanted| wanted == *version);
        let versions: Vec<&str> = definition.served_versions().filter(is_wanted).collect();
        if versions.is_empty() {
            return Err(unserved(&format!(
                "does not serve {}",
                self.version.as_deref().unwrap_or("any version")
            )));
        }
        let wanted: Vec<_> = versions.iter().map(|&version| (&*definition, version)).collect();
        served::everywhere(view, memory, &wanted).await?;
        for version in &versions {
            let GroupResource { group, plural } = definition.resource();
            let objects = Path::collection(&api_version(&group, version), None, &plural);
            match view.api.list_by::<IgnoredAny>(1, 0, &objects, Form::MetadataList).await {
                Err(finding) if finding.cause == Cause::ApiUnavailable => {
                    let finding = unserved(&format!(
                        "cannot be listed in {version}: {}",
                        finding.observation()
                    ));
                    return Err(finding.with_fix("Check its conversion webhook"));
                }
                // Without the right to list them, discovery is all there is to go by.
                Err(finding) if finding.cause != Cause::ReadForbidden => return Err(finding),
                _ => {}
            }
        }
        Ok(Proof::of(format!("established, and served in {}", versions.join(", "))))
    }
}

impl Check for Crd {
    fn label(&self) -> String {
        format!("Crd {}", self.name)
    }

    fn look<'a>(&'a self, scene: &'a Scene, memory: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(&scene.view, memory))
    }

    fn needs() -> Vec<Need> {
        vec![Need::Named(READ, CRDS, "{Name}"), Need::All(LIST, "{Name}"), SERVER_IDENTITY]
    }

    fn access(&self, grants: &mut Grants) {
        grants.fill(&Self::needs(), &[("Name", Some(&self.name))]);
    }
}
