//! HTTP on one stream. API servers speak HTTP/2; a proxy in front of them may not.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::HOST;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tower::BoxError;

use super::transport::{Body, Sender};

/// A watch is silent for minutes on end, so only a ping shows that its connection has died.
const PING_AFTER: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn http2(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Arc<dyn Sender>, BoxError> {
    let (sender, connection) = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(true)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(connection);
    Ok(Arc::new(Http2(sender)))
}

pub async fn http1(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Arc<dyn Sender>, BoxError> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(Arc::new(Http1(Mutex::new(sender))))
}

struct Http2(http2::SendRequest<Full<Bytes>>);

impl Sender for Http2 {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, BoxError>> {
        let mut sender = self.0.clone();
        Box::pin(async move { Ok(boxed(sender.send_request(request.map(Full::new)).await?)) })
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn is_multiplexed(&self) -> bool {
        true
    }
}

struct Http1(Mutex<http1::SendRequest<Full<Bytes>>>);

impl Sender for Http1 {
    fn send(&self, mut request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, BoxError>> {
        let url = std::mem::take(request.uri_mut()).into_parts();
        *request.uri_mut() = url.path_and_query.map(Into::into).unwrap_or_default();
        let host = url.authority.and_then(|host| HeaderValue::from_str(host.as_str()).ok());
        request.headers_mut().extend(host.map(|host| (HOST, host)));
        Box::pin(async move {
            let mut sender = self.0.lock().await;
            sender.ready().await?;
            Ok(boxed(sender.send_request(request.map(Full::new)).await?))
        })
    }

    fn is_closed(&self) -> bool {
        self.0.try_lock().is_ok_and(|sender| sender.is_closed())
    }

    fn is_multiplexed(&self) -> bool {
        false
    }
}

fn boxed(response: Response<Incoming>) -> Response<Body> {
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}
