//! What a gate asks of the API servers, by their audit logs, and of its own memory.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use sandbox::cluster::{AuditEvent, pod, workload};
use sandbox::{Gate, Operator, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::checks::stage::{crd, resource_check, with};
use crate::common::{LATE, TIME_TO_LOOK, arrive, late_check, start_confined};
use crate::races::each;

/// Long enough for even a slow poll to repeat itself.
const QUIET: Duration = Duration::from_secs(7);

/// How often each path was asked for.
fn by_path<'a>(requests: impl IntoIterator<Item = &'a AuditEvent>) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    for request in requests {
        *counts.entry(request.uri.split('?').next().unwrap_or_default()).or_default() += 1;
    }
    counts
}

type Check = fn(&Scenario, &Operator) -> Value;

async fn is_watched((check, finding): (Check, &str)) -> Result<()> {
    let scenario = Scenario::new("watched").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let gate = start_confined(&scenario, scenario.gate([check(&scenario, &operator)])).await?;
    gate.waits_with(finding).await?;

    // Its first look goes on after the finding, with the reads that a probe will need.
    gate.stays_shut(Duration::from_secs(TIME_TO_LOOK).saturating_sub(gate.started.elapsed()))
        .await?;
    let settled = Instant::now();
    gate.stays_shut(QUIET).await?;
    let since = scenario.audit_since(settled)?;
    let mut repeated = by_path(&since);
    // That is how the API servers are found, whatever the fault.
    repeated.retain(|path, count| *count > 1 && *path != "/metrics/slis");
    ensure!(repeated.is_empty(), "it polled: {repeated:#?}");
    let requests = scenario.audit_since(gate.started)?;
    ensure!(requests.iter().any(|it| it.verb == "watch" && it.code == 200), "it watched nothing");

    operator.heal().await?;
    arrive(&scenario).await?;
    gate.opens_with("proven").await.map(drop)
}

const ACCOUNT: Check = |scenario, _| late_check(scenario);
const WEBHOOK: Check = |_, operator| operator.webhook_check();
const DEPLOYMENT: Check = |scenario, operator| {
    json!({
        "Type": "Resource", "ApiVersion": "apps/v1", "Kind": "Deployment",
        "Namespace": scenario.namespace, "Name": operator.service_name(),
    })
};

each!(a_shut_gate_watches_and_does_not_poll, is_watched, {
    an_account: (ACCOUNT, LATE),
    endpoints: (WEBHOOK, "no-endpoints"),
    a_rollout: (DEPLOYMENT, "rollout-unfinished"),
});

const CRDS_IN_A_GROUP: usize = 12;

fn group(scenario: &Scenario, vendor: &str) -> String {
    format!("{vendor}.{}.example.com", scenario.namespace)
}

fn numbered_crd(scenario: &Scenario, vendor: &str, index: usize) -> Value {
    let group = group(scenario, vendor);
    let place =
        json!({"metadata": {"name": format!("thing{index}s.{group}")}, "spec": {"group": group}});
    with(crd(scenario, &format!("Thing{index}")), place)
}

/// Fills each vendor's group with CRDs that every API server serves, and gives their names.
async fn define_groups(scenario: &Scenario, vendors: &[&str]) -> Result<Vec<String>> {
    let define = async |(vendor, index): (&str, usize)| {
        scenario.kube.apply(&numbered_crd(scenario, vendor, index)).await?;
        let group = group(scenario, vendor);
        let object = json!({"apiVersion": format!("{group}/v1"), "kind": format!("Thing{index}")});
        try_join_all(scenario.replicas.iter().map(|it| it.wait_for_kind(&object))).await?;
        Ok(format!("thing{index}s.{group}"))
    };
    let places = vendors.iter().flat_map(|&it| (0..CRDS_IN_A_GROUP).map(move |index| (it, index)));
    try_join_all(places.map(define)).await
}

