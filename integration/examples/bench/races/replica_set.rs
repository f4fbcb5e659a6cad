//! Helm 3 judges a Deployment by its ReplicaSet, which the sandbox has no controller to make.

use anyhow::{Context, Result, ensure};
use sandbox::{Scenario, eventually};
use serde_json::{Value, json};

/// Gives `deployment` a ReplicaSet whose Pod is ready just when the Deployment says that one is.
pub async fn mirror(scenario: &Scenario, deployment: &Value) -> Result<()> {
    let Scenario { kube, namespace, .. } = scenario;
    let stored = kube.read(deployment).await?;
    let (metadata, spec) = (&stored["metadata"], &stored["spec"]);
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    let replica_set = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet",
        "metadata": {"name": metadata["name"], "labels": spec["selector"]["matchLabels"], "ownerReferences": [owner]},
        "spec": {"replicas": 1, "selector": spec["selector"], "template": spec["template"]},
    });
    kube.apply(&replica_set).await?;

    let is_ready = stored["status"]["readyReplicas"].as_u64() > Some(0);
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    eventually("the ReplicaSet to count its Pod", || async {
        let found = kube.get(&pods).await?;
        let pod = found["items"][0]["metadata"]["name"].as_str().context("it has no Pod")?;
        kube.patch(&format!("{pods}/{pod}/status"), &status).await?;
        let counted = &kube.read(&replica_set).await?["status"];
        ensure!((counted["readyReplicas"] == 1) == is_ready, "its status is {counted}");
        Ok(())
    })
    .await
}
