//! One requirement through time: its last outcome, its hold and its grace period.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::evaluation::Outcome;
use crate::handover::Clocks;
use crate::options::WaitOptions;
use checks::probe::{HOLD_ROUNDS, History, Recheck};
use checks::requirements::Required;
use client::kube::{Dependency, Interest, Source};
use model::{Becomes, Finding, GracePeriod, Proof, Unproven};

/// An evaluation that takes longer may have been waiting for the cluster to heal.
pub const SLOW: Duration = Duration::from_secs(2);

/// Where a requirement stands. docs/architecture.md draws how it moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Unanswered,
    Broken,
    /// A grace period is running.
    InDoubt,
    /// It is ready, and has yet to stay so for its hold.
    Holding,
    /// Its hold is over, but it passes only beside another requirement's proof.
    BesideProof,
    Settled,
}

/// Durations are times on the gate's clock.
pub struct Node {
    pub required: Required,
    pub history: Rc<History>,
    /// The longest of its checks'.
    pub hold: Duration,
    pub last: Option<Answered>,
    /// What an earlier invocation knew, until this one has seen for itself.
    pub resumed: Option<Rc<Clocks>>,
    /// Something that it requires is not settled.
    pub has_unsettled_part: bool,
    /// How many rounds of its hold it has taken.
    pub hold_rounds: u32,
    /// The most requests that an evaluation has taken, outside the rounds of a hold.
    pub cost: u32,
    /// How often its hold has begun again, and why it last did.
    pub restarts: Option<(usize, String)>,
    steady_since: Option<Duration>,
    grace: Option<(GracePeriod, Duration)>,
    previously_asked_at: Option<Instant>,
}

pub struct Answered {
    pub outcome: Outcome,
    /// When the pass that it belongs to began. It says nothing of any earlier time.
    pub asked_at: Instant,
    pub at: Duration,
    /// When it last asked the server for all that is not watched. Judging a change does not.
    pub sampled_at: Duration,
    /// Stands for the endpoints that it probed.
    pub endpoints: u64,
}

impl Node {
    pub fn new(required: Required, hold: Duration, resumed: Option<Rc<Clocks>>) -> Self {
        let was_unsteady = resumed.as_ref().is_some_and(|clocks| clocks.steady_since.is_none());
        let history = Rc::new(History::default());
        history.has_flapped.set(was_unsteady);
        let completed = resumed.as_ref().and_then(|it| it.completed.get(&required.key));
        history.completed.replace(completed.cloned().unwrap_or_default());
        let (last, has_unsettled_part, hold_rounds, cost, restarts) = Default::default();
        let (steady_since, grace, previously_asked_at) = Default::default();
        Self {
            required,
            history,
            hold,
            last,
            resumed,
            has_unsettled_part,
            steady_since,
            grace,
            hold_rounds,
            cost,
            restarts,
            previously_asked_at,
        }
    }

    /// Says whether that was progress, which makes every older answer stale.
    pub fn record(
        &mut self,
        mut answered: Answered,
        hold_rounds: u32,
        options: &WaitOptions,
    ) -> bool {
        let (outcome, now) = (&mut answered.outcome, answered.at);
        let has_progressed = match &outcome.evaluation {
            Ok(proof) => {
                let is_new = self.is_new(proof, &outcome.required, now, options);
                self.track_grace(proof, now);
                if is_new {
                    self.steady_since = Some(now);
                    let count = self.restarts.as_ref().map_or(0, |(count, _)| *count);
                    self.restarts =
                        self.what_changed(&outcome.required).map(|why| (count + 1, why));
                }
                self.hold_rounds = if is_new { 0 } else { self.hold_rounds + hold_rounds };
                // A doubt that ends after its grace period begins no hold, but raises the evidence.
                is_new || (proof.unproven.is_empty() && !self.unproven().is_empty())
            }
            Err(finding) => {
                self.steady_since = None;
                // Not having seen is no news of its parts, nor of what it was waiting out.
                if !finding.cause.is_blindness() {
                    self.grace = None;
                } else if let Some(last) = &mut self.last {
                    outcome.required = std::mem::take(&mut last.outcome.required);
                }
                false
            }
        };
        self.resumed.take_if(|_| !outcome.is_blind());
        if hold_rounds == 0 {
            self.cost = self.cost.max(outcome.requests);
        }
        self.previously_asked_at = self.last.replace(answered).map(|last| last.asked_at);
        has_progressed
    }

