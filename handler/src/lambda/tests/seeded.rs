//! Random events, faults and timings, through the real checks, scheduler and client. Whatever the
//! mix, the gate never opens early, and each request gets one reply.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use serde_json::Value;

use super::case::Case;
use super::world::{Fault, Reply};
use crate::lambda::limits::less_margin;
use crate::simulation::{Operator, State};

/// `SEEDS=10000` runs more, and `FIRST_SEED=7 SEEDS=1` runs one again.
const USUAL_SEEDS: u64 = 300;
/// A pass is a chain of reads and probes. None is longer than this many round trips.
const ROUND_TRIPS_IN_A_PASS: f64 = 40.0;
const GRACE: f64 = 120.0;
/// For the hold, a stale watch, and the retries that a flap calls for.
const TIME_TO_OPEN: f64 = 30.0;

#[test]
fn every_request_gets_one_true_reply_in_time() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count) = (setting("FIRST_SEED", 0), setting("SEEDS", USUAL_SEEDS));
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut tally = BTreeMap::<&str, u64>::new();
    std::thread::scope(|scope| {
        let share = |thread| (first..first + count).skip(thread).step_by(threads).flat_map(play);
        let shares = (0..threads).map(|thread| scope.spawn(move || Vec::from_iter(share(thread))));
        let shares: Vec<_> = shares.collect();
        shares
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .for_each(|it| *tally.entry(it).or_default() += 1);
    });
    println!("{count} seeds: {tally:?}");
    let is_varied = tally.len() == 7 && tally.values().all(|&times| times >= count / 200);
    assert!(count < USUAL_SEEDS || is_varied, "too narrow a mix: {tally:?}");
}

/// Otherwise the seed that a failure prints would be no help.
#[test]
fn a_seed_plays_the_same_way_each_time() {
    let requests = |seed| {
        on_paused_time(async {
            let Case { world, request_type, properties, .. } = &Case::new(seed);
            world.replies(&world.event(request_type, properties.clone())).await;
            world.cluster.requests(0.0, f64::MAX)
        })
    };
    for seed in 0..30 {
        assert!(
            requests(seed) == requests(seed),
            "seed {seed} sent other requests the second time"
        );
    }
}

fn on_paused_time<T>(story: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(story)
}

/// Gives what came to pass.
fn play(seed: u64) -> Vec<&'static str> {
    on_paused_time(async {
        let case = Case::new(seed);
        let Case { world, request_type, properties, .. } = &case;
        let is_known_rollback =
            world.stack_faults.borrow().is_empty() && world.stack_status.contains("ROLLBACK");
        let must_open = case.must_open();
        let story = format!(
            "seed {seed}: {request_type} {properties} in {}s with {:?}\n{:?}",
            world.function_timeout, world.invoke_faults, world.cluster
        );

        let replies = world.replies(&world.event(request_type, properties.clone())).await;

        let story = format!("{story}\n{replies:?}");
        let [reply] = &replies[..] else { panic!("not exactly one reply: {story}") };
        let outcomes = ["proven", "observed", "skipped"];
        let outcome = outcomes
            .into_iter()
            .find(|it| reply.body["Data"]["Evidence"] == *it)
            .unwrap_or("failed");
        let is_open = matches!(outcome, "proven" | "observed");
        // Lambda takes a minute to run an event again, whatever ServiceTimeout says.
        let was_run_again = world.function_errors.get() > 0;
        let is_right = match *request_type {
            "Create" => outcome != "skipped",
            "Update" if is_known_rollback => outcome != "failed" && reply.decided_at < 145.0,
            "Update" => outcome != "skipped" || world.stack_status.contains("ROLLBACK"),
            _ => outcome != "failed",
        };
        assert!(is_right, "the wrong kind of reply: {story}");
        assert!(was_run_again || reply.at < case.service_timeout, "a late reply: {story}");
        assert!(case.is_valid || !is_open, "bad input passed: {story}");
        assert!(outcome != "observed" || properties["RequireProof"] != "true", "no proof: {story}");
        assert!(is_open || !must_open, "a sound cluster did not open: {story}");
        for (operator, check) in
            world.cluster.operators.iter().zip(crate::rules::items(&properties["Checks"]))
        {
            assert!(
                !is_open || case.was_ready(operator, check, reply),
                "early for {}: {story}",
                operator.name
            );
        }
        let events = [
            (true, outcome),
            (world.invocations.get() > 1, "handed over"),
            (was_run_again, "run again"),
            (must_open, "had to open"),
        ];
        events
            .into_iter()
            .filter_map(|(has_happened, event)| has_happened.then_some(event))
            .collect()
    })
}

