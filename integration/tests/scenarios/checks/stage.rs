//! Props and expectations that the stories in this folder share.

use std::time::Duration;

use anyhow::{Context, ensure};
use sandbox::cluster::workload;
use sandbox::support::pki::Ca;
use sandbox::{Gate, Identity, Operator, Result, Scenario, eventually};
use serde_json::{Value, json};

use crate::common::{TIME_TO_LOOK, mentions, start_confined};

/// Twice the scenarios' `StableFor`, so a gate that was wrongly ready has time to open.
pub const WATCH: Duration = Duration::from_secs(2);

/// `object`, with `changes` merged in at any depth.
pub fn with(mut object: Value, changes: Value) -> Value {
    match changes {
        Value::Object(fields) if object.is_object() => {
            for (field, change) in fields {
                object[&field] = with(object[&field].take(), change);
            }
            object
        }
        other => other,
    }
}

/// An object of the core group.
pub fn core(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
}

pub fn job(name: &str) -> Value {
    let template = workload("Job", name)["spec"]["template"].take();
    let template = with(template, json!({"spec": {"restartPolicy": "Never"}}));
    with(core("Job", name), json!({"apiVersion": "batch/v1", "spec": {"template": template}}))
}

/// A webhook's `rules`.
pub fn rules(operation: &str, group: &str, resources: &[&str]) -> Value {
    json!([{"operations": [operation], "apiGroups": [group], "apiVersions": ["*"], "resources": resources}])
}

/// The API group of the operator that the scenario installs as `widgets`.
pub fn widgets_group(scenario: &Scenario) -> String {
    format!("widgets.{}.example.com", scenario.namespace)
}

/// A CRD in [`widgets_group`] with any content and a status.
pub fn crd(scenario: &Scenario, kind: &str) -> Value {
    let (group, plural) = (widgets_group(scenario), format!("{}s", kind.to_lowercase()));
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
            }],
        },
    })
}

/// The short name `widget` is taken, and keeps a CRD from being established.
pub fn short_named(crd: &Value, name: &str) -> Value {
    with(crd.clone(), json!({"spec": {"names": {"shortNames": [name]}}}))
}

/// An object of a [`crd`].
pub fn custom(scenario: &Scenario, kind: &str, name: &str) -> Value {
    with(core(kind, name), json!({"apiVersion": format!("{}/v1", widgets_group(scenario))}))
}

/// Applies a [`crd`], and waits until every API server serves it.
pub async fn define(scenario: &Scenario, kind: &str) -> Result<()> {
    scenario.kube.apply(&crd(scenario, kind)).await?;
    for replica in &scenario.replicas {
        replica.wait_for_kind(&custom(scenario, kind, "any")).await?;
    }
    Ok(())
}

pub fn manifest_check(scenario: &Scenario, objects: &[Value]) -> Value {
    let documents: Vec<_> = objects.iter().map(Value::to_string).collect();
    json!({"Type": "Manifest", "Namespace": scenario.namespace, "Manifest": documents.join("\n---\n")})
}

/// Applies a webhook configuration. No request shows that an API server has noticed every sort of change, so it then pauses.
pub async fn configure(scenario: &Scenario, configuration: &Value) -> Result<()> {
    scenario.kube.apply(configuration).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(())
}

/// A second, validating configuration for the operator's Service, whose webhook has these changes.
pub fn second_configuration(operator: &Operator, changes: Value) -> Value {
    let first = operator.configuration();
    let name = format!("{}-second", operator.configuration_name());
    let webhook = with(first["webhooks"][0].clone(), changes);
    with(
        first,
        json!({"kind": "ValidatingWebhookConfiguration", "metadata": {"name": name}, "webhooks": [webhook]}),
    )
}

/// A change to a webhook that makes every call to it fail.
pub fn stale_ca() -> Result<Value> {
    Ok(json!({"clientConfig": {"caBundle": Ca::new("previous-ca")?.bundle()}}))
}

/// Lets the gate use these verbs on every resource, but not read `/metrics`. A second call replaces the first.
pub async fn allow_only(scenario: &Scenario, verbs: &[&str]) -> Result<()> {
    let (name, rbac) = (&scenario.namespace, "rbac.authorization.k8s.io");
    let object = |kind| with(core(kind, name), json!({"apiVersion": format!("{rbac}/v1")}));
    let rules = json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]});
    let binding = json!({
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": name}],
    });
    scenario.kube.apply(&with(object("ClusterRole"), rules)).await?;
    scenario.kube.apply(&with(object("ClusterRoleBinding"), binding)).await?;
    scenario.act_as(Identity::group(name))
}

pub async fn deny_metrics(scenario: &Scenario) -> Result<()> {
    allow_only(scenario, &["get", "list", "create", "patch", "update"]).await
}

/// Expects a gate to run out of time with this finding, and gives its Reason.
pub async fn reason_at_timeout(scenario: &Scenario, check: Value, finding: &str) -> Result<String> {
    let gate = scenario.gate([check]).with("Timeout", TIME_TO_LOOK).start()?;
    Ok(gate.fails_with(finding).await?.reason)
}

