//! An operator's TLS server: admission reviews, conversion reviews and an aggregated API, on any path.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use crate::support::pki::Certificate;
use crate::support::server::{Request, Reset, Server};
use crate::support::shared::Shared;

/// The annotation that [`Answer::Mutate`] adds.
pub const MUTATED: &str = "example.com/mutated";

pub const CRASH: Value = Value::Bool(false);

/// How the server answers admission reviews.
#[derive(Clone, Default)]
pub enum Answer {
    #[default]
    Allow,
    /// Denies with this message.
    Deny(String),
    /// Adds the [`MUTATED`] annotation. Only a mutating webhook may.
    Mutate,
    /// Works the `response` out from the call. Null stands for HTTP 500, a number for that HTTP status,
    /// and [`CRASH`] for a connection that is dropped.
    With(Arc<dyn Fn(&Call) -> Value + Send + Sync>),
    /// Allows, and answers these conversion reviews with HTTP 500.
    FailConversions(fn(&Call) -> bool),
}

impl Answer {
    pub fn deny(message: &str) -> Self {
        Self::Deny(message.to_owned())
    }

    pub fn with(respond: impl Fn(&Call) -> Value + Send + Sync + 'static) -> Self {
        Self::With(Arc::new(respond))
    }

    /// The `response` of an AdmissionReview, without its `uid`.
    pub fn response(&self, call: &Call) -> Value {
        match self {
            Self::Allow | Self::FailConversions(_) => json!({"allowed": true}),
            Self::Deny(message) => {
                json!({"allowed": false, "status": {"code": 403, "message": message}})
            }
            Self::Mutate if call.request["object"].is_null() => json!({"allowed": true}),
            Self::Mutate => {
                let mut annotations = call.request["object"]["metadata"]["annotations"].clone();
                annotations[MUTATED] = "true".into();
                patched(
                    json!([{"op": "add", "path": "/metadata/annotations", "value": annotations}]),
                )
            }
            Self::With(respond) => respond(call),
        }
    }
}

/// A request from an API server.
#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    /// `AdmissionReview`, `ConversionReview`, or empty for a GET.
    pub kind: String,
    /// The review's `request`.
    pub request: Value,
}

pub struct WebhookServer {
    answer: Shared<Answer>,
    calls: Shared<Vec<Call>>,
    server: Server,
}

impl WebhookServer {
    pub fn start(certificate: &Certificate) -> Result<Self> {
        let (answer, calls) = (Shared::<Answer>::default(), Shared::default());
        let theirs = (answer.clone(), calls.clone());
        let server = Server::http(Some(certificate.acceptor()?), move |request| {
            let answer = theirs.0.lock().clone();
            std::future::ready(respond(&request, &answer, &theirs.1))
        })?;
        Ok(Self { answer, calls, server })
    }

    pub fn port(&self) -> u16 {
        self.server.port()
    }

    pub fn answer(&self, answer: Answer) {
        *self.answer.lock() = answer;
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    /// Gives the calls so far, and forgets them.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock())
    }
}

fn respond(request: &Request, answer: &Answer, calls: &Shared<Vec<Call>>) -> Response {
    let review: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let kind = review["kind"].as_str().unwrap_or_default().to_owned();
    let call =
        Call { path: request.uri().path().to_owned(), kind, request: review["request"].clone() };
    calls.lock().push(call.clone());
    let body = match call.kind.as_str() {
        "AdmissionReview" => match answer.response(&call) {
            response @ Value::Object(_) => Some(answer_review(&review, response)),
            failure => return failed(&failure),
        },
        "ConversionReview" => match answer {
            Answer::FailConversions(fails) if fails(&call) => return failed(&Value::Null),
            _ => Some(answer_review(&review, converted(&call.request))),
        },
        _ if request.method() == Method::GET => discovery(&call.path),
        _ => None,
    };
    body.map_or_else(|| StatusCode::NOT_FOUND.into_response(), |body| Json(body).into_response())
}

fn failed(how: &Value) -> Response {
    let code = how.as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    match how {
        Value::Bool(_) => (axum::Extension(Reset), ()).into_response(),
        _ => code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR).into_response(),
    }
}

/// Wraps `response` as the answer to `review`.
pub(crate) fn answer_review(review: &Value, mut response: Value) -> Value {
    response["uid"] = review["request"]["uid"].clone();
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}

/// A `response` that allows, with this JSON patch.
pub fn patched(patch: Value) -> Value {
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
}

fn converted(request: &Value) -> Value {
    let mut objects = request["objects"].as_array().cloned().unwrap_or_default();
    objects
        .iter_mut()
        .for_each(|object| object["apiVersion"] = request["desiredAPIVersion"].clone());
    json!({"result": {"status": "Success"}, "convertedObjects": objects})
}

/// Any group and version has one resource, `readings`, and no objects.
fn discovery(path: &str) -> Option<Value> {
    match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["apis", group, version] => Some(json!({
            "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/{version}"),
            "resources": [{"name": "readings", "singularName": "reading", "kind": "Reading", "namespaced": true, "verbs": ["get", "list"]}],
        })),
        ["apis", group, version, .., "readings"] => Some(
            json!({"apiVersion": format!("{group}/{version}"), "kind": "ReadingList", "metadata": {}, "items": []}),
        ),
        _ => None,
    }
}
