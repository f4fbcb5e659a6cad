//! Who stands behind one port of a Service.

use std::collections::BTreeSet;

use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoints {
    /// The first address of each ready endpoint.
    pub ready: BTreeSet<String>,
    pub terminating: usize,
    /// The port on the Pods, which is the one that a security group must allow.
    pub target_port: Option<i32>,
}

impl Endpoints {
    /// `port_name` is the name of the Service's port, which is empty if it has only one.
    pub fn on_port(slices: &[EndpointSlice], port_name: &str) -> Self {
        let mut found = Self::default();
        for slice in slices {
            let mut ports = slice.ports.iter().flatten();
            let Some(port) = ports.find(|p| p.name.as_deref().unwrap_or_default() == port_name)
            else {
                continue;
            };
            found.target_port = port.port;
            for endpoint in &slice.endpoints {
                if is_terminating(endpoint) {
                    found.terminating += 1;
                } else if is_ready(endpoint) {
                    found.ready.extend(endpoint.addresses.first().cloned());
                }
            }
        }
        found
    }
}

pub fn any_ready(slices: &[EndpointSlice]) -> bool {
    slices.iter().flat_map(|slice| &slice.endpoints).any(is_ready)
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
    use crate::rules::yaml;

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
            terminating: 1,
            target_port: Some(9443),
        };
        assert_eq!(Endpoints::on_port(&slices, "https"), expected);
    }
}