#[tokio::test]
async fn an_operator_check_passes_over_unrelated_crds_once_at_most() -> Result<()> {
    let scenario = Scenario::new("unrelated-crds").await?;
    let unrelated = define_groups(&scenario, &["first", "second"]).await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let gate = start_confined(&scenario, scenario.gate([operator.operator_check()])).await?;
    gate.waits_with("no-endpoints").await?;
    gate.stays_shut(QUIET).await?;

    let mut lists = scenario.audit_since(gate.started)?;
    lists.retain(|it| it.verb == "list" && it.resource == "customresourcedefinitions");
    lists.retain(|it| !it.uri.contains("continue=") && !it.uri.contains("Selector="));
    // One for their metadata, and one for their specs.
    ensure!(lists.len() <= 2, "it listed every CRD {} times while it waited", lists.len());

    operator.heal().await?;
    gate.opens_with("proven").await?;
    let requests = scenario.audit_since(gate.started)?;
    let mut again = by_path(&requests);
    again.retain(|path, count| *count > 1 && unrelated.iter().any(|name| path.ends_with(name)));
    ensure!(again.is_empty(), "it fetched unrelated CRDs again: {again:#?}");
    Ok(())
}

#[tokio::test]
async fn crd_checks_share_the_question_to_their_group() -> Result<()> {
    let scenario = Scenario::new("crd-groups").await?;
    let vendors = ["first", "second"];
    let mut names = define_groups(&scenario, &vendors).await?;
    names.push(format!("thing0s.{}", group(&scenario, "late")));
    let gate = scenario.gate(names.iter().map(|name| json!({"Type": "Crd", "Name": name})));
    let gate = start_confined(&scenario, gate.with("StableFor", "0s")).await?;
    gate.waits_with("kind-not-served").await?;

    scenario.kube.apply(&numbered_crd(&scenario, "late", 0)).await?;
    gate.opens_with("proven").await?;

    let requests = scenario.audit_since(gate.started)?;
    for vendor in vendors {
        let path = format!("/apis/{}/v1", group(&scenario, vendor));
        let asked = requests.iter().filter(|it| it.uri == path).count();
        // Once to prove it, and once more before opening.
        let expected = scenario.replicas.len()..=2 * scenario.replicas.len();
        ensure!(expected.contains(&asked), "{path} was asked for {asked} times");
    }
    Ok(())
}

/// The function's peak memory in kB, once it has opened.
async fn peak_memory(gate: &Gate) -> Result<u64> {
    gate.opens_with("proven").await?;
    let process = gate.lambda.warm_instances().pop().context("the process has ended")?;
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse()?)
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
async fn memory_stays_flat_beside_a_thousand_deployments_and_pods() -> Result<()> {
    // The crowd would slow every other scenario.
    let scenario = Scenario::private("crowd", 1).await?;
    let (kube, operator) = (&scenario.kube, scenario.operator("widgets").install().await?);
    let padded = json!({"metadata": {"annotations": {"notes": "x".repeat(10_000)}}});
    let member = |index: usize, state: &str| {
        let labels = json!({"metadata": {"labels": {"app": "crowd", "state": state}}});
        with(with(pod(&format!("app-{index}"), "default"), labels), padded.clone())
    };
    let test = json!({"Name": null, "Selector": "app=crowd", "JsonPath": "{.metadata.labels.state}", "Value": "ready"});
    let checks = [operator.webhook_check(), with(resource_check(&scenario, &member(0, "")), test)];
    let wait_and_heal = async || {
        operator.break_with(WebhookFault::NoEndpoints).await?;
        kube.apply(&member(0, "starting")).await?;
        let gate = start_confined(&scenario, scenario.gate(checks.clone())).await?;
        tokio::try_join!(gate.waits_with("no-endpoints"), gate.waits_with("condition-unmet"))?;
        operator.heal().await?;
        kube.apply(&member(0, "ready")).await?;
        peak_memory(&gate).await
    };

    let alone = wait_and_heal().await?;
    let crowd = (1..=1_000).flat_map(|index| {
        let deployment = workload("Deployment", &format!("other-{index}"));
        [member(index, "ready"), with(deployment, padded.clone())]
    });
    let created = stream::iter(crowd).map(async |object| kube.create(&object).await.map(drop));
    created.buffer_unordered(8).try_collect::<()>().await?;
    let crowded = wait_and_heal().await?;

    // Their notes alone are 20 MB.
    ensure!(crowded < alone + 15_000, "{alone} kB alone, and {crowded} kB in the crowd");
    Ok(())
}
