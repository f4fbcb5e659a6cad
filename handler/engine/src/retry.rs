//! When a requirement is asked again although nothing says that it has changed.

use std::rc::Rc;
use std::time::Duration;

use crate::node::Node;
use crate::options::WaitOptions;
use crate::runner::Reason;
use checks::probe::{HOLD_ROUNDS, Recheck};
use client::kube::Source;

/// The budget sets the pace. This only keeps a burst from being spent at once.
const SOON: Duration = Duration::from_millis(20);
const WHILE_BLIND: Duration = Duration::from_millis(500);
/// With no cluster to pace by, a retry is a call to EKS or STS.
const WITHOUT_CLUSTER: Duration = Duration::from_secs(1);
pub const DURING_HOLD: Duration = Duration::from_secs(1);
/// A hold's samples never wait for the budget. So once that is spent, a hold begins only when all
/// has been ready for this long, and a cluster that keeps flapping does not draw them.
pub const BEFORE_HOLD: Duration = Duration::from_secs(2);
/// For one that is ready, in case it should stop requiring the part that is not.
const WHILE_PARTS_WAIT: Duration = Duration::from_secs(3);

/// The time from when the last requirement turned ready until the last hold or grace period ends.
#[derive(Clone, Copy)]
pub struct Countdown {
    pub began: Duration,
    pub ends: Duration,
}

/// For one that keeps the gate shut, or whose parts do. `None` if it is left to its watches.
pub fn while_waiting(
    node: &Node,
    now: Duration,
    options: &WaitOptions,
) -> Option<(Duration, Reason)> {
    let last = node.last.as_ref()?;
    let (outcome, is_polled) = (&last.outcome, node.is_polled());
    let is_held_back = !node.is_ready(now, options) || node.needs_other_proof().is_some();
    let pause = match () {
        () if !outcome.has_found_cluster => WITHOUT_CLUSTER,
        () if outcome.is_blind() => WHILE_BLIND,
        () if is_held_back && (outcome.recheck != Recheck::OnChange || is_polled) => SOON,
        () if node.has_unsettled_part && is_polled => WHILE_PARTS_WAIT,
        () => return None,
    };
    Some((last.sampled_at + pause, Reason::Retry))
}

/// While a hold is put off, for one that has just turned ready, and so may well fail again.
pub fn before_hold(node: &Node, now: Duration) -> Option<(Duration, Reason)> {
    let last = node.last.as_ref().filter(|_| node.is_sampled() && !node.has_slow_dry_runs())?;
    let is_recent = now < node.steady_since()? + BEFORE_HOLD;
    is_recent.then_some((last.sampled_at + BEFORE_HOLD / HOLD_ROUNDS, Reason::Sample))
}

/// The hold that counts is the one just before the opening, however long ago a fact turned true.
/// So that is when each fact that no watch covers is sampled. The final pass is the last round.
pub fn during_hold(node: &Node, Countdown { began, ends }: Countdown) -> Vec<(Duration, Reason)> {
    let Some(last) = node.last.as_ref().filter(|_| node.is_sampled()) else { return Vec::new() };
    let start = began.max(ends.saturating_sub(node.hold));
    let round = node.hold / HOLD_ROUNDS;
    let after = |pause: Duration| start.max(last.sampled_at + pause);

    let mut timers = Vec::new();
    if node.owes_hold_round() {
        let due = start + ends.saturating_sub(start) * (node.hold_rounds + 1) / HOLD_ROUNDS;
        timers.push((due, Reason::HoldRound));
    }
    if !node.has_slow_dry_runs() {
        if last.outcome.recheck == Recheck::InRounds || node.is_polled() {
            timers.push((after(round.max(DURING_HOLD)), Reason::Sample));
        }
        // A retry would pass over what is slow to read, and yet put the next sample off.
        let is_slow = |source: &Rc<Source>| source.polling_pause() > DURING_HOLD;
        if !(node.is_polled() && node.awaited_sources().any(is_slow)) {
            timers.push((after(DURING_HOLD), Reason::Retry));
        }
    }
    timers.retain(|(due, _)| *due < ends);
    timers
}
