//! Lambda refuses a hand-over, loses it, or is late with it. CloudFormation must never get two verdicts.

use std::time::Duration;

use anyhow::ensure;
use sandbox::{Fault, Gate, Outcome, Result, Scenario};
use tokio::net::TcpSocket;

use crate::common::{LATE, arrive, deny, late_check, mentions, side_by_side};
use crate::long_waits::{INVOCATION, every_invocation_returned, hand_overs, in_short_invocations};

const INVOKE: &str = "lambda:InvokeFunction";

#[tokio::test]
async fn a_hand_over_that_is_refused_fails_in_time_and_says_why() -> Result<()> {
    side_by_side([Some(Fault::Throttle), Some(Fault::ServerError), None], async |fault| {
        let scenario = Scenario::new("no-hand-over").await?;
        match fault {
            Some(fault) => scenario.aws.faults.lambda.inject(fault),
            None => deny(&scenario, INVOKE),
        }

        let gate = in_short_invocations(&scenario)?.start()?;

        mentions(&gate.fails_with(LATE).await?.reason, &[INVOKE])
    })
    .await
}

#[tokio::test]
async fn a_hand_over_that_cannot_connect_fails_in_time_and_says_why() -> Result<()> {
    let scenario = Scenario::new("no-lambda").await?;
    // Bound, so that nothing else takes the port, and not listening.
    let closed = TcpSocket::new_v4()?;
    closed.bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("http://{}", closed.local_addr()?);
    let lambda =
        scenario.lambda().timeout(INVOCATION).env("AWS_ENDPOINT_URL_LAMBDA", url).deploy()?;

    let gate = scenario.gate([late_check(&scenario)]).on(&lambda).start()?;

    mentions(&gate.fails_with(LATE).await?.reason, &[INVOKE])
}

/// Expects a function error and no reply. Then heals, and delivers the event again as Lambda would.
async fn is_left_to_lambda(scenario: &Scenario, gate: &Gate) -> Result<()> {
    let outcome = gate.lambda.invocations()[0].outcome().await?;
    let replies = gate.event.replies()?;
    ensure!(replies.is_empty(), "it replied without knowing: {replies:#?}");
    ensure!(matches!(outcome, Outcome::FunctionError(_)), "{outcome:?}\n{}", gate.log());

    arrive(scenario).await?;
    let again = Gate::send(&scenario.lambda().deploy()?, gate.event.clone());
    again.lambda.idle().await?;
    gate.event.reply().await?;
    let replies = gate.event.replies()?;
    ensure!(replies.iter().all(|reply| reply.status == "SUCCESS"), "{replies:#?}");
    Ok(())
}

#[tokio::test]
async fn a_hand_over_with_no_answer_gives_no_verdict() -> Result<()> {
    side_by_side([Fault::Reset, Fault::Hang], async |fault| {
        let scenario = Scenario::new("lost-hand-over").await?;
        scenario.aws.faults.lambda.inject(fault);

        is_left_to_lambda(&scenario, &in_short_invocations(&scenario)?.start()?).await
    })
    .await
}

#[tokio::test]
async fn a_hand_over_that_is_accepted_and_never_answered_gives_one_verdict() -> Result<()> {
    let scenario = Scenario::new("unanswered-hand-over").await?;
    scenario.aws.delay_invoke_answers(Duration::from_secs(3_600));

    let gate = in_short_invocations(&scenario)?.start()?;
    hand_overs(&gate, 1).await?;

    is_left_to_lambda(&scenario, &gate).await
}

#[tokio::test]
async fn a_hand_over_is_tried_again_after_a_reset() -> Result<()> {
    let scenario = Scenario::new("reset-hand-over").await?;
    scenario.aws.faults.lambda.inject_next(1, Fault::Reset);

    let gate = in_short_invocations(&scenario)?.start()?;
    hand_overs(&gate, 1).await?;
    ensure!(gate.event.replies()?.is_empty(), "{}", gate.log());

    arrive(&scenario).await?;
    gate.opens_with("proven").await?;
    every_invocation_returned(&gate)
}

#[tokio::test]
async fn a_late_answer_to_a_hand_over_is_waited_for() -> Result<()> {
    let scenario = Scenario::new("late-answer").await?;
    // Half of the margin, which is a third of the invocation.
    let lambda = scenario.lambda().timeout(Duration::from_secs(18)).deploy()?;
    scenario.aws.delay_invoke_answers(Duration::from_secs(3));

    let gate = scenario.gate([late_check(&scenario)]).on(&lambda).start()?;
    lambda.invocations()[0].outcome().await?;
    ensure!(gate.event.replies()?.is_empty(), "it gave up:\n{}", gate.log());

    arrive(&scenario).await?;
    gate.opens_with("proven").await?;
    ensure!(scenario.aws.calls_to(INVOKE).len() == 1, "it handed over again:\n{}", gate.log());
    every_invocation_returned(&gate)
}

#[tokio::test]
async fn a_hand_over_that_arrives_after_the_deadline_still_takes_one_look() -> Result<()> {
    side_by_side([true, false], async |is_ready| {
        let scenario = Scenario::new("late-hand-over").await?;
        scenario.aws.hold_events();
        let gate = in_short_invocations(&scenario)?.with("Timeout", INVOCATION.as_secs());
        let gate = gate.with("StableFor", "0s").start()?;
        gate.lambda.idle().await?;
        ensure!(gate.event.replies()?.is_empty(), "it did not hand over:\n{}", gate.log());

        if is_ready {
            arrive(&scenario).await?;
        }
        tokio::time::sleep_until((gate.started + INVOCATION + Duration::from_secs(2)).into()).await;
        scenario.aws.release_events();

        if is_ready { gate.opens_with("proven").await } else { gate.fails_with(LATE).await }
            .map(drop)
    })
    .await
}
