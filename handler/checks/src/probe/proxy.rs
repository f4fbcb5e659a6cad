//! Looks for a dead port without a dry run, by a GET through the API server's `services/proxy`.
//! It can show a fault, and never proves a webhook.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use super::prober::{Prober, Sampling, repeat};
use client::kube::{Connection, Error, Path, Proxied, Server};
use model::rules::admission::{Backend, ServicePort};
use model::rules::endpoints::Endpoints;
use model::rules::fault;
use model::{Cause, Finding};

const REFUSAL_LIFETIME: Duration = Duration::from_secs(30);

pub async fn get(
    prober: &Prober,
    through: &Connection,
    target: &ServicePort,
) -> Result<Proxied, Error> {
    let ServicePort { namespace, name, port } = target;
    let path =
        Path::collection("v1", Some(namespace), "services").join(&format!("https:{name}:{port}"));
    prober.count_request();
    through.proxy(&path.join("proxy").join("")).await
}

/// When RBAC last refused the proxy.
#[derive(Default)]
struct RefusedAt(Cell<Option<Instant>>);

/// Fails if the port refuses any API server, or stays silent. Any other outcome is no verdict.
pub async fn is_listening(
    prober: &Prober,
    callee: &str,
    backend: &Backend,
    endpoints: Option<&Endpoints>,
) -> Result<(), Finding> {
    let RefusedAt(refused_at) = &*prober.memory();
    let (Some(target), Some(endpoints)) = (backend.service(), endpoints) else { return Ok(()) };
    if refused_at.get().is_some_and(|at| at.elapsed() < REFUSAL_LIFETIME) {
        return Ok(());
    }
    let diagnose = |error: &str| fault::diagnose(callee, error, backend, Some(endpoints));
    let judge = async |through: &Connection| match get(prober, through, target).await? {
        Proxied::Unreachable(error) => match diagnose(&error) {
            dead if matches!(dead.cause, Cause::ConnectionRefused | Cause::PortBlocked) => {
                Err(dead)
            }
            _ => Ok(true),
        },
        Proxied::Answered => Ok(true),
        Proxied::Forbidden => Ok(false),
    };
    // One goes ahead, so that a refusal is met once.
    if !judge(&prober.reader.api.any_server).await? {
        refused_at.set(Some(Instant::now()));
        return Ok(());
    }
    let through = async |_: &_, server: &Server, count| {
        repeat(count, async || judge(&server.connection).await).await
    };
    prober.on_every_server(Sampling::of(endpoints.ready.len()), through).await.map(drop)
}
