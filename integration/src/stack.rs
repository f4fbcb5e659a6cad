//! CloudFormation's side of a custom resource: its events, and the presigned URL that takes the reply.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::faults::Faults;
use crate::support::server::{Request, Server, header};
use crate::support::shared::{Shared, serial};
use crate::support::wait::in_time;

/// The secret part of every reply URL, as it stands there. No log may hold it.
pub const URL_SIGNATURE: &str = "8f3c1d7e5b9a4c2e6f0d8b7a5c3e1f9d7b5a3c1e9f7d5b3a1c9e7f5d3b1a9c7e";

const MAX_REPLY_BYTES: usize = 4096;

/// A reply that CloudFormation would accept.
#[derive(Clone, Debug)]
pub struct Reply {
    /// `SUCCESS` or `FAILED`.
    pub status: String,
    /// Empty if there is none.
    pub reason: String,
    pub physical_id: String,
    pub data: Value,
    /// The body as it was sent.
    pub body: String,
    pub received: Instant,
}

impl Reply {
    pub fn evidence(&self) -> &str {
        self.data["Evidence"].as_str().unwrap_or_default()
    }

    pub fn summary(&self) -> &str {
        self.data["Summary"].as_str().unwrap_or_default()
    }
}

/// An event, and what has arrived at its `ResponseURL`.
#[derive(Clone)]
pub struct Event {
    /// What the function is given. It may be edited before it is sent.
    pub payload: Value,
    /// Each PUT, or what was wrong with it.
    arrivals: watch::Sender<Vec<Result<Reply, String>>>,
}

impl Event {
    /// The replies so far. One that broke a rule is an error.
    pub fn replies(&self) -> Result<Vec<Reply>> {
        self.arrivals
            .borrow()
            .iter()
            .cloned()
            .map(|reply| reply.map_err(anyhow::Error::msg))
            .collect()
    }

    /// Waits for the first reply.
    pub async fn reply(&self) -> Result<Reply> {
        in_time("a reply", self.answered()).await?;
        self.replies()?.into_iter().next().context("no reply")
    }

    pub(crate) async fn answered(&self) {
        let _ = self.arrivals.subscribe().wait_for(|arrivals| !arrivals.is_empty()).await;
    }
}

pub struct Stack {
    /// Faults of the reply URL.
    pub faults: Faults,
    /// By request id.
    events: Shared<HashMap<String, Event>>,
    server: Server,
}

impl Stack {
    pub fn start() -> Result<Self> {
        let (faults, events) = (Faults::default(), Shared::default());
        let theirs = (faults.clone(), events.clone());
        let server = Server::http(None, move |request| {
            let (faults, events) = theirs.clone();
            async move {
                let normal = async { receive(&request, &events) };
                match faults.take() {
                    Some(fault) => fault.act(s3_fault, normal).await,
                    None => normal.await,
                }
            }
        })?;
        Ok(Self { faults, events, server })
    }

    /// An event of `request_type` for one resource. As CloudFormation does, it turns every scalar into a string.
    pub fn event(
        &self,
        request_type: &str,
        stack_id: &str,
        logical_id: &str,
        properties: &Value,
    ) -> Event {
        self.event_signed_at(Timestamp::now(), request_type, stack_id, logical_id, properties)
    }

    pub fn event_signed_at(
        &self,
        signed_at: Timestamp,
        request_type: &str,
        stack_id: &str,
        logical_id: &str,
        properties: &Value,
    ) -> Event {
        let request_id = format!("5d478078-13e9-baf0-464a-{:012}", serial());
        let object = format!("{}%7C{logical_id}%7C{request_id}", stack_id.replace(':', "%3A"));
        let url = format!(
            "http://{}/{object}?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-SignedHeaders=host&X-Amz-Expires=7200&X-Amz-Date={}\
             &X-Amz-Credential=AKIASANDBOX%2F20260101%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Signature={URL_SIGNATURE}",
            self.server.address(),
            signed_at.strftime("%Y%m%dT%H%M%SZ"),
        );
        let payload = json!({
            "RequestType": request_type, "RequestId": request_id, "StackId": stack_id, "ResponseURL": url,
            "ResourceType": "Custom::EksGate", "LogicalResourceId": logical_id,
            "ServiceToken": properties["ServiceToken"], "ResourceProperties": stringify(properties),
        });
        let event = Event { payload, arrivals: watch::Sender::default() };
        self.events.lock().insert(request_id, event.clone());
        event
    }
}

pub(crate) fn stringify(value: &Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.iter().map(stringify).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name, stringify(value))).collect()
        }
        Value::Null | Value::String(_) => value.clone(),
    }
}

fn receive(request: &Request, events: &Shared<HashMap<String, Event>>) -> Response {
    let events = events.lock();
    let Some((_, event)) = events.iter().find(|(id, _)| request.uri().path().ends_with(*id)) else {
        return s3_error(StatusCode::FORBIDDEN, "SignatureDoesNotMatch");
    };
    // S3 stores any body that is rightly signed for; only CloudFormation reads it.
    let (response, reply) = match check_upload(request, &event.payload) {
        Ok(()) => (StatusCode::OK.into_response(), read_reply(request.body(), &event.payload)),
        Err(error) => (s3_error(StatusCode::FORBIDDEN, "SignatureDoesNotMatch"), Err(error)),
    };
    event.arrivals.send_modify(|arrivals| {
        arrivals.push(reply.map_err(|error| format!("invalid reply: {error:#}")))
    });
    response
}

fn check_upload(request: &Request, event: &Value) -> Result<()> {
    // Through a proxy, the request line may name the host too.
    let target = request.uri().path_and_query().context("the request has no path")?;
    let url = format!("http://{}{target}", header(request, "host"));
    ensure!(request.method() == Method::PUT, "the method is {}", request.method());
    ensure!(event["ResponseURL"] == url, "the URL was changed to {url}");
    ensure!(
        header(request, "content-type").is_empty(),
        "it has a Content-Type, which the URL was not signed for"
    );
    ensure!(
        header(request, "content-length") == request.body().len().to_string(),
        "it has no Content-Length"
    );
    Ok(())
}

fn read_reply(body: &[u8], event: &Value) -> Result<Reply> {
    ensure!(body.len() <= MAX_REPLY_BYTES, "it has {} bytes", body.len());
    let json: Value = serde_json::from_slice(body)?;
    for field in ["StackId", "RequestId", "LogicalResourceId"] {
        ensure!(json[field] == event[field], "{field} is {}, not {}", json[field], event[field]);
    }
    let [status, reason, physical_id] = ["Status", "Reason", "PhysicalResourceId"]
        .map(|field| json[field].as_str().unwrap_or_default().to_owned());
    ensure!(
        (1..=1024).contains(&physical_id.len()),
        "PhysicalResourceId has {} bytes",
        physical_id.len()
    );
    ensure!(json["Data"].is_null() || json["Data"].is_object(), "Data is not an object");
    match status.as_str() {
        "SUCCESS" => {}
        "FAILED" => ensure!(!reason.is_empty(), "FAILED has no Reason"),
        other => bail!("Status is {other:?}"),
    }
    let (data, body) = (json["Data"].clone(), String::from_utf8(body.to_vec())?);
    Ok(Reply { status, reason, physical_id, data, body, received: Instant::now() })
}

fn s3_fault(status: StatusCode) -> Response {
    s3_error(status, if status.is_server_error() { "InternalError" } else { "SlowDown" })
}

fn s3_error(status: StatusCode, code: &str) -> Response {
    (status, format!("<Error><Code>{code}</Code></Error>")).into_response()
}
