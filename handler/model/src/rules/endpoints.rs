//! Who stands behind one port of a Service.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};

use super::labels::{self, Release};
use super::rollout::Workload;

#[derive(Debug, PartialEq)]
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub release: Release,
    pub is_external_name: bool,
    /// As a query. Unlike other selectors, an empty one selects nothing.
    pub selector: String,
    /// Each port's number and name.
    ports: Vec<(i32, String)>,
}

impl From<core::Service> for Service {
    fn from(core::Service { metadata, spec, .. }: core::Service) -> Self {
        let spec = spec.unwrap_or_default();
        let ports = spec.ports.into_iter().flatten();
        Self {
            release: Release::from(&metadata),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            is_external_name: spec.type_.as_deref() == Some("ExternalName"),
            selector: labels::as_query(&spec.selector.unwrap_or_default()),
            ports: ports.map(|port| (port.port, port.name.unwrap_or_default())).collect(),
        }
    }
}

impl Service {
    pub fn selects(&self, workload: &Workload) -> bool {
        let has = |label: &str| workload.pod_labels.split(',').any(|own| own == label);
        self.namespace == workload.namespace
            && !self.selector.is_empty()
            && self.selector.split(',').all(has)
    }

    /// The name is empty if the Service has only one port.
    pub fn port_name(&self, number: i32) -> Option<&str> {
        self.ports.iter().find(|(port, _)| *port == number).map(|(_, name)| name.as_str())
    }
}

/// One EndpointSlice.
#[derive(Debug, PartialEq)]
pub struct Slice {
    ports: Vec<(String, Option<i32>)>,
    ready: Vec<String>,
    terminating: Vec<String>,
}

impl From<EndpointSlice> for Slice {
    fn from(EndpointSlice { ports, endpoints, .. }: EndpointSlice) -> Self {
        let addresses = |is_wanted: fn(&Endpoint) -> bool| {
            let wanted = endpoints.iter().filter(|endpoint| is_wanted(endpoint));
            wanted.filter_map(|endpoint| endpoint.addresses.first().cloned()).collect()
        };
        Self {
            ports: ports
                .into_iter()
                .flatten()
                .map(|it| (it.name.unwrap_or_default(), it.port))
                .collect(),
            ready: addresses(is_ready),
            terminating: addresses(is_terminating),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoints {
    /// These two have the first address of each.
    pub ready: BTreeSet<String>,
    pub terminating: BTreeSet<String>,
    /// The port on the Pods, which is the one that a security group must allow.
    pub target_port: Option<i32>,
}

impl Endpoints {
    pub fn on_port<'a>(slices: impl Iterator<Item = &'a Slice>, port_name: &str) -> Self {
        let mut found = Self::default();
        for slice in slices {
            if let Some((_, port)) = slice.ports.iter().find(|(name, _)| name == port_name) {
                found.target_port = *port;
                found.terminating.extend(slice.terminating.iter().cloned());
                found.ready.extend(slice.ready.iter().cloned());
            }
        }
        found
    }
}

/// An endpoint that does not say counts as ready.
fn is_ready(endpoint: &Endpoint) -> bool {
    !is_terminating(endpoint) && endpoint.conditions.iter().all(|known| known.ready != Some(false))
}

fn is_terminating(endpoint: &Endpoint) -> bool {
    endpoint.conditions.iter().any(|known| known.terminating == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    #[test]
    fn only_endpoints_that_are_ready_on_that_port_count() {
        let slices: Vec<EndpointSlice> = yaml(
            "- addressType: IPv4
  ports: [{name: https, port: 9443}]
  endpoints:
    - {addresses: [unknown-means-ready]}
    - {addresses: [starting], conditions: {ready: false}}
    - {addresses: [leaving], conditions: {terminating: true}}
- {addressType: IPv4, ports: [{name: metrics, port: 80}], endpoints: [{addresses: [other]}]}",
        );
        let expected = Endpoints {
            ready: ["unknown-means-ready".to_owned()].into(),
            terminating: ["leaving".to_owned()].into(),
            target_port: Some(9443),
        };
        let slices: Vec<Slice> = slices.into_iter().map(Slice::from).collect();
        assert_eq!(Endpoints::on_port(slices.iter(), "https"), expected);
    }
}
