//! The function under measurement: the `bootstrap` out of the zip that users deploy.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use base64::prelude::*;
use ring::digest::{SHA256, digest};
use sandbox::support::process::Scratch;
use sandbox::{Command, Gate, Lambda, Scenario};
use serde_json::Value;

use crate::results::{Figure, Findings};

pub struct Function {
    /// The zip's SHA-256, as Lambda's `CodeSha256` gives it.
    pub digest: String,
    bytes: usize,
    folder: Scratch,
}

impl Function {
    pub async fn unzip(zip: &Path) -> Result<Self> {
        let contents = std::fs::read(zip)
            .with_context(|| format!("reading {}, which `make zip` builds", zip.display()))?;
        let folder = Scratch::new()?;
        let copy = folder.write("function.zip", &contents)?;
        Command::new("unzip")
            .arg(copy)
            .arg("bootstrap")
            .current_dir(folder.path())
            .succeed()
            .await?;
        let digest = BASE64_STANDARD.encode(digest(&SHA256, &contents));
        Ok(Self { digest, bytes: contents.len(), folder })
    }

    pub fn size(&self) -> Findings {
        Findings::of([Figure::at_most("Lambda zip", self.bytes as f64 / 1e6, 6.0, " MB", 1)])
    }

    pub fn deploy(&self, scenario: &Scenario) -> Result<Lambda> {
        scenario.lambda().program(self.folder.path().join("bootstrap"), &[]).deploy()
    }

    /// Sends a Create to a new process.
    pub fn start(&self, scenario: &Scenario, checks: &[Value]) -> Result<Gate> {
        start_on(&self.deploy(scenario)?, scenario, checks)
    }

    /// The seconds from before a new process starts until its SUCCESS arrives.
    pub async fn time(&self, scenario: &Scenario, checks: &[Value]) -> Result<f64> {
        let gate = self.start(scenario, checks)?;
        Ok((opened(&gate).await? - gate.started).as_secs_f64())
    }
}

/// Without a hold, which would hide both a lag and a weak sweep.
pub fn start_on(lambda: &Lambda, scenario: &Scenario, checks: &[Value]) -> Result<Gate> {
    scenario.gate(checks.to_vec()).with("StableFor", "0s").on(lambda).start()
}

/// When SUCCESS arrived. Anything short of proof is an error, since it would be cheaper to reach.
pub async fn opened(gate: &Gate) -> Result<Instant> {
    // The gate's own Timeout ends this. On a slow machine, 100 checks outlast the sandbox's patience.
    while gate.lambda.idle().await.is_err() {}
    Ok(gate.opens_with("proven").await?.received)
}
