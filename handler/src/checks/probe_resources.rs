//! The `ProbeResources` field, which `Webhook` and `Operator` share.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::View;
use crate::input::names::ResourceName;
use crate::model::{Cause, Finding, Look};
use crate::probe::{self, Brief, Memory, Route};
use crate::rules::admission::Operation;
use crate::rules::grants::{CREATE, Grants, INSPECT_WEBHOOKS, Need};
use crate::rules::kinds::GroupResource;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ProbeResources(Vec<ResourceName>);

impl ProbeResources {
    pub async fn exercise(&self, view: &View, memory: &Memory, routes: Vec<Route>) -> Look {
        for resource in self.resources() {
            if view.served(&resource).await?.is_empty() {
                let seen = format!("{resource}, which ProbeResources names, is not served");
                return Err(Finding::new(Cause::KindNotServed, seen));
            }
        }
        probe::exercise(view, memory, routes, &self.brief()).await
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
        view: &View,
        routes: &[Route],
        grants: &mut Grants,
    ) -> Result<(), Finding> {
        for (resource, operation) in probe::probe_rights(view, routes, &self.brief()).await? {
            let verbs: &[_] =
                if operation == Operation::Create { &["create"] } else { &["list", "patch"] };
            verbs.iter().for_each(|verb| grants.add(resource.clone(), verb, None));
        }
        Ok(())
    }

    fn resources(&self) -> impl Iterator<Item = GroupResource> {
        self.0.iter().map(|name| GroupResource::named(name))
    }

    fn brief(&self) -> Brief {
        Brief { resources: self.resources().collect(), strict: !self.0.is_empty(), unnamed: false }
    }
}
