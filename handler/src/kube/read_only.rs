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

type Watches = Mutex<HashMap<String, Instant>>;

pub fn client(connection: Connection) -> kube::Client {
    let watches = Arc::new(Watches::default());
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let (connection, watches, (head, _)) =
            (connection.clone(), Arc::clone(&watches), request.into_parts());
        async move { get(&connection, &watches, head).await.map(Response::new) }
    });
    kube::Client::new(service, "default")
}

async fn get(
    connection: &Connection,
    watches: &Watches,
    head: http::request::Parts,
) -> Result<Body, BoxError> {
    if head.method != Method::GET {
        return Err("this client only reads".into());
    }
    let accept = head.headers.get(ACCEPT).map(|accept| accept.to_str()).transpose()?;
    let (target, accept) = (head.uri.to_string(), accept.unwrap_or(Form::Whole.media_type()));
    let body = if target.split(['?', '&']).any(|parameter| parameter == "watch=true") {
        sleep_until(turn_of(&target, watches)).await;
        connection.watch(&target, accept).await?
    } else {
        let whole: Option<Vec<u8>> = connection.fetch(&target, accept).await?;
        whole.map(|whole| Full::new(Bytes::from(whole)).map_err(Into::into).boxed_unsync())
    };
    Ok(body.ok_or_else(|| not_served(head.uri.path()))?)
}

/// The target holds a resource version, so a watch that made progress does not wait.
fn turn_of(target: &str, watches: &Watches) -> Instant {
    let (mut watches, now) = (watches.lock(), Instant::now());
    watches.retain(|_, began| now < *began + BETWEEN_WATCHES);
    *watches.entry(target.to_owned()).and_modify(|at| *at += BETWEEN_WATCHES).or_insert(now)
}
