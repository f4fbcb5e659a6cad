//! Small servers on loopback.

use std::net::Ipv4Addr;

use anyhow::{Result, bail};
use axum::response::Response;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::background::{Task, runtime};

/// A request with its whole body.
pub type Request = http::Request<Bytes>;

/// A header's text, or `""`.
pub fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The decoded pairs of a query string or a form.
pub fn form(text: &[u8]) -> std::collections::BTreeMap<String, String> {
    url::form_urlencoded::parse(text).into_owned().collect()
}

/// A response that carries this extension is never sent: the connection is reset instead.
#[derive(Clone)]
pub(crate) struct Reset;

/// A listener on a free port. Dropping it closes its connections too.
pub struct Server {
    port: u16,
    _task: Task,
}

impl Server {
    pub fn tcp<F>(connection: impl Fn(TcpStream) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let _runtime = runtime().enter();
        let listener = TcpListener::from_std(listener)?;
        let task = Task::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(connection(stream));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { port, _task: task })
    }

    /// Serves HTTP, or HTTPS if given a certificate.
    pub fn http<F>(
        tls: Option<TlsAcceptor>,
        answer: impl Fn(Request) -> F + Clone + Send + Sync + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Response> + Send + 'static,
    {
        Self::tcp(move |stream| serve(stream, tls.clone(), answer.clone()))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }
}

/// Answers the requests of one connection.
pub(crate) async fn serve<F>(
    mut stream: TcpStream,
    tls: Option<TlsAcceptor>,
    answer: impl Fn(Request) -> F,
) -> Result<()>
where
    F: Future<Output = Response>,
{
    let ended = match tls {
        Some(tls) => converse(tls.accept(&mut stream).await?, answer).await,
        None => converse(&mut stream, answer).await,
    };
    if ended.is_err() {
        stream.set_zero_linger()?;
    }
    ended
}

async fn converse<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request) -> F,
) -> Result<()>
where
    F: Future<Output = Response>,
{
    let answer = &answer;
    let service = service_fn(move |request: http::Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let response = answer(Request::from_parts(head, body.collect().await?.to_bytes())).await;
        if response.extensions().get::<Reset>().is_some() {
            bail!("reset on purpose");
        }
        Ok(response)
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}
