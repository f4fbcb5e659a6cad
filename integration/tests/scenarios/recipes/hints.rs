//! `ProbeHints` and `Applied`

use sandbox::cluster::workload;
use sandbox::support::programs::built;
use sandbox::{Result, Rollout, Scenario, WebhookFault};
use serde_json::json;

use super::{recipe, start};
use crate::checks::stage::*;

#[tokio::test]
async fn an_applied_release_with_no_workload_is_not_waited_for() -> Result<()> {
    let scenario = Scenario::new("applied").await?;
    let applied = recipe(&scenario, "The gate waits for a workload")?;
    let released = with(applied.properties()["Checks"][0].clone(), json!({"Applied": false}));

    let gate = start(&scenario, applied).await?;
    gate.opens_with("observed").await?;
    assert!(gate.changes().iter().all(|change| change["state"] == "ready"), "{}", gate.log());

    held_by(&scenario.gate([released]).start()?, "no-workload").await.map(drop)
}

#[tokio::test]
async fn applied_does_not_excuse_a_missing_workload_that_is_demanded() -> Result<()> {
    let scenario = Scenario::new("applied-all").await?;
    let check = json!({"Type": "Operator", "Namespace": scenario.namespace, "Release": "widgets", "Applied": true, "MinWebhooks": 1});

    let gate = scenario.gate([check]).start()?;
    held_by(&gate, "no-workload").await?;
    let _operator = scenario.operator("widgets").install().await?;

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn existing_workloads_are_waited_for_and_there_need_be_none() -> Result<()> {
    let scenario = Scenario::new("applied-existing").await?;
    let check = json!({"Type": "Operator", "Namespace": scenario.namespace, "Applied": true, "Workloads": "Existing"});
    start(&scenario, scenario.gate([check.clone()])).await?.opens_with("observed").await?;

    let web = scenario.kube.apply(&workload("Deployment", "web")).await?;
    scenario.kube.set_rollout(&web, Rollout::Unavailable).await?;
    let gate = scenario.gate([check]).start()?;
    held_by(&gate, "rollout-unfinished").await?;
    scenario.kube.set_rollout(&web, Rollout::Finished).await?;
    gate.opens_with("observed").await.map(drop)
}

#[tokio::test]
async fn a_hint_is_granted_and_tried_and_a_wrong_one_is_passed_over() -> Result<()> {
    let scenario = Scenario::new("hints").await?;
    let group = widgets_group(&scenario);
    let operator = scenario.operator("widgets").rules(rules("CREATE", &group, &["*"]));
    let operator = operator.install_broken(WebhookFault::CaMismatch).await?;
    let hints = json!({"ProbeHints": [format!("typos.{group}"), "cats.unknown.example", "secrets", format!("widgets.{group}")]});
    let gate = scenario.gate(
        [operator.operator_check(), operator.webhook_check()].map(|it| with(it, hints.clone())),
    );

    // As the CDK does, which cannot ask the cluster.
    let name = &scenario.namespace;
    let access = scenario.command(built("eks-gate")?).args([
        "access",
        "--offline",
        "-f-",
        "-ojson",
        "--group",
        name,
        "--name",
        name,
    ]);
    let printed = access.stdin(gate.properties().to_string()).succeed().await?.json()?;
    scenario.grant_access(printed["Kubernetes"].as_array().unwrap()).await?;

    let gate = gate.start()?;
    each_held_by(&gate, &[("Operator", "ca-mismatch"), ("Webhook", "ca-mismatch")]).await?;
    operator.heal().await?;
    gate.opens_with("proven").await.map(drop)
}
