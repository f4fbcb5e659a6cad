//! AWS's Runtime Interface Emulator, the program that `sam local` runs inside its container.

use std::env::consts::ARCH;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::net::TcpStream;

use super::send;
use crate::support::command::Running;
use crate::support::programs::python;
use crate::support::wait::in_time;
use crate::{Command, Scenario, eventually};

pub struct Emulator {
    /// Its output holds the function's log.
    pub process: Running,
    address: String,
}

impl Emulator {
    /// Runs `bootstrap` with the scenario's AWS settings and these further variables.
    pub async fn start(
        scenario: &Scenario,
        bootstrap: &Path,
        env: &[(&str, &str)],
    ) -> Result<Self> {
        let sam = "import importlib.util as it; print(it.find_spec('samcli').submodule_search_locations[0])";
        let sam = Command::new(python()?).args(["-c", sam]).succeed().await;
        let sam = sam.context("SAM is not installed; `make test` fetches it")?.stdout;
        let architecture = if ARCH == "aarch64" { "arm64" } else { ARCH };
        let program = format!("{}/local/rapid/aws-lambda-rie-{architecture}", sam.trim());

        let (address, runtime_api) = two_free_addresses()?;
        let process = scenario
            .command(program)
            .envs(env.iter().copied())
            .args(["--runtime-interface-emulator-address", &address])
            .args(["--runtime-api-address", &runtime_api])
            .arg(bootstrap)
            .start()?;
        eventually("the emulator to listen", || async { Ok(TcpStream::connect(&address).await?) })
            .await?;
        Ok(Self { process, address })
    }

    /// The function's result, or its error.
    pub async fn invoke(&self, event: &Value) -> Result<Value> {
        let request = http::Request::post("/2015-03-31/functions/function/invocations")
            .header("host", &self.address)
            .body(event.to_string().into())?;
        let response = in_time("the function's result", send(&self.address, request)).await??;
        serde_json::from_slice(response.body()).with_context(|| {
            format!("{response:?}\n{}{}", self.process.stdout.text(), self.process.stderr.text())
        })
    }
}

fn two_free_addresses() -> Result<(String, String)> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (first, second) = (bind()?, bind()?);
    Ok((first.local_addr()?.to_string(), second.local_addr()?.to_string()))
}
