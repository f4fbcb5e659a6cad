//! The Pod behind a Service: an address, its EndpointSlice, and a server that the tunnel leads to.

use std::net::Ipv4Addr;

use anyhow::Result;
use serde_json::{Value, json};

use super::WebhookServer;
use crate::Scenario;
use crate::cluster::{Kube, Route, Tunnel, pod, pod_address};
use crate::support::pki::Ca;

/// The Pods that it can have, each at an address of its own.
const ADDRESSES: usize = 4;

/// What the EndpointSlice says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    NotReady,
    /// Ready, beside an old Pod that is terminating.
    OneTerminating,
}

/// What an API server meets when it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Open,
    Refused,
    Dropped,
    /// A kubelet answers, with its own certificate.
    Kubelet,
}

pub struct Backend {
    pub server: WebhookServer,
    /// The authority behind the server's certificate: `ca.bundle()` goes in a `caBundle`.
    pub ca: Ca,
    kubelet: WebhookServer,
    namespace: String,
    service: String,
    ports: Vec<(String, u16)>,
    addresses: [Ipv4Addr; ADDRESSES],
    needs_endpoints: bool,
    tunnel: Tunnel,
    kube: Kube,
}

impl Backend {
    /// Serves a Service, ready and open. Each of `ports` is a Service port's name (or `""`) and the Pod's port for it.
    pub async fn start(
        scenario: &Scenario,
        namespace: &str,
        service: &str,
        ports: &[(&str, u16)],
    ) -> Result<Self> {
        Self::start_with_ca(scenario, namespace, service, ports, Ca::new("webhook-ca")?).await
    }

    /// The same under a given authority, for Services that share one.
    pub async fn start_with_ca(
        scenario: &Scenario,
        namespace: &str,
        service: &str,
        ports: &[(&str, u16)],
        ca: Ca,
    ) -> Result<Self> {
        let cluster = &scenario.sandbox.cluster;
        let backend = Self {
            server: WebhookServer::start(&ca.server(&[&format!("{service}.{namespace}.svc")])?)?,
            kubelet: WebhookServer::start(
                &cluster.ca.server(&["fargate-ip-198-18-0-1.ec2.internal"])?,
            )?,
            ca,
            namespace: namespace.to_owned(),
            service: service.to_owned(),
            ports: ports.iter().map(|(name, port)| (name.to_string(), *port)).collect(),
            addresses: std::array::from_fn(|_| pod_address()),
            needs_endpoints: cluster.routes_by_endpoints,
            tunnel: cluster.tunnel.clone(),
            kube: scenario.kube.clone(),
        };
        backend.set_link(Link::Open);
        backend.set_readiness(Readiness::Ready).await?;
        Ok(backend)
    }

    /// Takes effect at once, for every API server.
    pub fn set_link(&self, link: Link) {
        self.targets().for_each(|target| self.tunnel.route(&target, self.route(link)));
    }

    pub fn set_link_from(&self, replica: usize, link: Link) {
        self.targets()
            .for_each(|target| self.tunnel.route_replica(replica, &target, self.route(link)));
    }

    /// How many of that API server's calls have been refused.
    pub fn refusals_from(&self, replica: usize) -> usize {
        self.targets().map(|target| self.tunnel.refusals(replica, &target)).sum()
    }

    /// Ends kept-alive connections. An API server looks at endpoints only when it opens a new one.
    pub fn disconnect(&self) {
        self.targets().for_each(|target| self.tunnel.disconnect(&target));
    }

    /// Writes the EndpointSlice. The API servers hear of it a moment later.
    pub async fn set_readiness(&self, readiness: Readiness) -> Result<()> {
        if self.needs_endpoints {
            self.write_endpoints(readiness).await?;
        }
        let old = (readiness == Readiness::OneTerminating).then_some((1, true, true));
        self.write_slice([(0, readiness != Readiness::NotReady, false)].into_iter().chain(old))
            .await
    }

    /// Writes the EndpointSlice for the Pods of these numbers, which go round the addresses.
    pub async fn set_pods(&self, ready: &[usize], terminating: &[usize]) -> Result<()> {
        let leaving = terminating.iter().map(|&pod| (pod, true, true));
        self.write_slice(ready.iter().map(|&pod| (pod, true, false)).chain(leaving)).await
    }

    /// Takes effect at once, for every API server.
    pub fn set_link_to(&self, pod: usize, link: Link) {
        for (_, port) in &self.ports {
            self.tunnel
                .route(&format!("{}:{port}", self.addresses[pod % ADDRESSES]), self.route(link));
        }
    }

    /// Each Pod with whether it is serving, and whether it is terminating.
    async fn write_slice(&self, pods: impl Iterator<Item = (usize, bool, bool)>) -> Result<()> {
        let endpoints = Vec::from_iter(pods.map(|(pod, serving, terminating)| {
            let conditions = json!({"ready": serving && !terminating, "serving": serving, "terminating": terminating});
            json!({"addresses": [self.addresses[pod % ADDRESSES]], "conditions": conditions})
        }));
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": {"namespace": self.namespace, "name": self.service, "labels": {"kubernetes.io/service-name": self.service}},
            "addressType": "IPv4", "endpoints": endpoints, "ports": self.named_ports(),
        });
        self.kube.apply(&slice).await.map(drop)
    }

    /// Adds the Pod and the Endpoints without which `services/proxy` reaches nobody.
    pub async fn add_pod(&self) -> Result<()> {
        let (mut pod, address) = (pod(&self.service, "default"), self.addresses[0]);
        pod["metadata"]["namespace"] = self.namespace.as_str().into();
        self.kube.create(&pod).await?;
        self.kube.set_status(&pod, json!({"podIP": address, "podIPs": [{"ip": address}]})).await?;
        self.write_endpoints(Readiness::Ready).await
    }

    async fn write_endpoints(&self, readiness: Readiness) -> Result<()> {
        let metadata = json!({"namespace": self.namespace, "name": self.service});
        let target = json!({"kind": "Pod", "namespace": self.namespace, "name": self.service});
        let list = if readiness == Readiness::NotReady { "notReadyAddresses" } else { "addresses" };
        let subset = json!({list: [{"ip": self.addresses[0], "targetRef": target}], "ports": self.named_ports()});
        let endpoints = json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": [subset]});
        self.kube.apply(&endpoints).await.map(drop)
    }

    fn named_ports(&self) -> Value {
        self.ports.iter().map(|(name, port)| json!({"name": name, "port": port})).collect()
    }

    fn targets(&self) -> impl Iterator<Item = String> {
        self.addresses
            .iter()
            .flat_map(|address| self.ports.iter().map(move |(_, port)| format!("{address}:{port}")))
    }

    fn route(&self, link: Link) -> Route {
        match link {
            Link::Open => Route::To(self.server.port()),
            Link::Refused => Route::Refuse,
            Link::Dropped => Route::NeverAnswer,
            Link::Kubelet => Route::To(self.kubelet.port()),
        }
    }
}
