//! A CONNECT proxy that wants a password, and dials only the loopback ports that it was given.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use base64::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::pki::Ca;
use super::server::Server;
use super::shared::Shared;

pub struct Proxy {
    /// The authority behind [`add_tls`](Self::add_tls).
    pub ca: Ca,
    login: String,
    state: Shared<State>,
    server: Server,
}

#[derive(Default)]
struct State {
    routes: HashMap<String, (u16, Option<TlsAcceptor>)>,
    targets: BTreeSet<String>,
}

impl Proxy {
    /// `login` is `user:password`.
    pub fn start(login: &str) -> Result<Self> {
        let (state, wanted) = (Shared::default(), BASE64_STANDARD.encode(login));
        let theirs = state.clone();
        let server = Server::tcp(move |client| carry(client, wanted.clone(), theirs.clone()))?;
        Ok(Self { ca: Ca::new("proxy")?, login: login.to_owned(), state, server })
    }

    /// The value for `HTTPS_PROXY`.
    pub fn url(&self) -> String {
        format!("http://{}@{}", self.login, self.server.address())
    }

    /// Joins requests for `target`, a host and port, to the port of `url`.
    pub fn route(&self, target: &str, url: &str) -> Result<()> {
        self.state.lock().routes.insert(target.to_owned(), (port(url)?, None));
        Ok(())
    }

    /// Gives the https form of a loopback http URL, which works through this proxy and in no other way.
    pub fn add_tls(&self, url: &str) -> Result<String> {
        let (port, tls) = (port(url)?, self.ca.server(&["127.0.0.1"])?.acceptor()?);
        self.state.lock().routes.insert(format!("127.0.0.1:{port}"), (port, Some(tls)));
        Ok(url.replacen("http:", "https:", 1))
    }

    /// Every host and port that has been asked for.
    pub fn targets(&self) -> BTreeSet<String> {
        self.state.lock().targets.clone()
    }
}

fn port(url: &str) -> Result<u16> {
    Url::parse(url)?.port().context("the URL has no port")
}

async fn carry(client: TcpStream, login: String, state: Shared<State>) -> Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    let target = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next());
    let target = target.context("not a CONNECT")?;
    state.lock().targets.insert(target.to_owned());

    let is_login = |(name, value): (&str, &str)| {
        name.eq_ignore_ascii_case("proxy-authorization") && value == format!("Basic {login}")
    };
    if !head.lines().filter_map(|line| line.split_once(": ")).any(is_login) {
        return Ok(client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?);
    }
    let Some((port, tls)) = state.lock().routes.get(target).cloned() else {
        return Ok(client.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await?);
    };

    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    server.set_nodelay(true)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    match tls {
        Some(tls) => copy_bidirectional(&mut tls.accept(client).await?, &mut server).await?,
        None => copy_bidirectional(&mut client, &mut server).await?,
    };
    Ok(())
}
