//! Spaces the rounds, so that the requests they make average out below a fixed rate.

use std::time::Duration;

const REQUESTS_PER_SECOND: f64 = 18.0;
/// Budget left unspent is kept this long, so that one heavy round is not followed by a blind spell.
const CREDIT: Duration = Duration::from_secs(3);
const SHORTEST_ROUND: Duration = Duration::from_millis(100);
const LONGEST_ROUND: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Budget {
    paid_until: Duration,
}

impl Budget {
    /// Charges for a round that `began` then, and says when the next may begin. A hold gets no
    /// credit, since nothing is gained by hurrying it.
    pub fn spend(&mut self, requests: u32, began: Duration, is_waiting: bool) -> Duration {
        let credit = if is_waiting { CREDIT } else { Duration::ZERO };
        let cost = Duration::from_secs_f64(f64::from(requests) / REQUESTS_PER_SECOND);
        let paid_until = self.paid_until.max(began.saturating_sub(credit)) + cost;
        self.paid_until = paid_until.min(began + LONGEST_ROUND);
        self.paid_until.max(began + SHORTEST_ROUND)
    }

    /// For a round that is not part of the waiting: forgets any debt.
    pub fn forgive(&mut self, began: Duration) -> Duration {
        self.paid_until = self.paid_until.min(began);
        began + SHORTEST_ROUND
    }
}
