//! Random events, faults and timings. Whatever the mix, the four promises hold.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::world::{self, Fault, World};
use crate::model::{Cause, Patience};
use crate::wait::scripted::{Script, State};

const SEEDS: u64 = 500;
const PASSING: [Fault; 4] = [Fault::Throttle, Fault::ServerError, Fault::Reset, Fault::Hang];
/// Scripts hold each state at least this long, so that it outlasts a round of looks.
const SHORTEST_SPELL: f64 = 1.0;

struct Case {
    world: World,
    request_type: &'static str,
    properties: Value,
    service_timeout: f64,
    is_valid: bool,
}

fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(random).unwrap()
}

fn script(random: &mut StdRng) -> Script {
    let troubles = [
        State::Broken(Cause::NoEndpoints),
        State::Broken(Cause::NotInjected),
        State::Broken(Cause::Unauthorized),
        State::Broken(Cause::ApiUnavailable),
        State::Broken(Cause::AwsUnavailable),
        State::Doubted(Cause::RolloutUnfinished, Patience::Grace),
        State::Doubted(Cause::ProbeForbidden, Patience::Access),
        State::Hangs,
        State::Proven,
    ];
    let (mut at, mut script) = (0.0, Script::new());
    for _ in 0..random.random_range(0..5) {
        script.push((at, pick(random, &troubles)));
        at += SHORTEST_SPELL + pick(random, &[2.0, 20.0, 400.0]) * random.random::<f64>();
    }
    let ending = match random.random_range(0..24) {
        0 => State::Panics,
        1 => State::Broken(Cause::JobFailed),
        2..5 => pick(random, &troubles),
        _ => State::Proven,
    };
    script.push((at, ending));
    script
}

fn faults(random: &mut StdRng, may_be_denied: bool) -> Vec<Fault> {
    let mut faults: Vec<_> =
        (0..pick(random, &[0, 0, 1, 2])).map(|_| pick(random, &PASSING)).collect();
    faults.extend((may_be_denied && random.random_bool(0.2)).then_some(Fault::Denied));
    faults
}

fn case(random: &mut StdRng) -> Case {
    let checks = random.random_range(1..4);
    let mut world = World::new((0..checks).map(|_| script(random)).collect());
    world.function_timeout = pick(random, &[10, 60, 300, 900]);
    world.queue_delay = Duration::from_millis(pick(random, &[20, 1_000]));
    world.cluster.latency = Duration::from_millis(pick(random, &[5, 200]));
    world.cluster.requests_per_look = pick(random, &[8, 40]);
    world.stack_status = pick(random, &["UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"]);
    world.stack_faults.replace(faults(random, true));
    world.invoke_faults.replace(faults(random, true));
    world.reply_faults.replace(faults(random, false));

    let service_timeout = pick(random, &[None, Some(20), Some(120), Some(660)]);
    let is_valid = random.random_bool(0.9);
    let properties = json!({
        "Timeout": if is_valid { pick(random, &["15", "90s", "10m", "55m"]) } else { "soon" },
        "StableFor": pick(random, &["", "0", "5s"]),
        "RequireProof": pick(random, &["", "false", "true"]),
        "ServiceTimeout": service_timeout.map(|seconds| seconds.to_string()),
        "DeleteChecks": vec![world::check(); pick(random, &[0, checks])],
    });
    let request_type = pick(random, &["Create", "Update", "Delete"]);
    Case {
        world,
        request_type,
        properties,
        service_timeout: service_timeout.unwrap_or(3_600).into(),
        is_valid,
    }
}

#[tokio::test(start_paused = true)]
async fn every_request_gets_one_true_reply_in_time() {
    let mut outcomes = BTreeMap::<String, usize>::new();
    for seed in 0..SEEDS {
        let Case { world, request_type, properties, service_timeout, is_valid } =
            case(&mut StdRng::seed_from_u64(seed));
        let can_tell_rollback =
            world.stack_faults.borrow().is_empty() && world.stack_status.contains("ROLLBACK");
        let story = format!("seed {seed}: {request_type} {properties} {:?}", world.cluster.scripts);
        println!("{story}");

        let (at, reply) = world.only_reply(&world.event(request_type, properties.clone())).await;

        let outcome = reply["Data"]["Evidence"].as_str().unwrap_or("failed");
        let decided_at = world.decided_at.get().unwrap();
        assert!(at < service_timeout, "replied after {at}s");
        assert!(is_valid || matches!(outcome, "failed" | "skipped"));
        match request_type {
            "Create" => assert_ne!(outcome, "skipped"),
            "Update" if can_tell_rollback => {
                assert!(outcome != "failed" && decided_at < 122.0, "{reply}")
            }
            "Update" => assert!(outcome != "skipped" || world.stack_status.contains("ROLLBACK")),
            _ => assert_ne!(outcome, "failed"),
        }
        if matches!(outcome, "proven" | "observed") {
            assert!(outcome == "proven" || properties["RequireProof"] != "true");
            // A look takes time, so the truth is the state at which the last round began.
            let seen_at = decided_at - world.cluster.latency.as_secs_f64();
            for check in 0..world.cluster.scripts.len() {
                let state = world.cluster.state(check, seen_at);
                let is_ready = state == State::Proven
                    || (outcome == "observed" && matches!(state, State::Doubted(..)));
                assert!(is_ready, "{outcome} at {decided_at}s while check {check} was {state:?}");
            }
        }
        *outcomes.entry(outcome.to_owned()).or_default() += 1;
        *outcomes.entry("handed over".to_owned()).or_default() +=
            usize::from(world.invocations.get() > 1);
    }
    assert!(
        outcomes.len() == 5 && outcomes.values().all(|&count| count >= 5),
        "too narrow a mix: {outcomes:?}"
    );
}
