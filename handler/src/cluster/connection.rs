//! Requests on one connection, and so to one API server. The only write is a dry run.

use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use flate2::write::GzDecoder;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, USER_AGENT,
};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use kube::core::Status;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::BoxError;

use super::transport::Sender;
use super::{Api, Form, Path};
use crate::model::{Cause, Finding, explain};
use crate::rules::answer::Answer;

const AGENT: &str = concat!("eks-gate/", env!("CARGO_PKG_VERSION"));
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server gives up on a write after 34 s, and its error says more than ours would.
const WRITE_TIMEOUT: Duration = Duration::from_secs(36);
const MAX_BODY_BYTES: usize = 48 << 20;
/// Rendering `/metrics` costs a server far more than an ordinary request does.
const METRICS_LOAD: u32 = 4;

/// A write that the API server takes through admission and then throws away.
#[derive(Clone, Debug)]
pub struct DryRun {
    method: Method,
    media_type: &'static str,
    path: Path,
    body: Bytes,
}

impl DryRun {
    pub fn create(collection: Path, object: &Value) -> Self {
        Self::new(Method::POST, "application/json", collection, object)
    }

    /// A forced server-side apply.
    pub fn apply(path: Path, object: &Value) -> Self {
        Self::new(Method::PATCH, "application/apply-patch+yaml", path.with("force", "true"), object)
    }

    pub fn patch(path: Path, change: &Value) -> Self {
        Self::new(Method::PATCH, "application/merge-patch+json", path, change)
    }

    fn new(method: Method, media_type: &'static str, path: Path, body: &Value) -> Self {
        let path = path.with("dryRun", "All").with("fieldManager", "eks-gate");
        Self { method, media_type, path, body: body.to_string().into() }
    }
}

pub struct Connection<'a> {
    pub(super) api: &'a Api,
    pub(super) sender: Sender,
}

/// A status other than success, with whatever explanation came with it.
struct Failure {
    code: StatusCode,
    status: Status,
}

