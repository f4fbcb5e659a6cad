//! Spaces the rounds, so that the requests they make average out below a fixed rate.

use std::time::Duration;

const REQUESTS_PER_SECOND: f64 = 18.0;
/// A wait may run this far into debt, so that one heavy round is not followed by a blind spell.
const CREDIT: Duration = Duration::from_secs(3);
const SHORTEST_ROUND: Duration = Duration::from_millis(100);
const LONGEST_ROUND: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Budget {
    /// When the requests so far will have been paid for.
    settled_at: Duration,
}

impl Budget {
    /// Charges for a round that `began` then, and says when the next may begin. A hold gets no
    /// credit, since nothing is gained by hurrying it.
    pub fn spend(&mut self, requests: u32, began: Duration, is_waiting: bool) -> Duration {
        let credit = if is_waiting { CREDIT } else { Duration::ZERO };
        let cost = Duration::from_secs_f64(f64::from(requests) / REQUESTS_PER_SECOND);
        self.settled_at = (self.settled_at.max(began) + cost).min(began + LONGEST_ROUND + credit);
        self.settled_at.saturating_sub(credit).max(began + SHORTEST_ROUND)
    }

    /// For a round that is not part of the waiting: forgets any debt.
    pub fn forgive(&mut self, began: Duration) -> Duration {
        self.settled_at = began;
        began + SHORTEST_ROUND
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credit_pays_for_one_failed_sweep_and_not_for_two() {
        let (mut budget, began) = (Budget::default(), Duration::from_secs(1));
        assert_eq!(budget.spend(45, began, true), began + SHORTEST_ROUND);
        assert_eq!(budget.spend(45, began, true), began + Duration::from_secs(2));
        assert_eq!(budget.spend(9_000, began, true), began + LONGEST_ROUND);
    }
}
