//! Whether a workload has finished rolling out.

use serde_json::Value;

use super::labels::{self, Labels};
use super::{status, text};
use crate::model::{Cause, Finding, count};

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: String,
    pub object: Value,
}

impl Workload {
    /// Drops the Pod's spec and the field owners, which are large and say nothing of a rollout.
    pub fn new(kind: &str, mut object: Value) -> Self {
        for bulk in ["/spec/template/spec", "/metadata/managedFields"] {
            object.pointer_mut(bulk).map(Value::take);
        }
        Self { kind: kind.to_owned(), object }
    }

    pub fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    pub fn namespace(&self) -> &str {
        text(&self.object["metadata"]["namespace"])
    }

    pub fn pod_labels(&self) -> Labels {
        labels::of(&self.object["spec"]["template"])
    }

    pub fn has_ready_pod(&self) -> bool {
        self.counted("readyReplicas") + self.counted("numberReady") > 0
    }

    pub fn rolled_out(&self) -> Result<(), Finding> {
        self.shortfall().map_or(Ok(()), |shortfall| {
            let name = format!("{} {}/{}", self.kind, self.namespace(), self.name());
            let seen = format!("the rollout of {name} is unfinished: {shortfall}");
            Err(Finding::new(Cause::RolloutUnfinished, seen))
        })
    }

    fn counted(&self, field: &str) -> i64 {
        self.object["status"][field].as_i64().unwrap_or(0)
    }

    fn shortfall(&self) -> Option<String> {
        let (spec, state) = (&self.object["spec"], &self.object["status"]);
        if state["observedGeneration"].is_null() || status::is_stale(&self.object, state) {
            return Some("its controller has not seen the latest change".into());
        }
        let replicas = spec["replicas"].as_i64().unwrap_or(1);
        let short = |field: &str, wanted: i64, what: &str| {
            let have = self.counted(field);
            (have < wanted).then(|| format!("{have} of {wanted} Pods are {what}"))
        };
        let surplus = || {
            let old = self.counted("replicas") - replicas;
            (old > 0).then(|| format!("it still counts {}", count(old as usize, "old Pod")))
        };
        // Under OnDelete nothing replaces old Pods, so waiting for new ones would never end.
        let rolls = spec["updateStrategy"]["type"] != "OnDelete";
        match self.kind.as_str() {
            "Deployment" => short("updatedReplicas", replicas, "updated")
                .or_else(surplus)
                .or_else(|| short("availableReplicas", replicas, "available")),
            "StatefulSet" => {
                let held = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64();
                let due = if rolls { replicas - held.unwrap_or(0) } else { 0 };
                short("updatedReplicas", due, "updated")
                    .or_else(surplus)
                    .or_else(|| short("readyReplicas", replicas, "ready"))
            }
            "DaemonSet" => {
                let nodes = self.counted("desiredNumberScheduled");
                short("updatedNumberScheduled", if rolls { nodes } else { 0 }, "updated")
                    .or_else(|| short("numberAvailable", nodes, "available"))
            }
            _ => surplus().or_else(|| short("availableReplicas", replicas, "available")),
        }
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
            let workload = Workload::new(kind, object);
            assert_eq!(workload.shortfall().as_deref(), shortfall, "{kind} {spec} {status}");
        }
    }

    #[test]
    fn a_missing_or_old_status_is_not_a_finished_rollout() {
        for status in ["{}", "{observedGeneration: 1}"] {
            let object = yaml(&format!("{{metadata: {{generation: 2}}, status: {status}}}"));
            assert!(Workload::new("DaemonSet", object).rolled_out().is_err());
        }
    }
}
