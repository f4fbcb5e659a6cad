//! The ways in which any HTTP service lets its caller down.

use std::time::Duration;
use std::{future, io};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use tokio::sync::watch;

use super::server::Reset;
use super::wait::in_time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 429, or the service's own way to throttle.
    Throttle,
    /// 500.
    ServerError,
    /// The connection is reset once the request has been read.
    Reset,
    /// No answer, ever.
    Hang,
    /// The connection breaks in the middle of a successful response.
    HalfBody,
}

impl Fault {
    pub const ALL: [Self; 5] =
        [Self::Throttle, Self::ServerError, Self::Reset, Self::Hang, Self::HalfBody];

    /// Acts the fault out. `error` words a status as the service would, and `normal` is its usual answer.
    pub(crate) async fn act(
        self,
        error: impl FnOnce(StatusCode) -> Response,
        normal: impl Future<Output = Response>,
    ) -> Response {
        match self {
            Self::Throttle => error(StatusCode::TOO_MANY_REQUESTS),
            Self::ServerError => error(StatusCode::INTERNAL_SERVER_ERROR),
            Self::Reset => (axum::Extension(Reset), ()).into_response(),
            Self::Hang => future::pending().await,
            Self::HalfBody => cut_in_half(normal.await).await,
        }
    }
}

async fn cut_in_half(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let whole = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    head.headers.insert(CONTENT_LENGTH, whole.len().max(1).into());
    let half = stream::once(future::ready(Ok(whole.slice(..whole.len() / 2))));
    let rest = stream::once(async {
        // Let the first half leave before the connection breaks.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(io::Error::other("cut on purpose"))
    });
    Response::from_parts(head, Body::from_stream(half.chain(rest)))
}

/// One service's switch for faults.
#[derive(Clone, Default)]
pub struct Faults(watch::Sender<Plan>);

#[derive(Default)]
struct Plan {
    fault: Option<Fault>,
    remaining: usize,
    hits: usize,
}

impl Faults {
    /// Every request meets `fault` until [`heal`](Self::heal).
    pub fn inject(&self, fault: Fault) {
        self.inject_next(usize::MAX, fault);
    }

    /// The next `requests` meet `fault`.
    pub fn inject_next(&self, requests: usize, fault: Fault) {
        self.0.send_modify(|plan| (plan.fault, plan.remaining) = (Some(fault), requests));
    }

    pub fn heal(&self) {
        self.0.send_modify(|plan| plan.remaining = 0);
    }

    /// How many requests have met a fault.
    pub fn hits(&self) -> usize {
        self.0.borrow().hits
    }

    pub async fn wait_for_hits(&self, hits: usize) -> anyhow::Result<()> {
        in_time(&format!("{hits} requests to meet a fault"), self.until(|plan| plan.hits >= hits))
            .await
    }

    /// The fault for a request that has just arrived.
    pub(crate) fn take(&self) -> Option<Fault> {
        let mut taken = None;
        self.0.send_if_modified(|plan| {
            if plan.remaining > 0 {
                (taken, plan.remaining, plan.hits) =
                    (plan.fault, plan.remaining - 1, plan.hits + 1);
            }
            taken.is_some()
        });
        taken
    }

    /// Resolves once a fault is waiting for a request.
    pub(crate) async fn armed(&self) {
        self.until(|plan| plan.remaining > 0).await;
    }

    async fn until(&self, test: impl FnMut(&Plan) -> bool) {
        let _ = self.0.subscribe().wait_for(test).await;
    }
}
