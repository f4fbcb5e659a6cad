//! What a test scripts, and what it can ask afterwards.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::time::Instant;

use crate::operator::{Operator, State};
use crate::script::Script;
use model::Cause;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    /// Every request gets this status.
    Status(u16),
    /// No request is ever answered.
    Silent,
    /// The cluster cannot be found, for this cause.
    Lost(Cause),
    Panics,
}

/// Each is the chance that it befalls a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub throttled: f64,
    pub stalled: f64,
    pub dropped: f64,
    /// A watch that is accepted, and tells of nothing.
    pub stale_watch: f64,
}

#[derive(Debug)]
pub struct Simulation {
    pub operators: Vec<Operator>,
    /// The API servers behind the cluster's address.
    pub servers: Script<Vec<usize>>,
    pub outages: Script<Option<Outage>>,
    pub faults: Faults,
    pub latency: Duration,
    pub may_watch: bool,
    pub may_probe: bool,
    /// Deployments may be read in all namespaces at once, so that one watch can serve many checks.
    pub may_list_everywhere: bool,
    pub origin: Instant,
    pub(super) record: Mutex<Record>,
}

#[derive(Debug)]
pub(super) struct Record {
    pub random: StdRng,
    pub requests: Vec<(f64, String)>,
    /// From when to when a request was held up.
    pub delays: Vec<(f64, f64)>,
    /// The calls to webhooks, by server, webhook and code.
    pub calls: HashMap<(usize, String, u16), u32>,
}

impl Simulation {
    /// One operator for each script, and two API servers that nothing befalls.
    pub fn new(scripts: impl IntoIterator<Item = Vec<(f64, State)>>) -> Self {
        let operator = |(index, script)| Operator::new(format!("op{index}"), Script(script));
        let (requests, delays, calls) = Default::default();
        Self {
            operators: scripts.into_iter().enumerate().map(operator).collect(),
            servers: Script::always(vec![0, 1]),
            outages: Script::always(None),
            faults: Faults::default(),
            latency: Duration::from_millis(2),
            may_watch: true,
            may_probe: true,
            may_list_everywhere: true,
            origin: Instant::now(),
            record: Mutex::new(Record {
                random: StdRng::seed_from_u64(0),
                requests,
                delays,
                calls,
            }),
        }
    }

    pub fn seed(&self, seed: u64) {
        self.record.lock().random = StdRng::seed_from_u64(seed);
    }

    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    /// The method and target of each request that was sent in this time.
    pub fn requests(&self, start: f64, end: f64) -> Vec<String> {
        let record = self.record.lock();
        let sent = record.requests.iter().filter(|(at, _)| (start..end).contains(at));
        sent.map(|(_, request)| request.clone()).collect()
    }

    /// The earliest that a pass which ended at `end` began, if it takes `length` when not held up.
    pub fn start_of_pass(&self, end: f64, length: f64) -> f64 {
        let record = self.record.lock();
        let delays = record.delays.iter().rev().filter(|(from, _)| *from < end);
        delays.fold(
            end - length,
            |start, (from, to)| if *to >= start { start.min(from - length) } else { start },
        )
    }

    /// Whether any request was held up or lost in this time.
    pub fn was_delayed(&self, start: f64, end: f64) -> bool {
        self.record.lock().delays.iter().any(|(from, to)| *from <= end && *to >= start)
    }

    pub(super) fn befalls(&self, chance: f64) -> bool {
        self.record.lock().random.random_bool(chance)
    }

    pub(super) fn note_delay(&self, seconds: f64) {
        let now = self.now();
        self.record.lock().delays.push((now, now + seconds));
    }
}
