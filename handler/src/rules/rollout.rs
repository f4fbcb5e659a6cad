//! Whether a workload has finished rolling out.

use k8s_openapi::Resource;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{PodTemplateSpec, ReplicationController};
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::labels::{self, Release, Revision};
use super::{conditions, items, text};
use crate::model::{Cause, Finding, count};

const RUN_BY_EKS: [&str; 4] = ["aws-node", "kube-proxy", "coredns", "eks-pod-identity-agent"];

/// All that is kept of a workload, so that ten thousand take little room.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    kind: &'static str,
    pub namespace: String,
    name: String,
    pub revision: Revision,
    pub release: Release,
    /// These two are written as queries.
    pub pod_labels: String,
    pub selector: String,
    pub wants_pods: bool,
    pub has_ready_pod: bool,
    /// Some of the Pods that it wants do not exist.
    pub lacks_pods: bool,
    /// Why they could not be created, if its conditions say.
    pub refusal: Option<String>,
    is_paused: bool,
    shortfall: Option<String>,
}

/// What every kind of workload has, under its own names.
struct State {
    template: Option<PodTemplateSpec>,
    selector: String,
    observed_generation: Option<i64>,
    wanted: i32,
    existing: i32,
    ready: Option<i32>,
    shortfall: Option<String>,
    conditions: Value,
}

impl Workload {
    /// `None` for any other kind.
    pub fn of(group: &str, kind: &str, object: &Value) -> Option<Self> {
        match (group, kind) {
            ("apps", "Deployment") => Deployment::deserialize(object).ok().map(Self::from),
            ("apps", "StatefulSet") => StatefulSet::deserialize(object).ok().map(Self::from),
            ("apps", "DaemonSet") => DaemonSet::deserialize(object).ok().map(Self::from),
            ("apps", "ReplicaSet") => ReplicaSet::deserialize(object).ok().map(Self::from),
            ("", "ReplicationController") => {
                ReplicationController::deserialize(object).ok().map(Self::from)
            }
            _ => None,
        }
    }

    pub fn rolled_out(&self) -> Result<(), Finding> {
        let Self { kind, namespace, name, shortfall, .. } = self;
        shortfall.as_ref().map_or(Ok(()), |shortfall| {
            let seen =
                format!("the rollout of {kind} {namespace}/{name} is unfinished: {shortfall}");
            let finding = Finding::new(Cause::RolloutUnfinished, seen);
            Err(match self.is_paused {
                true => finding.with_fix("It is paused: run `kubectl rollout resume`"),
                false => finding,
            })
        })
    }

    /// EKS puts it in every cluster, so it is no sign that anyone has installed anything.
    pub fn is_run_by_eks(&self) -> bool {
        self.namespace == "kube-system" && RUN_BY_EKS.contains(&&*self.name)
    }

    fn new(kind: &'static str, metadata: ObjectMeta, state: State) -> Self {
        let is_seen = state.observed_generation.is_some_and(|it| Some(it) >= metadata.generation);
        let unseen = || "its controller has not seen the latest change".to_owned();
        let with_status = |wanted: &str, status: &str| {
            let mut all = items(&state.conditions).iter();
            all.find(|it| is_seen && it["type"] == wanted && it["status"] == status)
        };
        let refusal = with_status("ReplicaFailure", "True");
        let veto =
            refusal.or(with_status("Available", "False")).or(with_status("Progressing", "False"));
        let shortfall = (state.shortfall)
            .or_else(|| short(state.ready, state.wanted, "ready"))
            .or_else(|| veto.map(conditions::describe));
        let pod_labels = state.template.and_then(|template| template.metadata?.labels);
        Self {
            kind,
            revision: Revision::from(&metadata),
            release: Release::from(&metadata),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            pod_labels: labels::as_query(&pod_labels.unwrap_or_default()),
            selector: state.selector,
            wants_pods: state.wanted > 0,
            has_ready_pod: state.ready > Some(0),
            lacks_pods: !is_seen || state.existing < state.wanted,
            refusal: refusal.map(|it| text(&it["message"]).to_owned()),
            is_paused: false,
            shortfall: if is_seen { shortfall } else { Some(unseen()) },
        }
    }
}

