//! Whether a workload has finished rolling out.

use std::fmt;

use k8s_openapi::Resource;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{PodTemplateSpec, ReplicationController};
use kube_core::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::labels::{self, Release};
use super::{conditions, items, text};
use crate::{Cause, Finding, count, digest};

const RUN_BY_EKS: [&str; 4] = ["aws-node", "kube-proxy", "coredns", "eks-pod-identity-agent"];

/// All that is kept of a workload, so that ten thousand take little room.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// Stands for its Pod template, which scaling leaves as it is.
    pub template: u64,
    pub account: String,
    pub release: Release,
    /// What its labels call the software that it runs.
    pub application: Option<String>,
    pub is_applied_by_eks: bool,
    /// These two are written as queries.
    pub pod_labels: String,
    pub selector: String,
    /// Some of the Pods that it wants do not exist.
    pub lacks_pods: bool,
    /// Why they could not be created, if its conditions say.
    pub refusal: Option<String>,
    /// If some Pods are ready and only so many are in the way of the rollout's end.
    pub short_by: Option<usize>,
    wanted: i32,
    ready: i32,
    has_old_pods: bool,
    is_paused: bool,
    shortfall: Option<String>,
}

/// Tells scaling from a rollout, by the template and the size at which a workload was last complete.
#[derive(Clone, Copy, Default)]
pub struct Completion(Option<(u64, i32)>);

impl Completion {
    /// Whether it has rolled out and has only been scaled since, keeping up to `pods_to_keep` ready.
    pub fn lasts(&mut self, workload: &Workload, pods_to_keep: i32) -> bool {
        let Workload { template, wanted, ready, .. } = *workload;
        if workload.shortfall.is_none() {
            // With no Pod, nothing has shown that the template works.
            self.0 = workload.wants_pods().then_some((template, wanted));
            return true;
        }
        let is_sound = !workload.has_old_pods && workload.refusal.is_none();
        self.0 = (self.0.map(|(complete, size)| (complete, size.min(wanted.max(1))))).filter(
            |&(complete, size)| {
                is_sound && complete == template && ready >= size.min(pods_to_keep).min(wanted)
            },
        );
        self.0.is_some()
    }
}

/// What every kind of workload has, under its own names.
struct State {
    template: Option<PodTemplateSpec>,
    selector: String,
    observed_generation: Option<i64>,
    wanted: i32,
    existing: i32,
    ready: Option<i32>,
    /// How many of the Pods that it wants have yet to be updated.
    outdated: i32,
    has_old_pods: bool,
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
        self.shortfall.as_ref().map_or(Ok(()), |shortfall| {
            let seen = format!("the rollout of {self} is unfinished: {shortfall}");
            let finding = Finding::new(Cause::RolloutUnfinished, seen);
            Err(match self.is_paused {
                true => finding.with_fix("It is paused: run `kubectl rollout resume`"),
                false => finding,
            })
        })
    }

    pub fn size(&self) -> usize {
        usize::try_from(self.wanted).unwrap_or(0)
    }

    pub fn wants_pods(&self) -> bool {
        self.wanted > 0
    }

    pub fn has_ready_pod(&self) -> bool {
        self.ready > 0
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
        let ready = state.ready.unwrap_or(0);
        let short_by =
            (state.wanted - ready).max(state.outdated).max(state.existing - state.wanted);
        let template = digest(json!(state.template));
        let PodTemplateSpec { metadata: pod, spec } = state.template.unwrap_or_default();
        let pod_labels = pod.and_then(|pod| pod.labels);
        let label = |key: &str| metadata.labels.as_ref()?.get(key).cloned();
        let mut managers = metadata.managed_fields.iter().flatten();
        Self {
            kind,
            template,
            account: spec.and_then(|spec| spec.service_account_name).unwrap_or("default".into()),
            release: Release::from(&metadata),
            application: label("eks.amazonaws.com/component")
                .or_else(|| label("app.kubernetes.io/name")),
            is_applied_by_eks: managers.any(|entry| entry.manager.as_deref() == Some("eks")),
            uid: metadata.uid.unwrap_or_default(),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            pod_labels: labels::as_query(&pod_labels.unwrap_or_default()),
            selector: state.selector,
            short_by: usize::try_from(short_by)
                .ok()
                .filter(|pods| *pods > 0 && is_seen && ready > 0),
            wanted: state.wanted,
            ready,
            has_old_pods: state.has_old_pods,
            lacks_pods: !is_seen || state.existing < state.wanted,
            refusal: refusal.map(|it| text(&it["message"]).to_owned()),
            is_paused: false,
            shortfall: if is_seen { shortfall } else { Some(unseen()) },
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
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
            outdated: wanted - status.updated_replicas.unwrap_or(0),
            has_old_pods: status.replicas.unwrap_or(0) > status.updated_replicas.unwrap_or(0),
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
        let outdated = due - status.updated_replicas.unwrap_or(0);
        let waited_on = if spec.min_ready_seconds > Some(0) { wanted } else { 0 };
        let state = State {
            template: Some(spec.template),
            selector: labels::selector_query(spec.selector),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.replicas,
            conditions: json!(status.conditions),
            ready: status.ready_replicas,
            outdated,
            has_old_pods: outdated > 0 && status.current_revision != status.update_revision,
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
        let updated = status.updated_number_scheduled.unwrap_or(0);
        let state = State {
            template: Some(spec.template),
            selector: labels::selector_query(spec.selector),
            observed_generation: status.observed_generation,
            wanted,
            existing: status.current_number_scheduled,
            conditions: json!(status.conditions),
            ready: Some(status.number_ready),
            outdated: due - updated,
            has_old_pods: due.min(status.current_number_scheduled) > updated,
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
            outdated: 0,
            has_old_pods: false,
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
            outdated: 0,
            has_old_pods: false,
            shortfall: surplus(status.replicas, wanted)
                .or_else(|| short(status.available_replicas, wanted, "available")),
        };
        Self::new(ReplicationController::KIND, metadata, state)
    }
}
