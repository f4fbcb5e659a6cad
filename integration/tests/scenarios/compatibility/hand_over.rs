//! The function is upgraded in the middle of a wait.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use sandbox::{Gate, Result, Scenario, WebhookFault};
use serde_json::Value;

use super::fixture;
use crate::long_waits::NOTE;

/// The fixture's `Timeout`, and the grace period of the rollout that it had seen in its first second.
const TIMEOUT: Duration = Duration::from_secs(600);
const GRACE: Duration = Duration::from_secs(120);
const LEFT: Duration = Duration::from_secs(8);

/// Delivers the fixture as if its wait had begun `ago`.
fn resume(scenario: &Scenario, ago: Duration) -> Result<Gate> {
    let mut old: Value = serde_json::from_str(&fixture(scenario, "hand-over.json")?)?;
    old[NOTE]["StartedAt"] = serde_json::to_value(SystemTime::UNIX_EPOCH.elapsed()? - ago)?;
    scenario.gate([]).start_edited(|event| {
        for field in ["ResourceProperties", NOTE] {
            event[field] = old[field].take();
        }
    })
}

/// A clock that began again would have all of [`GRACE`], or more, still to run.
fn ends_when_it_was_due(took: Duration) -> Result<()> {
    let due = LEFT - Duration::from_secs(1)..GRACE - LEFT;
    ensure!(due.contains(&took), "it replied after {took:?}, with {LEFT:?} left");
    Ok(())
}

#[tokio::test]
async fn the_wait_keeps_its_deadline() -> Result<()> {
    let scenario = Scenario::new("old-deadline").await?;
    let _operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;

    let gate = resume(&scenario, TIMEOUT - LEFT)?;

    ends_when_it_was_due(gate.fails_with("no-endpoints").await?.received - gate.started)
}

#[tokio::test]
async fn a_rollout_keeps_its_grace_period() -> Result<()> {
    let scenario = Scenario::new("old-grace").await?;
    let operator = scenario.operator("widgets");
    let _operator = operator.install_broken(WebhookFault::RolloutUnfinished).await?;

    let gate = resume(&scenario, GRACE - LEFT)?;

    ends_when_it_was_due(gate.opens_with("observed").await?.received - gate.started)
}
