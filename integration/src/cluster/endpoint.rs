//! The cluster's one address, as one scenario sees it: each connection goes to a replica picked at random.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use rand::seq::IndexedRandom;
use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::ControlPlane;
use crate::support::faults::Faults;
use crate::support::pki::Ca;
use crate::support::random::rng;
use crate::support::server::{Server, serve};

pub struct Endpoint {
    /// A fault takes a whole connection for its one request. Injecting one also ends the kept-alive connections.
    pub faults: Faults,
    balancer: Balancer,
    server: Server,
}

#[derive(Clone)]
struct Balancer {
    ports: Vec<u16>,
    faults: Faults,
    ca: Ca,
    certificate: TlsAcceptor,
    rotated: watch::Sender<Option<(Ca, TlsAcceptor)>>,
    connections: watch::Sender<usize>,
}

impl Endpoint {
    pub fn start(cluster: &ControlPlane) -> Result<Self> {
        let balancer = Balancer {
            ports: cluster.ports().to_vec(),
            faults: Faults::default(),
            ca: cluster.ca.clone(),
            certificate: cluster.ca.server(&["127.0.0.1"])?.acceptor()?,
            rotated: watch::Sender::default(),
            connections: watch::Sender::default(),
        };
        let theirs = balancer.clone();
        let server = Server::tcp(move |client| theirs.clone().carry(client))?;
        Ok(Self { faults: balancer.faults.clone(), balancer, server })
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.server.address())
    }

    /// The authority behind the certificate that this address presents.
    pub fn ca(&self) -> Ca {
        self.balancer.rotated.borrow().as_ref().map_or(&self.balancer.ca, |(ca, _)| ca).clone()
    }

    /// How many connections have arrived.
    pub fn connections(&self) -> usize {
        *self.balancer.connections.borrow()
    }

    /// Presents a certificate from a new authority from now on. Tokens still pass; client certificates no longer do.
    pub fn rotate_ca(&self) -> Result<Ca> {
        let ca = Ca::new("kubernetes, rotated")?;
        self.balancer
            .rotated
            .send_replace(Some((ca.clone(), ca.server(&["127.0.0.1"])?.acceptor()?)));
        Ok(ca)
    }
}

impl Balancer {
    async fn carry(self, mut client: TcpStream) -> Result<()> {
        self.connections.send_modify(|count| *count += 1);
        let mut rotation = self.rotated.subscribe();
        let rotated = rotation.borrow().as_ref().map(|(_, certificate)| certificate.clone());
        if let Some(fault) = self.faults.take() {
            let answer = |_| fault.act(status, async { status(StatusCode::OK) });
            return serve(client, rotated.or(Some(self.certificate)), answer).await;
        }

        let port = *self.ports.choose(&mut rng()).context("no replicas")?;
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        server.set_nodelay(true)?;
        let join = async {
            match rotated {
                None => copy_bidirectional(&mut client, &mut server).await?,
                Some(certificate) => {
                    let mut server =
                        self.ca.connector()?.connect(Ipv4Addr::LOCALHOST.into(), server).await?;
                    copy_bidirectional(&mut certificate.accept(client).await?, &mut server).await?
                }
            };
            Ok(())
        };
        tokio::select! {
            ended = join => ended,
            () = self.faults.armed() => Ok(()),
            _ = rotation.changed() => Ok(()),
        }
    }
}

fn status(code: StatusCode) -> Response {
    let (reason, message) = match code {
        StatusCode::TOO_MANY_REQUESTS => {
            ("TooManyRequests", "Too many requests, please try again later.")
        }
        _ => ("InternalError", "etcdserver: leader changed"),
    };
    let body = json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": reason, "message": message, "code": code.as_u16(),
    });
    (code, [("connection", "close"), ("retry-after", "1")], Json(body)).into_response()
}
