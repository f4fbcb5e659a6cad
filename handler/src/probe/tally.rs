//! Reads each API server's webhook counters before and after the probes that it takes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::OnceCell;

use crate::cluster::{Connection, Path};
use crate::model::{Cause, Finding};
use crate::rules::admission::{Coverage, Hook};
use crate::rules::counters::{Activity, Counters, server_identity};

#[derive(Default)]
pub struct Tally<'a> {
    before: RefCell<HashMap<String, Rc<OnceCell<Counters>>>>,
    /// One connection to each server is kept, since there is no other way to reach it again.
    kept: RefCell<HashMap<String, Connection<'a>>>,
}

impl<'a> Tally<'a> {
    pub async fn around(
        &self,
        mut connection: Connection<'a>,
        probe: &impl AsyncFn(&mut Connection<'_>) -> Result<(), Finding>,
    ) -> Result<(), Finding> {
        let server = identify(&mut connection).await?;
        let before = Rc::clone(self.before.borrow_mut().entry(server.clone()).or_default());
        before.get_or_try_init(|| read(&mut connection)).await?;
        probe(&mut connection).await?;
        self.kept.borrow_mut().insert(server, connection);
        Ok(())
    }

    /// For each hook, the worst that any server says of it.
    pub async fn close(self, hooks: &[(&Hook, Coverage)]) -> Result<Vec<Activity>, Finding> {
        let before = self.before.into_inner();
        let mut worst = vec![Activity::Answered; hooks.len()];
        for (server, mut connection) in self.kept.into_inner() {
            let after = read(&mut connection).await?;
            let before = before.get(&server).and_then(|reading| reading.get()).unwrap_or(&after);
            for (worst, (hook, _)) in worst.iter_mut().zip(hooks) {
                *worst = after.activity_since(before, hook).max(*worst);
            }
        }
        Ok(worst)
    }
}

/// Which API server is at the other end.
pub async fn identify(connection: &mut Connection<'_>) -> Result<String, Finding> {
    let mut identity = None;
    let note = |line: &str| identity = identity.take().or(server_identity(line).map(str::to_owned));
    connection.metrics(&Path::root("metrics").join("slis"), note).await.map_err(unreadable)?;
    identity.ok_or_else(|| {
        Finding::new(
            Cause::ProbeForbidden,
            "/metrics/slis does not tell this cluster's API servers apart",
        )
        .with_fix("For proof, set the webhook's failurePolicy to Fail")
    })
}

pub async fn read(connection: &mut Connection<'_>) -> Result<Counters, Finding> {
    let mut counters = Counters::default();
    let note = |line: &str| counters.read_line(line);
    connection.metrics(&Path::root("metrics"), note).await.map_err(unreadable)?;
    Ok(counters)
}

/// The counters are part of the probe, so being refused them lowers the evidence and no more.
fn unreadable(finding: Finding) -> Finding {
    if finding.cause != Cause::ReadForbidden {
        return finding;
    }
    let seen = format!(
        "only the API server's counters could prove that it was called: {}",
        finding.observation()
    );
    Finding::new(Cause::ProbeForbidden, seen)
        .with_fix("For proof, allow get on the non-resource URLs /metrics and /metrics/slis")
}
