//! Random events, faults and timings, through the real checks, scheduler and client. Whatever the
//! mix, the gate never opens early, and each request gets one reply.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use super::case::Case;

/// `SEEDS=10000` runs more, and `FIRST_SEED=7 SEEDS=1` runs one again.
const USUAL_SEEDS: u64 = 300;

#[test]
fn every_request_gets_one_true_reply_in_time() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count) = (setting("FIRST_SEED", 0), setting("SEEDS", USUAL_SEEDS));
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    // A long run goes on after a failure, so that it shows every seed that fails.
    let attempt = |seed| std::panic::catch_unwind(|| play(seed)).map_err(|_| seed);
    let played: Vec<_> = std::thread::scope(|scope| {
        let share = |thread| (first..first + count).skip(thread).step_by(threads).map(attempt);
        let shares = (0..threads).map(|thread| scope.spawn(move || Vec::from_iter(share(thread))));
        let shares: Vec<_> = shares.collect();
        shares.into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    let failed: Vec<_> = played.iter().filter_map(|it| it.as_ref().err()).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");

    let mut tally = BTreeMap::<&str, u64>::new();
    played.into_iter().flatten().flatten().for_each(|it| *tally.entry(it).or_default() += 1);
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
            "seed {seed}: {request_type} {properties} in {}s with {:?} {:?}\n{:?}",
            world.function_timeout, world.invoke_faults, world.reply_faults, world.cluster
        );

        let event = world.event(request_type, properties.clone());
        let replies = AssertUnwindSafe(world.replies(&event)).catch_unwind().await;
        let replies = replies.unwrap_or_else(|_| panic!("the world refused it: {story}"));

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
            "Update" if is_known_rollback => {
                outcome != "failed" && (was_run_again || reply.decided_at < 145.0)
            }
            _ if properties["BestEffort"] == "true" => outcome != "failed",
            "Create" => outcome != "skipped",
            "Update" => outcome != "skipped" || world.stack_status.contains("ROLLBACK"),
            _ => outcome != "failed",
        };
        assert!(is_right, "the wrong kind of reply: {story}");
        assert!(was_run_again || reply.at < case.service_timeout, "a late reply: {story}");
        assert!(case.is_valid || !is_open, "bad input passed: {story}");
        assert!(outcome != "observed" || properties["RequireProof"] != "true", "no proof: {story}");
        assert!(is_open || !must_open, "a sound cluster did not open: {story}");
        assert!(!must_open || case.was_prompt(reply), "a sound cluster opened late: {story}");
        for (operator, check) in
            world.cluster.operators.iter().zip(model::rules::items(&properties["Checks"]))
        {
            assert!(
                !is_open || case.was_ready(operator, check, reply),
                "early for {}: {story}",
                operator.name
            );
            assert!(
                !is_open || case.has_held(operator, check, reply),
                "{} broke within the hold: {story}",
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
