//! `Cluster`, and `eks-gate check`. They see every scenario's webhooks, so they have a cluster of their own.

use sandbox::{Link, Output, Result, Scenario, WebhookFault};
use serde_json::json;

use super::{recipe, start};
use crate::checks::stage::*;
use crate::common::mentions;
use crate::races::only_dry_runs;

async fn look(scenario: &Scenario) -> Result<Output> {
    scenario.cli(&["check", "--exclude", "old-policy"])?.output().await
}

/// Expects these names, and no other, on the broken lines.
async fn finds_broken(scenario: &Scenario, expected: &[String], finding: &str) -> Result<()> {
    let output = look(scenario).await?;
    let broken = output.stdout.lines().filter(|line| line.starts_with("broken "));
    let names: Vec<&str> = broken.filter_map(|line| line.split_whitespace().nth(2)).collect();
    assert_eq!(
        (output.code, names),
        (Some(1), expected.iter().map(|it| &**it).collect()),
        "{output:?}"
    );
    mentions(&output.stdout, &[&format!("[{finding}]")])
}

#[tokio::test]
async fn each_webhook_and_api_holds_the_gate_and_is_named_alone() -> Result<()> {
    let scenario = Scenario::private("cluster", 2).await?;
    let strict = scenario.operator("strict").install().await?;
    let lenient = scenario.operator("lenient").fail_open().install().await?;
    let converter = scenario.operator("converter").conversion().unregistered().install().await?;
    let metrics = scenario.operator("metrics").api_service().unregistered().install().await?;

    // One is dead and excluded. The other covers a kind that is not installed, which harms nobody.
    let abandoned = |name: &str, group: &str, changes| {
        let changes = with(
            json!({"name": format!("{name}.example.com"), "rules": rules("CREATE", group, &["cats"])}),
            changes,
        );
        with(second_configuration(&strict, changes), json!({"metadata": {"name": name}}))
    };
    let gone = json!({"clientConfig": {"service": {"name": "gone"}}});
    configure(&scenario, &abandoned("old-policy", "a.example", gone)).await?;
    configure(
        &scenario,
        &abandoned(
            "unused",
            "b.example",
            json!({"clientConfig": {"service": {"path": "/unused"}}}),
        ),
    )
    .await?;

    strict.break_with(WebhookFault::CaMismatch).await?;
    let gate = start(&scenario, recipe(&scenario, "Does everything still answer")?).await?;
    held_by(&gate, "ca-mismatch").await?;
    finds_broken(&scenario, &[strict.webhook_name()], "ca-mismatch").await?;

    lenient.backend.set_link(Link::Refused);
    strict.heal().await?;
    gate.waits_with("fails-open").await?;
    finds_broken(&scenario, &[lenient.webhook_name()], "fails-open").await?;

    converter.backend.set_link(Link::Refused);
    lenient.backend.set_link(Link::Open);
    gate.waits_with("connection-refused").await?;
    finds_broken(&scenario, &[format!("widgets.{}", converter.group())], "connection-refused")
        .await?;

    metrics.backend.set_link(Link::Refused);
    converter.backend.set_link(Link::Open);
    gate.waits_with("apiservice-unavailable").await?;
    let name = metrics.api_service()["metadata"]["name"].as_str().unwrap().to_owned();
    finds_broken(&scenario, &[name], "apiservice-unavailable").await?;

    metrics.backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    let output = look(&scenario).await?;
    assert_eq!(output.code, Some(0), "{output:?}");
    mentions(&output.stdout, &["0 broken, 5 proven, 1 observed"])?;

    let report = scenario.cli(&["check", "-o", "json"])?.output().await?.json()?;
    assert_eq!(
        [&report["Checks"][0]["Name"], &report["Checks"][0]["Finding"]],
        ["old-policy.example.com", "service-missing"]
    );
    only_dry_runs(&scenario)
}
