//! When endpoints or a rollout are missing, the Pods say why.

use anyhow::ensure;
use sandbox::cluster::pod;
use sandbox::{Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use super::stage::*;

fn container_waiting(list: &str, reason: &str, message: &str) -> Value {
    json!({"phase": "Pending", list: [{
        "name": "app", "image": "example.com/app:1", "imageID": "", "ready": false, "restartCount": 4,
        "state": {"waiting": {"reason": reason, "message": message}},
    }]})
}

fn unscheduled(message: &str) -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    json!({"phase": "Pending", "conditions": [condition]})
}

#[tokio::test]
async fn every_check_that_waits_for_a_pod_says_what_is_wrong_with_it() -> Result<()> {
    let scenario = Scenario::new("diagnosis").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let name = operator.service_name();
    let stuck = with(pod("stuck", "default"), json!({"metadata": {"labels": {"app": name}}}));
    let deployment = json!({"Type": "Resource", "ApiVersion": "apps/v1", "Kind": "Deployment", "Namespace": scenario.namespace, "Name": name});
    let checks = [
        operator.webhook_check(),
        operator.operator_check(),
        operator.manifest_check(),
        deployment,
    ];
    let gate = scenario.gate(checks).start()?;

    let containers = "containerStatuses";
    let taint = "0/2 nodes are available: 2 node(s) had untolerated taint {eks.amazonaws.com/compute-type: fargate}.";
    for (finding, status) in [
        ("image-pull", container_waiting(containers, "ImagePullBackOff", "Back-off pulling image")),
        (
            "crash-loop",
            container_waiting("initContainerStatuses", "CrashLoopBackOff", "back-off 40s"),
        ),
        (
            "container-config",
            container_waiting(containers, "CreateContainerConfigError", "no secret"),
        ),
        ("unschedulable", unscheduled("0/3 nodes are available: 3 Insufficient cpu.")),
        ("no-fargate-profile", unscheduled(taint)),
    ] {
        scenario.kube.delete(&stuck).await?;
        scenario.kube.create(&stuck).await?;
        scenario.kube.set_status(&stuck, status).await?;
        let kinds = ["Webhook", "Operator", "Manifest", "Resource"];
        each_reports(&gate, &kinds.map(|kind| (kind, finding))).await?;
        let record = gate.reports(finding).await?;
        ensure!(record["detail"].to_string().contains("stuck"), "it names no Pod: {record}");
    }

    scenario.kube.delete(&stuck).await?;
    operator.heal().await?;
    gate.opens_with("proven").await.map(drop)
}