/// Expects a wait with this finding, during which no check is ready.
pub async fn held_by(gate: &Gate, finding: &str) -> Result<Value> {
    let seen = gate.changes().len();
    let record = gate.reports(finding).await?;
    gate.stays_shut(WATCH).await?;
    let changes = gate.changes();
    let mut since = changes.iter().skip(seen).skip_while(|change| change["finding"] != finding);
    ensure!(!since.any(|change| change["state"] == "ready"), "it was ready:\n{}", gate.log());
    Ok(record)
}

/// Expects each check whose name holds the first word to wait with the second as its finding, never having been ready.
pub async fn each_reports(gate: &Gate, expected: &[(&str, &str)]) -> Result<()> {
    for (name, finding) in expected {
        let settled = || async {
            let mut changes = gate.changes();
            changes.retain(|change| change["check"].to_string().contains(name));
            let waited = changes.iter().all(|change| change["state"] == "waiting");
            let last = changes.pop().context("no record")?;
            ensure!(!waited || last["finding"] == *finding, "{last}");
            Ok(waited)
        };
        let waited = eventually(&format!("{name} to wait with {finding}"), settled).await?;
        ensure!(waited, "{name} did not wait:\n{}", gate.log());
    }
    Ok(())
}

/// [`each_reports`], now and a while later.
pub async fn each_held_by(gate: &Gate, expected: &[(&str, &str)]) -> Result<()> {
    each_reports(gate, expected).await?;
    gate.stays_shut(WATCH).await?;
    each_reports(gate, expected).await
}

/// The whole story for one check: shut with `finding` until `heal`, then open with proof.
pub async fn shut_until<T>(
    scenario: &Scenario,
    check: Value,
    finding: &str,
    heal: impl AsyncFnOnce() -> Result<T>,
) -> Result<()> {
    let gate = scenario.gate([check]).start()?;
    held_by(&gate, finding).await?;
    heal().await?;
    gate.opens_with("proven").await.map(drop)
}

/// Expects these checks to pass with proof.
pub async fn proven(scenario: &Scenario, checks: impl IntoIterator<Item = Value>) -> Result<()> {
    scenario.gate(checks).start()?.opens_with("proven").await.map(drop)
}

pub fn resource_check(scenario: &Scenario, object: &Value) -> Value {
    json!({
        "Type": "Resource", "ApiVersion": object["apiVersion"], "Kind": object["kind"],
        "Namespace": scenario.namespace, "Name": object["metadata"]["name"],
    })
}

/// Under least privilege: a gate that runs out of time gives `finding` and these words as its Reason, and one
/// that does not opens with proof after `heal`. Gives the Reason.
pub async fn explained_until<T>(
    scenario: &Scenario,
    check: Value,
    (finding, words): (&str, &[&str]),
    heal: impl AsyncFnOnce() -> Result<T>,
) -> Result<String> {
    let patient = start_confined(scenario, scenario.gate([check.clone()])).await?;
    patient.reports(finding).await?;
    let reason = reason_at_timeout(scenario, check, finding).await?;
    mentions(&reason, words)?;
    ensure!(patient.event.replies()?.is_empty(), "it opened:\n{}", patient.log());
    heal().await?;
    patient.opens_with("proven").await?;
    Ok(reason)
}

/// Under least privilege: held by `finding`, `observed` only after the grace period, and `proven` after `heal`.
/// Gives the summary of the one that was observed.
pub async fn observed_until<T>(
    scenario: &Scenario,
    check: Value,
    finding: &str,
    heal: impl AsyncFnOnce() -> Result<T>,
) -> Result<String> {
    let patient = start_confined(scenario, scenario.gate([check.clone()])).await?;
    patient.reports(finding).await?;
    let hurried = scenario.gate([check]).with("Timeout", 2 * TIME_TO_LOOK).start()?;
    let reply = hurried.opens_with("observed").await?;
    mentions(reply.summary(), &[&format!("[{finding}]")])?;
    ensure!(
        reply.received - hurried.started >= Duration::from_secs(TIME_TO_LOOK - 1),
        "{}",
        hurried.log()
    );
    ensure!(patient.event.replies()?.is_empty(), "it opened:\n{}", patient.log());
    heal().await?;
    patient.opens_with("proven").await?;
    Ok(reply.summary().to_owned())
}

/// Any kind of workload that has a Pod template, with these changes to its Pods' spec.
pub fn workload_with(kind: &str, name: &str, pod: Value) -> Value {
    let change = json!({"spec": {"template": {"spec": pod}}});
    let mut object =
        with(if kind.ends_with("Job") { job(name) } else { workload(kind, name) }, change);
    match kind {
        "ReplicationController" => {
            (object["apiVersion"], object["spec"]["selector"]) =
                ("v1".into(), json!({"app": name}));
        }
        "CronJob" => {
            let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": object["spec"]}});
            (object["kind"], object["spec"]) = (kind.into(), spec);
        }
        _ => {}
    }
    object
}

/// The change to a Pod's spec that gives it this image.
pub fn image(image: &str) -> Value {
    json!({"containers": [{"name": "app", "image": image}]})
}
