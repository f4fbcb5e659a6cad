//! Things that would never become ready as the gate first expected them to.

use anyhow::ensure;
use sandbox::cluster::{pod, workload};
use sandbox::{Result, Rollout, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};

use crate::checks::stage::*;
use crate::common::{mentions, start_by_default, start_confined};
use crate::races::{ACCOUNT, associate, each, pod_identity_check};

async fn a_pod_on_a_lost_node_is_a_doubt(
    (kind, check): (&str, fn(&Scenario, &Value) -> Value),
) -> Result<()> {
    let scenario = Scenario::new("lost-node").await?;
    let (kube, node) = (&scenario.kube, core("Node", &format!("{}-node", scenario.namespace)));
    let set_node =
        |ready| kube.set_status(&node, json!({"conditions": [{"type": "Ready", "status": ready}]}));
    kube.apply(&node).await?;
    set_node("True").await?;
    let is_daemon_set = kind == "DaemonSet";
    let agent = with(
        workload(kind, "agent"),
        if is_daemon_set { json!({}) } else { json!({"spec": {"replicas": 9}}) },
    );
    kube.apply(&agent).await?;
    let set_ready = |ready: u64| {
        let status = match is_daemon_set {
            true => json!({
                "desiredNumberScheduled": 9, "currentNumberScheduled": 9, "updatedNumberScheduled": 9,
                "numberReady": ready, "numberAvailable": ready, "numberMisscheduled": 0,
            }),
            false => {
                json!({"replicas": 9, "updatedReplicas": 9, "readyReplicas": ready, "availableReplicas": ready})
            }
        };
        kube.set_status(&agent, with(status, json!({"observedGeneration": 1})))
    };
    set_ready(8).await?;
    let placed = json!({"metadata": {"labels": {"app": "agent"}}, "spec": {"nodeName": node["metadata"]["name"]}});
    kube.create(&with(pod("agent-9", "default"), placed)).await?;

    // While its node is sound, the Pod is the workload's own trouble.
    let check = check(&scenario, &agent);
    reason_at_timeout(&scenario, check.clone(), "rollout-unfinished").await?;
    set_node("Unknown").await?;
    let summary = observed_until(&scenario, check, "node-not-ready", || set_ready(9)).await?;
    mentions(&summary, &["agent-9", &format!("node {}-node", scenario.namespace)])
}

fn healthy(scenario: &Scenario, object: &Value) -> Value {
    with(manifest_check(scenario, std::slice::from_ref(object)), json!({"Type": "Healthy"}))
}

each!(lost_node, a_pod_on_a_lost_node_is_a_doubt, {
    healthy_daemon_set: ("DaemonSet", healthy as fn(&_, &_) -> _),
    stateful_set: ("StatefulSet", resource_check as fn(&_, &_) -> _),
});

#[tokio::test]
async fn an_operator_with_no_webhook_outlasts_a_lost_node_unless_other_pods_are_missing()
-> Result<()> {
    let scenario = Scenario::new("lost-operator").await?;
    let (kube, node) = (&scenario.kube, core("Node", &format!("{}-node", scenario.namespace)));
    kube.apply(&node).await?;
    let agent = kube.apply(&workload("DaemonSet", "agent")).await?;
    let set_ready = |ready: u64| {
        kube.set_status(&agent, json!({
            "observedGeneration": 1, "desiredNumberScheduled": 9, "currentNumberScheduled": 9, "updatedNumberScheduled": 9,
            "numberReady": ready, "numberAvailable": ready, "numberMisscheduled": 0,
        }))
    };
    let placed = json!({"metadata": {"labels": {"app": "agent"}}, "spec": {"nodeName": node["metadata"]["name"]}});
    kube.create(&with(pod("agent-9", "default"), placed)).await?;
    let check = json!({"Type": "Operator", "Namespace": scenario.namespace});

    set_ready(7).await?;
    reason_at_timeout(&scenario, check.clone(), "node-not-ready").await?;
    set_ready(8).await?;
    let gate = start_confined(&scenario, scenario.gate([check]).with("Timeout", "48s")).await?;
    gate.waits_with("node-not-ready").await?;
    gate.opens_with("observed").await.map(drop)
}

