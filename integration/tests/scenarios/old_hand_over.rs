//! The function is upgraded in the middle of a wait.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use sandbox::{Gate, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::common::side_by_side;
use crate::long_waits::NOTE;

/// The fixture's `Timeout`.
const TIMEOUT: Duration = Duration::from_secs(600);
const LEFT: Duration = Duration::from_secs(8);

/// Delivers the fixture as if its wait had begun `ago`.
fn resume(scenario: &Scenario, ago: Duration, clocks: Option<Value>) -> Result<Gate> {
    let fixture =
        include_str!("../fixtures/hand-over.json").replace("SCENARIO", &scenario.namespace);
    let mut old: Value = serde_json::from_str(&fixture)?;
    if let Some(clocks) = clocks {
        old[NOTE]["Clocks"] = clocks;
    }
    old[NOTE]["StartedAt"] = serde_json::to_value(SystemTime::UNIX_EPOCH.elapsed()? - ago)?;
    scenario.gate([]).start_edited(|event| {
        for field in ["ResourceProperties", NOTE] {
            event[field] = old[field].take();
        }
    })
}

#[tokio::test]
async fn the_wait_keeps_its_deadline_even_if_its_clocks_cannot_be_read() -> Result<()> {
    side_by_side([None, Some(json!([{"finding": 1}]))], async |clocks| {
        let scenario = Scenario::new("old-deadline").await?;
        let _operator =
            scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;

        let gate = resume(&scenario, TIMEOUT - LEFT, clocks)?;

        let took = gate.fails_with("no-endpoints").await?.received - gate.started;
        let due = LEFT - Duration::from_secs(1)..TIMEOUT / 6;
        ensure!(due.contains(&took), "it replied after {took:?}, with {LEFT:?} left");
        Ok(())
    })
    .await
}
