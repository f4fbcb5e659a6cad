//! Finds the API servers behind the cluster's one address, and keeps a connection to each.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use serde::de::IgnoredAny;
use tokio::time::Instant;

use super::client::Client;
use super::connection::Connection;
use super::error::Error;
use super::path::Path;
use super::request::Form;
use crate::timing::Latest;
use model::rules::counters::StartTime;
use model::{Cause, Finding};

/// Behind a random balancer, this many connections miss one server in three 5 times in a million.
const CONNECTIONS: usize = 30;
const RENEW_AFTER: Duration = Duration::from_secs(60);
/// Longer, so that a probe seldom has to wait for the renewal.
const LIFETIME: Duration = Duration::from_secs(75);
/// How often a kept connection is asked again, to find a proxy that balances each request.
const REPEATS: usize = 4;
/// A connection may be lost by chance. If that happens in so many censuses running, none will last.
const LOSSES_TO_BELIEVE: usize = 3;
const IDENTITY: &str = "/metrics/slis";

pub struct Server {
    /// Unique among the servers of every census.
    pub id: String,
    pub connection: Connection,
}

pub struct Servers {
    pub all: Vec<Server>,
    /// Why they could not be told apart. Then there is one entry for each connection.
    pub indistinct: Option<Indistinct>,
    addresses: Vec<SocketAddr>,
    taken_at: Instant,
}

#[derive(Clone)]
pub enum Indistinct {
    /// The page that names a server is refused, or is failing.
    Unreadable(Error),
    Alike(&'static str),
}

impl From<Indistinct> for Finding {
    fn from(why: Indistinct) -> Self {
        match why {
            Indistinct::Unreadable(error) => error.into(),
            Indistinct::Alike(why) => Self::new(Cause::ProbeForbidden, why)
                .with_fix("For proof, set the webhook's failurePolicy to Fail"),
        }
    }
}

impl Servers {
    pub fn has_lost_one(&self) -> bool {
        self.all.iter().any(|server| server.connection.is_lost())
    }
}

pub(super) struct Census {
    client: Arc<Client>,
    latest: Latest<Rc<Servers>, Error>,
    taken: Cell<usize>,
    /// A connection has been seen to stay with one server.
    are_pinned: Cell<bool>,
    losses: Cell<usize>,
}

impl Census {
    pub fn new(client: Arc<Client>) -> Self {
        let (latest, taken, are_pinned, losses) = Default::default();
        Self { client, latest, taken, are_pinned, losses }
    }

    /// Takes the census, unless one from `since` or later still holds.
    pub async fn servers(&self, since: Option<Instant>) -> Result<Rc<Servers>, Error> {
        let addresses = self.client.transport.addresses().await?;
        let holds = |servers: &Rc<Servers>, at: Instant| {
            since.is_none_or(|since| at >= since)
                && at.elapsed() < LIFETIME
                && servers.addresses == addresses
                && !servers.has_lost_one()
        };
        self.latest.get(holds, self.take(addresses.clone())).await
    }

    /// As `servers`, for a caller who needs them told apart: what stood in the way may have passed.
    pub async fn distinct_servers(&self, since: Option<Instant>) -> Result<Rc<Servers>, Error> {
        let servers = self.servers(since).await?;
        match (&servers.indistinct, servers.all.first()) {
            (Some(Indistinct::Unreadable(_)), Some(server))
                if identify(&server.connection).await?.is_ok() =>
            {
                self.servers(Some(Instant::now())).await
            }
            _ => Ok(servers),
        }
    }

    pub fn is_due(&self) -> bool {
        (self.latest.peek())
            .is_some_and(|it| it.taken_at.elapsed() >= RENEW_AFTER || it.has_lost_one())
    }

    async fn take(&self, addresses: Vec<SocketAddr>) -> Result<Rc<Servers>, Error> {
        let (taken_at, number) = (Instant::now(), self.taken.replace(self.taken.get() + 1));
        let (connections, found) = loop {
            let connections =
                (0..CONNECTIONS).map(|_| Connection::pinned(Arc::clone(&self.client)));
            let connections = try_join_all(connections).await?;
            let found = self.one_for_each_server(&connections).await?;
            let is_lost = found.is_err() && connections.iter().any(Connection::is_lost);
            self.losses.update(|losses| if is_lost { losses + 1 } else { 0 });
            if !is_lost || self.losses.get() >= LOSSES_TO_BELIEVE {
                break (connections, found);
            }
        };
        let (all, indistinct) = match found {
            Ok(servers) => (servers, None),
            Err(why) => {
                let unpinned = try_join_all(connections.into_iter().map(Connection::unpinned));
                let server =
                    |(index, connection)| Server { id: format!("{number}/{index}"), connection };
                (unpinned.await?.into_iter().enumerate().map(server).collect(), Some(why))
            }
        };
        Ok(Rc::new(Servers { all, indistinct, addresses, taken_at }))
    }

    /// The inner error says why the servers cannot be told apart.
    async fn one_for_each_server(
        &self,
        connections: &[Connection],
    ) -> Result<Result<Vec<Server>, Indistinct>, Error> {
        let mut found = BTreeMap::new();
        // One goes ahead, so that a refusal is met once.
        for batch in [&connections[..1], &connections[1..]] {
            let ids = try_join_all(batch.iter().map(identify)).await?;
            for (id, connection) in ids.into_iter().zip(batch) {
                match id {
                    Ok(id) => found.entry(id).or_insert_with(|| connection.clone()),
                    Err(why) => return Ok(Err(why)),
                };
            }
        }
        let servers: Vec<_> =
            found.into_iter().map(|(id, connection)| Server { id, connection }).collect();
        if !self.are_pinned.get() {
            let is_same = async |server: &Server| match identify(&server.connection).await {
                Err(_) if server.connection.is_lost() => Ok(false),
                id => id.map(|id| id.is_ok_and(|id| id == server.id)),
            };
            let repeats = if servers.len() > 1 { REPEATS } else { 1 };
            let again = servers.iter().flat_map(|server| (0..repeats).map(|_| is_same(server)));
            if try_join_all(again).await?.contains(&false) {
                return Ok(Err(Indistinct::Alike(
                    "a connection does not stay with one API server",
                )));
            }
            self.are_pinned.set(servers.len() > 1);
        }
        Ok(Ok(servers))
    }
}

async fn identify(connection: &Connection) -> Result<Result<String, Indistinct>, Error> {
    let is_failing = |read: &Result<StartTime, Error>| {
        matches!(read, Err(Error::Unavailable(_))) && !connection.is_lost()
    };
    let mut read = connection.metrics(IDENTITY).await;
    if is_failing(&read) {
        // Only the gate needs that page, so its failure counts only if the server's other pages fail too.
        connection.get::<IgnoredAny>(&Path::group_version("v1"), Form::Whole).await?;
        read = connection.metrics(IDENTITY).await;
    }
    let is_failing = is_failing(&read);
    match read {
        Ok(StartTime(Some(id))) => Ok(Ok(id)),
        Ok(_) => Ok(Err(Indistinct::Alike(
            "/metrics/slis does not tell this cluster's API servers apart",
        ))),
        Err(error) if is_failing || matches!(error, Error::Forbidden(_)) => {
            Ok(Err(Indistinct::Unreadable(error)))
        }
        Err(error) => Err(error),
    }
}