fn short(have: Option<i32>, wanted: i32, what: &str) -> Option<String> {
    let have = have.unwrap_or(0);
    (have < wanted).then(|| format!("{have} of {wanted} Pods are {what}"))
}

fn surplus(have: i32, wanted: i32) -> Option<String> {
    let old = usize::try_from(have - wanted).ok().filter(|old| *old > 0)?;
    Some(format!("it still counts {}", count(old, "old Pod")))
}

/// Under OnDelete nothing replaces old Pods, so waiting for new ones would never end.
fn rolls(strategy: Option<&str>) -> bool {
    strategy != Some("OnDelete")
}

impl From<Deployment> for Workload {
    fn from(Deployment { metadata, spec, status }: Deployment) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let wanted = spec.replicas.unwrap_or(1);
        let state = State {
            template: Some(spec.template),
            selector: labels::selector_query(spec.selector),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.replicas.unwrap_or(0),
            conditions: json!(status.conditions),
            ready: status.ready_replicas,
            shortfall: short(status.updated_replicas, wanted, "updated")
                .or_else(|| surplus(status.replicas?, wanted))
                .or_else(|| short(status.available_replicas, wanted, "available")),
        };
        Self {
            is_paused: spec.paused == Some(true),
            ..Self::new(Deployment::KIND, metadata, state)
        }
    }
}

impl From<StatefulSet> for Workload {
    fn from(StatefulSet { metadata, spec, status }: StatefulSet) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let (wanted, strategy) =
            (spec.replicas.unwrap_or(1), spec.update_strategy.unwrap_or_default());
        let held = strategy.rolling_update.and_then(|update| update.partition).unwrap_or(0);
        let due = if rolls(strategy.type_.as_deref()) { wanted - held } else { 0 };
        let waited_on = if spec.min_ready_seconds > Some(0) { wanted } else { 0 };
        let state = State {
            template: Some(spec.template),
            selector: labels::selector_query(spec.selector),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.replicas,
            conditions: json!(status.conditions),
            ready: status.ready_replicas,
            shortfall: short(status.updated_replicas, due, "updated")
                .or_else(|| surplus(status.replicas, wanted))
                .or_else(|| short(status.ready_replicas, wanted, "ready"))
                .or_else(|| short(status.available_replicas, waited_on, "available")),
        };
        Self::new(StatefulSet::KIND, metadata, state)
    }
}

impl From<DaemonSet> for Workload {
    fn from(DaemonSet { metadata, spec, status }: DaemonSet) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let (wanted, strategy) =
            (status.desired_number_scheduled, spec.update_strategy.unwrap_or_default());
        let due = if rolls(strategy.type_.as_deref()) { wanted } else { 0 };
        let state = State {
            template: Some(spec.template),
            selector: labels::selector_query(spec.selector),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.current_number_scheduled,
            conditions: json!(status.conditions),
            ready: Some(status.number_ready),
            shortfall: short(status.updated_number_scheduled, due, "updated")
                .or_else(|| short(status.number_available, wanted, "available")),
        };
        Self::new(DaemonSet::KIND, metadata, state)
    }
}

impl From<ReplicaSet> for Workload {
    fn from(ReplicaSet { metadata, spec, status }: ReplicaSet) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let wanted = spec.replicas.unwrap_or(1);
        let state = State {
            template: spec.template,
            selector: labels::selector_query(spec.selector),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.replicas,
            conditions: json!(status.conditions),
            ready: status.ready_replicas,
            shortfall: surplus(status.replicas, wanted)
                .or_else(|| short(status.available_replicas, wanted, "available")),
        };
        Self::new(ReplicaSet::KIND, metadata, state)
    }
}

impl From<ReplicationController> for Workload {
    fn from(ReplicationController { metadata, spec, status }: ReplicationController) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let wanted = spec.replicas.unwrap_or(1);
        let state = State {
            template: spec.template,
            selector: labels::as_query(&spec.selector.unwrap_or_default()),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.replicas,
            conditions: json!(status.conditions),
            ready: status.ready_replicas,
            shortfall: surplus(status.replicas, wanted)
                .or_else(|| short(status.available_replicas, wanted, "available")),
        };
        Self::new(ReplicationController::KIND, metadata, state)
    }
}
