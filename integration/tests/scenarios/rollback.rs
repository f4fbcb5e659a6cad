//! An Update that is part of a rollback must succeed, or the stack is stuck.

use anyhow::ensure;
use sandbox::{Fault, GateBuilder, Result, Scenario};
use serde_json::json;

use crate::common::{LATE, arrive, deny, late_check, mentions, set_cluster_status, side_by_side};
use crate::long_waits::{hand_overs, in_short_invocations};

const WAY_OUT: &str = "continue-update-rollback";

async fn rolling_back() -> Result<Scenario> {
    let scenario = Scenario::new("rollback").await?;
    scenario.aws.set_stack_status("UPDATE_ROLLBACK_IN_PROGRESS");
    Ok(scenario)
}

fn update(scenario: &Scenario) -> GateBuilder<'_> {
    scenario.gate([late_check(scenario)]).with("Timeout", "6s").update("the-id", json!({}))
}

#[tokio::test]
async fn a_rollback_still_waits_for_what_is_on_its_way() -> Result<()> {
    let scenario = rolling_back().await?;

    let gate = update(&scenario).with("Timeout", "10m").start()?;
    gate.waits_with(LATE).await?;
    arrive(&scenario).await?;

    gate.opens_with("proven").await.map(drop)
}

#[derive(Debug)]
enum Trouble {
    NeverReady,
    ClusterDeleting,
    BadProperties,
    DescribeStacksThrottledOnce,
}

#[tokio::test]
async fn a_rollback_succeeds_as_skipped_in_any_case() -> Result<()> {
    use Trouble::*;
    let troubles = [NeverReady, ClusterDeleting, BadProperties, DescribeStacksThrottledOnce];
    side_by_side(troubles, async |trouble| {
        let scenario = rolling_back().await?;
        let mut gate = update(&scenario);
        match trouble {
            NeverReady => {}
            ClusterDeleting => set_cluster_status(&scenario, "DELETING"),
            BadProperties => gate = gate.with("Checks", "of an older version"),
            DescribeStacksThrottledOnce => {
                scenario.aws.faults.cloudformation.inject_next(1, Fault::Throttle)
            }
        }

        let reply = gate.start()?.opens_with("skipped").await?;

        ensure!(reply.physical_id == "the-id", "{}", reply.body);
        mentions(&reply.body, &["WaitedSeconds", "Summary"])
    })
    .await
}

#[tokio::test]
async fn a_rollback_is_still_one_after_a_hand_over() -> Result<()> {
    let scenario = rolling_back().await?;

    let gate = in_short_invocations(&scenario)?.with("Timeout", "9s");
    let gate = gate.update("the-id", json!({})).start()?;
    hand_overs(&gate, 1).await?;

    mentions(gate.opens_with("skipped").await?.summary(), &[LATE])
}

#[tokio::test]
async fn where_describe_stacks_cannot_tell_the_reason_gives_the_way_out() -> Result<()> {
    side_by_side([None, Some(Fault::ServerError), Some(Fault::Hang)], async |fault| {
        let scenario = rolling_back().await?;
        match fault {
            Some(fault) => scenario.aws.faults.cloudformation.inject(fault),
            None => deny(&scenario, "cloudformation:DescribeStacks"),
        }

        let gate = update(&scenario).start()?;

        mentions(&gate.fails_with(LATE).await?.reason, &[WAY_OUT])
    })
    .await
}

#[tokio::test]
async fn an_ordinary_update_fails_with_no_word_of_rollbacks() -> Result<()> {
    let scenario = Scenario::new("no-rollback").await?;
    scenario.aws.set_stack_status("UPDATE_IN_PROGRESS");

    let reason = update(&scenario).start()?.fails_with(LATE).await?.reason;

    assert!(!reason.contains(WAY_OUT), "{reason}");
    Ok(())
}
