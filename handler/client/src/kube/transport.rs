//! What the client needs from a network.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use tower::BoxError;

use super::error::Error;

pub type Body = UnsyncBoxBody<Bytes, BoxError>;

pub trait Transport: Send + Sync {
    /// What the endpoint's name stands for, in order. Nothing, behind a proxy.
    fn addresses(&self) -> BoxFuture<'_, Result<Vec<SocketAddr>, Error>>;

    /// A new connection, which may reach any API server. Consecutive turns go to consecutive
    /// addresses.
    fn connect(&self, turn: usize) -> BoxFuture<'_, Result<Arc<dyn Sender>, Error>>;
}

/// One connection.
pub trait Sender: Send + Sync {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, BoxError>>;

    fn is_closed(&self) -> bool;

    /// Whether a request can go while another is unanswered, as in HTTP/2.
    fn is_multiplexed(&self) -> bool;
}
