//! Passes a wait on to another invocation. If that may have begun, only it may give the verdict.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio::time::{Instant, timeout};

use crate::event::{Event, Handover};
use crate::platform::Platform;
use client::aws::InvokeFailure;
use model::Cause;

/// Lambda silently drops a chain at 16 invocations, which would leave the stack without a reply.
const MAX_HOPS: u32 = 14;

pub enum NotHandedOver {
    Refused(String),
    /// Lambda may have taken the event.
    Unconfirmed(String),
}

/// Takes two thirds of `margin` at most, which leaves time to reply.
pub async fn hand_over(
    platform: &impl Platform,
    function: &str,
    event: &Event<'_>,
    handover: &Handover,
    margin: Duration,
) -> Result<(), NotHandedOver> {
    if handover.hops > MAX_HOPS {
        let why = format!("it has done so {MAX_HOPS} times. Raise the function's own timeout");
        return Err(NotHandedOver::Refused(why));
    }
    let payload = event.with_handover(handover);
    let payload = payload.map_err(|error| NotHandedOver::Refused(error.to_string()))?;

    // An attempt that is cut off proves nothing, so none begins late.
    let last_start = Instant::now() + margin / 4;
    let mut were_all_refused = true;
    let attempts = (|| platform.invoke(function, &payload, last_start))
        .retry(ConstantBuilder::new().with_delay(margin / 30).with_max_times(4))
        .when(|failure| {
            failure.finding.cause == Cause::AwsUnavailable && Instant::now() < last_start
        })
        .notify(|failure, _| were_all_refused &= failure.is_refusal);
    match timeout(margin * 2 / 3, attempts).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(InvokeFailure { finding, is_refusal })) => {
            let why = format!("{}. {}", finding.observation(), finding.fix());
            Err(match is_refusal && were_all_refused {
                true => NotHandedOver::Refused(why),
                false => NotHandedOver::Unconfirmed(why),
            })
        }
        Err(_) => Err(NotHandedOver::Unconfirmed("lambda:InvokeFunction did not answer".into())),
    }
}
