//! The network between the API servers and everything that they call.
//!
//! Each replica sends its outgoing connections to a Unix socket as `CONNECT ip:port`. The tunnel joins each to a
//! loopback port, refuses it or ignores it, so no packet ever goes to a Pod's address.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy, copy_bidirectional, sink};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::sync::watch;

use crate::support::background::{Task, runtime};
use crate::support::shared::{Shared, serial};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To this port on loopback.
    To(u16),
    /// Nothing listens. So it is for every target without a route.
    Refuse,
    /// A security group drops the packets.
    NeverAnswer,
}

/// By replica and `ip:port`. A connection lasts only as long as the sender that it was made under.
type Routes = Shared<HashMap<(usize, String), watch::Sender<Route>>>;

/// How many connections were refused, by replica and `ip:port`.
type Refusals = Shared<HashMap<(usize, String), usize>>;

#[derive(Clone)]
pub struct Tunnel {
    routes: Routes,
    refusals: Refusals,
    replicas: usize,
    folder: PathBuf,
    _listeners: Shared<Vec<Task>>,
}

impl Tunnel {
    pub(crate) fn start(folder: &Path, replicas: usize) -> Result<Self> {
        let tunnel = Self {
            routes: Routes::default(),
            refusals: Refusals::default(),
            replicas,
            folder: folder.into(),
            _listeners: Shared::default(),
        };
        let _runtime = runtime().enter();
        for replica in 0..replicas {
            let (listener, routes) =
                (UnixListener::bind(tunnel.socket(replica))?, tunnel.routes.clone());
            let refusals = tunnel.refusals.clone();
            tunnel._listeners.lock().push(Task::spawn(async move {
                loop {
                    if let Ok((stream, _)) = listener.accept().await {
                        tokio::spawn(carry(stream, replica, routes.clone(), refusals.clone()));
                    }
                }
            }));
        }
        Ok(tunnel)
    }

    pub(crate) fn socket(&self, replica: usize) -> PathBuf {
        self.folder.join(format!("egress-{replica}.sock"))
    }

    /// Sets every replica's route to `target`, an `ip:port`.
    pub fn route(&self, target: &str, route: Route) {
        (0..self.replicas).for_each(|replica| self.route_replica(replica, target, route));
    }

    /// Sets one replica's route. Its open connections end, since API servers keep them alive.
    pub fn route_replica(&self, replica: usize, target: &str, route: Route) {
        self.routes.lock().insert((replica, target.to_owned()), watch::Sender::new(route));
    }

    pub fn refusals(&self, replica: usize, target: &str) -> usize {
        self.refusals.lock().get(&(replica, target.to_owned())).copied().unwrap_or_default()
    }

    /// Ends the open connections to `target`, and keeps its routes.
    pub fn disconnect(&self, target: &str) {
        for (_, route) in self.routes.lock().iter().filter(|((_, to), _)| to == target) {
            route.send_modify(|_| ());
        }
    }
}

/// An address in 198.18.0.0/15, which is reserved for testing. It is only a key in the tunnel's table.
pub(crate) fn pod_address() -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + serial() % (1 << 17))
}

async fn carry(
    stream: UnixStream,
    replica: usize,
    routes: Routes,
    refusals: Refusals,
) -> Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    let target = head.split(' ').nth(1).context("not a CONNECT")?;

    let key = (replica, target.to_owned());
    let mut changes = routes
        .lock()
        .entry(key.clone())
        .or_insert_with(|| watch::Sender::new(Route::Refuse))
        .subscribe();
    let route = *changes.borrow();
    let server = match route {
        Route::To(port) => TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.ok(),
        Route::Refuse => None,
        Route::NeverAnswer => {
            let mut nowhere = sink();
            tokio::select! { _ = copy(&mut stream, &mut nowhere) => {}, _ = changes.changed() => {} }
            return Ok(());
        }
    };
    let Some(mut server) = server else {
        *refusals.lock().entry(key).or_default() += 1;
        // The API server quotes the status line, so its error ends as a direct dial's would.
        let refusal = format!(
            "HTTP/1.1 502 dial tcp {target}: connect: connection refused\r\nContent-Length: 0\r\n\r\n"
        );
        return Ok(stream.write_all(refusal.as_bytes()).await?);
    };
    server.set_nodelay(true)?;
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::select! { _ = copy_bidirectional(&mut stream, &mut server) => {}, _ = changes.changed() => {} }
    Ok(())
}
