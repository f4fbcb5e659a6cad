//! Stands between a gate and the cluster's address, to spoil single requests and leave the rest alone.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, future};
use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Endpoint;
use crate::support::pki::Ca;
use crate::support::server::Server;
use crate::support::shared::Shared;

#[derive(Clone, Copy, Debug)]
pub enum Interference {
    Status(u16),
    Delay(Duration),
    /// A watch stays open and tells of nothing more. Other requests are answered.
    SilentWatch,
}

/// For the requests whose path ends so.
type Rule = Shared<Option<(&'static str, Interference)>>;

/// It speaks HTTP/2, and each connection stays with one API server. Tokens pass, and client certificates do not.
pub struct Interceptor {
    rule: Rule,
    server: Server,
}

impl Interceptor {
    pub(crate) fn start(endpoint: &Endpoint, ca: &Ca) -> Result<Self> {
        let (mut front, mut back) =
            (ca.server(&["127.0.0.1"])?.server_config()?, ca.client_config()?);
        (front.alpn_protocols, back.alpn_protocols) = (vec![b"h2".to_vec()], vec![b"h2".to_vec()]);
        let (front, back) =
            (TlsAcceptor::from(Arc::new(front)), TlsConnector::from(Arc::new(back)));
        let (rule, port) = (Rule::default(), endpoint.port());
        let theirs = rule.clone();
        let server = Server::tcp(move |client| {
            let (front, back, rule) = (front.clone(), back.clone(), theirs.clone());
            async move {
                let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                server.set_nodelay(true)?;
                let server = back.connect(Ipv4Addr::LOCALHOST.into(), server).await?;
                let (sender, connection) =
                    http2::handshake(TokioExecutor::new(), TokioIo::new(server)).await?;
                tokio::spawn(connection);
                let service =
                    service_fn(move |request| forward(request, sender.clone(), rule.clone()));
                let serving = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
                Ok(serving
                    .serve_connection(TokioIo::new(front.accept(client).await?), service)
                    .await?)
            }
        })?;
        Ok(Self { rule, server })
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.server.address())
    }

    pub fn interfere(&self, path_ending: &'static str, interference: Interference) {
        *self.rule.lock() = Some((path_ending, interference));
    }

    pub fn heal(&self) {
        *self.rule.lock() = None;
    }
}

async fn forward(
    request: Request<Incoming>,
    mut sender: SendRequest<Incoming>,
    rule: Rule,
) -> Result<Response> {
    let uri = request.uri().clone();
    let is_watch = uri.query().is_some_and(|query| query.contains("watch=true"));
    let interference =
        move || rule.lock().filter(|(ending, _)| uri.path().ends_with(ending)).map(|it| it.1);
    match interference() {
        Some(Interference::Status(code)) => return Ok(StatusCode::from_u16(code)?.into_response()),
        Some(Interference::Delay(delay)) => tokio::time::sleep(delay).await,
        _ => {}
    }
    let response = sender.send_request(request).await?.map(Body::new);
    if !is_watch {
        return Ok(response);
    }
    let is_heard =
        move |_: &_| future::ready(!matches!(interference(), Some(Interference::SilentWatch)));
    Ok(response.map(|events| Body::from_stream(events.into_data_stream().filter(is_heard))))
}
