//! Runs the gate against real operators' rendered charts, with a stand-in for each one's server.
//!
//! For each Service that the API server calls, the gate must stay shut while that Service alone
//! refuses, and open with proof once it answers. It has only the RBAC that `eks-gate access` derives.

mod chart;
mod shapes;
mod survey;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Parser;
use sandbox::support::pki::Ca;
use sandbox::{Backend, Identity, Link, Result, Sandbox, Scenario, eventually};
use serde_json::{Value, json};

use crate::chart::Chart;

const WATCH: Duration = Duration::from_secs(3);

#[derive(Parser)]
struct Arguments {
    /// A folder with one YAML file for each operator, as `helm template --include-crds` prints it
    folder: PathBuf,
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = Arguments::parse().folder;
    let entries = std::fs::read_dir(&folder).with_context(|| folder.display().to_string())?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml"));
    files.sort();
    ensure!(!files.is_empty(), "{} holds no YAML file", folder.display());

    let mut passed = 0;
    for file in &files {
        println!("{}", file.file_name().unwrap_or_default().display());
        match check(file).await {
            Ok(()) => passed += 1,
            Err(error) => println!("  FAILED: {error:#}"),
        }
    }
    println!("{passed} of {} operators: shut while refusing, then proven", files.len());
    ensure!(passed == files.len(), "not every operator passed");

    println!("eks-gate check, on all of them together");
    survey::run(&files.iter().map(|file| Chart::read(file)).collect::<Result<Vec<_>>>()?).await
}

async fn check(file: &Path) -> Result<()> {
    let chart = Chart::read(file)?;
    // Real charts have cluster-wide webhooks and fixed names, so each gets a cluster of its own.
    let scenario = Sandbox::start(2).await?.scenario("conformance").await?;
    let backends = chart.install(&scenario, &Ca::new(&chart.release)?).await?;
    let check = json!({"Type": "Operator", "Namespace": chart.namespace, "Release": chart.release});
    grant_derived_access(&scenario, &check).await?;

    for (service, backend) in &backends {
        let finding = race(&scenario, &check, backend).await.with_context(|| service.clone())?;
        println!("  {service}: shut with {finding}, then proven");
    }
    let calls = backends.values().flat_map(|backend| backend.server.calls());
    let reached: BTreeSet<String> = calls.map(|call| call.path).collect();
    let (probed, others): (Vec<_>, Vec<_>) =
        chart.admission_paths().into_iter().partition(|path| reached.contains(path));
    println!(
        "  probes reached {} of {} admission paths",
        probed.len(),
        probed.len() + others.len()
    );
    others.iter().for_each(|path| println!("    not {path}"));
    drop((backends, scenario));
    shapes::run(&chart).await
}

async fn grant_derived_access(scenario: &Scenario, check: &Value) -> Result<()> {
    let spec = json!({"Checks": [check]}).to_string();
    let access = scenario.cli(&["access", "--file", "-"])?.stdin(spec).succeed().await?;
    scenario.kube.apply_yaml(&access.stdout).await?;
    scenario.act_as(Identity::group("eks-gate"))
}

/// Gives the finding with which the gate waited.
async fn race(scenario: &Scenario, check: &Value, backend: &Backend) -> Result<String> {
    backend.set_link(Link::Refused);
    let gate = scenario.gate([check.clone()]).with("Timeout", "5m").start()?;
    let refusals = ["connection-refused", "fails-open", "apiservice-unavailable"];
    let finding = eventually("the gate to notice the refusal", || async {
        let changes = gate.changes();
        let found = refusals
            .into_iter()
            .find(|name| changes.iter().any(|change| change["finding"] == *name));
        found.with_context(|| gate.log())
    })
    .await?;
    gate.stays_shut(WATCH).await?;

    backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    Ok(finding.to_owned())
}
