//! Whether a workload has finished rolling out.

use k8s_openapi::Resource;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{PodTemplateSpec, ReplicationController};
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::labels::{self, Labels, Release, Revision};
use crate::model::{Cause, Finding, count};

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
    shortfall: Option<String>,
}

/// What every kind of workload has, under its own names.
struct State {
    template: Option<PodTemplateSpec>,
    selector: Option<Labels>,
    observed_generation: Option<i64>,
    wanted: i32,
    ready: Option<i32>,
    shortfall: Option<String>,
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
            Err(Finding::new(Cause::RolloutUnfinished, seen))
        })
    }

    fn new(kind: &'static str, metadata: ObjectMeta, state: State) -> Self {
        let is_seen = state.observed_generation.is_some_and(|it| Some(it) >= metadata.generation);
        let unseen = || "its controller has not seen the latest change".to_owned();
        let pod_labels = state.template.and_then(|template| template.metadata?.labels);
        Self {
            kind,
            revision: Revision::from(&metadata),
            release: Release::from(&metadata),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            pod_labels: labels::as_query(&pod_labels.unwrap_or_default()),
            selector: labels::as_query(&state.selector.unwrap_or_default()),
            wants_pods: state.wanted > 0,
            has_ready_pod: state.ready > Some(0),
            shortfall: if is_seen { state.shortfall } else { Some(unseen()) },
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
            selector: spec.selector.match_labels,
            observed_generation: status.observed_generation,
            wanted,
            ready: status.ready_replicas,
            shortfall: short(status.updated_replicas, wanted, "updated")
                .or_else(|| surplus(status.replicas?, wanted))
                .or_else(|| short(status.available_replicas, wanted, "available")),
        };
        Self::new(Deployment::KIND, metadata, state)
    }
}

impl From<StatefulSet> for Workload {
    fn from(StatefulSet { metadata, spec, status }: StatefulSet) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let (wanted, strategy) =
            (spec.replicas.unwrap_or(1), spec.update_strategy.unwrap_or_default());
        let held = strategy.rolling_update.and_then(|update| update.partition).unwrap_or(0);
        let due = if rolls(strategy.type_.as_deref()) { wanted - held } else { 0 };
        let state = State {
            template: Some(spec.template),
            selector: spec.selector.match_labels,
            observed_generation: status.observed_generation,
            wanted,
            ready: status.ready_replicas,
            shortfall: short(status.updated_replicas, due, "updated")
                .or_else(|| surplus(status.replicas, wanted))
                .or_else(|| short(status.ready_replicas, wanted, "ready")),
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
            selector: spec.selector.match_labels,
            observed_generation: status.observed_generation,
            wanted,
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
            selector: spec.selector.match_labels,
            observed_generation: status.observed_generation,
            wanted,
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
            selector: spec.selector,
            observed_generation: status.observed_generation,
            wanted,
            ready: status.ready_replicas,
            shortfall: surplus(status.replicas, wanted)
                .or_else(|| short(status.available_replicas, wanted, "available")),
        };
        Self::new(ReplicationController::KIND, metadata, state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::yaml;

    #[test]
    fn rollouts() {
        let partition = "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}";
        for (kind, spec, status, shortfall) in [
            ("Deployment", "", "replicas: 1, updatedReplicas: 1, availableReplicas: 1", None),
            ("Deployment", "replicas: 0", "", None),
            (
                "Deployment",
                "",
                "replicas: 1, availableReplicas: 1",
                Some("0 of 1 Pods are updated"),
            ),
            (
                "Deployment",
                "",
                "replicas: 2, updatedReplicas: 1, availableReplicas: 2",
                Some("it still counts 1 old Pod"),
            ),
            (
                "Deployment",
                "",
                "replicas: 1, updatedReplicas: 1",
                Some("0 of 1 Pods are available"),
            ),
            ("StatefulSet", partition, "replicas: 3, updatedReplicas: 1, readyReplicas: 3", None),
            (
                "StatefulSet",
                "replicas: 3",
                "updatedReplicas: 1, readyReplicas: 3",
                Some("1 of 3 Pods are updated"),
            ),
            ("StatefulSet", "updateStrategy: {type: OnDelete}", "readyReplicas: 1", None),
            ("DaemonSet", "", "desiredNumberScheduled: 0", None),
            (
                "DaemonSet",
                "",
                "desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1",
                Some("1 of 2 Pods are available"),
            ),
        ] {
            let object = yaml(&format!(
                "{{metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{observedGeneration: 2, {status}}}}}"
            ));
            let workload = Workload::of("apps", kind, &object).unwrap();
            assert_eq!(workload.shortfall.as_deref(), shortfall, "{kind} {spec} {status}");
        }
    }

    #[test]
    fn a_missing_or_old_status_is_not_a_finished_rollout() {
        for status in ["{}", "{observedGeneration: 1}"] {
            let object = yaml(&format!("{{metadata: {{generation: 2}}, status: {status}}}"));
            assert!(Workload::of("apps", "DaemonSet", &object).unwrap().rolled_out().is_err());
        }
    }
}
