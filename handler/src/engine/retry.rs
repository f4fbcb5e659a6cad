//! When a requirement is asked again although nothing says that it has changed.

use std::time::Duration;

use super::node::Node;
use super::options::WaitOptions;
use super::runner::Reason;
use crate::probe::HOLD_ROUNDS;

/// The budget sets the pace. This only keeps a burst from being spent at once.
const SOON: Duration = Duration::from_millis(20);
const WHILE_BLIND: Duration = Duration::from_millis(500);
/// With no cluster to pace by, a retry is a call to EKS or STS.
const WITHOUT_CLUSTER: Duration = Duration::from_secs(1);
const DURING_HOLD: Duration = Duration::from_secs(1);
/// For one that is ready, in case it should stop requiring the part that is not.
const WHILE_PARTS_WAIT: Duration = Duration::from_secs(3);

/// The pause after its last answer. `None` if it is left to its watches, or alone.
pub fn pause(node: &Node, now: Duration, options: &WaitOptions) -> Option<(Duration, Reason)> {
    let outcome = node.outcome()?;
    let spacing = DURING_HOLD.min(node.hold / (HOLD_ROUNDS + 1));
    let is_settled = node.is_settled(now, options);
    if node.owes_hold_round() {
        return Some((if is_settled { Duration::ZERO } else { spacing }, Reason::HoldRound));
    }
    let is_polled = !outcome.has_probed && node.awaited_sources().any(|it| !it.can_be_watched());
    let is_held_back = !node.is_ready(now, options) || node.needs_other_proof().is_some();
    let pause = match () {
        () if !outcome.has_found_cluster => WITHOUT_CLUSTER,
        () if outcome.is_blind() => WHILE_BLIND,
        () if is_held_back && (outcome.has_probed || is_polled) => SOON,
        () if !is_settled && is_polled => spacing,
        () if !is_settled && outcome.is_sampled => DURING_HOLD,
        () if node.has_unsettled_part && is_polled => WHILE_PARTS_WAIT,
        () => return None,
    };
    Some((pause, Reason::Retry))
}
