//! Workloads, and the status that their controllers and kubelets would write.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{ControlPlane, Controllers, Kube, MISSING_IMAGE};
use crate::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollout {
    Finished,
    /// The new Pods are ready, and an old one is still counted.
    Unfinished,
    /// No Pod is ready.
    Unavailable,
}

/// The state of the Pod Identity agent's DaemonSet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Ready,
    /// It wants a Pod, and none is ready.
    NotReady,
    /// It wants no Pod.
    NoNodes,
    NotInstalled,
}

/// A Pod that runs as `account`.
pub fn pod(name: &str, account: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {
            "serviceAccountName": account,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "app", "image": "example.com/app:1",
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

/// A variable of a Pod's first container.
pub fn pod_env<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    let variables = pod["spec"]["containers"][0]["env"].as_array()?;
    variables.iter().find(|variable| variable["name"] == name)?["value"].as_str()
}

/// A Deployment, DaemonSet, StatefulSet or ReplicaSet whose Pods are labelled `app: NAME`.
pub fn workload(kind: &str, name: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod(name, "default")["spec"]},
        },
    })
}

impl Kube {
    /// Changes the replicas of a stored workload, and leaves its status as it is.
    pub async fn scale(&self, workload: &Value, replicas: u64) -> Result<()> {
        self.patch(&self.path_of(workload).await?, &json!({"spec": {"replicas": replicas}}))
            .await
            .map(drop)
    }

    /// Writes the status of a stored Deployment, DaemonSet or StatefulSet, for its current generation.
    pub async fn set_rollout(&self, workload: &Value, rollout: Rollout) -> Result<()> {
        let stored = self.read(workload).await?;
        let wanted = stored["spec"]["replicas"].as_u64().unwrap_or(1);
        let old = u64::from(rollout == Rollout::Unfinished);
        let ready = if rollout == Rollout::Unavailable { 0 } else { wanted + old };
        let mut status = match stored["kind"].as_str() {
            Some("DaemonSet") => daemon_set_status(wanted + old, wanted, ready),
            Some("StatefulSet") => json!({
                "replicas": wanted, "updatedReplicas": wanted.saturating_sub(old), "currentReplicas": wanted,
                "readyReplicas": ready.min(wanted), "availableReplicas": ready.min(wanted),
                "currentRevision": if old == 0 { "new" } else { "old" }, "updateRevision": "new",
            }),
            _ => json!({
                "replicas": wanted + old, "updatedReplicas": wanted, "readyReplicas": ready, "availableReplicas": ready,
                "unavailableReplicas": wanted.saturating_sub(ready), "conditions": deployment_conditions(rollout),
            }),
        };
        status["observedGeneration"] = stored["metadata"]["generation"].clone();
        self.set_status(workload, status).await.map(drop)
    }
}

impl ControlPlane {
    pub(crate) async fn set_agent(&self, agent: Agent) -> Result<()> {
        let (kube, mut daemon_set) =
            (&self.replicas[0], workload("DaemonSet", "eks-pod-identity-agent"));
        daemon_set["metadata"]["namespace"] = "kube-system".into();
        let pod = &mut daemon_set["spec"]["template"]["spec"];
        let (wanted, ready) = match agent {
            Agent::Ready => (1, 1),
            Agent::NotReady => {
                pod["containers"][0]["image"] = MISSING_IMAGE.into();
                (1, 0)
            }
            Agent::NoNodes => {
                pod["nodeSelector"] = json!({"kubernetes.io/os": "none"});
                (0, 0)
            }
            Agent::NotInstalled => return kube.delete(&daemon_set).await,
        };
        let mut status = daemon_set_status(wanted, wanted, ready);
        status["observedGeneration"] =
            kube.apply(&daemon_set).await?["metadata"]["generation"].clone();
        if self.controllers == Controllers::Basic {
            return kube.set_status(&daemon_set, status).await.map(drop);
        }
        eventually("the agent's rollout", || async {
            let now = &kube.read(&daemon_set).await?["status"];
            let count = |status: &Value, field| status[field].as_u64().unwrap_or(0);
            let fields = ["observedGeneration", "updatedNumberScheduled", "numberReady"];
            ensure!(fields.iter().all(|it| count(now, it) == count(&status, it)), "{now}");
            Ok(())
        })
        .await
    }
}

fn daemon_set_status(wanted: u64, updated: u64, ready: u64) -> Value {
    json!({
        "desiredNumberScheduled": wanted, "currentNumberScheduled": wanted, "updatedNumberScheduled": updated,
        "numberReady": ready, "numberAvailable": ready, "numberUnavailable": wanted - ready, "numberMisscheduled": 0,
    })
}

fn deployment_conditions(rollout: Rollout) -> Value {
    let (available, availability, progress) = match rollout {
        Rollout::Finished => ("True", "MinimumReplicasAvailable", "NewReplicaSetAvailable"),
        Rollout::Unfinished => ("True", "MinimumReplicasAvailable", "ReplicaSetUpdated"),
        Rollout::Unavailable => ("False", "MinimumReplicasUnavailable", "ReplicaSetUpdated"),
    };
    json!([
        {"type": "Available", "status": available, "reason": availability},
        {"type": "Progressing", "status": "True", "reason": progress},
    ])
}
