//! Requests on one kept connection, and so to one API server. A 429 is waited out here.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use http::header::AUTHORIZATION;
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};
use tower::BoxError;

use super::client::{Client, Socket};
use super::error::Error;
use super::path::Path;
use super::request::{Call, DryRun, Form};
use super::response::{Failure, Lines, Proxied, Sink, decode, drain, not_served};
use super::transport::Body;
use crate::timing::Latest;
use model::explain;
use model::rules::answer::Answer;

/// Throttling that lasts longer than this becomes an error, so that it shows in the log.
const LONGEST_THROTTLING: Duration = Duration::from_secs(30);
const WARM_UP: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Connection {
    client: Arc<Client>,
    socket: Binding,
}

#[derive(Clone)]
enum Binding {
    /// What it is told comes from one server, or not at all.
    Pinned(Socket),
    /// When its socket closes it opens another, which may reach any server.
    Renewed(Arc<Latest<Socket, Error>>),
}

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is made")]
enum Attempt<T> {
    Answered(Result<T, Failure>),
    BrokeOff(Error),
}

impl Connection {
    pub(super) fn to_any_server(client: Arc<Client>) -> Self {
        Self { client, socket: Binding::Renewed(Arc::default()) }
    }

    /// Like this one, on a socket of its own.
    pub(super) fn another(&self) -> Self {
        Self::to_any_server(Arc::clone(&self.client))
    }

    pub(super) async fn pinned(client: Arc<Client>) -> Result<Self, Error> {
        Ok(Self { socket: Binding::Pinned(client.open().await?), client })
    }

    /// The same socket for as long as it lasts, and then another.
    pub(super) async fn unpinned(self) -> Result<Self, Error> {
        let renewed = Arc::new(Latest::default());
        renewed.get(|_, _| true, self.socket()).await?;
        Ok(Self { socket: Binding::Renewed(renewed), ..self })
    }

    /// It was pinned to a server that it no longer reaches.
    pub fn is_lost(&self) -> bool {
        matches!(&self.socket, Binding::Pinned(socket) if !socket.is_open())
    }

    pub async fn dry_run(&self, write: &DryRun) -> Result<Answer, Error> {
        let call = Call::DryRun(write);
        match self.send(call, |response, _| drain::<Vec<u8>>(response)).await? {
            Ok(body) => decode(call.path(), &body).map(Answer::Accepted),
            Err(failure) => {
                failure.answer().ok_or_else(|| failure.without_quotes().into_error(call.path()))
            }
        }
    }

    /// A GET through `services/proxy`. The body of an answer is not read.
    pub async fn proxy(&self, path: &Path) -> Result<Proxied, Error> {
        let call = Call::Proxy { target: path.without_query() };
        match self.send(call, async |_, _| Ok(())).await {
            Ok(Ok(())) => Ok(Proxied::Answered),
            Ok(Err(failure)) => failure.proxied(call.path()),
            Err(Error::NoAnswer(silence)) => Ok(Proxied::Unreachable(silence)),
            Err(error) => Err(error),
        }
    }

