//! `Operator`: finding a release, and everything that points at its Services.

use std::time::Instant;

use anyhow::ensure;
use sandbox::cluster::{AuditEvent, workload};
use sandbox::operator::patched;
use sandbox::{Answer, Link, Operator, Result, Rollout, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};

use super::stage::*;
use crate::races::{admin, each, every_replica_answered, webhook_race};

fn release_check(scenario: &Scenario, release: Option<&str>) -> Value {
    json!({"Type": "Operator", "Namespace": scenario.namespace, "Release": release})
}

/// Gives the operator's Deployment and Service an instance label.
async fn label(scenario: &Scenario, operator: &Operator<'_>, instance: &str) -> Result<()> {
    let labels = json!({"metadata": {"labels": {"app.kubernetes.io/instance": instance}}});
    for object in [operator.deployment(), operator.service()] {
        scenario.kube.apply(&with(object, labels.clone())).await?;
    }
    scenario.kube.set_rollout(&operator.deployment(), Rollout::Finished).await
}

#[tokio::test]
async fn a_release_is_its_helm_annotation_before_its_instance_label() -> Result<()> {
    let scenario = Scenario::new("annotation").await?;
    let ours = scenario.operator("widgets").install().await?;
    let theirs = scenario.operator("other").install_broken(WebhookFault::NotListening).await?;
    label(&scenario, &theirs, "widgets").await?;

    proven(&scenario, [ours.operator_check()]).await
}

