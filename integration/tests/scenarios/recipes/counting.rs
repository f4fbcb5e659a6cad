//! `All`, `Where` and `MinCount`

use sandbox::{Result, Scenario};
use serde_json::{Value, json};

use super::outputs::load_balancer;
use super::{detail, recipe, start};
use crate::checks::stage::*;
use crate::common::mentions;

fn every(scenario: &Scenario, object: &Value, fields: Value) -> Value {
    with(with(resource_check(scenario, object), json!({"Name": null, "All": true})), fields)
}

#[tokio::test]
async fn two_ready_nodes_are_enough_whatever_the_third_does() -> Result<()> {
    let scenario = Scenario::new("nodes").await?;
    let node = async |n: u8, ready: &str| {
        let labels = json!({"metadata": {"labels": {"role": scenario.namespace}}});
        let node = with(core("Node", &format!("{}-{n}", scenario.namespace)), labels);
        scenario.kube.apply(&node).await?;
        scenario
            .kube
            .set_status(&node, json!({"conditions": [{"type": "Ready", "status": ready}]}))
            .await
    };
    node(1, "True").await?;

    let gate = start(&scenario, recipe(&scenario, "My chart needs two nodes")?).await?;
    mentions(detail(&held_by(&gate, "not-found").await?), &["1 passed, and MinCount is 2"])?;
    node(2, "False").await?;
    node(3, "False").await?;
    held_by(&gate, "condition-unmet").await?;
    node(3, "True").await?;

    mentions(gate.opens_with("proven").await?.summary(), &["2 of 3 objects passed"])
}

#[tokio::test]
async fn a_delete_waits_for_the_load_balancers_that_are_going_and_no_other() -> Result<()> {
    let scenario = Scenario::new("drain").await?;
    let finalizers = |names: Value| json!({"metadata": {"finalizers": names}});
    let going = with(load_balancer("going"), finalizers(json!(["service.k8s.aws/resources"])));
    scenario.kube.apply(&load_balancer("staying")).await?;
    scenario.kube.apply(&going).await?;
    let path = scenario.kube.path_of(&going).await?;
    scenario.kube.delete_path(&path).await?;

    let gate = start(&scenario, recipe(&scenario, "Deleting the stack")?.delete("id")).await?;
    mentions(detail(&held_by(&gate, "still-present").await?), &["service.k8s.aws/resources"])?;
    scenario.kube.patch(&path, &finalizers(Value::Null)).await?;

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn all_needs_an_object_and_every_match_must_pass() -> Result<()> {
    let scenario = Scenario::new("all").await?;
    define(&scenario, "Database").await?;
    let database =
        |name, tier| with(custom(&scenario, "Database", name), json!({"spec": {"tier": tier}}));
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let (first, second) = (database("first", "gold"), database("second", "gold"));
    scenario.kube.apply(&database("other", "tin")).await?;

    let check = every(&scenario, &first, json!({"Where": "spec.tier == 'gold'"}));
    let gate = start(&scenario, scenario.gate([check])).await?;
    held_by(&gate, "not-found").await?;
    scenario.kube.apply(&second).await?;
    scenario.kube.apply(&first).await?;
    scenario.kube.set_status(&first, ready.clone()).await?;
    held_by(&gate, "condition-unmet").await?;
    scenario.kube.set_status(&second, ready).await?;

    mentions(gate.opens_with("proven").await?.summary(), &["2 objects passed"])
}

#[tokio::test]
async fn a_filter_that_cannot_be_evaluated_is_no_proof_of_absence() -> Result<()> {
    let scenario = Scenario::new("where-error").await?;
    define(&scenario, "Database").await?;
    let database = with(custom(&scenario, "Database", "orders"), json!({"spec": {}}));
    scenario.kube.apply(&database).await?;

    let check =
        every(&scenario, &database, json!({"Where": "spec.tier == 'gold'", "Absent": true}));
    let tin = with(database, json!({"spec": {"tier": "tin"}}));
    shut_until(&scenario, check, "expression-error", || scenario.kube.apply(&tin)).await
}

#[tokio::test]
async fn a_failed_job_does_not_fail_a_count_that_another_can_meet() -> Result<()> {
    let scenario = Scenario::with_workloads("job-count").await?;
    let doomed = with(
        job("doomed"),
        json!({"spec": {"activeDeadlineSeconds": 1, "template": {"spec": {"nodeSelector": {"a": "b"}}}}}),
    );
    scenario.kube.create(&doomed).await?;
    scenario.gate([resource_check(&scenario, &doomed)]).start()?.fails_with("job-failed").await?;

    let (check, sound) = (every(&scenario, &doomed, json!({"MinCount": 1})), job("sound"));
    shut_until(&scenario, check, "condition-unmet", || scenario.kube.create(&sound)).await
}
