//! Sound clusters in which something is always moving.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::ensure;
use futures::future::try_join_all;
use sandbox::cluster::workload;
use sandbox::{Link, Operator, Result, Rollout, Scenario, WebhookFault};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::checks::stage::*;
use crate::common::{TIME_TO_LOOK, arrive, late_check, mentions, start_by_default, start_confined};
use crate::races::each;

const BEAT: Duration = Duration::from_secs(1);

/// Runs `story` for as long as `churn`, which never ends by itself, does not fail.
async fn amid(
    churn: impl Future<Output = Result<Infallible>>,
    story: impl Future<Output = Result<()>>,
) -> Result<()> {
    tokio::select! {
        failed = churn => failed.map(drop),
        told = story => told,
    }
}

/// Scales each worker in turn, so that one of them is always short of a Pod.
async fn autoscale(scenario: &Scenario, workers: &[Value]) -> Result<Infallible> {
    for (step, worker) in workers.iter().cycle().enumerate() {
        scenario.kube.scale(worker, 2 + (step / workers.len()) as u64 % 3).await?;
        scenario
            .kube
            .set_rollout(&workers[(step + workers.len() - 1) % workers.len()], Rollout::Finished)
            .await?;
        sleep(BEAT).await;
    }
    anyhow::bail!("there is no worker")
}

async fn workers(scenario: &Scenario, operator: &Operator<'_>) -> Result<Vec<Value>> {
    let release =
        json!({"metadata": {"annotations": operator.deployment()["metadata"]["annotations"]}});
    let worker = async |index| {
        let worker = with(workload("Deployment", &format!("worker-{index}")), release.clone());
        scenario.kube.apply(&worker).await?;
        scenario.kube.set_rollout(&worker, Rollout::Finished).await?;
        Ok(worker)
    };
    try_join_all((0..8).map(worker)).await
}

async fn scaling_is_no_rollout(check: fn(&Scenario, &Operator, &[Value]) -> Value) -> Result<()> {
    let scenario = Scenario::new("scaling").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let workers = workers(&scenario, &operator).await?;
    let check = check(&scenario, &operator, &workers);

    amid(autoscale(&scenario, &workers), async {
        let gate = start_by_default(&scenario, [check, operator.webhook_check()]).await?;
        gate.waits_with("no-endpoints").await?;
        operator.heal().await?;
        gate.opens_with("proven").await.map(drop)
    })
    .await
}

each!(scaling, scaling_is_no_rollout, {
    for_an_operator: |_: &_, operator: &Operator, _: &_| operator.operator_check(),
    for_a_manifests_health: |scenario: &_, _: &Operator, workers: &_| with(manifest_check(scenario, workers), json!({"Type": "Healthy"})),
});

#[tokio::test]
async fn scaling_does_not_restart_a_grace_period() -> Result<()> {
    let scenario = Scenario::new("scaled-grace").await?;
    let operator =
        scenario.operator("widgets").install_broken(WebhookFault::RolloutUnfinished).await?;
    let scale = async {
        for replicas in (1..4).cycle() {
            scenario.kube.scale(&operator.deployment(), replicas).await?;
            scenario.kube.set_rollout(&operator.deployment(), Rollout::Unfinished).await?;
            sleep(BEAT).await;
        }
        anyhow::bail!("a cycle has no end")
    };

    amid(scale, async {
        let gate = scenario.gate([operator.operator_check()]).with("Timeout", 2 * TIME_TO_LOOK);
        let gate = start_confined(&scenario, gate).await?;
        gate.waits_with("rollout-unfinished").await?;
        let took = gate.opens_with("observed").await?.received - gate.started;
        ensure!(took.as_secs() < 2 * TIME_TO_LOOK - 5, "it opened after {took:?}");
        Ok(())
    })
    .await
}

async fn moving_pods_restart_no_hold(check: fn(&Operator) -> Value) -> Result<()> {
    let scenario = Scenario::new("moving").await?;
    let operator = scenario.operator("widgets").install().await?;
    operator.add_replica().await?;
    operator.backend.set_link(Link::Refused);
    let moves = async {
        for old in 0.. {
            operator.move_pod(old, BEAT).await?;
        }
        anyhow::bail!("the Pods have run out")
    };

    amid(moves, async {
        let gate = start_by_default(&scenario, [check(&operator)]).await?;
        gate.waits_with("connection-refused").await?;
        operator.backend.set_link(Link::Open);
        gate.opens_with("proven").await?;
        operator.apply_on_every_replica().await
    })
    .await
}

each!(moving_pods, moving_pods_restart_no_hold, {
    of_an_operator: |operator: &Operator| operator.operator_check(),
    of_a_manifests_webhook: |operator: &Operator| operator.manifest_check(),
});

#[tokio::test]
async fn an_endpoint_that_arrives_is_probed_at_once() -> Result<()> {
    let scenario = Scenario::new("new-endpoint").await?;
    let operator = scenario.operator("widgets").install().await?;
    let gate =
        start_by_default(&scenario, [operator.webhook_check(), late_check(&scenario)]).await?;
    gate.reports_ready("Webhook").await?;

    operator.backend.set_link_to(1, Link::Refused);
    operator.backend.set_pods(&[1], &[]).await?;
    // An API server goes on using the connection that it has, until the old Pod closes it.
    operator.backend.set_link_to(0, Link::Refused);
    operator.backend.set_pods(&[1, 0], &[]).await?;
    gate.waits_with("connection-refused").await?;

    operator.backend.set_link(Link::Open);
    arrive(&scenario).await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_gate_that_never_settles_names_what_kept_changing() -> Result<()> {
    let scenario = Scenario::new("restless").await?;
    let operator = scenario.operator("widgets").install().await?;
    let reconfigure = async {
        for seconds in (5..10).cycle() {
            let mut configuration = operator.configuration();
            configuration["webhooks"][0]["timeoutSeconds"] = seconds.into();
            scenario.kube.apply(&configuration).await?;
            sleep(BEAT).await;
        }
        anyhow::bail!("a cycle has no end")
    };

    amid(reconfigure, async {
        let gate = scenario
            .gate([operator.webhook_check()])
            .with("StableFor", "20s")
            .with("Timeout", TIME_TO_LOOK);
        let reason = start_confined(&scenario, gate).await?.fails_with("not-stable").await?.reason;
        mentions(
            &reason,
            &[&format!("the configuration of webhook {} changed", operator.webhook_name())],
        )
    })
    .await
}
