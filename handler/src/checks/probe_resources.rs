//! The `ProbeResources` field, which `Webhook` and `Operator` share.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::input::names::ResourceName;
use crate::kube::Reader;
use crate::model::{Cause, Finding};
use crate::probe::{self, ProbeOptions, Route};
use crate::requirements::{Context, require_webhooks};
use crate::rules::admission::Operation;
use crate::rules::grants::{CREATE, Grants, INSPECT_WEBHOOKS, Need};
use crate::rules::kinds::GroupResource;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ProbeResources(Vec<ResourceName>);

impl ProbeResources {
    pub async fn are_served(&self, reader: &Reader) -> Result<(), Finding> {
        for resource in self.resources() {
            if reader.served(&resource).await?.is_empty() {
                let seen = format!("{resource}, which ProbeResources names, is not served");
                return Err(Finding::new(Cause::KindNotServed, seen));
            }
        }
        Ok(())
    }

    pub fn require(&self, context: &Context, routes: Vec<Route>) {
        require_webhooks(context, routes, &self.options());
    }

    pub fn problems(&self) -> Vec<String> {
        let withheld = self.resources().filter(GroupResource::is_withheld);
        withheld
            .map(|name| format!("ProbeResources: the gate never writes {name}, even as a dry run"))
            .collect()
    }

    pub fn needs() -> Vec<Need> {
        [INSPECT_WEBHOOKS, &[Need::All(CREATE, "{ProbeResources}")]].concat()
    }

    pub fn access(&self, needs: &[Need], grants: &mut Grants) {
        grants.fill(needs, &[]);
        self.0.iter().for_each(|name| grants.fill(needs, &[("ProbeResources", Some(name))]));
    }

    pub async fn discover_access(
        &self,
        reader: &Reader,
        routes: &[Route],
        grants: &mut Grants,
    ) -> Result<(), Finding> {
        for (resource, operation) in probe::probe_rights(reader, routes, &self.options()).await? {
            let verbs: &[_] =
                if operation == Operation::Create { &["create"] } else { &["list", "patch"] };
            verbs.iter().for_each(|verb| grants.add(resource.clone(), verb, None));
        }
        Ok(())
    }

    fn resources(&self) -> impl Iterator<Item = GroupResource> {
        self.0.iter().map(|name| GroupResource::named(name))
    }

    fn options(&self) -> ProbeOptions {
        ProbeOptions {
            resources: self.resources().collect(),
            strict: !self.0.is_empty(),
            unnamed: false,
        }
    }
}
