//! The Lambda front end: an event in, and for CloudFormation exactly one reply out.
//!
//! It owns deadlines, hand-overs and the log. What is ready is for the engine to say.

// The SDKs' futures nest deeply.
#![recursion_limit = "256"]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used))]

mod deliver;
mod direct;
mod error;
mod event;
mod handover;
mod lifecycle;
mod limits;
mod logging;
mod platform;
mod reply;
mod roles;
#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};

use lambda_runtime::{Context, Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tracing::Instrument;

use self::error::{FunctionError, without_panic};
use self::event::Event;
use self::lifecycle::Request;
use self::platform::{Invocation, Platform};
use client::aws::Aws;

/// Answers invocations until Lambda ends the process.
fn main() -> Result<(), lambda_runtime::Error> {
    logging::start();
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(answer_invocations())
}

async fn answer_invocations() -> Result<(), lambda_runtime::Error> {
    // The event stays raw: the runtime answers nobody about one that it cannot decode itself.
    lambda_runtime::run(service_fn(
        async |LambdaEvent { payload, context }: LambdaEvent<Box<RawValue>>| {
            let span = tracing::error_span!("invocation", id = context.request_id);
            let invocation = invocation(context);
            let aws = Aws::load(None).await.with_roles(roles::own(), roles::kubectl());
            let handled = handle(&aws, payload.get(), &invocation).instrument(span).await;
            handled.map_err(|error| Diagnostic {
                error_type: error.kind.to_owned(),
                error_message: error.message,
            })
        },
    ))
    .await
}

async fn handle(
    platform: &impl Platform,
    payload: &str,
    invocation: &Invocation,
) -> Result<Value, FunctionError> {
    match Event::read(payload) {
        Some(event) => Request::new(platform, event, invocation).answer().await,
        None => without_panic(direct::answer(platform, payload, invocation))
            .await
            .unwrap_or_else(|message| Err(FunctionError { kind: "Panic", message })),
    }
}

fn invocation(context: Context) -> Invocation {
    let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let settings = &context.env_config;
    Invocation {
        began: Instant::now(),
        unix_time,
        available: Duration::from_millis(context.deadline).saturating_sub(unix_time),
        logs: format!("{} {}", settings.log_group, settings.log_stream).trim().to_owned(),
        function_arn: context.invoked_function_arn,
        is_sam_local: std::env::var("AWS_SAM_LOCAL")
            .is_ok_and(|flag| flag.eq_ignore_ascii_case("true")),
    }
}
