//! The fields that say what to probe webhooks with, which several checks share.

use crate::probe::{self, ProbeOptions, Route};
use client::kube::Reader;
use model::input::names::ResourceName;
use model::rules::admission::{self, Operation};
use model::rules::grants::{Grants, INSPECT_WEBHOOKS, Need, PROBE};
use model::rules::kinds::GroupResource;
use model::{Cause, Finding};

pub const HINTED: Need = Need::All(PROBE, "{ProbeHints}");

pub struct Probes<'a> {
    /// `ProbeResources`: these are waited for, and nothing else is tried.
    pub resources: &'a [ResourceName],
    /// `ProbeHints`: these are tried first, if they are served.
    pub hints: &'a [ResourceName],
}

fn parsed(names: &[ResourceName]) -> impl Iterator<Item = GroupResource> {
    names.iter().map(|name| GroupResource::named(name))
}

impl Probes<'_> {
    pub async fn are_served(&self, reader: &Reader) -> Result<(), Finding> {
        for resource in parsed(self.resources) {
            if reader.served(&resource).await?.is_empty() {
                let seen = format!("{resource}, which ProbeResources names, is not served");
                return Err(Finding::new(Cause::KindNotServed, seen));
            }
        }
        Ok(())
    }

    pub async fn options(
        &self,
        reader: &Reader,
        routes: &[Route],
    ) -> Result<ProbeOptions, Finding> {
        let strict = !self.resources.is_empty();
        let mut resources = Vec::from_iter(parsed(self.resources));
        let rules = || routes.iter().filter_map(Route::hook).flat_map(|hook| &hook.rules);
        for hint in parsed(self.hints).filter(|hint| !strict && !hint.is_withheld()) {
            if rules().any(|rule| admission::names_resource(rule, &hint))
                && !reader.served(&hint).await?.is_empty()
            {
                resources.push(hint);
            }
        }
        Ok(ProbeOptions { resources, strict, ..ProbeOptions::default() })
    }

    pub fn problems(&self) -> Vec<String> {
        let withheld = parsed(self.resources).filter(GroupResource::is_withheld);
        withheld
            .map(|name| format!("ProbeResources: the gate never writes {name}, even as a dry run"))
            .collect()
    }

    pub fn needs() -> Vec<Need> {
        [INSPECT_WEBHOOKS, &[Need::All(PROBE, "{ProbeResources}"), HINTED]].concat()
    }

    pub fn access(&self, needs: &[Need], grants: &mut Grants) {
        grants.fill(needs, &[]);
        for (field, names) in [("ProbeResources", self.resources), ("ProbeHints", self.hints)] {
            names.iter().for_each(|name| grants.fill(needs, &[(field, Some(name))]));
        }
    }

    pub async fn discover_access(
        &self,
        reader: &Reader,
        routes: &[Route],
        grants: &mut Grants,
    ) -> Result<(), Finding> {
        if routes.is_empty() && self.resources.is_empty() && self.hints.is_empty() {
            return Err(Finding::new(Cause::NoProbe, "it has no webhook yet"));
        }
        let options = self.options(reader, routes).await?;
        for (resource, operation) in probe::probe_rights(reader, routes, &options).await? {
            let verbs: &[_] =
                if operation == Operation::Create { PROBE } else { &["list", "patch"] };
            verbs.iter().for_each(|verb| grants.add(resource.clone(), verb, None));
        }
        Ok(())
    }
}
