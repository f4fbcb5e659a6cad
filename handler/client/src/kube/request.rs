//! Everything that the gate can ask of an API server. The only write is a dry run.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::{Method, Request};
use serde_json::Value;

use super::path::Path;

const AGENT: &str = concat!("eks-gate/", env!("CARGO_PKG_VERSION"));
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server gives up on a write after 34 s, and its error says more than ours would.
const WRITE_TIMEOUT: Duration = Duration::from_secs(36);
/// The API server would dial a silent port for half a minute.
const PROXY_TIMEOUT: Duration = Duration::from_secs(8);

/// How much of an object to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    Metadata,
    MetadataList,
    /// kubectl's columns, which for a Secret are its type and how many keys it has.
    Table,
    /// Every group with its resources, in one document.
    Discovery,
}

impl Form {
    /// No fallback is offered, so a server that cannot leave a Secret's data out sends nothing.
    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Whole => "application/json",
            Self::Metadata => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            Self::MetadataList => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
            }
            Self::Table => "application/json;as=Table;g=meta.k8s.io;v=v1",
            Self::Discovery => {
                "application/json;as=APIGroupDiscoveryList;g=apidiscovery.k8s.io;v=v2"
            }
        }
    }
}

/// A write that the API server takes through admission and then throws away.
#[derive(Clone, Debug)]
pub struct DryRun {
    method: Method,
    media_type: &'static str,
    target: String,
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
        let target = path.with("dryRun", "All").with("fieldManager", "eks-gate").to_string();
        Self { method, media_type, target, body: body.to_string().into() }
    }
}

/// A `target` is a path with its query.
#[derive(Clone, Copy)]
pub(super) enum Call<'a> {
    Get { target: &'a str, accept: &'a str },
    Watch { target: &'a str, accept: &'a str },
    Metrics { target: &'a str },
    Proxy { target: &'a str },
    DryRun(&'a DryRun),
}

impl<'a> Call<'a> {
    pub fn request(self) -> http::Result<Request<Bytes>> {
        let request = Request::builder().uri(self.target()).header(USER_AGENT, AGENT);
        match self {
            Self::Get { accept, .. } => {
                request.header(ACCEPT, accept).header(ACCEPT_ENCODING, "gzip").body(Bytes::new())
            }
            Self::Metrics { target } => Self::Get { target, accept: "text/plain" }.request(),
            Self::Watch { accept, .. } => request.header(ACCEPT, accept).body(Bytes::new()),
            Self::Proxy { .. } => request.body(Bytes::new()),
            Self::DryRun(write) => (request.method(&write.method))
                .header(ACCEPT, Form::Whole.media_type())
                .header(CONTENT_TYPE, write.media_type)
                .body(write.body.clone()),
        }
    }

    pub fn is_dry_run(self) -> bool {
        matches!(self, Self::DryRun(_))
    }

    /// Its answer, or its silence, may be a Pod's and not the API server's.
    pub fn is_proxied(self) -> bool {
        matches!(self, Self::Proxy { .. })
    }

    pub fn timeout(self) -> Duration {
        match self {
            Self::Get { .. } | Self::Watch { .. } | Self::Metrics { .. } => READ_TIMEOUT,
            Self::Proxy { .. } => PROXY_TIMEOUT,
            Self::DryRun(_) => WRITE_TIMEOUT,
        }
    }

    /// Without the query, which is safe to show.
    pub fn path(self) -> &'a str {
        self.target().split('?').next().unwrap_or_default()
    }

    fn target(self) -> &'a str {
        match self {
            Self::Get { target, .. }
            | Self::Watch { target, .. }
            | Self::Metrics { target }
            | Self::Proxy { target } => target,
            Self::DryRun(write) => &write.target,
        }
    }
}
