//! The opening, a grace period and a Reason rest on how things are now, not on how they were.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use sandbox::cluster::{pod, workload};
use sandbox::support::shared::Shared;
use sandbox::{Answer, Gate, Link, Result, Rollout, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::checks::stage::{core, manifest_check, with};
use crate::common::{LATE, arrive, late_check, start_confined};
use crate::races::each;

#[tokio::test]
async fn a_webhook_that_breaks_unseen_after_its_proof_holds_the_gate() -> Result<()> {
    let scenario = Scenario::new("breaks-unseen").await?;
    let operator = scenario.operator("widgets").install().await?;
    let gate = scenario.gate([operator.webhook_check(), late_check(&scenario)]);
    let gate = start_confined(&scenario, gate.with("StableFor", "0s")).await?;
    tokio::try_join!(gate.reports_ready("Webhook"), gate.reports(LATE))?;

    operator.backend.set_link(Link::Refused);
    arrive(&scenario).await?;
    gate.waits_with("connection-refused").await?;

    operator.backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn every_object_of_a_manifest_is_tried_again_at_the_end_of_the_hold() -> Result<()> {
    const HOLD: Duration = Duration::from_secs(3);
    let scenario = Scenario::new("late-denial").await?;
    let operator = scenario.operator("widgets").install().await?;
    let named = |name: String| with(operator.sample(), json!({"metadata": {"name": name}}));
    let mut widgets: Vec<_> = (1..100).map(|index| named(format!("widget-{index}"))).collect();
    // A sibling that is not stored yet would excuse the denial.
    let stored = stream::iter(&widgets).map(|widget| scenario.kube.create(widget));
    stored.buffered(8).try_collect::<Vec<_>>().await?;
    widgets.push(named("widget-last".into()));
    let gate =
        scenario.gate([manifest_check(&scenario, &widgets)]).with("StableFor", HOLD.as_secs());
    let gate = start_confined(&scenario, gate).await?;
    gate.reports_ready("Manifest").await?;

    operator.backend.server.answer(Answer::with(|call| match call.request["name"].as_str() {
        Some("widget-last") => Answer::deny("not any more").response(call),
        _ => Answer::Allow.response(call),
    }));
    gate.waits_with("denied").await?;

    // The last widget's hold begins after this, so no earlier answer may count for any of them.
    let (end_of_hold, fresh) = (Instant::now() + HOLD, Shared::<HashSet<String>>::default());
    let noted = fresh.clone();
    operator.backend.server.answer(Answer::with(move |call| {
        if Instant::now() >= end_of_hold {
            noted.lock().insert(call.request["name"].to_string());
        }
        Answer::Allow.response(call)
    }));
    gate.opens_with("proven").await?;
    let tried = fresh.lock().len();
    ensure!(tried == widgets.len(), "only {tried} were tried at the end of the hold");
    Ok(())
}

async fn a_second_rollout(of_the_same_workload: bool) -> Result<()> {
    let scenario = Scenario::new("second-rollout").await?;
    let kube = &scenario.kube;
    let operator = scenario.operator("widgets");
    let operator = operator.install_broken(WebhookFault::RolloutUnfinished).await?;
    let release =
        json!({"metadata": {"annotations": operator.service()["metadata"]["annotations"]}});
    let worker = with(workload("Deployment", "worker"), release);
    kube.apply(&worker).await?;
    kube.set_rollout(&worker, Rollout::Finished).await?;
    // A grace period is half of the time that is left: 20 s for the first rollout, and 10 s for the second.
    let gate = scenario.gate([operator.operator_check(), late_check(&scenario)]);
    let gate = start_confined(&scenario, gate.with("Timeout", "40s").with("StableFor", 0)).await?;
    let first = gate.reports_ready("Operator").await?;
    ensure!(first["evidence"] == "observed", "{first}");

    let second = if of_the_same_workload { operator.deployment() } else { worker };
    let upgrade = json!({"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}});
    kube.apply(&with(second.clone(), upgrade)).await?;
    kube.set_rollout(&second, Rollout::Unfinished).await?;
    arrive(&scenario).await?;
    gate.stays_shut(Duration::from_secs(3)).await?;

    // The newer one last, or the gate could rightly open on the older one's spent grace period.
    operator.heal().await?;
    kube.set_rollout(&second, Rollout::Finished).await?;
    gate.opens_with("proven").await.map(drop)
}

each!(a_second_rollout_has_its_own_grace_period, a_second_rollout, {
    of_the_same_workload: true,
    of_another_workload: false,
});

/// A gate for 400 ConfigMaps and then `last`, whose namespace is made once the gate has waited for it.
async fn in_a_late_namespace(scenario: &Scenario, last: Value, timeout: &str) -> Result<Gate> {
    let namespace = format!("{}-late", scenario.namespace);
    let objects = (0..400).map(|index| core("ConfigMap", &format!("settings-{index}")));
    let objects: Vec<_> = objects.chain([last]).collect();
    let check = with(manifest_check(scenario, &objects), json!({"Namespace": namespace}));
    let gate = scenario.gate([check]).with("Timeout", timeout).with("StableFor", "0s");
    let gate = start_confined(scenario, gate).await?;
    gate.waits_with("namespace-missing").await?;
    scenario.add_namespace(&namespace).await?;
    Ok(gate)
}

#[tokio::test]
async fn a_large_manifest_opens_once_its_namespace_exists() -> Result<()> {
    let scenario = Scenario::new("large-manifest").await?;

    let gate = in_a_late_namespace(&scenario, core("ConfigMap", "last"), "3m").await?;

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_reason_does_not_quote_what_has_healed() -> Result<()> {
    let scenario = Scenario::new("healed-reason").await?;
    let invalid = with(pod("app", "default"), json!({"spec": {"restartPolicy": "Sometimes"}}));

    let reply = in_a_late_namespace(&scenario, invalid, "1m").await?.fails_with("rejected").await?;

    ensure!(!reply.reason.contains("namespace-missing"), "{}", reply.reason);
    Ok(())
}
