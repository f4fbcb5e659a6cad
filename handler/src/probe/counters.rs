//! Reads an API server's webhook counters before and after the probes that it takes.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::prober::Prober;
use crate::kube::{Server, Servers};
use crate::model::{Cause, Doubt, Finding, Unproven};
use crate::rules::admission::{Coverage, Hook};
use crate::rules::counters::{Activity, Counters};
use crate::rules::fault;

/// Rendering `/metrics` is costly, so one reading serves as the start of the next.
const READING_LIFETIME: Duration = Duration::from_secs(2);
/// A reading counts as one request for each of these that it takes, so retries ease off a busy server.
const TIME_OF_A_REQUEST: Duration = Duration::from_millis(40);

/// What a server counted while some probes were out.
pub struct CounterDelta {
    before: Rc<Counters>,
    after: Rc<Counters>,
}

impl CounterDelta {
    pub fn activity_of(&self, hook: &Hook) -> Activity {
        self.after.activity_since(&self.before, hook)
    }
}

/// The error says why there are no counters to be had.
pub type Counted = Result<CounterDelta, Finding>;

impl Prober {
    /// Runs `probes`, which go through `server`, whether or not its counters may be read.
    pub async fn counted<T>(
        &self,
        servers: &Servers,
        server: &Server,
        probes: impl Future<Output = T>,
    ) -> Result<(T, Counted), Finding> {
        let began = Instant::now();
        let known = self.history.counters.borrow_mut().remove(&server.id);
        let before = match (&servers.indistinct, known) {
            (Some(why), _) => Err(why.clone()),
            (_, Some((at, reading))) if at.elapsed() < READING_LIFETIME => Ok(reading),
            _ => self.read_counters(server).await,
        };
        let time_to_read = began.elapsed();
        let answers = probes.await;
        let after = match &before {
            Ok(_) => self.read_counters(server).await,
            Err(finding) => Err(finding.clone()),
        };
        let (before, after) = match before.and_then(|before| Ok((before, after?))) {
            Ok(readings) => readings,
            Err(finding) => {
                self.history.latency.update(|latency| latency + time_to_read);
                return Ok((answers, Err(self.unreadable(server, finding)?)));
            }
        };
        let reading = (Instant::now(), Rc::clone(&after));
        self.history.counters.borrow_mut().insert(server.id.clone(), reading);
        Ok((answers, Ok(CounterDelta { before, after })))
    }

    async fn read_counters(&self, server: &Server) -> Result<Rc<Counters>, Finding> {
        let began = Instant::now();
        let counters = server.connection.metrics("/metrics").await;
        let weight = began.elapsed().as_millis() / TIME_OF_A_REQUEST.as_millis();
        (0..weight.max(1)).for_each(|_| self.count_request());
        counters.map(Rc::new)
    }

    /// Only the gate needs the counters, so being without them lowers the evidence and no more.
    fn unreadable(&self, server: &Server, finding: Finding) -> Result<Finding, Finding> {
        // One reading that fails must not acquit a webhook that has just been seen to fail open.
        let may_be_spared = !server.connection.is_lost() && !self.has_just_failed();
        let fix = match finding.cause {
            Cause::ProbeForbidden => return Ok(finding),
            Cause::ReadForbidden => {
                "For proof, allow get on the non-resource URLs /metrics and /metrics/slis"
            }
            Cause::ApiUnavailable if may_be_spared => {
                "For proof, set the webhook's failurePolicy to Fail"
            }
            _ => return Err(finding),
        };
        let seen = format!(
            "only the API server's counters could prove that it was called: {}",
            finding.observation()
        );
        Ok(Finding::new(Cause::ProbeForbidden, seen).with_fix(fix))
    }
}

/// What the counters mean for a webhook. Failing open is an error; not being called is unproven.
pub fn judge(
    hook: &Hook,
    coverage: Coverage,
    activity: Activity,
) -> Result<Option<Unproven>, Finding> {
    let callee = format!("webhook {}", hook.name);
    match (activity, coverage) {
        (Activity::Answered, _) => Ok(None),
        (activity, _) if activity > Activity::NotCalled && hook.backend.lacks_ca() => {
            Err(fault::ca_missing(&callee).reworded(|seen| format!("{seen}, so it fails open")))
        }
        (Activity::Rejected | Activity::Errored | Activity::FailedOpen, _) => {
            let seen = format!(
                "{callee} fails open: an API server could not call it, and admitted the dry run anyway"
            );
            Err(Finding::new(Cause::FailsOpen, seen))
        }
        (Activity::NotCalled, Coverage::Unsure) => {
            let why = if hook.has_conditions {
                "its matchConditions"
            } else {
                "labels that change during admission"
            };
            let seen = format!(
                "{callee} was not seen to be called, and {why} leave the gate unsure whether it should be"
            );
            Ok(Some(Finding::new(Cause::MatchUnsure, seen).tolerated(Doubt::Untestable)))
        }
        (Activity::NotCalled, _) => {
            let seen = format!(
                "an API server's counters show no answer from {callee}, which {}",
                doubt_about(hook)
            );
            Ok(Some(Finding::new(Cause::FailsOpen, seen).tolerated(Doubt::StillToCome)))
        }
    }
}

/// What is left unproven when the counters cannot be read.
pub fn uncounted(hook: &Hook, refused: Finding) -> Unproven {
    let name = &hook.name;
    if hook.fails_open && hook.backend.service().is_some() && hook.backend.lacks_ca() {
        return fault::ca_missing(&format!("webhook {name}")).tolerated(Doubt::StillToCome);
    }
    refused
        .reworded(|seen| format!("webhook {name} {}, and {seen}", doubt_about(hook)))
        .tolerated(Doubt::NoAccess)
}

/// Why a probe that got past the webhook does not prove it.
fn doubt_about(hook: &Hook) -> &'static str {
    match (hook.fails_open, hook.has_conditions) {
        (true, _) => "can fail open",
        (_, true) => "has matchConditions",
        _ => "is hidden by another webhook's denial",
    }
}
