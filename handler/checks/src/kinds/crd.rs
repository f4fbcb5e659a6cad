use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use crate::requirements::{Context, Listable, Served};
use client::kube::Error;
use model::input::names::{CrdName, Label};
use model::rules::grants::{API_SERVICES, CRDS, Grants, LIST, Need, READ, SERVER_IDENTITY};
use model::rules::kinds::GroupResource;
use model::{Cause, Evaluation, Finding, Proof};

/// Every API server serves the kind, whether from an established CRD or from an aggregated API.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Crd {
    /// Its plural and group, such as `certificates.cert-manager.io`.
    name: CrdName,
    /// A version that must be served. Without it, all that the CRD marks as served.
    version: Option<Label>,
}

impl Crd {
    fn unserved(&self, why: &str) -> Finding {
        Finding::new(Cause::KindNotServed, format!("CRD {} {why}", self.name))
    }

    /// Whoever waits for a kind cannot know how it will be served.
    async fn without_definition(&self, context: &Context, resource: GroupResource) -> Evaluation {
        let (reader, wanted) = (context.reader(), self.version.as_deref());
        let is_wanted = |version: &str| wanted.is_none_or(|wanted| wanted == version);
        // APIServices can be watched, and discovery can only be polled.
        let mut versions = match reader.api_services().await {
            Ok(mut all) => {
                all.retain(|it| {
                    it.service.is_some() && it.group == resource.group && is_wanted(&it.version)
                });
                all.iter().try_for_each(|registered| registered.available())?;
                all.iter().map(|registered| registered.version.clone()).collect()
            }
            Err(Error::Forbidden(_)) => reader.versions(&resource.group).await?,
            Err(error) => return Err(error.into()),
        };
        versions.retain(|version| is_wanted(version));

        let mut served = Vec::new();
        for version in versions {
            if reader.resource(&resource, &version).await?.is_some() {
                served.push(version.clone());
                context.require(Served { resource: resource.clone(), version, definition: None });
            }
        }
        match served.is_empty() {
            true => Err(self.unserved("does not exist")),
            false => Ok(Proof::of(format!("an aggregated API serves it in {}", served.join(", ")))),
        }
    }
}

impl Check for Crd {
    fn label(&self) -> String {
        format!("Crd {}", self.name)
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let resource = GroupResource::named(&self.name);
            let Some(definition) = context.reader().definition(&resource).await? else {
                return self.without_definition(context, resource).await;
            };
            let wanted = self.version.as_deref();
            let versions =
                definition.served_versions().filter(|it| wanted.is_none_or(|wanted| wanted == *it));
            let versions: Vec<&str> = versions.collect();
            if versions.is_empty() {
                return Err(
                    self.unserved(&format!("does not serve {}", wanted.unwrap_or("any version")))
                );
            }
            definition.established()?;
            for &version in &versions {
                context.require(Served::by(&definition, version));
                context.require(Listable {
                    definition: Rc::clone(&definition),
                    version: version.into(),
                });
            }
            Ok(Proof::of(format!("established, and served in {}", versions.join(", "))))
        })
    }

    fn needs() -> Vec<Need> {
        vec![
            Need::Named(READ, CRDS, "{Name}"),
            Need::All(LIST, "{Name}"),
            API_SERVICES,
            SERVER_IDENTITY,
        ]
    }

    fn access(&self, grants: &mut Grants) {
        grants.fill(&Self::needs(), &[("Name", Some(&self.name))]);
    }
}
