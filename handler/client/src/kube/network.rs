//! Opens connections to the API server: to an address of the caller's choosing, or through a proxy.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use kube::client::ConfigExt;
use rustls::NamedGroup;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt};

use super::error::Error;
use super::protocol;
use super::transport::{Sender, Transport};
use crate::timing::Latest;
use model::explain;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DNS_LIFETIME: Duration = Duration::from_secs(10);

pub struct Network {
    url: Uri,
    host: String,
    port: u16,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    proxy: Option<Intercept>,
    addresses: Latest<Vec<SocketAddr>, Error>,
}

impl Transport for Network {
    fn addresses(&self) -> BoxFuture<'_, Result<Vec<SocketAddr>, Error>> {
        Box::pin(async { if self.proxy.is_some() { Ok(Vec::new()) } else { self.resolve().await } })
    }

    fn connect(&self, turn: usize) -> BoxFuture<'_, Result<Arc<dyn Sender>, Error>> {
        Box::pin(self.open(turn))
    }
}

impl Network {
    pub fn new(config: &kube::Config) -> Result<Self, BoxError> {
        let url = config.cluster_url.clone();
        let host = url.host().ok_or("the server's URL has no host")?.trim_matches(['[', ']']);
        let tls = match url.scheme_str() {
            Some("http") => None,
            _ => {
                let name = config.tls_server_name.as_deref().unwrap_or(host).to_owned();
                prefer_x25519();
                let mut settings = config.rustls_client_config()?;
                settings.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
                Some((TlsConnector::from(Arc::new(settings)), ServerName::try_from(name)?))
            }
        };
        let proxies = match &config.proxy_url {
            Some(proxy) => Matcher::builder().all(proxy.to_string()).build(),
            None => Matcher::from_env(),
        };
        let proxy = proxies.intercept(&url);
        if proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() != Some("http")) {
            return Err("only an http:// proxy is supported".into());
        }
        Ok(Self {
            host: host.to_owned(),
            port: url.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 }),
            url,
            tls,
            proxy,
            addresses: Latest::default(),
        })
    }

    /// An address that is dead gives way to the next, as it would for the apply that follows.
    async fn open(&self, turn: usize) -> Result<Arc<dyn Sender>, Error> {
        if let Some(proxy) = &self.proxy {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            let connect = async { Ok(tunnel.oneshot(self.url.clone()).await?.into_inner()) };
            return self.establish(connect).await;
        }
        let addresses = self.resolve().await?;
        let mut failure = self.unreachable("it has no address");
        for &address in
            addresses.iter().cycle().skip(turn % addresses.len().max(1)).take(addresses.len())
        {
            match self.establish(async { Ok(TcpStream::connect(address).await?) }).await {
                Err(error @ Error::Unreachable(_)) => failure = error,
                outcome => return outcome,
            }
        }
        Err(failure)
    }

    async fn resolve(&self) -> Result<Vec<SocketAddr>, Error> {
        let look_up = async {
            let lookup = tokio::net::lookup_host((self.host.as_str(), self.port));
            let found = timeout(CONNECT_TIMEOUT, lookup).await;
            let found = found.map_err(|_| self.unreachable("looking up its name timed out"))?;
            let mut found: Vec<_> = found.map_err(|e| self.unreachable(&e.to_string()))?.collect();
            found.sort();
            Ok(found)
        };
        self.addresses.get(|_, at| at.elapsed() < DNS_LIFETIME, look_up).await
    }

    async fn establish(
        &self,
        connect: impl Future<Output = Result<TcpStream, BoxError>>,
    ) -> Result<Arc<dyn Sender>, Error> {
        let steps = async {
            let stream = connect.await?;
            stream.set_nodelay(true)?;
            let Some((tls, name)) = &self.tls else { return protocol::http1(stream).await };
            let stream = tls.connect(name.clone(), stream).await?;
            match stream.get_ref().1.alpn_protocol() {
                Some(b"h2") => protocol::http2(stream).await,
                _ => protocol::http1(stream).await,
            }
        };
        match timeout(CONNECT_TIMEOUT, steps).await {
            Ok(Ok(sender)) => Ok(sender),
            Ok(Err(error)) if is_about_certificates(&error) => {
                let seen = format!("the API server's certificate was refused: {error}");
                Err(Error::Certificate(seen))
            }
            Ok(Err(error)) => Err(self.unreachable(&explain(&*error))),
            Err(_) => Err(self.unreachable("the connection timed out")),
        }
    }

    fn unreachable(&self, why: &str) -> Error {
        let proxy = self.proxy.as_ref().and_then(|proxy| proxy.uri().host());
        let route = proxy.map_or(String::new(), |proxy| format!(" through proxy {proxy}"));
        let seen =
            format!("cannot reach the API server at {}:{}{route}: {why}", self.host, self.port);
        Error::Unreachable(seen)
    }
}

/// ring offers P-384 first, which costs both ends several times as much in each of a census's handshakes.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange; the alternative doubles the TLS code"
)]
fn prefer_x25519() {
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    // It fails only if there is a default already.
    let _ = provider.install_default();
}

fn is_about_certificates(error: &BoxError) -> bool {
    let inner = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    matches!(inner.and_then(|e| e.downcast_ref()), Some(rustls::Error::InvalidCertificate(_)))
}
