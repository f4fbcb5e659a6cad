//! `eks-gate check` on all the operators in one cluster, with each Service broken in turn.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use sandbox::support::pki::Ca;
use sandbox::{Link, Result, Sandbox, Scenario};
use serde_json::{Value, json};

use crate::chart::Chart;

pub async fn run(charts: &[Chart]) -> Result<()> {
    let scenario = Sandbox::start(2).await?.scenario("survey").await?;
    let mut backends = Vec::new();
    for chart in charts {
        let installed = chart.install(&scenario, &Ca::new(&chart.release)?).await?.into_iter();
        backends.extend(installed.map(|(name, it)| (format!("{}/{name}", chart.namespace), it)));
    }
    let check = json!({"Type": "Cluster"});
    crate::grant_derived_access(&scenario, &check).await?;

    for (service, backend) in &backends {
        scenario.gate([check.clone()]).with("Timeout", "5m").start()?.opens().await?;
        backend.set_link(Link::Refused);
        let named = broken_backends(&scenario).await?;
        ensure!(named == [service.clone()].into(), "{service} is broken, and it named {named:?}");
        println!("  {service}: named alone");
        if Some(service) == backends.first().map(|(first, _)| first) {
            println!("\n{}", scenario.cli(&["check"])?.output().await?.stdout);
        }
        backend.set_link(Link::Open);
    }
    scenario.gate([check]).with("Timeout", "5m").start()?.opens().await?;
    scenario.cli(&["check"])?.succeed().await.map(drop)
}

async fn broken_backends(scenario: &Scenario) -> Result<BTreeSet<String>> {
    let report = scenario.cli(&["check", "--output", "json"])?.output().await?.json()?;
    let rows = report["Checks"].as_array().context("it printed no checks")?.iter();
    let backend = |row: &Value| row["Backend"].as_str().map(str::to_owned);
    Ok(rows.filter(|row| row["State"] == "broken").filter_map(backend).collect())
}
