//! What can be read about a backend before it is called: its Service, endpoints and rollout.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::Value;

use crate::cluster::{Form, Path, View};
use crate::model::{Cause, Finding, count};
use crate::rules::admission::{Backend, ServicePort};
use crate::rules::endpoints::Endpoints;
use crate::rules::labels::{self, Labels};
use crate::rules::rollout::Workload;
use crate::rules::{fault, pods};

const PODS_TO_DIAGNOSE: usize = 20;

#[derive(Default)]
pub struct Backing {
    /// `None` for a URL or an ExternalName Service, which have no endpoints to read.
    pub endpoints: Option<Endpoints>,
    /// A rollout or a termination under way: whoever answers now may be about to leave.
    pub unsettled: Option<Finding>,
}

impl Backing {
    /// Fails if nobody can answer.
    pub async fn inspect(view: &View, backend: &Backend) -> Result<Self, Finding> {
        let Some(target) = backend.service() else { return Ok(Self::default()) };
        let ServicePort { namespace, name, port } = target;
        let service = Path::collection("v1", Some(namespace), "services").join(name);
        let slices = slices_of(target);
        let (service, slices) = futures::try_join!(
            view.get::<Service>(&service, Form::Whole),
            view.list::<EndpointSlice>(&slices, Form::Whole),
        )?;

        let missing =
            |what: String| Finding::new(Cause::ServiceMissing, format!("{target} {what}"));
        let spec = Option::as_ref(&service).and_then(|service| service.spec.as_ref());
        let spec = spec.ok_or_else(|| missing("does not exist".into()))?;
        if spec.type_.as_deref() == Some("ExternalName") {
            return Ok(Self::default());
        }
        let listed = spec.ports.iter().flatten().find(|listed| listed.port == *port);
        let listed = listed.ok_or_else(|| {
            missing(format!("has no port {port}"))
                .with_fix("Name one of the Service's ports in the configuration")
        })?;
        let endpoints = Endpoints::on_port(&slices, listed.name.as_deref().unwrap_or_default());
        let selector = spec.selector.clone().unwrap_or_default();
        if endpoints.ready.is_empty() {
            let seen = format!("{target} has no ready endpoint on port {port}");
            return Err(with_pods(
                view,
                namespace,
                &selector,
                Finding::new(Cause::NoEndpoints, seen),
            )
            .await);
        }

        let workloads = view.workloads(namespace).await?;
        let selected =
            workloads.iter().filter(|w| labels::service_selects(&selector, &w.pod_labels()));
        let mut unsettled = None;
        for workload in selected {
            if let Err(finding) = rolled_out(view, workload).await {
                unsettled = Some(finding);
                break;
            }
        }
        if unsettled.is_none() && endpoints.terminating > 0 {
            let seen =
                format!("{target} has {} terminating", count(endpoints.terminating, "endpoint"));
            unsettled = Some(Finding::new(Cause::EndpointTerminating, seen));
        }
        Ok(Self { endpoints: Some(endpoints), unsettled })
    }

    /// Changes when other Pods are answering, so that they are swept in their turn.
    pub fn state(&self) -> String {
        format!("{:?} {}", self.endpoints, self.unsettled.is_some())
    }

    /// With no probe to go by, everything that can be read must be in order.
    pub fn without_proof(&self, callee: &str, backend: &Backend) -> Result<(), Finding> {
        if backend.service().is_some() && backend.lacks_ca() {
            return Err(fault::ca_missing(callee));
        }
        self.unsettled.clone().map_or(Ok(()), Err)
    }
}

pub fn slices_of(service: &ServicePort) -> Path {
    Path::collection("discovery.k8s.io/v1", Some(&service.namespace), "endpointslices")
        .selecting(&format!("kubernetes.io/service-name={}", service.name))
}

/// Explains a call that the API server could not make.
pub async fn why_unreachable(view: &View, callee: &str, error: &str, backend: &Backend) -> Finding {
    match Backing::inspect(view, backend).await {
        Ok(backing) => fault::diagnose(callee, error, backend, backing.endpoints.as_ref()),
        Err(finding) if finding.cause.is_blindness() => {
            fault::diagnose(callee, error, backend, None)
        }
        Err(finding) => finding.reworded(|seen| format!("{callee} cannot be called: {seen}")),
    }
}

/// The rollout, with the reason from its Pods if it is stuck.
pub async fn rolled_out(view: &View, workload: &Workload) -> Result<(), Finding> {
    let Err(finding) = workload.rolled_out() else { return Ok(()) };
    let selector = labels::from_json(&workload.object["spec"]["selector"]["matchLabels"]);
    Err(with_pods(view, workload.namespace(), &selector, finding).await)
}

/// Pods only explain a finding, so one that cannot be read changes nothing.
async fn with_pods(view: &View, namespace: &str, selector: &Labels, finding: Finding) -> Finding {
    if selector.is_empty() {
        return finding;
    }
    let path =
        Path::collection("v1", Some(namespace), "pods").selecting(&labels::as_query(selector));
    let diagnosis = view.once(path.to_string(), async {
        let pods: Vec<Value> = view.api.list_by(PODS_TO_DIAGNOSE, 1, &path, Form::Whole).await?;
        Ok(pods::diagnose(&pods))
    });
    match diagnosis.await.as_deref() {
        Ok(Some(stuck)) => {
            stuck.clone().reworded(|why| format!("{}: {why}", finding.observation()))
        }
        _ => finding,
    }
}
