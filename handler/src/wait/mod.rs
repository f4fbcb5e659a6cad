//! The one loop: which checks to look at, how often, and when the gate opens.

mod budget;
mod report;
#[cfg(test)]
pub(crate) mod scripted;
#[cfg(test)]
mod tests;
mod track;

use std::iter::{once, repeat};
use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep_until};

pub use report::{CheckReport, Report};
pub use track::{Clocks, Terms};

use self::budget::Budget;
use self::track::Track;
use crate::model::{Cause, Finding, Look, Proof, Verdict};

/// With no cluster to pace by, a round is a call to EKS or STS.
const BLIND_ROUND: Duration = Duration::from_secs(1);
const SIDE_BY_SIDE: usize = 8;
/// While others are waited for, a ready check is looked at again when its last look is this old.
const READY_REVISIT: Duration = Duration::from_secs(1);
/// Findings are the bulk of a hand-over, and a reply has room for only a few.
const FINDINGS_CARRIED: usize = 5;

/// The checks, and a way to look at each.
pub trait Lookout {
    /// Each check's label, and its default for `StableFor`.
    fn checks(&self) -> Vec<(String, Duration)>;

    /// Forgets the last round's reads. A round `is_routine` if nothing suggests that it will end
    /// the wait. Fails if the cluster cannot be found.
    fn begin_round(&self, is_routine: bool) -> impl Future<Output = Result<(), Finding>>;

    fn look(&self, check: usize) -> impl Future<Output = Look>;

    /// The requests sent since the last call.
    fn take_load(&self) -> u32;

    /// What a look that has not ended was waiting for.
    fn unanswered(&self, check: usize) -> Option<Finding>;
}

/// The gate's clock, which runs on across invocations.
#[derive(Clone, Copy)]
pub struct Clock {
    resumed_at: Instant,
    earlier: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self::resume(Duration::ZERO)
    }

    pub fn resume(earlier: Duration) -> Self {
        Self { resumed_at: Instant::now(), earlier }
    }

    pub fn elapsed(&self) -> Duration {
        self.earlier + self.resumed_at.elapsed()
    }

    /// The moment at which the clock shows `elapsed`, or when it resumed if that is past.
    pub fn at(&self, elapsed: Duration) -> Instant {
        self.resumed_at + elapsed.saturating_sub(self.earlier)
    }
}

pub struct Wait<L> {
    lookout: L,
    terms: Terms,
    clock: Clock,
    tracks: Vec<Track>,
    is_open: bool,
}

impl<L: Lookout> Wait<L> {
    pub fn new(lookout: L, terms: Terms, clock: Clock, earlier: Vec<Clocks>) -> Self {
        let mut earlier = earlier.into_iter();
        let track =
            |(label, hold)| Track::new(label, terms.hold(hold), earlier.next().unwrap_or_default());
        let tracks = lookout.checks().into_iter().map(track).collect();
        Self { lookout, terms, clock, tracks, is_open: false }
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.tracks.iter().map(|track| track.label.as_str())
    }

    /// Returns when the gate opens, when waiting cannot help, or when the time is up. It may also
    /// be dropped at any point. `observe` gets each check's position and verdict after every look.
    pub async fn run(&mut self, observe: impl FnMut(usize, &Verdict, bool)) {
        let deadline = self.clock.at(self.terms.timeout);
        // Elapsing is one of the ways to end; the report tells them apart.
        let _ = tokio::time::timeout_at(deadline, self.rounds(observe)).await;
    }

    pub fn report(&self) -> Report {
        let silence = |index| {
            let unanswered = self.lookout.unanswered(index);
            unanswered.unwrap_or_else(|| Finding::new(Cause::NoAnswer, "no look at it had ended"))
        };
        Report::new(&self.tracks, self.is_open, self.clock.elapsed(), silence)
    }

