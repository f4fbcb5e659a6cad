//! Delete always succeeds, and waits only for `DeleteChecks`.

use anyhow::ensure;
use sandbox::{Fault, GateBuilder, Identity, Result, Scenario};
use serde_json::{Value, json};

use crate::common::{LATE, arrive, deny, late_check, set_cluster_status, side_by_side};

fn absent(object: &Value, scenario: &Scenario) -> Value {
    json!({
        "Type": "Resource", "ApiVersion": object["apiVersion"], "Kind": object["kind"],
        "Namespace": scenario.namespace, "Name": object["metadata"]["name"], "Absent": true,
    })
}

/// A Delete whose `DeleteChecks` can never pass.
fn endless_drain(scenario: &Scenario) -> GateBuilder<'_> {
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
    let gate = scenario.gate([late_check(scenario)]).delete("the-id");
    gate.with("DeleteChecks", [absent(&account, scenario)])
}

#[tokio::test]
async fn an_operator_is_kept_until_its_finalizers_have_run() -> Result<()> {
    let scenario = Scenario::new("finalizers").await?;
    let operator = scenario.operator("widgets").install().await?;
    let mut widget = operator.sample();
    widget["metadata"]["finalizers"] = json!(["example.com/load-balancer"]);
    scenario.kube.create(&widget).await?;
    let resource = || {
        scenario.gate([operator.webhook_check()]).with("DeleteChecks", [absent(&widget, &scenario)])
    };
    let id = resource().start()?.opens_with("proven").await?.physical_id;

    scenario.kube.delete(&widget).await?;
    let gate = resource().delete(&id).start()?;
    gate.waits_with("still-present").await?;

    let path = scenario.kube.path_of(&widget).await?;
    scenario.kube.patch(&path, &json!({"metadata": {"finalizers": null}})).await?;
    assert_eq!(gate.opens().await?.physical_id, id);
    Ok(())
}

#[derive(Debug)]
enum State {
    NeverDrains,
    Cluster(&'static str),
    ClusterDeleted,
    NoAccessEntry,
    NoRbac,
    NoIam,
    Eks(Fault),
    ApiServer(Fault),
    Property(&'static str, Value),
}

async fn delete_in(state: State, timeout: &str) -> Result<()> {
    let scenario = Scenario::new("delete-in").await?;
    let mut gate = endless_drain(&scenario).with("Timeout", timeout);
    match state {
        State::NeverDrains => {}
        State::Cluster(status) => set_cluster_status(&scenario, status),
        State::ClusterDeleted => scenario.aws.set_cluster_exists(false),
        State::NoAccessEntry => scenario.aws.revoke(&scenario.aws.function_role()),
        State::NoRbac => scenario.act_as(Identity::group("nobody"))?,
        State::NoIam => deny(&scenario, "eks:*"),
        State::Eks(fault) => scenario.aws.faults.eks.inject(fault),
        State::ApiServer(fault) => scenario.endpoint.faults.inject(fault),
        State::Property(name, value) => gate = gate.with(name, value),
    }

    let reply = gate.start()?.opens().await?;

    ensure!(reply.physical_id == "the-id", "{}", reply.body);
    Ok(())
}

#[tokio::test]
async fn delete_checks_never_fail_a_delete() -> Result<()> {
    use State::*;
    let states = [
        NeverDrains,
        Cluster("CREATING"),
        NoAccessEntry,
        NoRbac,
        NoIam,
        Eks(Fault::Hang),
        ApiServer(Fault::Hang),
        ApiServer(Fault::ServerError),
    ];
    side_by_side(states, async |state| delete_in(state, "3s").await).await
}

#[tokio::test]
async fn delete_does_not_wait_when_there_is_nothing_to_wait_for() -> Result<()> {
    use State::*;
    let kind_removed = json!({
        "Type": "Resource", "ApiVersion": "removed.example.com/v1", "Kind": "Widget", "Name": "a", "Absent": true,
    });
    let states = [
        ClusterDeleted,
        Cluster("DELETING"),
        Cluster("FAILED"),
        Property("DeleteChecks", json!([kind_removed])),
        Property("DeleteChecks", json!([])),
        Property("DeleteChecks", json!([{"Type": "OfAnOlderVersion"}])),
        Property("ClusterName", json!("")),
    ];
    // No scenario is patient enough to sit this Timeout out.
    side_by_side(states, async |state| delete_in(state, "55m").await).await
}

#[tokio::test]
async fn a_drain_that_cannot_be_handed_over_still_succeeds() -> Result<()> {
    let scenario = Scenario::new("long-drain").await?;
    deny(&scenario, "lambda:InvokeFunction");
    let lambda = scenario.lambda().timeout(std::time::Duration::from_secs(9)).deploy()?;

    endless_drain(&scenario).on(&lambda).start()?.opens().await?;

    assert!(!scenario.aws.calls_to("lambda:InvokeFunction").is_empty());
    Ok(())
}

#[tokio::test]
async fn a_delete_does_not_wait_for_the_create_that_it_overlaps() -> Result<()> {
    let scenario = Scenario::new("overlap").await?;
    let lambda = scenario.lambda().deploy()?;
    let resource = || scenario.gate([late_check(&scenario)]).on(&lambda);
    let create = resource().start()?;
    create.reports(LATE).await?;

    let deleted = resource().delete("an-invented-id").start()?.event.reply().await?;

    assert_eq!((&*deleted.status, &*deleted.physical_id), ("SUCCESS", "an-invented-id"));
    assert!(create.event.replies()?.is_empty());
    arrive(&scenario).await?;
    create.opens_with("proven").await.map(drop)
}