async fn a_kind_may_come_from_an_aggregated_api(version: Option<&str>) -> Result<()> {
    let scenario = Scenario::new("aggregated-kind").await?;
    let operator = scenario
        .operator("widgets")
        .unregistered()
        .install_broken(WebhookFault::NotListening)
        .await?;
    let name = format!("readings.metrics.{}", operator.group());

    let gate =
        start_by_default(&scenario, [json!({"Type": "Crd", "Name": name, "Version": version})])
            .await?;
    gate.waits_with("kind-not-served").await?;
    scenario.kube.apply(&operator.api_service()).await?;
    gate.waits_with("apiservice-unavailable").await?;
    operator.heal().await?;
    mentions(gate.opens_with("proven").await?.summary(), &["aggregated API serves it in v1"])?;

    let other = json!({"Type": "Crd", "Name": name.replace("readings", "gauges")});
    held_by(&start_by_default(&scenario, [other]).await?, "kind-not-served").await.map(drop)
}

each!(crd, a_kind_may_come_from_an_aggregated_api, {in_any_version: None, in_one_version: Some("v1")});

async fn an_add_ons_own_workloads_decide((addon, name, labels): (&str, &str, Value)) -> Result<()> {
    let scenario = Scenario::new("lagging-addon").await?;
    let set = |issues: &[_]| {
        scenario.aws.set_addon(addon, "DEGRADED", "v1.0.0-eksbuild.1", issues);
        scenario.aws.move_addon(addon, &scenario.namespace);
    };
    let few = ("InsufficientNumberOfReplicas", "it doesn't have the desired number of replicas");
    let own = with(workload("Deployment", name), json!({"metadata": {"labels": labels}}));
    for (object, rollout) in
        [(&own, Rollout::Unavailable), (&workload("Deployment", "other"), Rollout::Unavailable)]
    {
        scenario.kube.apply(object).await?;
        scenario.kube.set_rollout(object, rollout).await?;
    }
    set(&[few]);

    let gate = start_by_default(&scenario, [json!({"Type": "Addon", "Name": addon})]).await?;
    gate.waits_with("addon-not-ready").await?;
    set(&[few, ("ConfigurationConflict", "conflicts found")]);
    gate.stays_shut(WATCH).await?;
    scenario.kube.set_rollout(&own, Rollout::Finished).await?;
    gate.stays_shut(2 * WATCH).await?;
    set(&[few]);
    mentions(gate.opens_with("proven").await?.summary(), &["1 workload rolled out", "DEGRADED"])
}

each!(a_lagging_add_on, an_add_ons_own_workloads_decide, {
    by_name: ("coredns", "coredns", json!({})),
    by_label: ("aws-ebs-csi-driver", "ebs-csi-controller", json!({"app.kubernetes.io/name": "aws-ebs-csi-driver"})),
});

/// The controller would count a new quota at once, so a dead webhook keeps it from saying so.
async fn a_new_quota_is_waited_for(check: fn(&Scenario) -> Value) -> Result<()> {
    let scenario = Scenario::new("new-quota").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    let quota = with(core("ResourceQuota", "pods"), json!({"spec": {"hard": {"pods": "9"}}}));
    let block = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": scenario.namespace},
        "webhooks": [{
            "name": "quota.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": scenario.namespace, "name": "nobody"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scenario.namespace}},
            "matchConditions": [{"name": "counted", "expression": "has(object.status.used)"}],
            "rules": rules("UPDATE", "", &["resourcequotas/status"]),
        }],
    });
    configure(&scenario, &block).await?;
    scenario.kube.apply(&quota).await?;
    scenario.kube.set_status(&quota, json!({"hard": {"pods": "9"}})).await?;

    let gate = start_by_default(&scenario, [check(&scenario)]).await?;
    let record = gate.waits_with("quota-pending").await?.to_string();
    ensure!(record.contains("status unknown for quota") && !record.contains("RBAC"), "{record}");
    scenario.kube.delete(&block).await?;
    eventually("the quota to be counted", || {
        scenario.kube.set_status(&quota, json!({"used": {"pods": "0"}}))
    })
    .await?;
    gate.opens_with("proven").await.map(drop)
}

each!(quota, a_new_quota_is_waited_for, {
    by_a_manifest: |scenario: &Scenario| manifest_check(scenario, &[pod("app", ACCOUNT)]),
    by_an_identity_check: pod_identity_check,
});