#[tokio::test]
async fn without_helm_a_release_is_its_instance_label() -> Result<()> {
    let scenario = Scenario::new("instance").await?;
    let operator = scenario.operator("widgets").release(None);
    let operator = operator.install_broken(WebhookFault::NotListening).await?;

    let gate = scenario.gate([release_check(&scenario, Some("argo"))]).start()?;
    held_by(&gate, "no-workload").await?;
    label(&scenario, &operator, "argo").await?;
    held_by(&gate, "connection-refused").await?;

    operator.heal().await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn without_a_release_every_service_of_the_namespace_must_answer() -> Result<()> {
    let scenario = Scenario::new("by-namespace").await?;
    let _healthy = scenario.operator("first").release(None).install().await?;
    let broken = scenario.operator("second").release(None);
    let broken = broken.install_broken(WebhookFault::NotListening).await?;

    shut_until(&scenario, release_check(&scenario, None), "connection-refused", || broken.heal())
        .await
}

async fn only_all_waits_for_a_workload_that_serves_nothing(kind: &str) -> Result<()> {
    let scenario = Scenario::new(kind).await?;
    let operator = scenario.operator("widgets").install().await?;
    let release = &operator.deployment()["metadata"]["annotations"];
    let worker = with(workload(kind, "worker"), json!({"metadata": {"annotations": release}}));
    scenario.kube.apply(&worker).await?;
    scenario.kube.set_rollout(&worker, Rollout::Unavailable).await?;

    let all = scenario.gate([operator.operator_check()]).start()?;
    proven(&scenario, [with(operator.operator_check(), json!({"Workloads": "Serving"}))]).await?;
    held_by(&all, "rollout-unfinished").await?;

    scenario.kube.set_rollout(&worker, Rollout::Finished).await?;
    all.opens_with("proven").await.map(drop)
}

each!(workloads, only_all_waits_for_a_workload_that_serves_nothing, {
    daemon_set: "DaemonSet",
    stateful_set: "StatefulSet",
});

#[tokio::test]
async fn serving_still_waits_for_the_workload_behind_a_webhook() -> Result<()> {
    let check =
        |operator: &Operator| with(operator.operator_check(), json!({"Workloads": "Serving"}));
    webhook_race(WebhookFault::RolloutUnfinished, check, admin).await
}

#[tokio::test]
async fn min_webhooks_waits_for_each_that_is_registered_at_run_time() -> Result<()> {
    let scenario = Scenario::new("min-webhooks").await?;
    let operator = scenario.operator("widgets").unregistered().install().await?;

    let check = with(operator.operator_check(), json!({"MinWebhooks": 2}));
    let gate = scenario.gate([check]).start()?;
    gate.reports("webhook-not-registered").await?;
    operator.register().await?;
    gate.stays_shut(2 * WATCH).await?;

    let second = second_configuration(&operator, json!({"name": "second.example.com"}));
    scenario.kube.apply(&second).await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

/// Applies a CRD of the operator's release that cannot be established, in this release namespace. Gives it mended.
async fn stuck_crd(scenario: &Scenario, operator: &Operator<'_>, namespace: &str) -> Result<Value> {
    let mut release = operator.service()["metadata"]["annotations"].take();
    release["meta.helm.sh/release-namespace"] = namespace.into();
    let gadgets = with(crd(scenario, "Gadget"), json!({"metadata": {"annotations": release}}));
    scenario.kube.apply(&short_named(&gadgets, "widget")).await?;
    Ok(short_named(&gadgets, "gd"))
}

#[tokio::test]
async fn a_crd_of_the_release_must_be_served() -> Result<()> {
    let scenario = Scenario::new("release-crd").await?;
    let operator =
        scenario.operator("widgets").release(Some(&scenario.namespace)).install().await?;
    let mended = stuck_crd(&scenario, &operator, &scenario.namespace).await?;

    let heal = || scenario.kube.apply(&mended);
    shut_until(&scenario, operator.operator_check(), "crd-not-established", heal).await
}

#[tokio::test]
async fn a_release_of_the_same_name_in_another_namespace_is_another_release() -> Result<()> {
    let scenario = Scenario::new("namesake-release").await?;
    let operator =
        scenario.operator("widgets").release(Some(&scenario.namespace)).install().await?;
    stuck_crd(&scenario, &operator, "elsewhere").await?;

    proven(&scenario, [operator.operator_check()]).await
}

#[tokio::test]
async fn waits_for_a_covered_kind_whose_crd_comes_later() -> Result<()> {
    let scenario = Scenario::new("late-crd").await?;
    let gadgets = rules("CREATE", &widgets_group(&scenario), &["gadgets"]);
    let operator = scenario.operator("widgets").rules(gadgets).install().await?;

    let heal = || define(&scenario, "Gadget");
    shut_until(&scenario, operator.operator_check(), "kind-not-served", heal).await
}

#[tokio::test]
async fn every_replica_is_asked_for_a_crd_while_the_webhook_is_down_and_again_if_it_changes()
-> Result<()> {
    let scenario = Scenario::new("crd-served").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let discovery = format!("/apis/{}/v1", operator.group());
    let asks = |request: &AuditEvent| request.uri == discovery;

    let gate = scenario.gate([operator.operator_check()]).start()?;
    held_by(&gate, "no-endpoints").await?;
    eventually("every API server to be asked", || async {
        every_replica_answered(&scenario, gate.started, asks)
    })
    .await?;
    let while_down = scenario.audit()?.into_iter().filter(asks).count();
    ensure!(while_down < 60, "a CRD that had not changed was asked for {while_down} times");

    let changed = Instant::now();
    scenario.kube.apply(&short_named(&operator.crd(), "renamed")).await?;
    operator.heal().await?;
    gate.opens_with("proven").await?;
    every_replica_answered(&scenario, changed, asks)
}

#[tokio::test]
async fn a_second_path_on_the_same_service_must_answer_too() -> Result<()> {
    let scenario = Scenario::new("second-path").await?;
    let operator = scenario.operator("widgets").install().await?;
    define(&scenario, "Gadget").await?;
    let gadgets = json!({
        "name": "gadgets.example.com", "clientConfig": {"service": {"path": "/gadgets"}},
        "rules": rules("CREATE", &operator.group(), &["gadgets"]),
    });
    configure(&scenario, &second_configuration(&operator, gadgets)).await?;
    // The API server takes a patch from a validating webhook as a failed call.
    operator.backend.server.answer(Answer::with(|call| match call.path.as_str() {
        "/gadgets" => patched(json!([])),
        _ => json!({"allowed": true}),
    }));

    shut_until(&scenario, operator.operator_check(), "webhook-error", async || {
        operator.backend.server.answer(Answer::Allow);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_conversion_webhook_alone_is_probed_through_every_api_server() -> Result<()> {
    let scenario = Scenario::new("conversion").await?;
    let operator = scenario.operator("widgets").conversion().unregistered();
    let operator = operator.install_broken(WebhookFault::OneReplicaRefused).await?;

    shut_until(&scenario, operator.operator_check(), "connection-refused", || operator.heal())
        .await?;
    let calls = operator.backend.server.calls();
    ensure!(calls.iter().any(|call| call.kind == "ConversionReview"), "nothing was converted");
    scenario.create_on_every_replica(&operator.sample()).await.map(drop)
}

async fn an_aggregated_api_must_answer(fault: WebhookFault) -> Result<()> {
    let scenario = Scenario::new("aggregated").await?;
    let operator = scenario.operator("widgets").api_service().unregistered();
    let operator = operator.install_broken(fault).await?;

    shut_until(&scenario, operator.operator_check(), "apiservice-unavailable", || operator.heal())
        .await?;
    for replica in &scenario.replicas {
        replica.get(&format!("/apis/metrics.{}/v1/readings", operator.group())).await?;
    }
    Ok(())
}

each!(aggregated_api, an_aggregated_api_must_answer, {
    down: WebhookFault::NotListening,
    down_for_one_api_server: WebhookFault::OneReplicaRefused,
});

#[tokio::test]
async fn an_unrelated_broken_aggregated_api_blocks_no_check() -> Result<()> {
    let scenario = Scenario::new("unrelated-api").await?;
    let ours = scenario.operator("widgets").install().await?;
    let theirs = scenario.operator("other").api_service().unregistered().install().await?;
    theirs.backend.set_link(Link::Refused);
    let path = format!("/apis/metrics.{}/v1", theirs.group());
    eventually("the aggregated API to fail", || async {
        ensure!(scenario.kube.get(&path).await.is_err(), "it answers");
        Ok(())
    })
    .await?;

    let crd = json!({"Type": "Crd", "Name": ours.crd()["metadata"]["name"]});
    proven(&scenario, [ours.operator_check(), ours.manifest_check(), crd]).await
}
