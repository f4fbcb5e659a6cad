//! An invocation with the bare properties, which is waited out within itself.

use serde_json::{Value, json};

use crate::error::FunctionError;
use crate::event;
use crate::limits::{OWN_TIMEOUT, cause, less_margin};
use crate::logging::run_logged;
use crate::platform::{Invocation, Platform};
use engine::spec::{self, Source};
use engine::{Clock, Wait, WaitOptions};

/// Terraform and `aws lambda invoke` see only a function error as failure.
pub async fn answer(
    platform: &impl Platform,
    payload: &str,
    invocation: &Invocation,
) -> Result<Value, FunctionError> {
    let invalid = |message: String| FunctionError { kind: "InvalidProperties", message };
    let plan = event::properties(payload)
        .and_then(|properties| spec::read(properties, Source::Invocation));
    let plan = plan.map_err(|problems| invalid(problems.to_string()))?;
    let options = WaitOptions::new(&plan.properties, less_margin(invocation.available));
    let is_cut_short = options.timeout < plan.properties.timeout();
    let clock = Clock::start();
    let access = platform.cluster(&plan.properties).map_err(invalid)?;
    let mut wait = Wait::new(access, plan.checks, options, clock, Vec::new());
    run_logged(&mut wait).await;
    match wait.report() {
        report if report.ready || plan.properties.is_best_effort() => Ok(json!(report)),
        report => {
            let cause = cause(
                &report,
                (is_cut_short && clock.elapsed() >= options.timeout).then_some(OWN_TIMEOUT),
            );
            Err(FunctionError {
                kind: "NotReady",
                message: format!("{cause} Logs: {}", invocation.logs),
            })
        }
    }
}
