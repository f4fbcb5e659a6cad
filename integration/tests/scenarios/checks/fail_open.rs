//! Under `failurePolicy: Ignore` every dry run succeeds, so the proof has to come from elsewhere.

use anyhow::ensure;
use sandbox::{Answer, Link, Operator, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use super::stage::*;
use crate::races::each;

type Check = fn(&Operator) -> Value;
const OPERATOR: Check = |operator| operator.operator_check();
const MANIFEST: Check = |operator| operator.manifest_check();

async fn the_counters_show_one_api_server_failing_open(check: Check) -> Result<()> {
    let scenario = Scenario::new("counters").await?;
    let operator = scenario.operator("widgets").fail_open();
    let operator = operator.install_broken(WebhookFault::OneReplicaRefused).await?;

    shut_until(&scenario, check(&operator), "fails-open", || operator.heal()).await?;
    for replica in 0..scenario.replicas.len() {
        let read = scenario.audit()?.iter().any(|it| it.replica == replica && it.uri == "/metrics");
        ensure!(read, "the counters of API server {replica} were not read");
    }
    operator.apply_on_every_replica().await
}

each!(counters, the_counters_show_one_api_server_failing_open, {
    operator: OPERATOR,
    manifest: MANIFEST,
});

async fn without_metrics_a_mutation_by_every_api_server_is_proof(check: Check) -> Result<()> {
    let scenario = Scenario::new("mutation").await?;
    deny_metrics(&scenario).await?;
    let operator = scenario.operator("widgets").mutating();
    let operator = operator.install_broken(WebhookFault::FailsOpen).await?;

    let gate = scenario.gate([check(&operator)]).with("RequireProof", true).start()?;
    held_by(&gate, "probe-forbidden").await?;
    operator.backend.set_link_from(0, Link::Open);
    held_by(&gate, "fails-open").await?;

    operator.backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

each!(mutation, without_metrics_a_mutation_by_every_api_server_is_proof, {
    operator: OPERATOR,
    manifest: MANIFEST,
});

/// Expects that nothing passes for proof while the operator is down.
async fn never_proven(scenario: &Scenario, operator: &Operator<'_>) -> Result<()> {
    deny_metrics(scenario).await?;
    operator.backend.set_link(Link::Refused);
    let checks = [operator.operator_check(), operator.manifest_check()];
    let gate = scenario.gate(checks).with("RequireProof", true).start()?;
    each_held_by(&gate, &[("Operator", "probe-forbidden"), ("Manifest", "probe-forbidden")]).await
}

#[tokio::test]
async fn the_mutation_of_another_webhook_is_not_proof() -> Result<()> {
    let scenario = Scenario::new("other-mutation").await?;
    let operator = scenario.operator("widgets").mutating().fail_open().install().await?;
    let widgets = rules("CREATE", &operator.group(), &["widgets"]);
    let _other = scenario.operator("other").mutating().rules(widgets).install().await?;

    never_proven(&scenario, &operator).await
}

#[tokio::test]
async fn a_default_of_the_schema_is_not_proof() -> Result<()> {
    let scenario = Scenario::new("schema-default").await?;
    let fields =
        json!({"size": {"type": "integer"}, "colour": {"type": "string", "default": "red"}});
    let spec = json!({"type": "object", "default": {"size": 1}, "required": ["size"], "properties": fields});
    let operator = scenario.operator("widgets").mutating().fail_open();
    let operator = operator.schema(json!({"type": "object", "properties": {"spec": spec}}));

    never_proven(&scenario, &operator.install().await?).await
}

#[tokio::test]
async fn what_the_api_server_adds_to_a_pod_is_not_proof() -> Result<()> {
    let scenario = Scenario::new("pod-defaults").await?;
    let operator = scenario.operator("widgets").mutating().fail_open();
    let operator = operator.rules(rules("CREATE", "", &["pods"]));
    let operator = operator.sample(sandbox::cluster::pod("app", "default")).install().await?;
    let defaults = json!({"spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}});
    scenario.kube.apply(&with(core("LimitRange", "defaults"), defaults)).await?;

    never_proven(&scenario, &operator).await
}

/// A Job without labels is given those of its Pod template.
#[tokio::test]
async fn what_the_api_server_adds_to_a_job_is_not_proof() -> Result<()> {
    let scenario = Scenario::new("job-defaults").await?;
    let operator = scenario.operator("queue").mutating().fail_open().sample(job("migrate"));
    let operator = operator.rules(rules("CREATE", "batch", &["jobs"])).install().await?;

    never_proven(&scenario, &operator).await
}

#[tokio::test]
async fn a_denial_is_proof_only_when_every_api_server_gives_it() -> Result<()> {
    let scenario = Scenario::new("denial").await?;
    deny_metrics(&scenario).await?;
    let operator = scenario.operator("widgets").fail_open().answer(Answer::deny("no"));
    let operator = operator.install_broken(WebhookFault::OneReplicaRefused).await?;

    shut_until(&scenario, operator.operator_check(), "fails-open", || operator.heal()).await
}

#[tokio::test]
async fn a_healthy_webhook_does_not_vouch_for_one_with_a_stale_ca() -> Result<()> {
    let scenario = Scenario::new("two-bundles").await?;
    let operator = scenario.operator("widgets").mutating().answer(Answer::Allow).install().await?;
    let lenient = json!({"failurePolicy": "Ignore"});
    let stale = second_configuration(&operator, with(lenient.clone(), stale_ca()?));
    configure(&scenario, &stale).await?;

    let mended = second_configuration(&operator, lenient);
    shut_until(&scenario, operator.operator_check(), "fails-open", || scenario.kube.apply(&mended))
        .await
}

#[tokio::test]
async fn an_unrelated_dead_webhook_does_not_block_an_operator() -> Result<()> {
    let scenario = Scenario::new("unrelated-dead").await?;
    let operator = scenario.operator("widgets").install().await?;
    let widgets = rules("CREATE", &operator.group(), &["widgets"]);
    let other = scenario.operator("other").fail_open().rules(widgets).install().await?;
    other.backend.set_link(Link::Refused);

    proven(&scenario, [operator.operator_check()]).await
}
