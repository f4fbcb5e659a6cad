//! `Resource`. Each story gives one gate many checks, and follows each in the log.

use anyhow::ensure;
use sandbox::cluster::{pod, workload};
use sandbox::{Result, Rollout, Scenario};
use serde_json::{Value, json};

use super::stage::*;

/// A check on `object`, by name, with these further fields.
fn check(scenario: &Scenario, object: &Value, fields: Value) -> Value {
    let check = json!({
        "Type": "Resource", "ApiVersion": object["apiVersion"], "Kind": object["kind"],
        "Namespace": scenario.namespace, "Name": object["metadata"]["name"],
    });
    with(check, fields)
}

fn condition(kind: &str, status: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": status}]})
}

fn ready_at(generation: u64) -> Value {
    json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]})
}

/// An object's name, the check's fields, a status that must wait, the finding, and a status that must pass.
type Row = (&'static str, Value, Value, &'static str, Value);

/// Makes a Gadget at its second generation for each row, and takes them all from waiting to ready.
async fn each_waits_then_passes(rows: &[Row]) -> Result<()> {
    let scenario = Scenario::new("resource").await?;
    define(&scenario, "Gadget").await?;
    let gadget = |name| custom(&scenario, "Gadget", name);
    futures::future::try_join_all(rows.iter().map(async |(name, _, waiting, ..)| {
        scenario.kube.apply(&gadget(name)).await?;
        scenario.kube.apply(&with(gadget(name), json!({"spec": {"size": 2}}))).await?;
        scenario.kube.set_status(&gadget(name), waiting.clone()).await
    }))
    .await?;

    let checks =
        rows.iter().map(|(name, fields, ..)| check(&scenario, &gadget(name), fields.clone()));
    let gate = scenario.gate(checks).start()?;
    each_held_by(&gate, &rows.iter().map(|row| (row.0, row.3)).collect::<Vec<_>>()).await?;

    for (name, .., passing) in rows {
        scenario.kube.set_status(&gadget(name), passing.clone()).await?;
    }
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_condition_holds_only_if_it_is_there_and_of_this_generation() -> Result<()> {
    let (none, ready) = (|| json!({}), || condition("Ready", "True"));
    let wants = |condition: &str| json!({"Condition": condition});
    let seen = |generation: u64| with(ready(), json!({"observedGeneration": generation}));
    let unmet = "condition-unmet";
    each_waits_then_passes(&[
        ("no-status", none(), Value::Null, unmet, ready()),
        ("not-ready", none(), condition("Ready", "False"), unmet, ready()),
        ("undecided", none(), condition("Ready", "Unknown"), unmet, ready()),
        ("old-status", none(), seen(1), "status-stale", seen(2)),
        ("old-condition", wants("Ready"), ready_at(1), "status-stale", ready_at(2)),
        ("another-type", wants("Synced"), ready(), unmet, condition("Synced", "True")),
        ("wants-false", wants("Ready=False"), ready(), unmet, condition("Ready", "False")),
        ("silent", wants("Ready=False"), none(), unmet, condition("Ready", "False")),
    ])
    .await
}

#[tokio::test]
async fn json_path_reads_as_kubectl_does() -> Result<()> {
    let path = |path: &str| json!({"JsonPath": path});
    let equals = |path: &str, value: &str| json!({"JsonPath": path, "Value": value});
    let x = |value: Value| json!({"x": value});
    let seen = |generation: u64| json!({"x": "up", "observedGeneration": generation});
    let filter = r#"{.status.conditions[?(@.type=="Synced")].status}"#;
    let unmet = "condition-unmet";
    each_waits_then_passes(&[
        ("missing", path("{.status.x}"), json!({}), unmet, x("up".into())),
        ("empty-text", path(".status.x"), x("".into()), unmet, x("up".into())),
        ("empty-list", path("status.x"), x(json!([])), unmet, x(json!([1]))),
        ("boolean", path(".status.x"), x(false.into()), unmet, x(true.into())),
        ("prefix", equals(".status.x", "Bound"), x("Boundless".into()), unmet, x("Bound".into())),
        ("number", equals(".status.x", "3"), x(30.into()), unmet, x(3.into())),
        ("literal", equals(".status.x", ""), x("busy".into()), unmet, x("".into())),
        (
            "dots",
            path(r"{.status.example\.com/id}"),
            json!({"example": 1}),
            unmet,
            json!({"example.com/id": 1}),
        ),
        (
            "filter",
            equals(filter, "True"),
            condition("Ready", "True"),
            unmet,
            condition("Synced", "True"),
        ),
        (
            "false-text",
            path(filter),
            condition("Synced", "False"),
            unmet,
            condition("Synced", "True"),
        ),
        (
            "one-of-many",
            equals(".status.x[*]", "up"),
            x(json!(["up", "down"])),
            unmet,
            x(json!(["up"])),
        ),
        ("old-status", equals(".status.x", "up"), seen(1), "status-stale", seen(2)),
    ])
    .await
}

#[tokio::test]
async fn a_selector_needs_a_match_and_every_match_must_pass() -> Result<()> {
    let scenario = Scenario::new("selector").await?;
    let labelled = |name, tier| {
        with(workload("Deployment", name), json!({"metadata": {"labels": {"tier": tier}}}))
    };
    let (web, api) = (labelled("web", "front"), labelled("api", "back"));
    scenario.kube.apply(&labelled("batch", "offline")).await?;

    let selector = json!({"Name": null, "Selector": "tier in (front, back),!canary"});
    let gate = scenario.gate([check(&scenario, &web, selector)]).start()?;
    held_by(&gate, "not-found").await?;
    for (deployment, rollout) in [(&web, Rollout::Unfinished), (&api, Rollout::Finished)] {
        scenario.kube.apply(deployment).await?;
        scenario.kube.set_rollout(deployment, rollout).await?;
    }
    held_by(&gate, "rollout-unfinished").await?;

    scenario.kube.set_rollout(&web, Rollout::Finished).await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn an_object_that_is_being_deleted_is_neither_absent_nor_ready() -> Result<()> {
    let scenario = Scenario::new("absent").await?;
    let held = json!({"metadata": {"labels": {"app": "shop"}, "finalizers": ["example.com/hold"]}});
    let object = with(core("ConfigMap", "leaving"), held);
    scenario.kube.create(&object).await?;
    scenario.kube.delete(&object).await?;

    let by_name = check(&scenario, &object, json!({"Absent": true}));
    let by_label = with(by_name.clone(), json!({"Name": null, "Selector": "app=shop"}));
    let absent = scenario.gate([by_name, by_label]).start()?;
    let present = scenario.gate([check(&scenario, &object, json!({}))]).start()?;
    each_held_by(&absent, &[("leaving", "still-present"), ("app=shop", "still-present")]).await?;

    let path = scenario.kube.path_of(&object).await?;
    scenario.kube.patch(&path, &json!({"metadata": {"finalizers": null}})).await?;
    absent.opens_with("proven").await?;
    present.reports("not-found").await?;
    scenario.kube.create(&core("ConfigMap", "leaving")).await?;
    present.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_workload_is_not_judged_by_the_status_of_its_last_generation() -> Result<()> {
    let scenario = Scenario::new("generation").await?;
    let workloads = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| workload(kind, "shop"));
    for workload in &workloads {
        scenario.kube.apply(workload).await?;
        scenario.kube.set_rollout(workload, Rollout::Finished).await?;
        scenario
            .kube
            .apply(&with(workload.clone(), json!({"spec": {"minReadySeconds": 1}})))
            .await?;
    }

    let gate = scenario.gate(workloads.iter().map(|it| check(&scenario, it, json!({})))).start()?;
    let stale = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| (kind, "status-stale"));
    each_held_by(&gate, &stale).await?;

    for workload in &workloads {
        scenario.kube.set_rollout(workload, Rollout::Finished).await?;
    }
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_job_is_waited_for_until_it_completes_and_no_longer_once_it_fails() -> Result<()> {
    let scenario = Scenario::new("jobs").await?;
    let jobs = ["good", "bad"].map(job);
    let time = "2026-01-01T00:00:00Z";
    for job in &jobs {
        scenario.kube.create(job).await?;
        scenario.kube.set_status(job, json!({"startTime": time, "active": 1, "failed": 1})).await?;
    }

    let start = |job| scenario.gate([check(&scenario, job, json!({}))]).start();
    let (good, bad) = (start(&jobs[0])?, start(&jobs[1])?);
    tokio::try_join!(held_by(&good, "condition-unmet"), held_by(&bad, "condition-unmet"))?;

    let ended = |kinds: [&str; 2], reason: &str| {
        let conditions =
            kinds.map(|kind| json!({"type": kind, "status": "True", "reason": reason}));
        json!({"active": 0, "conditions": conditions})
    };
    let complete = ended(["SuccessCriteriaMet", "Complete"], "CompletionsReached");
    let complete = with(complete, json!({"succeeded": 1, "completionTime": time}));
    scenario.kube.set_status(&jobs[0], complete).await?;
    let failed = ended(["FailureTarget", "Failed"], "BackoffLimitExceeded");
    scenario.kube.set_status(&jobs[1], failed).await?;

    good.opens_with("proven").await?;
    let reason = bad.fails_with("job-failed").await?.reason;
    ensure!(reason.contains("BackoffLimitExceeded"), "{reason}");
    Ok(())
}

#[tokio::test]
async fn an_unknown_kind_is_waited_for() -> Result<()> {
    let scenario = Scenario::new("unknown-kind").await?;
    let gadget = custom(&scenario, "Gadget", "first");

    shut_until(&scenario, check(&scenario, &gadget, json!({})), "kind-not-served", async || {
        define(&scenario, "Gadget").await?;
        scenario.kube.create(&gadget).await?;
        scenario.kube.set_status(&gadget, condition("Ready", "True")).await
    })
    .await
}

#[tokio::test]
async fn a_built_in_kind_is_judged_by_its_own_rule() -> Result<()> {
    let scenario = Scenario::new("own-rule").await?;
    let service = |name, kind| {
        with(core("Service", name), json!({"spec": {"type": kind, "ports": [{"port": 80}]}}))
    };
    let storage =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = with(core("PersistentVolumeClaim", "volume"), json!({"spec": storage}));
    let address = json!({"loadBalancer": {"ingress": [{"hostname": "shop.example.com"}]}});
    let running = with(condition("Ready", "True"), json!({"phase": "Running"}));
    let pending = [
        (claim, json!({"phase": "Bound"})),
        (service("public", "LoadBalancer"), address),
        (pod("starting", "default"), running),
    ];
    let objects: Vec<_> =
        pending.iter().map(|it| it.0.clone()).chain([service("inner", "ClusterIP")]).collect();
    for object in &objects {
        scenario.kube.create(object).await?;
    }
    let api = json!({"Type": "Resource", "ApiVersion": "apiregistration.k8s.io/v1", "Kind": "APIService", "Name": "v1.apps"});

    let checks = objects.iter().map(|object| check(&scenario, object, json!({})));
    let gate = scenario.gate(checks.chain([api])).start()?;
    each_held_by(&gate, &["volume", "public", "starting"].map(|it| (it, "condition-unmet")))
        .await?;

    for (object, status) in pending {
        scenario.kube.set_status(&object, status).await?;
    }
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_status_counts_even_if_it_is_no_subresource() -> Result<()> {
    let scenario = Scenario::new("inline-status").await?;
    let mut gadgets = crd(&scenario, "Gadget");
    let version = &mut gadgets["spec"]["versions"][0];
    version["subresources"] = json!({});
    let status = version["schema"]["openAPIV3Schema"].clone();
    version["schema"]["openAPIV3Schema"]["properties"] = json!({"status": status});
    scenario.kube.apply(&gadgets).await?;
    let gadget = |name, status| with(custom(&scenario, "Gadget", name), json!({"status": status}));
    let (failing, unseen) =
        (gadget("failing", condition("Ready", "False")), custom(&scenario, "Gadget", "unseen"));
    scenario.kube.wait_for_kind(&failing).await?;
    tokio::try_join!(scenario.kube.apply(&failing), scenario.kube.apply(&unseen))?;

    let gate =
        scenario.gate([&failing, &unseen].map(|it| check(&scenario, it, json!({})))).start()?;
    each_held_by(&gate, &[("failing", "condition-unmet"), ("unseen", "condition-unmet")]).await?;

    for name in ["failing", "unseen"] {
        scenario.kube.apply(&gadget(name, condition("Ready", "True"))).await?;
    }
    gate.opens_with("proven").await.map(drop)
}
