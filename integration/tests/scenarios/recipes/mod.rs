//! The recipes of docs/recipes.md as they are printed, and their neighbours, under least privilege.

mod addons;
mod cluster;
mod counting;
mod expect;
mod expressions;
mod healthy;
mod hints;
mod outputs;
mod trust;

use anyhow::Context;
use sandbox::{Gate, GateBuilder, Result, Scenario};
use serde_json::Value;

use crate::checks::stage::widgets_group;
use crate::common::start_confined;

const PAGE: &str = include_str!("../../../../docs/recipes.md");

/// The gate of the recipe whose heading begins so, moved into the scenario's own names.
fn recipe<'a>(scenario: &'a Scenario, heading: &str) -> Result<GateBuilder<'a>> {
    let (_, section) = PAGE.split_once(&format!("\n## {heading}")).context("no such recipe")?;
    let text = section.split("```").nth(1).context("it has no example")?.trim_start_matches("yaml");
    let text = (text.replace("shop", &scenario.namespace))
        .replace("role=system", &format!("role={}", scenario.namespace))
        .replace("db.example", &widgets_group(scenario));
    let properties: serde_json::Map<String, Value> = serde_saphyr::from_str(&text)?;
    Ok(properties.into_iter().fold(scenario.gate([]), |gate, (key, value)| gate.with(&key, value)))
}

/// Starts it with the RBAC and the IAM that `eks-gate access` prints for it.
async fn start(scenario: &Scenario, gate: GateBuilder<'_>) -> Result<Gate> {
    scenario.grant_printed_iam(&gate.properties()).await?;
    start_confined(scenario, gate).await
}

fn detail(record: &Value) -> &str {
    record["detail"].as_str().unwrap_or_default()
}

#[tokio::test]
async fn the_opening_example_is_a_valid_template() -> Result<()> {
    let scenario = Scenario::new("recipe-template").await?;
    let resources = PAGE.split("```").nth(1).unwrap().trim_start_matches("yaml");
    let template = format!("Resources:{}", resources.replace('\n', "\n  "));
    let printed = scenario.cli(&["validate", "-"])?.stdin(template).succeed().await?.stdout;
    crate::common::mentions(&printed, &["valid, 1 gate with 1 check"])
}