impl Case {
    fn deadline(&self) -> f64 {
        self.timeout.min(less_margin(Duration::from_secs_f64(self.service_timeout)).as_secs_f64())
    }

    fn hold(&self) -> f64 {
        match self.properties["StableFor"].as_str() {
            Some("5s") => 5.0,
            Some("") if self.request_type != "Delete" => 2.0,
            _ => 0.0,
        }
    }

    /// Everything healed long before the deadline, and nothing stands in the way of a hand-over.
    fn must_open(&self) -> bool {
        let (world, cluster) = (&self.world, &self.world.cluster);
        let endings = cluster.operators.iter().map(|operator| operator.script.last());
        let calm_from = endings.clone().map(|(at, _)| *at).fold(cluster.outages.last().0, f64::max);
        let faults = cluster.faults;
        self.is_valid
            && self.request_type == "Create"
            && endings.clone().all(|(_, state)| *state == State::Healthy)
            && cluster.outages.last().1.is_none()
            && calm_from.max(cluster.servers.last().0) + TIME_TO_OPEN < self.deadline()
            && faults.stalled == 0.0
            && faults.throttled < 0.01
            && faults.dropped < 0.01
            && world.function_timeout >= 30
            && world.invoke_faults.borrow().iter().all(|fault| *fault == Fault::LateAnswer)
    }

    /// Whether the script had it ready in the last pass, and for the first time a hold before.
    fn was_ready(&self, operator: &Operator, check: &Value, reply: &Reply) -> bool {
        let (cluster, end) = (&self.world.cluster, reply.decided_at);
        let start =
            cluster.start_of_pass(end, ROUND_TRIPS_IN_A_PASS * cluster.latency.as_secs_f64());
        let is_observed = reply.body["Data"]["Evidence"] == "observed";
        let is_outlasted =
            |since: f64| is_observed && end >= since + GRACE.min((self.deadline() - since) / 2.0);
        // Only without a hold may a server be missed, and only one that has joined.
        let servers = cluster.servers.during(if self.hold() > 0.0 { start } else { 0.0 }, end);
        let is_ready = |&(since, state): &(f64, State)| match state {
            State::Healthy => true,
            State::Rolling => is_outlasted(since),
            State::Unregistered => check["Type"] == "Manifest",
            State::RefusedFrom(server) if servers.iter().any(|(_, all)| !all.contains(&server)) => {
                true
            }
            // The next step would succeed without it, and the user did not name it.
            _ => operator.fails_open && check["Type"] == "Manifest" && is_observed,
        };
        let is_broken = |(_, state): &(f64, State)| {
            matches!(state, State::NoEndpoints | State::Refused | State::Blocked)
        };
        let has_held =
            operator.fails_open || !operator.script.until(end - self.hold()).iter().all(is_broken);
        let states = operator.script.during(start, end);
        // A pass is not one instant. With no hold, it can read the status just before a rollout
        // begins, and probe just after the fault before that has ended.
        let straddles = |pair: &[(f64, State)]| {
            matches!(pair[0].1, State::Refused | State::RefusedFrom(_) | State::Blocked)
                && pair[1].1 == State::Rolling
        };
        has_held
            && (states.iter().any(is_ready)
                || self.hold() == 0.0 && states.windows(2).any(straddles))
    }
}
