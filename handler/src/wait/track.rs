//! One check through time: its doubts' patience, and its hold. Times are on the gate's clock.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Cause, Doubt, Evidence, Finding, Look, Patience, Proof, Verdict};

const GRACE: Duration = Duration::from_secs(120);
const ACCESS_DELAY: Duration = Duration::from_secs(30);
const DOUBTS_SHOWN: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The whole wait, already cut short for whatever must be answered sooner.
    pub timeout: Duration,
    pub stable_for: Option<Duration>,
    pub require_proof: bool,
    /// On Delete: a kind that is gone has nothing left to drain, and a cluster that cannot be seen
    /// is not waited for.
    pub is_draining: bool,
}

impl Terms {
    /// A default never takes so much of the timeout that a healthy cluster would fail.
    pub(super) fn hold(&self, default: Duration) -> Duration {
        let default = if self.is_draining { Duration::ZERO } else { default.min(self.timeout / 3) };
        self.stable_for.unwrap_or(default)
    }

    /// How long a doubt that arose at `since` holds the gate. A late one still ends in time.
    fn limit(&self, patience: Patience, since: Duration) -> Duration {
        let grace = GRACE.min(self.timeout.saturating_sub(since) / 2);
        match patience {
            Patience::None | Patience::Remaining(Duration::ZERO) => Duration::ZERO,
            Patience::Access => ACCESS_DELAY.min(grace),
            Patience::Grace => grace,
            Patience::Remaining(_) => Duration::MAX,
        }
    }
}

/// The part of a track that outlives an invocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clocks {
    steady_since: Option<Duration>,
    doubted_since: BTreeMap<Cause, Duration>,
    blind_since: Option<Duration>,
    pub(super) finding: Option<Finding>,
}

pub struct Track {
    pub label: String,
    pub hold: Duration,
    pub verdict: Option<Verdict>,
    pub looked_at: Duration,
    clocks: Clocks,
    is_held: bool,
}

impl Track {
    pub fn new(label: String, hold: Duration, mut clocks: Clocks) -> Self {
        let verdict = clocks.finding.take().map(Verdict::Waiting);
        Self { label, hold, verdict, looked_at: Duration::ZERO, clocks, is_held: false }
    }

    /// Takes in a look that ran from `began` to `now`. Says whether the state changed.
    pub fn record(
        &mut self,
        look: Look,
        began: Duration,
        now: Duration,
        terms: &Terms,
    ) -> (&Verdict, bool) {
        let is_blind = look.as_ref().is_err_and(|finding| finding.cause.is_blindness());
        self.clocks.blind_since = is_blind.then(|| self.clocks.blind_since.unwrap_or(now));
        let verdict = match look {
            Ok(proof) => self.weigh(proof, began, now, terms),
            Err(finding) => {
                self.clocks.steady_since = None;
                if !is_blind {
                    self.clocks.doubted_since.clear();
                }
                if finding.cause.is_final() {
                    Verdict::Failed(finding)
                } else {
                    Verdict::Waiting(finding)
                }
            }
        };
        let has_changed = self.verdict.as_ref().map(state) != Some(state(&verdict));
        self.looked_at = now;
        self.verdict = Some(verdict.clone());
        self.is_held = self.held_at().is_some_and(|at| self.hold.is_zero() || began >= at);
        if self.is_held && state(&verdict) == Ok(Evidence::Proven) {
            self.clocks.doubted_since.clear();
        }
        (self.verdict.insert(verdict), has_changed)
    }

    fn weigh(
        &mut self,
        Proof { facts, doubts }: Proof,
        began: Duration,
        now: Duration,
        terms: &Terms,
    ) -> Verdict {
        // Time spent in doubt counts toward the hold only if the doubt is still there to outlast.
        if let Some(Verdict::Waiting(earlier)) = &self.verdict
            && doubts.iter().all(|doubt| doubt.finding.cause != earlier.cause)
        {
            self.clocks.steady_since = None;
        }
        self.clocks.steady_since.get_or_insert(now);

        let mut holds_shut = |doubt: &&Doubt| {
            let since = *self.clocks.doubted_since.entry(doubt.finding.cause).or_insert(began);
            terms.require_proof || now.saturating_sub(since) < terms.limit(doubt.patience, since)
        };
        let pending: Vec<&Doubt> = doubts.iter().filter(&mut holds_shut).collect();
        if let Some(doubt) = pending.into_iter().rev().max_by_key(|doubt| doubt.patience) {
            return Verdict::Waiting(doubt.finding.clone());
        }
        if doubts.is_empty() {
            return Verdict::Ready { evidence: Evidence::Proven, detail: facts.join("; ") };
        }
        let mut reasons: Vec<_> =
            doubts.iter().take(DOUBTS_SHOWN).map(|doubt| doubt.finding.to_string()).collect();
        reasons.extend(
            (doubts.len() > DOUBTS_SHOWN)
                .then(|| format!("And {} more.", doubts.len() - DOUBTS_SHOWN)),
        );
        Verdict::Ready { evidence: Evidence::Observed, detail: reasons.join(" ") }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Ready { .. }))
    }

    /// Ready in a look that began after the hold was over.
    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// When the hold is over, if the check is ready.
    pub fn held_at(&self) -> Option<Duration> {
        self.clocks
            .steady_since
            .filter(|_| self.is_ready())
            .map(|since| since.saturating_add(self.hold))
    }

    pub fn is_hopeless(&self, now: Duration, terms: &Terms) -> bool {
        match &self.verdict {
            Some(Verdict::Failed(_)) => true,
            Some(Verdict::Waiting(finding)) if terms.is_draining => {
                let is_long =
                    |since| now.saturating_sub(since) >= terms.limit(Patience::Access, since);
                matches!(finding.cause, Cause::ClusterNotFound | Cause::ClusterCreating)
                    || self.clocks.blind_since.is_some_and(is_long)
            }
            _ => false,
        }
    }

    pub fn clocks(&self) -> Clocks {
        let finding = match &self.verdict {
            Some(Verdict::Waiting(finding)) => Some(finding.clone()),
            _ => None,
        };
        Clocks { finding, ..self.clocks.clone() }
    }
}

/// What must differ for a change to be worth a line in the log.
fn state(verdict: &Verdict) -> Result<Evidence, Cause> {
    match verdict {
        Verdict::Ready { evidence, .. } => Ok(*evidence),
        Verdict::Waiting(finding) | Verdict::Failed(finding) => Err(finding.cause),
    }
}
