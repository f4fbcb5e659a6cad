//! The way to the simulated API servers, with all that can go wrong on it.

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use http::{Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use rand::Rng;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use crate::api_server::{ApiServer, status};
use crate::cluster::{Outage, Simulation};
use client::kube::access::{Cluster, ClusterAccess};
use client::kube::client::Client;
use client::kube::transport::{Body, Sender, Transport};
use client::kube::{Api, Error};
use model::Finding;

/// Longer than any timeout of the gate's client.
const NEVER_ANSWERED: f64 = 40.0;

impl Simulation {
    /// A client that has no connection yet, as each invocation has.
    pub fn access(self: &Arc<Self>) -> Rc<dyn ClusterAccess> {
        let config = kube::Config::new("https://cluster.invalid".parse().unwrap());
        let client = Client::new(&config, Box::new(Balancer(Arc::clone(self)))).unwrap();
        Rc::new(Access { simulation: Arc::clone(self), api: Rc::new(client.into()) })
    }
}

struct Access {
    simulation: Arc<Simulation>,
    api: Rc<Api>,
}

impl ClusterAccess for Access {
    fn connect(&self) -> LocalBoxFuture<'_, Result<Cluster, Finding>> {
        Box::pin(std::future::ready(match self.simulation.outages.at(self.simulation.now()) {
            Some(Outage::Lost(cause)) => Err(Finding::new(*cause, "it is not there")),
            // Unlike `panic!`, this prints nothing.
            Some(Outage::Panics) => std::panic::resume_unwind(Box::new("a scripted panic")),
            _ => Ok(Cluster { api: Rc::clone(&self.api), eks: None }),
        }))
    }

    fn consider(&self, finding: Finding) -> LocalBoxFuture<'_, Finding> {
        Box::pin(std::future::ready(finding))
    }
}

struct Balancer(Arc<Simulation>);

impl Transport for Balancer {
    fn addresses(&self) -> BoxFuture<'_, Result<Vec<SocketAddr>, Error>> {
        Box::pin(std::future::ready(Ok(Vec::new())))
    }

    fn connect(&self, turn: usize) -> BoxFuture<'_, Result<Arc<dyn Sender>, Error>> {
        Box::pin(async move {
            let simulation = Arc::clone(&self.0);
            sleep(simulation.latency * 2).await;
            let servers = simulation.servers.at(simulation.now());
            let id = servers.get(turn % servers.len().max(1)).copied();
            let id = id.ok_or_else(|| Error::Unreachable("it has no server".into()))?;
            let server = ApiServer { simulation, id };
            Ok(Arc::new(Socket { server, closed: CancellationToken::new() }) as Arc<dyn Sender>)
        })
    }
}

struct Socket {
    server: ApiServer,
    closed: CancellationToken,
}

impl Sender for Socket {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, BoxError>> {
        Box::pin(async move {
            let simulation = &self.server.simulation;
            let (now, faults) = (simulation.now(), simulation.faults);
            let line = format!("{} {}", request.method(), request.uri().path_and_query().unwrap());
            simulation.record.lock().requests.push((now, line));
            sleep(simulation.latency / 2).await;

            let outage = *simulation.outages.at(now);
            let response = if self.is_closed() || simulation.befalls(faults.dropped) {
                simulation.note_delay(0.0);
                self.closed.cancel();
                return Err("connection reset".into());
            } else if outage == Some(Outage::Silent) {
                simulation.note_delay(NEVER_ANSWERED);
                return std::future::pending().await;
            } else if outage == Some(Outage::Status(429)) || simulation.befalls(faults.throttled) {
                simulation.note_delay(1.0);
                status(429, "Too many requests, please try again later.")
            } else if let Some(Outage::Status(code)) = outage {
                status(code, "scripted")
            } else {
                self.server.answer(&request).await
            };

            // What stalls is the answer, which is then older than it looks.
            if simulation.befalls(faults.stalled) {
                let seconds = simulation.record.lock().random.random_range(1.0..NEVER_ANSWERED);
                // The pause after a 429 begins only when that arrives.
                simulation.note_delay(seconds + f64::from(response.status() == 429));
                sleep(Duration::from_secs_f64(seconds)).await;
            }
            sleep(simulation.latency / 2).await;
            let closed = self.closed.clone().cancelled_owned();
            let is_watch = request.uri().query().is_some_and(|it| it.contains("watch=true"));
            let until_closed =
                |body| StreamBody::new(BodyStream::new(body).take_until(closed)).boxed_unsync();
            Ok(if is_watch { response.map(until_closed) } else { response })
        })
    }

    fn is_closed(&self) -> bool {
        self.closed.is_cancelled() || !self.server.is_in_service()
    }

    fn is_multiplexed(&self) -> bool {
        true
    }
}
