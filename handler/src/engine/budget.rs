//! The one limit on what a shut gate asks again. First looks, changes and the opening are free.

use std::time::Duration;

use tokio::time::Instant;

use super::clock::Clock;
use crate::timing::Rate;

/// 8.3 requests a second, which leaves room under 10 for the census.
const COST_OF_A_REQUEST: Duration = Duration::from_millis(120);
/// Most faults heal in this time. After it, the rate is halved.
const FIRST_MINUTE: Duration = Duration::from_secs(60);
const BURST: Duration = Duration::from_millis(250);
/// One costly retry must not leave the gate blind for long.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Budget {
    rate: Rate,
    clock: Clock,
}

impl Budget {
    pub fn new(clock: Clock) -> Self {
        Self { rate: Rate::with_burst(BURST), clock }
    }

    pub fn available_at(&self) -> Instant {
        self.rate.available_at()
    }

    pub fn spend(&mut self, requests: u32) {
        let price = if self.clock.elapsed() < FIRST_MINUTE { 1 } else { 2 };
        self.rate.charge(COST_OF_A_REQUEST * price * requests);
        let debt = self.available_at().saturating_duration_since(Instant::now());
        self.rate.refund(debt.saturating_sub(LONGEST_PAUSE));
    }
}
