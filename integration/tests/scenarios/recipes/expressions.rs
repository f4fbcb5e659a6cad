//! `Expression` and `FailWhen`

use sandbox::support::programs::built;
use sandbox::{Result, Scenario};
use serde_json::{Value, json};

use super::{detail, recipe, start};
use crate::checks::stage::*;
use crate::common::mentions;

const RECIPE: &str = "My custom resource";

async fn database(scenario: &Scenario, spec: Value) -> Result<Value> {
    define(scenario, "Database").await?;
    let database = with(custom(scenario, "Database", "orders"), json!({"spec": spec}));
    scenario.kube.apply(&database).await.map(|_| database)
}

#[tokio::test]
async fn a_missing_field_is_named_and_a_false_expression_waits() -> Result<()> {
    let scenario = Scenario::new("expression").await?;
    let database = database(&scenario, json!({"replicas": 2})).await?;
    let report = |status| scenario.kube.set_status(&database, status);

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;
    mentions(detail(&held_by(&gate, "expression-error").await?), &[r#"no field "status""#])?;
    report(json!({"phase": "Running", "replicas": 1})).await?;
    held_by(&gate, "condition-unmet").await?;
    report(json!({"phase": "Running", "replicas": 2})).await?;

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_terminal_state_fails_at_once_but_only_for_the_current_generation() -> Result<()> {
    let scenario = Scenario::new("fail-when").await?;
    let database = database(&scenario, json!({"replicas": 2})).await?;
    let failed = |seen| {
        scenario.kube.set_status(&database, json!({"phase": "Failed", "observedGeneration": seen}))
    };
    failed(1).await?;
    scenario.kube.apply(&with(database.clone(), json!({"spec": {"replicas": 3}}))).await?;

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;
    held_by(&gate, "status-stale").await?;
    failed(2).await?;

    mentions(
        &gate.fails_with("terminal-state").await?.reason,
        &["failed:", "status.phase == 'Failed'"],
    )
}

#[tokio::test]
async fn a_condition_about_an_earlier_generation_neither_opens_nor_fails_it() -> Result<()> {
    let scenario = Scenario::new("stale-expression").await?;
    let database = database(&scenario, json!({"replicas": 2})).await?;
    let report = |ready, failed| {
        let condition =
            |name, seen| json!({"type": name, "status": "True", "observedGeneration": seen});
        scenario.kube.set_status(
            &database,
            json!({"conditions": [condition("Ready", ready), condition("Failed", failed)]}),
        )
    };
    report(1, 1).await?;
    scenario.kube.apply(&with(database.clone(), json!({"spec": {"replicas": 3}}))).await?;
    let is = |name| {
        format!("status.conditions.filter(e, e.type == '{name}').all(e, e.status == 'True')")
    };
    let check = with(
        resource_check(&scenario, &database),
        json!({"Expression": is("Ready"), "FailWhen": is("Failed")}),
    );

    shut_until(&scenario, check, "status-stale", || report(2, 1)).await
}

#[tokio::test]
async fn no_expression_outlasts_the_deadline_or_the_memory_of_the_smallest_function() -> Result<()>
{
    let scenario = Scenario::new("costly-cel").await?;
    let large = json!({"items": Vec::from_iter(0..5_000), "text": "a".repeat(900_000)});
    let database = database(&scenario, large).await?;
    let expressions = [
        (0..9).fold("true".to_owned(), |inner, _| format!("spec.items.all(x, {inner})")),
        format!("size([spec.text]{}) > 0", ".map(a, a + a)".repeat(12)),
        format!("size([[0]]{}) > 0", ".map(a, [a, a, a, a, a, a, a, a])".repeat(12)),
        "spec.items.map(x, self).size() > 0".to_owned(),
        "spec.items.all(x, !'a'.matches(string(x)))".to_owned(),
    ];
    let checks = expressions.map(|it| {
        with(resource_check(&scenario, &database), json!({"Expression": it, "FailWhen": it}))
    });
    let bootstrap = built("bootstrap")?.display().to_string();
    let capped = ["-c", r#"ulimit -d 131072 && exec "$0""#, &bootstrap];
    let function = scenario.lambda().program("/bin/sh", &capped).deploy()?;

    let gate = scenario.gate(checks).with("Timeout", "20s").on(&function).start()?;

    let reason = gate.fails_with("expression-error").await?.reason;
    assert_eq!(reason.matches("more steps than the limit").count(), 5, "{reason}");
    Ok(())
}
