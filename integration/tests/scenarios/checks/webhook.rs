//! The `Webhook` check.

use std::time::Duration;

use sandbox::WebhookFault::{self, *};
use sandbox::lambda::LOG_STREAM;
use sandbox::{Answer, Link, Readiness, Result, Scenario};
use serde_json::json;

use crate::races::{
    admin, each, every_replica_answered, explains, only_dry_runs, webhook_finding,
    webhook_left_broken, webhook_race,
};

async fn race(fault: WebhookFault) -> Result<()> {
    webhook_race(fault, |operator| operator.webhook_check(), admin).await
}

each!(waits_until_healed, race, {
    no_endpoints: NoEndpoints,
    ca_missing: CaMissing,
    ca_mismatch: CaMismatch,
    not_listening: NotListening,
    port_blocked: PortBlocked,
    kubelet_port: KubeletPort,
    one_replica_refused: OneReplicaRefused,
    rollout_unfinished: RolloutUnfinished,
});

async fn left_broken((fault, cause, fix): (WebhookFault, &str, &str)) -> Result<()> {
    let reply = webhook_left_broken(fault, |operator| operator.webhook_check(), admin).await?;
    assert_eq!(reply.status, "FAILED", "{}", reply.body);
    assert!(reply.reason.starts_with("Webhook "), "{}", reply.reason);
    explains(
        &reply.reason,
        webhook_finding(fault),
        &["widgets-webhook not ready after", cause, fix, LOG_STREAM],
    )
}

each!(names_the_cause_and_the_fix, left_broken, {
    no_endpoints: (NoEndpoints, "endpoint", "Pod"),
    ca_missing: (CaMissing, "bundle", "inject"),
    ca_mismatch: (CaMismatch, "certificate", "bundle"),
    not_listening: (NotListening, "refused", "listen"),
    port_blocked: (PortBlocked, "9443", "security group"),
    kubelet_port: (KubeletPort, "10250", "Fargate"),
    one_replica_refused: (OneReplicaRefused, "refused", " probes"),
});

#[tokio::test]
async fn a_rollout_that_never_ends_passes_as_observed_and_says_so() -> Result<()> {
    let reply =
        webhook_left_broken(RolloutUnfinished, |operator| operator.webhook_check(), admin).await?;
    assert_eq!(
        (reply.status.as_str(), reply.evidence()),
        ("SUCCESS", "observed"),
        "{}",
        reply.body
    );
    explains(reply.summary(), "rollout-unfinished", &["widgets-webhook", "old"])
}

#[tokio::test]
async fn waits_for_a_terminating_endpoint_to_go() -> Result<()> {
    let scenario = Scenario::new("terminating").await?;
    let operator = scenario.operator("widgets").install().await?;
    operator.backend.set_readiness(Readiness::OneTerminating).await?;

    let gate = scenario.gate([operator.webhook_check()]).start()?;
    gate.waits_with("endpoint-terminating").await?;

    operator.backend.set_readiness(Readiness::Ready).await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn waits_for_the_configuration_to_appear() -> Result<()> {
    let scenario = Scenario::new("unregistered").await?;
    let operator = scenario.operator("widgets").unregistered().install().await?;

    let gate = scenario
        .gate([json!({"Type": "Webhook", "Configuration": operator.configuration_name()})])
        .start()?;
    gate.waits_with("webhook-not-registered").await?;

    operator.register().await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn a_healthy_operator_is_never_waited_for_beyond_stable_for() -> Result<()> {
    let scenario = Scenario::new("healthy").await?;
    let operator = scenario.operator("widgets").install().await?;

    for seconds in [0, 4] {
        let gate = scenario.gate([operator.webhook_check()]).with("StableFor", seconds).start()?;
        let reply = gate.opens_with("proven").await?;

        assert!(reply.received - gate.started >= Duration::from_secs(seconds));
        let findings: Vec<_> =
            gate.changes().into_iter().filter(|change| change["finding"].is_string()).collect();
        assert!(findings.is_empty(), "{findings:#?}");
    }
    only_dry_runs(&scenario)
}

#[tokio::test]
async fn a_proof_reaches_the_webhook_through_every_replica() -> Result<()> {
    let scenario = Scenario::new("proof").await?;
    let operator = scenario.operator("widgets").install().await?;

    let gate = scenario.gate([operator.webhook_check()]).with("StableFor", "0s").start()?;
    gate.opens_with("proven").await?;

    let calls = operator.backend.server.calls();
    assert!((scenario.replicas.len()..60).contains(&calls.len()), "{} calls", calls.len());
    assert!(calls.iter().all(|call| call.request["dryRun"] == true));
    assert!(scenario.audit()?.iter().all(|event| event.user_agent.starts_with("eks-gate/")));
    every_replica_answered(&scenario, gate.started, |it| it.is_dry_run() && it.code == 201)
}

#[tokio::test]
async fn a_failure_starts_stable_for_again() -> Result<()> {
    let scenario = Scenario::new("relapse").await?;
    let operator = scenario.operator("widgets").install().await?;
    let gate = scenario.gate([operator.webhook_check()]).with("StableFor", "10s").start()?;
    gate.reports_ready("Webhook").await?;

    operator.backend.set_link(Link::Refused);
    gate.reports("connection-refused").await?;
    let healed = std::time::Instant::now();
    operator.backend.set_link(Link::Open);

    assert!(gate.opens_with("proven").await?.received - healed >= Duration::from_secs(10));
    Ok(())
}

#[tokio::test]
async fn a_denial_is_proof_even_if_it_reads_like_a_fault() -> Result<()> {
    let scenario = Scenario::new("denial").await?;
    let denial = Answer::deny(r#"failed calling webhook "vault": connection refused"#);
    let operator = scenario.operator("widgets").answer(denial).install().await?;

    scenario.gate([operator.webhook_check()]).start()?.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn the_probe_fits_the_rules_and_selectors_of_a_mutating_webhook() -> Result<()> {
    let scenario = Scenario::new("selectors").await?;
    let operator = (scenario.operator("injector").mutating())
        .rules(json!([{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}]))
        .webhook("objectSelector", json!({"matchLabels": {"inject": "yes"}}))
        .sample(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "labels": {"inject": "yes"}}}))
        .install_broken(NotListening)
        .await?;

    let gate = scenario.gate([operator.webhook_check()]).start()?;
    gate.waits_with("connection-refused").await?;

    operator.heal().await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}