    /// What another invocation needs in order to go on with this wait.
    pub fn clocks(&self) -> Vec<Clocks> {
        let mut clocks: Vec<Clocks> = self.tracks.iter().map(Track::clocks).collect();
        let findings =
            clocks.iter_mut().map(|clocks| &mut clocks.finding).filter(|finding| finding.is_some());
        findings.skip(FINDINGS_CARRIED).for_each(|finding| *finding = None);
        clocks
    }

    async fn rounds(&mut self, mut observe: impl FnMut(usize, &Verdict, bool)) {
        let mut batch: Vec<usize> = (0..self.tracks.len()).collect();
        let mut is_routine = false;
        let mut budget = Budget::default();
        for is_first in once(true).chain(repeat(false)) {
            let began = self.clock.elapsed();
            let was_ready = self.ready_count();
            let is_blind = self.round(&batch, is_routine, &mut observe).await;

            // Only a round that saw every check can show them ready at the same time.
            self.is_open =
                batch.len() == self.tracks.len() && self.tracks.iter().all(Track::is_held);
            if self.is_open || self.is_hopeless() {
                return;
            }
            // What has held one check back has often held others, so progress is followed up at once.
            let has_progress = !is_first && self.ready_count() > was_ready;
            let is_waiting = self.ready_count() < self.tracks.len();
            let load = self.lookout.take_load();
            let mut next = if is_blind {
                began + BLIND_ROUND
            } else if is_first || has_progress {
                budget.forgive(began)
            } else {
                budget.spend(load, began, is_waiting)
            };
            if let Some(all_held) =
                self.tracks.iter().map(Track::held_at).try_fold(began, |a, b| Some(a.max(b?)))
            {
                next = next.min(all_held);
            }
            sleep_until(self.clock.at(next)).await;
            is_routine = is_waiting && !has_progress;
            batch = self.next_batch(if has_progress { SIDE_BY_SIDE } else { 1 });
        }
    }

    /// `true` if the cluster could not even be found.
    async fn round(
        &mut self,
        batch: &[usize],
        is_routine: bool,
        observe: &mut impl FnMut(usize, &Verdict, bool),
    ) -> bool {
        let Self { lookout, terms, clock, tracks, .. } = self;
        let everything = 0..tracks.len();
        let mut record = |index: usize, began: Duration, look: Look| {
            let look = match look {
                Err(finding) if terms.is_draining && finding.cause == Cause::KindNotServed => {
                    Ok(Proof::of(finding.observation()))
                }
                look => look,
            };
            let (verdict, has_changed) = tracks[index].record(look, began, clock.elapsed(), terms);
            observe(index, verdict, has_changed);
            matches!(verdict, Verdict::Failed(_))
        };
        if let Err(finding) = lookout.begin_round(is_routine).await {
            everything.for_each(|index| _ = record(index, clock.elapsed(), Err(finding.clone())));
            return true;
        }
        let looks =
            batch.iter().map(async |&index| (index, clock.elapsed(), lookout.look(index).await));
        let mut looks = futures::stream::iter(looks).buffer_unordered(SIDE_BY_SIDE);
        while let Some((index, began, look)) = looks.next().await {
            if record(index, began, look) {
                break;
            }
        }
        false
    }

    /// While anything is not ready the gate cannot open, so a round need not see everything: it takes
    /// the checks that have waited longest for a look. The load is then the same for 1 check or 500.
    fn next_batch(&self, width: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.tracks.len()).collect();
        order.sort_by_key(|&index| self.tracks[index].looked_at);
        let (ready, waiting): (Vec<usize>, Vec<usize>) =
            order.into_iter().partition(|&index| self.tracks[index].is_ready());
        if waiting.is_empty() {
            return ready;
        }
        let is_due =
            |index: &usize| self.tracks[*index].looked_at + READY_REVISIT <= self.clock.elapsed();
        waiting.into_iter().take(width).chain(ready.into_iter().take(1).filter(is_due)).collect()
    }

    fn ready_count(&self) -> usize {
        self.tracks.iter().filter(|track| track.is_ready()).count()
    }

    fn is_hopeless(&self) -> bool {
        self.tracks.iter().any(|track| track.is_hopeless(self.clock.elapsed(), &self.terms))
    }
}
