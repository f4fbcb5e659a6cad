//! The gate's own probe has to reach the webhook, whatever its rules, its selectors and the kind's schema.

use std::time::Instant;

use anyhow::ensure;
use sandbox::{Answer, Link, Operator, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use super::stage::*;
use crate::races::{each, every_replica_answered};

/// Shut while the operator refuses connections, then proven. Gives the requests that the webhook saw.
async fn probed(scenario: &Scenario, operator: &Operator<'_>, check: Value) -> Result<Vec<Value>> {
    operator.break_with(WebhookFault::NotListening).await?;
    let gate = scenario.gate([check]).start()?;
    held_by(&gate, "connection-refused").await?;
    let healed = Instant::now();
    operator.heal().await?;
    gate.opens_with("proven").await?;

    every_replica_answered(scenario, healed, |request| request.is_dry_run())?;
    let calls = operator.backend.server.take_calls();
    ensure!(calls.len() >= scenario.replicas.len(), "proven after {} calls", calls.len());
    ensure!(calls.iter().all(|call| call.request["dryRun"] == true), "not a dry run");
    Ok(calls.into_iter().map(|call| call.request).collect())
}

fn all_are(requests: &[Value], pointer: &str, expected: &str) -> Result<()> {
    let other = requests.iter().find(|it| it.pointer(pointer) != Some(&expected.into()));
    ensure!(other.is_none(), "expected {expected} at {pointer}: {other:?}");
    Ok(())
}

#[tokio::test]
async fn probe_resources_chooses_among_the_covered_kinds() -> Result<()> {
    let scenario = Scenario::new("probe-resources").await?;
    let covered = rules("CREATE", "", &["configmaps", "pods", "services"]);
    let operator = scenario.operator("widgets").rules(covered).install().await?;

    let check = with(operator.operator_check(), json!({"ProbeResources": ["services"]}));
    all_are(&probed(&scenario, &operator, check).await?, "/kind/kind", "Service")
}

#[tokio::test]
async fn an_update_only_rule_is_probed_on_an_existing_object() -> Result<()> {
    let scenario = Scenario::new("update-only").await?;
    let updates = rules("UPDATE", &widgets_group(&scenario), &["widgets"]);
    let operator = scenario.operator("widgets").rules(updates).install().await?;
    let stored = scenario.kube.create(&operator.sample()).await?;

    let requests = probed(&scenario, &operator, operator.operator_check()).await?;
    ensure!(scenario.kube.read(&stored).await? == stored, "the object changed");
    all_are(&requests, "/operation", "UPDATE")
}

#[tokio::test]
async fn the_probe_goes_to_a_namespace_that_is_selected_with_labels_that_are() -> Result<()> {
    let scenario = Scenario::new("selectors").await?;
    let tenant = format!("{}-tenant", scenario.namespace);
    let opted_in = json!({"metadata": {"labels": {&scenario.namespace: "enabled"}}});
    scenario.kube.apply(&with(core("Namespace", &tenant), opted_in)).await?;
    let objects = json!({"matchExpressions": [
        {"key": "tier", "operator": "In", "values": ["gold", "silver"]},
        {"key": "tier", "operator": "NotIn", "values": ["gold"]},
        {"key": "owner", "operator": "Exists"},
        {"key": "app.kubernetes.io/managed-by", "operator": "DoesNotExist"},
    ]});
    let operator = scenario
        .operator("widgets")
        .webhook("namespaceSelector", json!({"matchLabels": {&scenario.namespace: "enabled"}}))
        .webhook("objectSelector", objects)
        .install()
        .await?;

    all_are(&probed(&scenario, &operator, operator.operator_check()).await?, "/namespace", &tenant)
}

/// The group is the operator's own unless given.
async fn a_wildcard_is_probed((group, resource): (Option<&str>, &str)) -> Result<()> {
    let scenario = Scenario::new("wildcard").await?;
    let mut covered = rules("*", group.unwrap_or(&widgets_group(&scenario)), &[resource]);
    // A namespace selector does not confine a rule for cluster-wide kinds.
    covered[0]["scope"] = "Namespaced".into();
    let operator = scenario.operator("widgets").rules(covered).install().await?;

    probed(&scenario, &operator, operator.operator_check()).await.map(drop)
}

each!(wildcard, a_wildcard_is_probed, {
    in_one_group: (None, "*"),
    in_every_group: (Some("*"), "*/*"),
});

#[tokio::test]
async fn an_exact_match_policy_is_probed_in_the_version_that_it_names() -> Result<()> {
    let scenario = Scenario::new("exact").await?;
    let mut covered = rules("CREATE", "autoscaling", &["horizontalpodautoscalers"]);
    covered[0]["apiVersions"] = json!(["v1"]);
    let operator = scenario.operator("widgets").rules(covered).webhook("matchPolicy", "Exact");
    let operator = operator.install().await?;

    let requests = probed(&scenario, &operator, operator.operator_check()).await?;
    all_are(&requests, "/requestKind/version", "v1")
}

#[tokio::test]
async fn a_match_condition_that_the_probe_meets_holds_the_gate_until_a_denial() -> Result<()> {
    let scenario = Scenario::new("condition-met").await?;
    let condition = json!([{"name": "not-nodes", "expression": "!('system:nodes' in request.userInfo.groups)"}]);
    let operator = scenario.operator("widgets").webhook("matchConditions", condition);
    let operator = operator.answer(Answer::deny("no")).install().await?;

    probed(&scenario, &operator, operator.operator_check()).await.map(drop)
}

#[tokio::test]
async fn where_cel_defeats_the_probe_another_kind_on_the_service_is_used() -> Result<()> {
    let scenario = Scenario::new("cel").await?;
    let rule = json!([{"rule": "has(self.key) && self.key == 'open' + 'sesame'"}]);
    let spec = json!({"type": "object", "properties": {"key": {"type": "string"}}, "x-kubernetes-validations": rule});
    let schema = json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}});
    let operator = scenario.operator("widgets").schema(schema).install().await?;
    define(&scenario, "Zipper").await?;
    let zippers = json!({
        "name": "zippers.example.com", "clientConfig": {"service": {"path": "/zippers"}},
        "rules": rules("CREATE", &operator.group(), &["zippers"]),
    });
    configure(&scenario, &second_configuration(&operator, zippers)).await?;

    all_are(&probed(&scenario, &operator, operator.operator_check()).await?, "/kind/kind", "Zipper")
}

