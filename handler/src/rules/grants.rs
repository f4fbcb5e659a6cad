//! The access that checks ask for, gathered so that it can be printed as RBAC and IAM.

use std::collections::{BTreeMap, BTreeSet};

use super::kinds::{GroupResource, guess_resource, split_api_version};

/// One verb on one resource, and on one object of it if `name` is given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub resource: GroupResource,
    pub verb: &'static str,
    pub name: Option<String>,
}

impl Grant {
    pub fn is_read(&self) -> bool {
        matches!(self.verb, "get" | "list")
    }
}

#[derive(Default)]
pub struct Grants {
    pub cluster: BTreeSet<Grant>,
    /// Secrets to `get`, by namespace.
    pub secrets: BTreeMap<String, BTreeSet<String>>,
    pub metrics: bool,
    pub associations: bool,
    /// Resources by group and kind, where a CRD has said so and no guess is needed.
    defined: BTreeMap<(String, String), GroupResource>,
}

impl Grants {
    pub fn define(&mut self, kind: &str, resource: GroupResource) {
        self.defined.insert((resource.group.clone(), kind.to_owned()), resource);
    }

    pub fn resource_of(&self, api_version: &str, kind: &str) -> GroupResource {
        let key = (split_api_version(api_version).0.to_owned(), kind.to_owned());
        self.defined.get(&key).cloned().unwrap_or_else(|| guess_resource(api_version, kind))
    }

    pub fn get(&mut self, resource: &str, name: Option<&str>) {
        self.add(GroupResource::named(resource), "get", name);
    }

    pub fn list(&mut self, resource: &str) {
        self.add(GroupResource::named(resource), "list", None);
    }

    pub fn get_secret(&mut self, namespace: &str, name: &str) {
        self.secrets.entry(namespace.to_owned()).or_default().insert(name.to_owned());
    }

    /// Whatever a check asks for, it gets no Secret this way and no write that cannot be confined.
    pub fn add(&mut self, resource: GroupResource, verb: &'static str, name: Option<&str>) {
        let grant = Grant { resource, verb, name: name.map(str::to_owned) };
        if !grant.resource.is_secrets() && (grant.is_read() || !grant.resource.is_withheld()) {
            self.cluster.insert(grant);
        }
    }

    /// What it takes to find webhooks, look behind their Services and build probes for them.
    pub fn inspect_webhooks(&mut self) {
        for resource in [
            "mutatingwebhookconfigurations.admissionregistration.k8s.io",
            "validatingwebhookconfigurations.admissionregistration.k8s.io",
            "customresourcedefinitions.apiextensions.k8s.io",
            "endpointslices.discovery.k8s.io",
            "deployments.apps",
            "statefulsets.apps",
            "daemonsets.apps",
            "namespaces",
            "pods",
        ] {
            self.list(resource);
        }
        for resource in [
            "customresourcedefinitions.apiextensions.k8s.io",
            "apiservices.apiregistration.k8s.io",
            "namespaces",
            "services",
        ] {
            self.get(resource, None);
        }
        self.metrics = true;
    }
}
