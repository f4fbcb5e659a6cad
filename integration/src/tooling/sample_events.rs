//! The events in cfn-templates/events.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::support::programs::workspace_root;
use crate::{Operator, Scenario};

/// Stages what the sample events wait for, and gives them moved to the scenario's namespace:
/// Create, Update and Delete.
pub async fn sample_events(scenario: &Scenario) -> Result<(Operator<'_>, [Value; 3])> {
    let operator = scenario.operator("external-secrets").install().await?;
    scenario.service_account("external-dns", None).await?;
    scenario.associate("external-dns", &scenario.aws.role_arn("external-dns"));

    let read = |name: &str| -> Result<Value> {
        let file = workspace_root().join(format!("cfn-templates/events/{name}.json"));
        let mut event: Value = serde_json::from_str(&std::fs::read_to_string(file)?)?;
        for check in event["ResourceProperties"]["Checks"].as_array_mut().context("no checks")? {
            check["Namespace"] = scenario.namespace.as_str().into();
        }
        Ok(event)
    };
    Ok((operator, [read("create")?, read("update")?, read("delete")?]))
}