    /// `None` if there is no such object, or no such kind.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &Path,
        form: Form,
    ) -> Result<Option<T>, Error> {
        let body: Option<Vec<u8>> = self.fetch(&path.to_string(), form.media_type()).await?;
        body.map(|body| decode(path.without_query(), &body)).transpose()
    }

    /// The first `limit` objects of a collection, or with no limit all of them.
    pub async fn list<T: DeserializeOwned + Clone>(
        &self,
        path: &Path,
        form: Form,
        limit: Option<usize>,
    ) -> Result<Vec<T>, Error> {
        let page = path.clone().with("limit", &limit.map(|n| n.to_string()).unwrap_or_default());
        let list: Option<kube::core::ObjectList<T>> = self.get(&page, form).await?;
        list.map(|list| list.items).ok_or_else(|| not_served(path.without_query()))
    }

    /// What the lines of a page of metrics add up to.
    pub async fn metrics<T>(&self, path: &str) -> Result<T, Error>
    where
        T: Default + Send + for<'a> Extend<&'a str>,
    {
        let call = Call::Metrics { target: path };
        let lines: Option<Lines<T>> =
            found(call, self.send(call, |response, _| drain(response)).await?)?;
        Ok(lines.unwrap_or_default().folded)
    }

    pub(super) async fn fetch<S: Sink>(
        &self,
        target: &str,
        accept: &str,
    ) -> Result<Option<S>, Error> {
        let call = Call::Get { target, accept };
        found(call, self.send(call, |response, _| drain(response)).await?)
    }

    /// The events, which end without an error when the connection does: a watch can resume.
    pub(super) async fn watch(&self, target: &str, accept: &str) -> Result<Option<Body>, Error> {
        let events = |response: Response<Body>, socket: Socket| async move {
            let frames = BodyStream::new(response.into_body());
            let frames = frames.take_while(|frame| std::future::ready(frame.is_ok()));
            Ok(StreamBody::new(frames.take_until(socket.dropped.cancelled_owned())).boxed_unsync())
        };
        let call = Call::Watch { target, accept };
        if self.socket().await?.sender.is_multiplexed() {
            found(call, self.send(call, events).await?)
        } else {
            found(call, Self::pinned(Arc::clone(&self.client)).await?.send(call, events).await?)
        }
    }

    /// `read` takes a successful response.
    async fn send<T, F: Future<Output = Result<T, BoxError>>>(
        &self,
        call: Call<'_>,
        read: impl Fn(Response<Body>, Socket) -> F,
    ) -> Result<Result<T, Failure>, Error> {
        let mut throttled_since = None;
        // A server closes kept connections now and then, which is no fault of the cluster's.
        let mut may_reconnect = matches!(self.socket, Binding::Renewed(_));
        loop {
            self.socket().await?;
            let seat = self.client.throttle.seat().await;
            match Box::pin(self.attempt(call, &read)).await? {
                Attempt::Answered(Err(failure))
                    if failure.is_throttling() && !call.is_proxied() =>
                {
                    if failure.is_warming_up() {
                        drop(seat);
                        sleep(WARM_UP).await;
                    } else {
                        seat.rejected(failure.retry_after);
                    }
                    if throttled_since.get_or_insert_with(Instant::now).elapsed()
                        > LONGEST_THROTTLING
                    {
                        return Ok(Err(failure));
                    }
                }
                Attempt::Answered(answer) => {
                    seat.answered();
                    return Ok(answer);
                }
                Attempt::BrokeOff(_) if std::mem::take(&mut may_reconnect) => {}
                Attempt::BrokeOff(error) => return Err(error),
            }
        }
    }

    async fn attempt<T, F: Future<Output = Result<T, BoxError>>>(
        &self,
        call: Call<'_>,
        read: &impl Fn(Response<Body>, Socket) -> F,
    ) -> Result<Attempt<T>, Error> {
        let trouble = |what: &str| {
            let seen = format!("the API server's answer for {} {what}", call.path());
            Error::Unavailable(seen)
        };
        let socket = self.socket().await?;
        let request = self.client.request(call).await?;
        let credentials = request.headers().get(AUTHORIZATION).cloned();
        let exchange = async {
            let response = socket.sender.send(request).await?;
            let code = response.status().as_u16();
            tracing::debug!(path = call.path(), dry_run = call.is_dry_run(), code, "request");
            match response.status().is_success() {
                true => read(response, socket.clone()).await.map(Ok),
                false => Failure::read(response, credentials).await.map(Err),
            }
        };
        match timeout(call.timeout(), socket.dropped.run_until_cancelled(exchange)).await {
            Ok(Some(Ok(answer))) => Ok(Attempt::Answered(answer)),
            Ok(None) => Ok(Attempt::BrokeOff(trouble("was lost with its connection"))),
            Ok(Some(Err(error))) => {
                if error.downcast_ref().is_some_and(hyper::Error::is_timeout) {
                    self.client.drop_all_sockets();
                }
                socket.dropped.cancel();
                Ok(Attempt::BrokeOff(trouble(&format!("broke off: {}", explain(&*error)))))
            }
            Err(_) if call.is_proxied() => Err(Error::NoAnswer("timed out".into())),
            Err(_) => {
                // A server can be slow to render its metrics, and quick with all else.
                if !matches!(call, Call::Metrics { .. }) {
                    self.client.drop_all_sockets();
                }
                Err(trouble(&format!("timed out after {:?}", call.timeout())))
            }
        }
    }

    async fn socket(&self) -> Result<Socket, Error> {
        match &self.socket {
            Binding::Pinned(socket) => Ok(socket.clone()),
            Binding::Renewed(latest) => latest.get(|it, _| it.is_open(), self.client.open()).await,
        }
    }
}

fn found<T>(call: Call<'_>, answer: Result<T, Failure>) -> Result<Option<T>, Error> {
    match answer {
        Ok(found) => Ok(Some(found)),
        Err(failure) if failure.code == StatusCode::NOT_FOUND => Ok(None),
        Err(failure) => Err(failure.into_error(call.path())),
    }
}
