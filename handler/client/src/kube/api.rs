//! One cluster's API: a connection for reads and watches, and one to each API server for probes.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::time::Instant;
use tower::BoxError;

use super::census::Census;
use super::client::Client;
use super::connection::Connection;
use super::network::Network;
use super::read_only;

pub struct Api {
    /// To whichever API server the balancer picks.
    pub any_server: Connection,
    pub(super) default_namespace: RefCell<String>,
    pub(super) reads: kube::Client,
    pub(super) census: Census,
    client: Arc<Client>,
}

impl From<Client> for Api {
    fn from(client: Client) -> Self {
        let client = Arc::new(client);
        let any_server = Connection::to_any_server(Arc::clone(&client));
        let (reads, census) =
            (read_only::client(any_server.clone()), Census::new(Arc::clone(&client)));
        Self { any_server, default_namespace: "default".to_owned().into(), reads, census, client }
    }
}

impl Api {
    pub async fn new(config: kube::Config) -> Result<Self, BoxError> {
        let default_namespace = config.default_namespace.clone().into();
        // An exec plugin must not stop the gate's clock.
        let load = move || Client::new(&config, Box::new(Network::new(&config)?));
        Ok(Self { default_namespace, ..tokio::task::spawn_blocking(load).await??.into() })
    }

    /// For objects that name none. A kubeconfig's context or a flag may give another than `default`.
    pub fn default_namespace(&self) -> String {
        self.default_namespace.borrow().clone()
    }

    pub fn use_token(&self, token: &str) {
        self.client.use_token(token);
    }

    /// How many it has sent, of every kind.
    pub fn requests(&self) -> u32 {
        self.client.requests.load(Ordering::Relaxed)
    }

    /// Requests are being held back after a 429.
    pub fn is_throttled(&self) -> bool {
        self.client.throttle.is_paused()
    }

    /// Takes the census again if it is a minute old or has lost a server.
    pub async fn renew_census(&self) {
        if self.census.is_due() {
            // Whoever needs the servers next meets the failure, and reports it.
            let _ = self.census.servers(Some(Instant::now())).await;
        }
    }
}
