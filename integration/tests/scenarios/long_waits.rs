//! Waits that outlast an invocation, a role's session or CloudFormation's patience.

use std::time::Duration;

use anyhow::{Context, ensure};
use sandbox::aws::Role;
use sandbox::{Gate, GateBuilder, Outcome, Result, Scenario, eventually};
use serde_json::Value;

use crate::common::{LATE, arrive, late_check, mentions, only_through_a_role, side_by_side};
use crate::races::{ACCOUNT, associate, pod_identity_check};

/// The gate keeps a third of it as its margin, which is enough for a loaded machine.
pub const INVOCATION: Duration = Duration::from_secs(9);

/// A gate for [`late_check`] on a function whose invocations are short.
pub fn in_short_invocations(scenario: &Scenario) -> Result<GateBuilder<'_>> {
    let lambda = scenario.lambda().timeout(INVOCATION).deploy()?;
    Ok(scenario.gate([late_check(scenario)]).with("Timeout", "55m").on(&lambda))
}

/// Waits until the gate has invoked itself `count` times, and gives the last payload.
pub async fn hand_overs(gate: &Gate, count: usize) -> Result<Value> {
    let payload = || async {
        let invocation = gate.lambda.invocations().into_iter().nth(count);
        invocation.map(|it| it.payload).with_context(|| gate.log())
    };
    eventually("the gate to invoke itself", payload).await
}

/// Lambda would run a failed or killed invocation again.
pub fn every_invocation_returned(gate: &Gate) -> Result<()> {
    for outcome in gate.lambda.invocations().iter().map(|it| it.outcome_now()) {
        ensure!(matches!(outcome, Some(Outcome::Returned(_))), "{outcome:?}\n{}", gate.log());
    }
    Ok(())
}

#[tokio::test]
async fn a_wait_goes_on_in_new_invocations() -> Result<()> {
    let scenario = Scenario::new("hand-over").await?;
    let gate = in_short_invocations(&scenario)?.start()?;

    hand_overs(&gate, 2).await?;
    assert!(gate.event.replies()?.is_empty());
    arrive(&scenario).await?;

    let reply = gate.opens_with("proven").await?;
    let waited: u64 = reply.data["WaitedSeconds"].as_str().unwrap().parse()?;
    assert!(waited > INVOCATION.as_secs(), "it counted one invocation alone: {}", reply.body);
    for call in scenario.aws.calls_to("lambda:InvokeFunction") {
        assert_eq!(call.status, Some(202), "not asynchronous: {call:?}");
    }
    every_invocation_returned(&gate)
}

#[tokio::test]
async fn the_first_deadline_holds_in_later_invocations() -> Result<()> {
    side_by_side([("Timeout", 10), ("ServiceTimeout", 15)], async |(property, seconds)| {
        let scenario = Scenario::new("first-deadline").await?;
        let gate = in_short_invocations(&scenario)?.with(property, seconds).start()?;

        let took = gate.fails_with(LATE).await?.received - gate.started;

        // Both end the wait after 10 s. A deadline that began again at the hand-over would come after 16.
        ensure!((9..15).contains(&took.as_secs()), "it replied after {took:?}");
        ensure!(gate.lambda.invocations().len() > 1, "it never handed over");
        every_invocation_returned(&gate)
    })
    .await
}

#[tokio::test]
async fn the_chain_ends_with_a_reply_before_lambda_cuts_it_off() -> Result<()> {
    let scenario = Scenario::new("hop-bound").await?;
    let mut note = hand_overs(&in_short_invocations(&scenario)?.start()?, 1).await?[NOTE].take();
    assert_eq!(note["Hops"], 1);

    // Lambda would drop the next invocation of this chain.
    note["Hops"] = 15.into();
    let gate = in_short_invocations(&scenario)?.start_edited(|event| event[NOTE] = note)?;

    mentions(&gate.fails_with(LATE).await?.reason, &["invoke itself", "timeout"])?;
    assert_eq!(gate.lambda.invocations().len(), 1);
    Ok(())
}

/// Where a hand-over keeps its deadline and its count.
pub const NOTE: &str = "EksGateHandover";

#[tokio::test]
async fn a_service_timeout_beside_the_properties_counts_too() -> Result<()> {
    let scenario = Scenario::new("service-timeout").await?;

    let gate = scenario.gate([late_check(&scenario)]);
    let gate = gate.start_edited(|event| event["ServiceTimeout"] = "9".into())?;

    let reply = gate.fails_with(LATE).await?;
    assert!(reply.received - gate.started < Duration::from_secs(9));
    Ok(())
}

#[tokio::test]
async fn a_reason_says_when_service_timeout_cut_the_wait_short() -> Result<()> {
    let scenario = Scenario::new("cut-short").await?;

    let gate = scenario.gate([late_check(&scenario)]).with("ServiceTimeout", 6).start()?;

    mentions(&gate.fails().await?.reason, &["ServiceTimeout"])
}

#[tokio::test]
async fn an_assumed_role_is_renewed_when_its_session_ends() -> Result<()> {
    let scenario = Scenario::new("renewed-role").await?;
    // An API server remembers a token for 10 s, so only a longer wait needs a new one.
    let (session, wait) = (Duration::from_secs(5), Duration::from_secs(11));
    let role = Role { session_lifetime: Some(session), ..Role::default() };
    let role = only_through_a_role(&scenario, role);
    scenario.service_account(ACCOUNT, None).await?;

    let gate =
        scenario.gate([pod_identity_check(&scenario)]).with("AssumeRoleArn", &*role).start()?;
    gate.reports("no-association").await?;
    gate.stays_shut(wait).await?;
    associate(&scenario);

    gate.opens_with("proven").await?;
    assert!(scenario.aws.calls_to("sts:AssumeRole").len() > 1);
    assert!(scenario.aws.calls_to("eks:DescribeCluster").iter().all(|call| call.role == role));
    Ok(())
}
