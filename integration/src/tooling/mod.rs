//! What SAM, Terraform and a CloudFormation engine need around them to run against the sandbox.

mod emulator;
mod ministack;
mod provisioning;
mod sample_events;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub use self::emulator::Emulator;
pub use self::ministack::Ministack;
pub use self::provisioning::Provisioning;
pub use self::sample_events::sample_events;
use crate::support::server::Request;

/// Sends a request as it is, signature and `Host` included, to a server on loopback.
async fn send(address: &str, request: Request) -> Result<http::Response<Bytes>> {
    let stream = TokioIo::new(TcpStream::connect(address).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request.map(Full::new)).await?.into_parts();
    Ok(http::Response::from_parts(head, body.collect().await?.to_bytes()))
}
