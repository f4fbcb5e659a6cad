//! The same operator in the other shapes in which charts deliver one, under the check that `guard` would make.

use anyhow::Context;
use sandbox::support::pki::Ca;
use sandbox::{Result, Rollout, Sandbox, Scenario};
use serde_json::{Value, json};

use crate::chart::Chart;

const CRDS: &str = "CustomResourceDefinition";
const REGISTRATIONS: [&str; 3] =
    ["APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

pub async fn run(chart: &Chart) -> Result<()> {
    let (scenario, ca) =
        (Sandbox::start(2).await?.scenario("shapes").await?, Ca::new(&chart.release)?);
    let (kube, mut chart) = (&scenario.kube, chart.clone());
    chart.home = Some(scenario.namespace.clone());
    let check = json!({
        "Type": "Operator", "Namespace": chart.home, "Release": chart.release, "Applied": true, "Workloads": "Serving",
    });
    let start = || scenario.gate([check.clone()]).start();

    let registrations = chart.only(&REGISTRATIONS);
    chart.only(&[CRDS]).install(&scenario, &ca).await?;
    registrations.install(&scenario, &ca).await?;
    crate::grant_derived_access(&scenario, &check).await?;
    let waited = start()?.opens().await.context("as a base chart")?.data["WaitedSeconds"].clone();
    println!(
        "  as a base chart, whose Services come later: open after {} s",
        waited.as_str().unwrap_or_default()
    );
    for registration in registrations.objects(&ca) {
        kube.delete(&registration).await?;
    }

    let workloads = chart.only(&WORKLOADS).objects(&ca);
    let _backends =
        chart.only(&[&["Service"], &WORKLOADS[..]].concat()).install(&scenario, &ca).await?;
    for workload in &workloads {
        kube.set_rollout(workload, Rollout::Unavailable).await?;
    }
    allow_registering(&scenario, &chart.namespace).await?;
    let gate = start()?;
    gate.waits_with("rollout-unfinished").await.context("before it has registered")?;
    registrations.install(&scenario, &ca).await?;
    for workload in &workloads {
        kube.set_rollout(workload, Rollout::Finished).await?;
    }
    gate.opens_with("proven").await.context("once it has registered")?;
    println!(
        "  in another namespace than its release, and registering at start-up: shut, then proven"
    );
    Ok(())
}

async fn allow_registering(scenario: &Scenario, namespace: &str) -> Result<Value> {
    let rbac = "rbac.authorization.k8s.io";
    let binding = json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "operator"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": format!("system:serviceaccounts:{namespace}")}],
    });
    scenario.kube.apply(&binding).await
}
