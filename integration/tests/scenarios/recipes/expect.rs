//! `Expect`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use sandbox::cluster::pod;
use sandbox::operator::{MUTATED, patched};
use sandbox::{Answer, Operator, Result, Scenario};
use serde_json::{Value, json};

use super::{detail, recipe, start};
use crate::checks::stage::*;
use crate::common::mentions;

const RECIPE: &str = "My Pods start without";

/// It answers from the start, and adds the sidecar whenever `injects` says so.
async fn injector(
    scenario: &Scenario,
    injects: impl Fn() -> bool + Send + Sync + 'static,
) -> Result<Operator<'_>> {
    let sidecar = json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy"}}]);
    let answer =
        Answer::with(
            move |_| if injects() { patched(sidecar.clone()) } else { json!({"allowed": true}) },
        );
    let operator = scenario.operator("mesh").mutating().answer(answer);
    operator.rules(rules("CREATE", "", &["pods"])).sample(pod("app", "default")).install().await
}

fn switch() -> (Arc<AtomicBool>, impl Fn() -> bool + Send + Sync + 'static) {
    let is_on = Arc::new(AtomicBool::new(false));
    (Arc::clone(&is_on), move || is_on.load(Relaxed))
}

fn expecting(scenario: &Scenario, objects: &[Value], expect: &str) -> Value {
    with(manifest_check(scenario, objects), json!({"Expect": expect}))
}

#[tokio::test]
async fn an_injector_that_answers_without_its_rule_holds_the_gate() -> Result<()> {
    let (scenario, (is_loaded, injects)) = (Scenario::new("expect").await?, switch());
    let _injector = injector(&scenario, injects).await?;

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;
    mentions(detail(&held_by(&gate, "not-mutated").await?), &["a Pod of Deployment web"])?;
    is_loaded.store(true, Relaxed);

    gate.opens_with("proven").await?;
    for pod in scenario.pods_on_every_replica("default").await? {
        assert_eq!(pod["spec"]["containers"][1]["name"], "proxy");
    }
    Ok(())
}

#[tokio::test]
async fn so_does_one_that_misses_a_pod_now_and_then() -> Result<()> {
    let (scenario, (is_steady, steady)) = (Scenario::new("expect-flapping").await?, switch());
    let calls = AtomicUsize::new(0);
    let _injector =
        injector(&scenario, move || steady() || calls.fetch_add(1, Relaxed) % 7 != 6).await?;

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;
    gate.waits_with("not-mutated").await?;
    is_steady.store(true, Relaxed);

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_pod_whose_account_comes_with_the_manifest_is_still_tried() -> Result<()> {
    let (scenario, (is_loaded, injects)) = (Scenario::new("expect-account").await?, switch());
    let _injector = injector(&scenario, injects).await?;
    let objects = [
        core("ServiceAccount", "web"),
        workload_with("Deployment", "web", json!({"serviceAccountName": "web"})),
    ];

    let check = expecting(&scenario, &objects, "kind != 'Pod' || size(spec.containers) == 2");
    let gate = start(&scenario, scenario.gate([check])).await?;
    held_by(&gate, "not-mutated").await?;
    is_loaded.store(true, Relaxed);

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_mutation_is_waited_for_before_its_webhook_exists() -> Result<()> {
    let scenario = Scenario::new("expect-unregistered").await?;
    let operator = scenario.operator("widgets").mutating().unregistered().install().await?;

    let check = expecting(
        &scenario,
        &[operator.sample()],
        &format!("metadata.?annotations[?'{MUTATED}'].hasValue()"),
    );
    let gate = start(&scenario, scenario.gate([check])).await?;
    held_by(&gate, "not-mutated").await?;
    operator.register().await?;

    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn without_dry_runs_it_claims_no_proof() -> Result<()> {
    let scenario = Scenario::new("expect-read-only").await?;
    scenario.grant_read_only_access().await?;

    let gate = recipe(&scenario, RECIPE)?.with("Timeout", "20s").start()?;

    mentions(gate.opens_with("observed").await?.summary(), &["[probe-forbidden]"])
}
