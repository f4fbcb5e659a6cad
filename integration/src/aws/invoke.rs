//! Lambda: Invoke, delivered to the scenario's functions.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::wire::{Answer, Refusal, decode};
use super::{Aws, Caller, State, arn_field, partition};
use crate::lambda::{Lambda, Outcome, WeakLambda};
use crate::support::server::{Request, header};
use crate::support::shared::Shared;

const MEGABYTE: usize = 1024 * 1024;

/// How asynchronous invocations are handled.
#[derive(Default)]
pub(super) struct Invoke {
    answer_delay: Duration,
    /// The accepted events, while they are held back.
    queue: Option<Vec<(WeakLambda, Value)>>,
}

pub(super) async fn answer(state: &Shared<State>, caller: &Caller, request: &Request) -> Answer {
    let path = request.uri().path().strip_prefix("/2015-03-31/functions/");
    let name = path
        .and_then(|rest| rest.strip_suffix("/invocations"))
        .filter(|_| request.method() == Method::POST);
    let name = decode(name.ok_or_else(|| Refusal::unknown_operation(request))?);
    let function = find(&state.lock(), caller, name.trim_end_matches(":$LATEST"))?;

    let asynchronous = header(request, "x-amz-invocation-type") == "Event";
    let limit = if asynchronous { MEGABYTE } else { 6 * MEGABYTE };
    if request.body().len() > limit {
        return Err(Refusal::too_large(format!(
            "Request must be smaller than {limit} bytes for the Invoke operation"
        )));
    }
    let payload = serde_json::from_slice(request.body()).map_err(|_| {
        Refusal::invalid("InvalidRequestContentException", "Could not parse request body into json")
    })?;

    if asynchronous {
        let delay = state.lock().invoke.accept(&function, payload);
        tokio::time::sleep(delay).await;
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let error = match function.invoke(payload).finished().await {
        Outcome::Returned(result) => {
            return Ok(([("x-amz-executed-version", "$LATEST")], Json(result)).into_response());
        }
        Outcome::FunctionError(error) => error,
        Outcome::TimedOut => {
            json!({"errorType": "Sandbox.Timedout", "errorMessage": "Task timed out"})
        }
        Outcome::Crashed(why) => json!({"errorType": "Runtime.ExitError", "errorMessage": why}),
    };
    Ok(([("x-amz-function-error", "Unhandled")], Json(error)).into_response())
}

fn find(state: &State, caller: &Caller, name: &str) -> Result<Lambda, Refusal> {
    let (region, account) = (&caller.region, arn_field(&caller.credentials.role, 4));
    let home = format!("arn:{}:lambda:{region}:{account}:function:", partition(region).0);
    let arn = if name.starts_with("arn:") { name.to_owned() } else { format!("{home}{name}") };
    state.iam.authorize(caller, "lambda:InvokeFunction", &arn)?;
    let function = state
        .functions
        .get(&arn)
        .filter(|_| arn_field(&arn, 3) == region)
        .and_then(WeakLambda::upgrade);
    function.ok_or_else(|| Refusal::not_found(format!("Function not found: {arn}")))
}

impl Invoke {
    /// Gives the time to let pass before saying so.
    fn accept(&mut self, function: &Lambda, payload: Value) -> Duration {
        match &mut self.queue {
            Some(queue) => queue.push((function.downgrade(), payload)),
            None => drop(function.invoke(payload)),
        }
        self.answer_delay
    }
}

impl Aws {
    /// Lambda delivers an asynchronous event at once, and answers its sender this much later.
    pub fn delay_invoke_answers(&self, delay: Duration) {
        self.state.lock().invoke.answer_delay = delay;
    }

    /// Lambda accepts asynchronous events, and keeps them until [`release_events`](Self::release_events).
    pub fn hold_events(&self) {
        self.state.lock().invoke.queue.get_or_insert_default();
    }

    pub fn release_events(&self) {
        let queue = self.state.lock().invoke.queue.take();
        for (function, payload) in queue.into_iter().flatten() {
            if let Some(function) = function.upgrade() {
                function.invoke(payload);
            }
        }
    }

    pub(crate) fn register(&self, function: &Lambda) {
        self.state.lock().functions.insert(function.arn().to_owned(), function.downgrade());
    }
}