impl Connection<'_> {
    pub async fn dry_run(&mut self, write: &DryRun) -> Result<Answer, Finding> {
        let mut body = Vec::new();
        match self.send(&write.path, Form::Whole.media_type(), Some(write), &mut body).await? {
            None => decode(&write.path, &body).map(Answer::Accepted),
            Some(failure) => {
                let Status { reason, message, .. } = &failure.status;
                // The text of an error that the gate does not know may quote the object.
                Answer::of_status(failure.code.as_u16(), reason, message)
                    .ok_or_else(|| failure.without_quotes().into_finding(&write.path))
            }
        }
    }

    /// `None` if there is no such object, or no such kind.
    pub async fn get<T: DeserializeOwned>(
        &mut self,
        path: &Path,
        form: Form,
    ) -> Result<Option<T>, Finding> {
        let mut body = Vec::new();
        match self.send(path, form.media_type(), None, &mut body).await? {
            None => decode(path, &body).map(Some),
            Some(failure) if failure.code == StatusCode::NOT_FOUND => Ok(None),
            Some(failure) => Err(failure.into_finding(path)),
        }
    }

    /// Passes a page of metrics to `each_line` without ever holding all of it.
    pub async fn metrics(
        &mut self,
        path: &Path,
        each_line: impl FnMut(&str),
    ) -> Result<(), Finding> {
        if path.without_query() == "/metrics" {
            self.api.pace.add_load(METRICS_LOAD);
        }
        let mut lines = Lines { unfinished: Vec::new(), each_line };
        match self.send(path, "text/plain", None, &mut lines).await? {
            Some(failure) if failure.code != StatusCode::NOT_FOUND => {
                Err(failure.into_finding(path))
            }
            _ => Ok(()),
        }
    }

    /// Writes a successful body to `sink`.
    async fn send(
        &mut self,
        path: &Path,
        accept: &str,
        write: Option<&DryRun>,
        sink: &mut dyn Write,
    ) -> Result<Option<Failure>, Finding> {
        let trouble = |what: &str| {
            let seen = format!("the API server's answer for {} {what}", path.without_query());
            Finding::new(Cause::ApiUnavailable, seen)
        };
        let request = Request::builder()
            .uri(path.to_string())
            .header(USER_AGENT, AGENT)
            .header(ACCEPT, accept)
            .header(ACCEPT_ENCODING, "gzip");
        let request = match write {
            Some(write) => (request.method(&write.method).header(CONTENT_TYPE, write.media_type))
                .body(Full::new(write.body.clone())),
            None => request.body(Full::default()),
        };
        let request = request.map_err(|error| trouble(&format!("was not asked for: {error}")))?;
        let request = self.api.address(request).await?;

        self.api.pace.admit().await;
        let limit = if write.is_some() { WRITE_TIMEOUT } else { READ_TIMEOUT };
        let outcome = tokio::time::timeout(limit, self.exchange(request, sink)).await;
        let outcome = outcome.map_err(|_| trouble(&format!("timed out after {limit:?}")))?;
        let failure =
            outcome.map_err(|error| trouble(&format!("broke off: {}", explain(&*error))))?;
        let failure_code = failure.as_ref().map(|failure| failure.code.as_u16());
        tracing::debug!(
            path = path.without_query(),
            dry_run = write.is_some(),
            failure_code,
            "request"
        );
        Ok(failure)
    }

    async fn exchange(
        &mut self,
        request: Request<Full<Bytes>>,
        sink: &mut dyn Write,
    ) -> Result<Option<Failure>, BoxError> {
        let credentials = request.headers().get(AUTHORIZATION).cloned();
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();

        let mut error_body = Vec::new();
        let sink: &mut dyn Write = if head.status.is_success() { sink } else { &mut error_body };
        let is_gzip = head.headers.get(CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        let mut sink: Box<dyn Write> =
            if is_gzip { Box::new(GzDecoder::new(sink)) } else { Box::new(sink) };
        let mut body = Limited::new(body, MAX_BODY_BYTES);
        while let Some(frame) = body.frame().await {
            sink.write_all(&frame?.into_data().unwrap_or_default())?;
        }
        sink.flush()?;
        drop(sink);
        if head.status.is_success() {
            return Ok(None);
        }

        let mut text = String::from_utf8_lossy(&error_body).into_owned();
        if let Some((_, token)) =
            credentials.as_ref().and_then(|c| c.to_str().ok()?.split_once(' '))
        {
            text = text.replace(token, "<redacted>");
        }
        let status = serde_json::from_str(&text);
        let status = status.unwrap_or_else(|_| Status { message: text, ..Status::default() });
        Ok(Some(Failure { code: head.status, status }))
    }
}

impl Failure {
    fn without_quotes(mut self) -> Self {
        if let Some(start) = self.status.message.find(['"', '\'', '{', '[']) {
            self.status.message.replace_range(start.., "…");
        }
        self
    }

    fn into_finding(self, path: &Path) -> Finding {
        let (code, message) = (self.code, self.status.message.trim());
        match code.as_u16() {
            401 => Finding::new(Cause::Unauthorized, "the API server answered 401 Unauthorized"),
            403 if !message.is_empty() => Finding::new(Cause::ReadForbidden, message),
            400 if message.contains("unable to parse requirement") => {
                Finding::new(Cause::BadSelector, message)
            }
            _ => {
                let seen = format!("the API server answered {code} for {}", path.without_query());
                Finding::new(Cause::ApiUnavailable, format!("{seen}: {message}"))
            }
        }
    }
}

fn decode<T: DeserializeOwned>(path: &Path, body: &[u8]) -> Result<T, Finding> {
    // The decoder's message can quote the body, so only its position is kept.
    serde_json::from_slice(body).map_err(|error| {
        let (path, at) = (path.without_query(), error.column());
        let seen = format!("the API server's answer for {path} cannot be read at column {at}");
        Finding::new(Cause::ApiUnavailable, seen)
    })
}

struct Lines<F> {
    unfinished: Vec<u8>,
    each_line: F,
}

impl<F: FnMut(&str)> Write for Lines<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unfinished.extend_from_slice(bytes);
        if let Some(end) = self.unfinished.iter().rposition(|&byte| byte == b'\n') {
            String::from_utf8_lossy(&self.unfinished[..end]).lines().for_each(&mut self.each_line);
            self.unfinished.drain(..=end);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
