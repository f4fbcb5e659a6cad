//! One success samples one API server. A sweep samples them all, and is remembered until something
//! changes or fails.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::tally::Tally;
use crate::cluster::{Api, Connection};
use crate::model::{Cause, Finding, Look};
use crate::rules::admission::{Coverage, Hook};
use crate::rules::counters::Activity;

/// Behind a random balancer, this many probes miss one bad server in three 5 times in a million.
const SWEEP: usize = 30;
/// Each retry is another chance to miss, so a subject that has flapped must pass twice as many.
const WARY_SWEEP: usize = 60;
/// A wary sweep is likely to fail, so it goes in waves, and the first keeps to the pace of waiting.
const WARY_WAVE: usize = 10;
/// A failure this soon after a mixed sweep is taken for the same trouble.
const MIXED_LIFETIME: Duration = Duration::from_secs(45);

/// What is swept, and everything that its proof depends on. A new `state` needs a new sweep.
pub struct Subject {
    pub name: String,
    pub state: String,
}

/// One check's sweeps so far.
#[derive(Default)]
pub struct Sweeps {
    records: RefCell<HashMap<String, Record>>,
    is_wary: Cell<bool>,
    mixed: RefCell<Option<Mixed>>,
}

struct Record {
    passed_in: String,
    passed_this_look: bool,
}

struct Mixed {
    cause: Cause,
    failed: usize,
    sent: usize,
    at: Instant,
}

impl Sweeps {
    /// For a wait that began in another invocation, where anything may have flapped.
    pub(super) fn wary() -> Self {
        Self { is_wary: Cell::new(true), ..Self::default() }
    }

    /// Sweeps with `probe`, unless `subject` has passed in its present state. Call it after one
    /// probe has succeeded: that one is what keeps watch between sweeps.
    pub async fn run(
        &self,
        api: &Api,
        subject: &Subject,
        probe: impl AsyncFn(&mut Connection<'_>) -> Result<(), Finding>,
    ) -> Result<(), Finding> {
        if !self.has_passed(subject) {
            self.send_all(api, async |mut connection| probe(&mut connection).await).await?;
        }
        self.pass(subject);
        Ok(())
    }

    /// As `run`, for webhooks that a success says nothing of. Gives what the API servers'
    /// counters say of each. It sends a probe of its own on every look.
    pub async fn run_counting(
        &self,
        api: &Api,
        subject: Option<&Subject>,
        hooks: &[(&Hook, Coverage)],
        probe: impl AsyncFn(&mut Connection<'_>) -> Result<(), Finding>,
    ) -> Result<Vec<Activity>, Finding> {
        let is_clean = |activities: &[Activity]| {
            activities.iter().zip(hooks).all(|(&activity, (_, coverage))| {
                activity == Activity::Answered
                    || (activity == Activity::NotCalled && *coverage == Coverage::Unsure)
            })
        };
        let tally = Tally::default();
        tally.around(api.connect().await?, &probe).await?;
        let mut activities = tally.close(hooks).await?;
        let Some(subject) = subject else { return Ok(activities) };

        let began_clean = is_clean(&activities);
        if began_clean && !self.has_passed(subject) {
            let tally = Tally::default();
            self.send_all(api, async |connection| tally.around(connection, &probe).await).await?;
            activities = tally.close(hooks).await?;
        }
        if is_clean(&activities) {
            self.pass(subject);
        } else if self.records.borrow_mut().remove(&subject.name).is_some() || began_clean {
            self.is_wary.set(true);
        }
        Ok(activities)
    }

    pub(super) fn is_wary(&self) -> bool {
        self.is_wary.get()
    }

    pub fn has_passed(&self, subject: &Subject) -> bool {
        let records = self.records.borrow();
        records.get(&subject.name).is_some_and(|record| record.passed_in == subject.state)
    }

    pub fn pass(&self, subject: &Subject) {
        let record = Record { passed_in: subject.state.clone(), passed_this_look: true };
        self.records.borrow_mut().insert(subject.name.clone(), record);
    }

    /// Ends a look. Only what passed again in this very look stays proven.
    pub(super) fn settle(&self, look: Look) -> Look {
        let mut records = self.records.borrow_mut();
        let before = records.len();
        records.retain(|_, record| std::mem::take(&mut record.passed_this_look));
        let is_clean = look.as_ref().is_ok_and(|proof| proof.doubts.is_empty());
        if records.len() < before && !is_clean {
            self.is_wary.set(true);
        }
        look.map_err(|finding| self.with_mixed_results(finding))
    }

    async fn send_all<'a>(
        &self,
        api: &'a Api,
        probe: impl AsyncFn(Connection<'a>) -> Result<(), Finding>,
    ) -> Result<(), Finding> {
        let (size, width) = if self.is_wary() { (WARY_SWEEP, WARY_WAVE) } else { (SWEEP, SWEEP) };
        for wave in 1..=size / width {
            if wave > 1 || !self.is_wary() {
                api.pace.limit(false);
            }
            let connections: Vec<_> = (0..width).map(|_| api.connect()).collect();
            let probes =
                connections.into_iter().map(async |connection| probe(connection.await?).await);
            let failures: Vec<_> =
                join_all(probes).await.into_iter().filter_map(Result::err).collect();
            if let Some(first) = failures.first() {
                // The probe that came before the sweep counts too.
                let (failed, sent) = (failures.len(), wave * width + 1);
                self.mixed.replace(Some(Mixed {
                    cause: first.cause,
                    failed,
                    sent,
                    at: Instant::now(),
                }));
                self.is_wary.set(true);
                return Err(first.clone());
            }
        }
        self.mixed.take();
        Ok(())
    }

    fn with_mixed_results(&self, finding: Finding) -> Finding {
        let mixed = self.mixed.borrow();
        let Some(Mixed { failed, sent, .. }) = (mixed.as_ref())
            .filter(|mixed| mixed.cause == finding.cause && mixed.at.elapsed() < MIXED_LIFETIME)
        else {
            return finding;
        };
        let finding = finding.reworded(|seen| {
            format!("{seen}; {failed} of {sent} probes failed, so only some API servers or Pods are affected")
        });
        match finding.cause {
            Cause::ConnectionRefused | Cause::PortBlocked => finding.with_fix(
                "Check that every API server's subnet can reach the pods, and that each ready Pod is listening",
            ),
            _ => finding,
        }
    }
}
