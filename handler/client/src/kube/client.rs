//! What all connections to one cluster share: the network, the credentials and the throttle.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use bytes::Bytes;
use futures::TryFutureExt;
use futures::future::{BoxFuture, ok};
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderValue, Request, Response};
use http_body_util::Empty;
use kube::client::ConfigExt;
use kube::client::middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::error::Error;
use super::request::Call;
use super::throttle::Throttle;
use super::transport::{Sender, Transport};
use model::explain;

pub struct Client {
    pub(super) transport: Box<dyn Transport>,
    pub(super) throttle: Throttle,
    /// Every request that has been sent.
    pub(super) requests: AtomicU32,
    base_uri: BaseUriLayer,
    extra_headers: ExtraHeadersLayer,
    kubeconfig_auth: Option<AuthLayer>,
    bearer: Mutex<Option<HeaderValue>>,
    turn: AtomicUsize,
    /// The parent of every open socket's `dropped`.
    all_sockets: Mutex<CancellationToken>,
}

#[derive(Clone)]
pub(super) struct Socket {
    pub sender: Arc<dyn Sender>,
    /// Cancelling it ends the requests and watches on this socket.
    pub dropped: CancellationToken,
}

impl Socket {
    pub fn is_open(&self) -> bool {
        !self.dropped.is_cancelled() && !self.sender.is_closed()
    }
}

impl Client {
    /// This runs the kubeconfig's exec plugin, and so may block.
    pub fn new(config: &kube::Config, transport: Box<dyn Transport>) -> Result<Self, BoxError> {
        Ok(Self {
            transport,
            throttle: Throttle::default(),
            requests: AtomicU32::default(),
            base_uri: config.base_uri_layer(),
            extra_headers: config.extra_headers_layer()?,
            kubeconfig_auth: config.auth_layer()?,
            bearer: Mutex::default(),
            turn: AtomicUsize::default(),
            all_sockets: Mutex::default(),
        })
    }

    pub fn use_token(&self, token: &str) {
        *self.bearer.lock() = HeaderValue::try_from(format!("Bearer {token}")).ok();
    }

    pub(super) async fn open(&self) -> Result<Socket, Error> {
        let sender = self.transport.connect(self.turn.fetch_add(1, Ordering::Relaxed)).await?;
        Ok(Socket { sender, dropped: self.all_sockets.lock().child_token() })
    }

    /// What silences one connection, such as a NAT that lost its table, has silenced the others.
    pub fn drop_all_sockets(&self) {
        std::mem::take(&mut *self.all_sockets.lock()).cancel();
    }

    /// The request, with its host, base path, credentials and impersonation headers.
    pub(super) async fn request(&self, call: Call<'_>) -> Result<Request<Bytes>, Error> {
        let request = call.request().map_err(|error| {
            Error::Unavailable(format!("cannot ask for {}: {error}", call.path()))
        })?;
        self.requests.fetch_add(1, Ordering::Relaxed);
        let (head, body) = request.into_parts();
        let mut head = self.complete(head).await.map_err(|error| {
            let seen = format!("the kubeconfig's credentials failed: {}", explain(&*error));
            Error::Credentials(seen)
        })?;
        head.headers.extend(self.bearer.lock().clone().map(|bearer| (AUTHORIZATION, bearer)));
        Ok(Request::from_parts(head, body))
    }

    /// kube's layers are made to wrap a client. This one hands the request back.
    fn complete(&self, head: Parts) -> BoxFuture<'static, Result<Parts, BoxError>> {
        let layers = ServiceBuilder::new()
            .layer(&self.base_uri)
            .layer(&self.extra_headers)
            .option_layer(self.kubeconfig_auth.as_ref())
            .service_fn(|request: Request<Empty<Bytes>>| ok::<_, BoxError>(Response::new(request)));
        let completed = layers.oneshot(Request::from_parts(head, Empty::new()));
        Box::pin(completed.map_ok(|response| response.into_body().into_parts().0))
    }
}
