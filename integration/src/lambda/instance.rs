//! One execution environment: a process, and the Runtime API that it polls.

use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};

use super::cpu_limit::CpuLimit;
use super::{Outcome, Settings};
use crate::support::process::Process;
use crate::support::server::{Request, Server};
use crate::support::shared::serial;

pub(super) struct Instance {
    process: Process,
    events: mpsc::UnboundedSender<Response>,
    /// With the request id that each is for.
    outcomes: mpsc::UnboundedReceiver<(String, Outcome)>,
    _api: Server,
    _limit: Option<CpuLimit>,
}

#[derive(Clone)]
struct RuntimeApi {
    events: Arc<Mutex<mpsc::UnboundedReceiver<Response>>>,
    outcomes: mpsc::UnboundedSender<(String, Outcome)>,
}

impl Instance {
    pub fn start(settings: &Settings) -> Result<Self> {
        let ((events, next), (report, outcomes)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let api = RuntimeApi { events: Arc::new(Mutex::new(next)), outcomes: report };
        let api = Server::http(None, move |request| api.clone().answer(request))?;

        let mut command = tokio::process::Command::new(&settings.program);
        command
            .args(&settings.arguments)
            .env_clear()
            .envs(&settings.env)
            .env("AWS_LAMBDA_RUNTIME_API", api.address());
        let mut process = Process::spawn(
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()),
        )?;
        settings.log.follow(process.child.stdout.take().context("no stdout")?);
        settings.log.follow(process.child.stderr.take().context("no stderr")?);
        let id = process.child.id().context("it ended at once")?;
        let limit = settings.cpu_share.map(|share| CpuLimit::start(id, share)).transpose()?;
        Ok(Self { process, events, outcomes, _api: api, _limit: limit })
    }

    pub fn id(&self) -> Option<u32> {
        self.process.child.id()
    }

    pub async fn run(&mut self, settings: &Settings, payload: &Value) -> Outcome {
        let id = format!("8476a536-e9f4-11e8-9739-{:012}", serial());
        let headers = [
            ("lambda-runtime-aws-request-id", id.clone()),
            (
                "lambda-runtime-deadline-ms",
                (Timestamp::now() + settings.timeout).as_millisecond().to_string(),
            ),
            ("lambda-runtime-invoked-function-arn", settings.arn.clone()),
        ];
        let _ = self.events.send((headers, Json(payload)).into_response());
        tokio::select! {
            Some((answered, outcome)) = self.outcomes.recv() => {
                if answered == id { outcome } else { Outcome::Crashed(format!("it answered {answered}, not {id}")) }
            }
            status = self.process.child.wait() => Outcome::Crashed(format!("{status:?}")),
            () = tokio::time::sleep(settings.timeout) => Outcome::TimedOut,
        }
    }
}

impl RuntimeApi {
    async fn answer(self, request: Request) -> Response {
        let path = request
            .uri()
            .path()
            .strip_prefix("/2018-06-01/runtime/invocation/")
            .unwrap_or_default();
        if path == "next" {
            return self
                .events
                .lock()
                .await
                .recv()
                .await
                .unwrap_or_else(|| StatusCode::GONE.into_response());
        }
        let body = serde_json::from_slice(request.body())
            .unwrap_or_else(|_| String::from_utf8_lossy(request.body()).into());
        let _ = self.outcomes.send(match path.split_once('/') {
            Some((id, "response")) => (id.to_owned(), Outcome::Returned(body)),
            Some((id, "error")) => (id.to_owned(), Outcome::FunctionError(body)),
            _ => return StatusCode::NOT_FOUND.into_response(),
        });
        StatusCode::ACCEPTED.into_response()
    }
}
