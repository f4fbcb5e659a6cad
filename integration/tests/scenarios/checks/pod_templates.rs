//! `Manifest`: the webhooks that a workload's Pods will meet.

use anyhow::ensure;
use sandbox::cluster::pod;
use sandbox::operator::MUTATED;
use sandbox::{Answer, Link, Operator, Readiness, Result, Scenario};
use serde_json::json;

use super::stage::*;
use crate::common::{mentions, side_by_side, start_confined};

async fn injector(scenario: &Scenario) -> Result<Operator<'_>> {
    let injector = scenario.operator("injector").mutating().fail_open();
    injector.rules(rules("CREATE", "", &["pods"])).sample(pod("app", "default")).install().await
}

#[tokio::test]
async fn a_dead_injector_holds_every_kind_of_workload() -> Result<()> {
    let scenario = Scenario::new("dead-injector").await?;
    let injector = injector(&scenario).await?;
    injector.backend.set_link(Link::Refused);
    let kinds = [
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicaSet",
        "ReplicationController",
        "Job",
        "CronJob",
    ];
    let checks =
        kinds.map(|kind| manifest_check(&scenario, &[workload_with(kind, "web", json!({}))]));

    let gate = start_confined(&scenario, scenario.gate(checks)).await?;
    let labels = kinds.map(|kind| format!("Manifest {kind} web"));
    each_held_by(&gate, &labels.each_ref().map(|label| (&**label, "fails-open"))).await?;

    injector.backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    for pod in scenario.pods_on_every_replica("default").await? {
        ensure!(pod["metadata"]["annotations"][MUTATED] == "true", "not injected: {pod}");
    }
    Ok(())
}

#[tokio::test]
async fn it_holds_for_the_grace_period_at_most() -> Result<()> {
    let own_account = json!({"serviceAccountName": "web"});
    let rows = [
        ("Ignore", json!({}), "fails-open"),
        ("Ignore", own_account, "fails-open"),
        ("Fail", json!({}), "connection-refused"),
    ];
    side_by_side(rows, async |(policy, change, finding)| {
        let scenario = Scenario::new("pod-webhook").await?;
        let webhook = scenario.operator("injector").mutating().webhook("failurePolicy", policy);
        let webhook = webhook
            .rules(rules("CREATE", "", &["pods"]))
            .sample(pod("app", "default"))
            .install()
            .await?;
        webhook.backend.set_link(Link::Refused);

        let objects = [core("ServiceAccount", "web"), workload_with("Deployment", "web", change)];
        let heal = async || {
            webhook.backend.set_link(Link::Open);
            Ok(())
        };
        let summary =
            observed_until(&scenario, manifest_check(&scenario, &objects), finding, heal).await?;
        mentions(&summary, &[&webhook.webhook_name()])
    })
    .await
}

#[tokio::test]
async fn only_the_templates_own_labels_bring_a_webhook_in() -> Result<()> {
    let scenario = Scenario::new("selected-pods").await?;
    let injector = scenario.operator("injector").fail_open().rules(rules("CREATE", "", &["pods"]));
    let injector = injector
        .webhook("objectSelector", json!({"matchLabels": {"app": "meshed"}}))
        .install()
        .await?;
    injector.backend.set_readiness(Readiness::NotReady).await?;
    let check = |name| manifest_check(&scenario, &[workload_with("Deployment", name, json!({}))]);

    proven(&scenario, [check("plain")]).await?;
    shut_until(&scenario, check("meshed"), "no-endpoints", || {
        injector.backend.set_readiness(Readiness::Ready)
    })
    .await
}

#[tokio::test]
async fn a_denial_of_the_pod_is_an_answer() -> Result<()> {
    let scenario = Scenario::new("denied-pod").await?;
    let policy = scenario
        .operator("policy")
        .rules(rules("CREATE", "", &["pods"]))
        .answer(Answer::deny("no"));
    let _policy = policy.sample(pod("app", "default")).install().await?;

    let check = manifest_check(&scenario, &[workload_with("Deployment", "web", json!({}))]);
    start_confined(&scenario, scenario.gate([check])).await?.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn rules_that_refuse_the_pod_take_nothing_from_the_evidence() -> Result<()> {
    let scenario = Scenario::new("no-pod-rule").await?;
    let injector = injector(&scenario).await?;
    injector.backend.set_readiness(Readiness::NotReady).await?;
    let check = manifest_check(&scenario, &[workload_with("Deployment", "web", json!({}))]);
    let gate = scenario.gate([check]);
    scenario.grant_printed_access_but(&gate.properties(), "create", "pods").await?;

    let gate = gate.start()?;
    gate.opens_with("proven").await?;
    ensure!(gate.changes().iter().all(|change| change["state"] == "ready"), "{}", gate.log());
    Ok(())
}