    /// Whether `proof` begins a hold. Time spent unproven counts only if that is still to outlast.
    fn is_new(
        &self,
        proof: &Proof,
        parts: &[Required],
        now: Duration,
        options: &WaitOptions,
    ) -> bool {
        let holds_shut = |it: &Unproven| options.require_proof || it.grace() != GracePeriod::None;
        let was_waiting =
            self.pending(now, options).is_some() || self.needs_other_proof().is_some();
        self.proof().is_none_or(|last| last.subject != proof.subject)
            || (was_waiting && !proof.unproven.iter().any(holds_shut))
            || !parts.iter().map(|it| it.key).eq(self.parts().iter().map(|it| it.key))
    }

    /// Why a new hold begins, unless it is the first.
    fn what_changed(&self, parts: &[Required]) -> Option<String> {
        let before = self.parts();
        let is_in = |parts: &[Required], part: &Required| parts.iter().any(|it| it.key == part.key);
        let mut changed =
            parts.iter().chain(before).filter(|it| !is_in(before, it) || !is_in(parts, it));
        let trouble = self.finding().or(self
            .unproven()
            .iter()
            .find(|it| it.grace() != GracePeriod::None)
            .map(|it| &it.finding));
        self.last.as_ref().map(|_| match trouble {
            Some(finding) => finding.observation().to_owned(),
            None => {
                let subject =
                    changed.find_map(Required::subject).or_else(|| self.required.subject());
                format!("{} changed", subject.as_deref().unwrap_or("what it requires"))
            }
        })
    }

    pub fn backdate(&mut self, since: Duration) {
        self.steady_since = self.steady_since.map(|own| own.min(since));
    }

    fn track_grace(&mut self, proof: &Proof, now: Duration) {
        let longest = |proof: &Proof| {
            let graces = proof.unproven.iter().map(Unproven::grace);
            graces.filter(|it| matches!(it, GracePeriod::Short | GracePeriod::Full)).max()
        };
        // What comes and goes faster than the hold keeps its clock, or it would never be outlasted.
        let has_held = self.steady_since.is_some_and(|since| now >= since + self.hold);
        if has_held && self.proof().and_then(longest).is_none() {
            self.grace = None;
        }
        if let Some(grace) = longest(proof)
            && self.grace.is_none_or(|(running, _)| grace > running)
        {
            let resumed = self
                .resumed
                .as_ref()
                .and_then(|clocks| clocks.unproven_since.get(&self.required.key).copied());
            self.grace = Some((grace, resumed.unwrap_or(now)));
        }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.last.as_ref().map(|last| &last.outcome)
    }

    pub fn proof(&self) -> Option<&Proof> {
        self.outcome()?.evaluation.as_ref().ok()
    }

    pub fn finding(&self) -> Option<&Finding> {
        self.outcome()?.evaluation.as_ref().err()
    }

    pub fn parts(&self) -> &[Required] {
        self.outcome().map_or(&[], |outcome| &outcome.required)
    }

    pub fn steady_since(&self) -> Option<Duration> {
        self.steady_since
    }

    pub fn grace_began(&self) -> Option<Duration> {
        self.grace.map(|(_, since)| since)
    }

    pub fn unproven(&self) -> &[Unproven] {
        self.proof().map_or(&[], |proof| &proof.unproven)
    }

    fn end_of(&self, unproven: &Unproven, options: &WaitOptions) -> Duration {
        let seen = self.last.as_ref().map_or(Duration::ZERO, |last| last.at);
        match options.require_proof {
            true => Duration::MAX,
            false => options.end_of(unproven.grace(), self.grace_began().unwrap_or(seen), seen),
        }
    }

    /// Of what is unproven and still holds the gate, what is most worth waiting for.
    pub fn pending(&self, now: Duration, options: &WaitOptions) -> Option<&Unproven> {
        let pending = self.unproven().iter().filter(|it| now < self.end_of(it, options));
        pending.rev().max_by_key(|unproven| unproven.grace())
    }

