//! What SAM, Terraform, the `cdk` command and a CloudFormation engine need around them to run against the sandbox.

mod cdk_account;
mod chart_repository;
mod emulator;
mod ministack;
mod provisioning;
mod sample_events;

use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub use self::cdk_account::CdkAccount;
pub use self::chart_repository::ChartRepository;
pub use self::emulator::Emulator;
pub use self::ministack::Ministack;
pub use self::provisioning::Provisioning;
pub use self::sample_events::sample_events;
use crate::Command;
use crate::support::programs::python;
use crate::support::server::Request;

/// Unpacks a function's zip into `folder`, with the mode that the zip gives, as Lambda does.
pub async fn unzip_bootstrap(zip: &Path, folder: &Path) -> Result<PathBuf> {
    let unzip = "import sys, zipfile, os; packed = zipfile.ZipFile(sys.argv[1]); \
                 os.chmod(packed.extract('bootstrap'), packed.getinfo('bootstrap').external_attr >> 16)";
    Command::new(python()?).args(["-c", unzip]).arg(zip).current_dir(folder).succeed().await?;
    Ok(folder.join("bootstrap"))
}

/// Sends a request as it is, signature and `Host` included, to a server on loopback.
async fn send(address: &str, request: Request) -> Result<http::Response<Bytes>> {
    let stream = TokioIo::new(TcpStream::connect(address).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request.map(Full::new)).await?.into_parts();
    Ok(http::Response::from_parts(head, body.collect().await?.to_bytes()))
}
