//! The one limit on load. It counts every request.
//!
//! Retries go at a steady rate. All else is paid for from a reserve, so that a sound cluster is
//! proven without delay, and goes at that rate too once a restless one has used the reserve up.
//! Only a hold's samples and its final pass run into debt.

use std::time::Duration;

use tokio::time::Instant;

use crate::clock::Clock;
use client::timing::Rate;

/// 8.3 requests a second, which leaves room under 10 for the census.
const COST_OF_A_REQUEST: Duration = Duration::from_millis(120);
/// Most faults heal in this time. After it, the rate is halved.
const FIRST_MINUTE: Duration = Duration::from_secs(60);
const BURST: Duration = Duration::from_millis(250);
/// One costly pass must not leave the gate blind for long.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The reserve is this many requests, and so many times what one look at everything takes.
const LEAST_RESERVE: u32 = 500;
const LOOKS_IN_RESERVE: u32 = 10;
/// A retry is paid for when it ends, and gives back what it drew meanwhile.
const NEARLY_SPENT: u32 = 100;

pub struct Budget {
    rate: Rate,
    clock: Clock,
    reserve: u32,
    left: u32,
    counted: u32,
}

impl Budget {
    pub fn new(clock: Clock) -> Self {
        Self { rate: Rate::with_burst(BURST), clock, reserve: 0, left: 0, counted: 0 }
    }

    pub fn available_at(&self) -> Instant {
        self.rate.available_at()
    }

    /// `sent` are all the requests so far, and `look` is what one look at everything takes.
    pub fn count(&mut self, sent: u32, look: u32) {
        let growth = (LEAST_RESERVE + LOOKS_IN_RESERVE * look).saturating_sub(self.reserve);
        (self.reserve, self.left) = (self.reserve + growth, self.left + growth);
        let new = sent.saturating_sub(std::mem::replace(&mut self.counted, sent));
        self.charge(new.saturating_sub(self.left));
        self.left = self.left.saturating_sub(new);
    }

    /// Pays for these at the rate, and not from the reserve.
    pub fn spend(&mut self, requests: u32) {
        self.charge(requests);
        self.left = self.reserve.min(self.left + requests);
    }

    /// Whether the reserve is used up.
    pub fn is_spent(&self) -> bool {
        self.left < NEARLY_SPENT.min(self.reserve)
    }

    pub fn is_overdrawn(&self) -> bool {
        self.is_spent() && self.available_at() > Instant::now()
    }

    fn charge(&mut self, requests: u32) {
        let price = if self.clock.elapsed() < FIRST_MINUTE { 1 } else { 2 };
        self.rate.charge(COST_OF_A_REQUEST * price * requests);
        let debt = self.available_at().saturating_duration_since(Instant::now());
        self.rate.refund(debt.saturating_sub(LONGEST_PAUSE));
    }
}