    pub fn needs_other_proof(&self) -> Option<&Unproven> {
        self.unproven().iter().find(|unproven| unproven.becomes() == Becomes::ObservedBesideProof)
    }

    pub fn phase(&self, now: Duration, options: &WaitOptions) -> Phase {
        match self.outcome().map(|outcome| &outcome.evaluation) {
            None => Phase::Unanswered,
            Some(Err(_)) => Phase::Broken,
            Some(Ok(_)) if now < self.ready_at(options) => Phase::InDoubt,
            Some(Ok(_)) if now < self.held_at(options) => Phase::Holding,
            Some(Ok(_)) if self.needs_other_proof().is_some() => Phase::BesideProof,
            Some(Ok(_)) => Phase::Settled,
        }
    }

    pub fn is_ready(&self, now: Duration, options: &WaitOptions) -> bool {
        self.phase(now, options) >= Phase::Holding
    }

    /// When its grace periods end.
    pub fn ready_at(&self, options: &WaitOptions) -> Duration {
        self.unproven().iter().map(|it| self.end_of(it, options)).max().unwrap_or_default()
    }

    /// When its hold ends too. Zero if it has neither, and never while it fails.
    pub fn held_at(&self, options: &WaitOptions) -> Duration {
        match self.steady_since {
            Some(_) if !self.has_hold() => self.ready_at(options),
            Some(since) => self.ready_at(options).max(since + self.hold),
            None => Duration::MAX,
        }
    }

    pub fn has_hold(&self) -> bool {
        !self.hold.is_zero() && self.proof().is_some_and(|proof| proof.remark.is_none())
    }

    /// No watch would show it failing during its hold.
    pub fn is_sampled(&self) -> bool {
        self.has_hold() && (!self.only_reads() || self.is_polled())
    }

    pub fn owes_hold_round(&self) -> bool {
        self.has_hold()
            && self.outcome().is_some_and(|outcome| outcome.recheck == Recheck::InRounds)
            && self.hold_rounds < HOLD_ROUNDS
    }

    /// Somebody's webhook makes each of its dry runs wait, usually by timing out and failing open.
    pub fn has_slow_dry_runs(&self) -> bool {
        self.history.latency.get() > SLOW
    }

    pub fn awaited_sources(&self) -> impl Iterator<Item = &Rc<Source>> {
        self.sources(Interest::Awaited)
    }

    /// It only reads, and not all that it reads is watched.
    pub fn is_polled(&self) -> bool {
        self.only_reads() && self.awaited_sources().any(|source| source.is_polled())
    }

    pub fn only_reads(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.recheck == Recheck::OnChange)
    }

    pub fn sources(&self, interest: Interest) -> impl Iterator<Item = &Rc<Source>> {
        let dependencies = self.outcome().into_iter().flat_map(|outcome| &outcome.dependencies);
        dependencies.filter(move |it| it.interest == interest).map(|it| &it.source)
    }

    /// It only read, and what it read has changed.
    pub fn is_outdated(&self) -> bool {
        let has_changed =
            |outcome: &Outcome| outcome.dependencies.iter().any(Dependency::has_changed);
        self.only_reads() && self.outcome().is_some_and(has_changed)
    }

    /// An endpoint has come or gone since it was probed.
    pub fn has_moved(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.endpoints != self.required.endpoints)
    }

    /// A proof stands while other endpoints are probed, and a finding does not.
    pub fn is_current(&self) -> bool {
        self.last.is_some() && !self.is_outdated() && (self.proof().is_some() || !self.has_moved())
    }

    pub fn was_asked_twice_since(&self, cutoff: Instant) -> bool {
        self.previously_asked_at.is_some_and(|at| at >= cutoff)
    }

    /// Whether it was asked at `cutoff` or later, and rests on no older value that has changed.
    pub fn was_asked_since(&self, cutoff: Instant) -> bool {
        self.last.as_ref().is_some_and(|Answered { outcome, asked_at, .. }| {
            *asked_at >= cutoff
                && !outcome
                    .dependencies
                    .iter()
                    .any(|it| it.was_read_before(cutoff) && it.has_changed())
        })
    }
}