#[tokio::test]
async fn where_another_broken_webhook_is_in_the_way_another_kind_is_used() -> Result<()> {
    let scenario = Scenario::new("in-the-way").await?;
    let ours = rules("CREATE", "", &["configmaps", "services"]);
    let operator = scenario.operator("widgets").rules(ours).install().await?;
    let theirs = scenario.operator("other").mutating().rules(rules("CREATE", "", &["configmaps"]));
    let theirs = theirs.install().await?;
    theirs.backend.set_link(Link::Refused);

    proven(&scenario, [operator.operator_check()]).await?;
    let requests: Vec<_> =
        operator.backend.server.calls().into_iter().map(|it| it.request).collect();
    ensure!(!requests.is_empty(), "the webhook was never called");
    all_are(&requests, "/kind/kind", "Service")
}

/// Charts often give their mutating and validating webhooks one name, and a denial gives only the name.
#[tokio::test]
async fn a_denial_proves_nothing_of_a_later_webhook_with_the_same_name() -> Result<()> {
    let scenario = Scenario::new("namesake").await?;
    let operator = scenario.operator("widgets").mutating().answer(Answer::deny("no"));
    let operator = operator.install().await?;
    configure(&scenario, &second_configuration(&operator, stale_ca()?)).await?;

    let gate = scenario.gate([operator.operator_check()]).with("RequireProof", true).start()?;
    gate.stays_shut(3 * WATCH).await?;
    operator.backend.server.answer(Answer::Allow);
    held_by(&gate, "ca-mismatch").await?;

    scenario.kube.apply(&second_configuration(&operator, json!({}))).await?;
    gate.opens_with("proven").await.map(drop)
}
