//! The cluster's one address, as one scenario sees it: each connection goes to a replica picked at random.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use rand::seq::IndexedRandom;
use serde_json::json;
use tokio::io::{copy, copy_bidirectional, sink};
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};
use tokio_rustls::TlsAcceptor;

use super::ControlPlane;
use crate::support::faults::Faults;
use crate::support::latency;
use crate::support::pki::Ca;
use crate::support::random::rng;
use crate::support::server::{Server, serve};
use crate::support::shared::Shared;

pub struct Endpoint {
    /// A fault takes a whole connection for its one request. Injecting one also ends the kept-alive connections.
    pub faults: Faults,
    balancer: Balancer,
    server: Server,
}

#[derive(Clone)]
struct Balancer {
    ports: Vec<u16>,
    pool: Shared<Pool>,
    faults: Faults,
    ca: Ca,
    certificate: TlsAcceptor,
    rotated: watch::Sender<Option<(Ca, TlsAcceptor)>>,
    connections: watch::Sender<usize>,
    latency: Shared<Option<Duration>>,
}

struct Pool {
    /// The replicas that get new connections.
    members: Vec<usize>,
    /// Each open connection's replica, and the way to interrupt it.
    open: Vec<(usize, oneshot::Sender<Interruption>)>,
}

#[derive(Clone, Copy)]
enum Interruption {
    Close,
    Silence,
}

impl Pool {
    fn admit(&mut self) -> Option<(usize, oneshot::Receiver<Interruption>)> {
        let (replica, (sender, receiver)) = (*self.members.choose(&mut rng())?, oneshot::channel());
        self.open.retain(|(_, sender)| !sender.is_closed());
        self.open.push((replica, sender));
        Some((replica, receiver))
    }

    fn interrupt(&mut self, how: Interruption, affects: impl Fn(usize) -> bool) {
        for (_, sender) in self.open.extract_if(.., |(replica, _)| affects(*replica)) {
            let _ = sender.send(how);
        }
    }
}

impl Endpoint {
    pub fn start(cluster: &ControlPlane) -> Result<Self> {
        let pool = Pool { members: (0..cluster.ports().len()).collect(), open: Vec::new() };
        let balancer = Balancer {
            pool: Shared::new(pool),
            ports: cluster.ports().to_vec(),
            faults: Faults::default(),
            ca: cluster.ca.clone(),
            certificate: cluster.ca.server(&["127.0.0.1"])?.acceptor()?,
            rotated: watch::Sender::default(),
            connections: watch::Sender::default(),
            latency: Shared::default(),
        };
        let theirs = balancer.clone();
        let server = Server::tcp(move |client| theirs.clone().carry(client))?;
        Ok(Self { faults: balancer.faults.clone(), balancer, server })
    }

    pub(super) fn port(&self) -> u16 {
        self.server.port()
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

    /// Puts these replicas behind the address, and closes the connections to any other. With none, nothing gets through.
    pub fn set_replicas(&self, replicas: &[usize]) {
        let mut pool = self.balancer.pool.lock();
        pool.members = replicas.to_vec();
        pool.interrupt(Interruption::Close, |replica| !replicas.contains(&replica));
    }

    /// Makes each round trip on new connections this much longer.
    pub fn add_latency(&self, delay: Duration) {
        *self.balancer.latency.lock() = Some(delay);
    }

    /// The open connections stay open and carry nothing more, as when a NAT forgets them. New ones work.
    pub fn silence_connections(&self) {
        self.balancer.pool.lock().interrupt(Interruption::Silence, |_| true);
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

        let (replica, interrupted) = self.pool.lock().admit().context("no replicas")?;
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, self.ports[replica])).await?;
        server.set_nodelay(true)?;
        let delay = *self.latency.lock();
        let join = async {
            match (rotated, delay) {
                (None, Some(delay)) => {
                    return Ok(latency::join(&mut client, &mut server, delay).await?);
                }
                (None, None) => copy_bidirectional(&mut client, &mut server).await?,
                (Some(certificate), _) => {
                    let mut server =
                        self.ca.connector()?.connect(Ipv4Addr::LOCALHOST.into(), server).await?;
                    copy_bidirectional(&mut certificate.accept(&mut client).await?, &mut server)
                        .await?
                }
            };
            Ok(())
        };
        let interruption = tokio::select! {
            biased;
            interruption = interrupted => interruption?,
            () = self.faults.armed() => Interruption::Close,
            _ = rotation.changed() => Interruption::Close,
            ended = join => return ended,
        };
        if let Interruption::Silence = interruption {
            copy(&mut client, &mut sink()).await?;
        }
        Ok(())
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
