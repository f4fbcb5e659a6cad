//! kube's own client, on the gate's connection and behind a layer that lets only GETs through.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tower::BoxError;

use super::connection::Connection;
use super::request::Form;
use super::response::not_served;
use super::transport::Body;

/// kube starts a watch again the moment that it ends, however soon that is.
const BETWEEN_WATCHES: Duration = Duration::from_secs(1);

/// An API server allows 100 streams on a connection, and the first also carries the reads.
const WATCHES_ON_A_CONNECTION: usize = 48;

#[derive(Default)]
struct Watches {
    /// By target.
    last_begun: HashMap<String, Instant>,
    /// Each watch holds a reference to its connection.
    connections: Vec<Arc<Connection>>,
}

pub fn client(connection: Connection) -> kube::Client {
    let connections = vec![Arc::new(connection.clone())];
    let watches = Arc::new(Mutex::new(Watches { connections, ..Watches::default() }));
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let (connection, watches, (head, _)) =
            (connection.clone(), Arc::clone(&watches), request.into_parts());
        async move { get(&connection, &watches, head).await.map(Response::new) }
    });
    kube::Client::new(service, "default")
}

async fn get(
    connection: &Connection,
    watches: &Mutex<Watches>,
    head: http::request::Parts,
) -> Result<Body, BoxError> {
    if head.method != Method::GET {
        return Err("this client only reads".into());
    }
    let accept = head.headers.get(ACCEPT).map(|accept| accept.to_str()).transpose()?;
    let (target, accept) = (head.uri.to_string(), accept.unwrap_or(Form::Whole.media_type()));
    let body = if target.split(['?', '&']).any(|parameter| parameter == "watch=true") {
        let turn = watches.lock().turn_of(&target);
        sleep_until(turn).await;
        let connection = watches.lock().connection_with_room(connection);
        let events = connection.watch(&target, accept).await?;
        events.map(|events| {
            let keep_connection = move |frame| {
                let _kept = &connection;
                frame
            };
            events.map_frame(keep_connection).boxed_unsync()
        })
    } else {
        let whole: Option<Vec<u8>> = connection.fetch(&target, accept).await?;
        whole.map(|whole| Full::new(Bytes::from(whole)).map_err(Into::into).boxed_unsync())
    };
    Ok(body.ok_or_else(|| not_served(head.uri.path()))?)
}

impl Watches {
    /// The target holds a resource version, so a watch that made progress does not wait.
    fn turn_of(&mut self, target: &str) -> Instant {
        let now = Instant::now();
        self.last_begun.retain(|_, began| now < *began + BETWEEN_WATCHES);
        let began = self.last_begun.entry(target.to_owned());
        *began.and_modify(|at| *at += BETWEEN_WATCHES).or_insert(now)
    }

    fn connection_with_room(&mut self, first: &Connection) -> Arc<Connection> {
        let has_room = |it: &&Arc<Connection>| Arc::strong_count(it) <= WATCHES_ON_A_CONNECTION;
        self.connections.iter().find(has_room).cloned().unwrap_or_else(|| {
            let another = Arc::new(first.another());
            self.connections.push(Arc::clone(&another));
            another
        })
    }
}
