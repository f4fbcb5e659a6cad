//! The whole lifecycle on paused time, in a world that is scripted to go wrong.

mod case;
mod oracle;
mod seeded;
mod world;

use proptest::prelude::*;
use serde_json::{Value, json};

use self::world::{Fault, World};
use super::event::Event;
use super::reply::{self, Answer};
use model::Evidence;
use simulation::State::{Healthy, NoEndpoints, Rolling};
use simulation::{Outage, Script, Simulation, State};

fn world(script: &[(f64, State)]) -> World {
    World::new(Simulation::new([script.to_vec()]))
}

fn panicking() -> World {
    let mut cluster = Simulation::new([vec![(0.0, Healthy)]]);
    cluster.outages = Script::always(Some(Outage::Panics));
    World::new(cluster)
}

#[tokio::test(start_paused = true)]
async fn best_effort_excuses_a_panic() {
    let world = panicking();
    let (_, reply) = world.only_reply(&world.event("Create", json!({"BestEffort": "true"}))).await;
    assert_eq!(reply["Data"]["Evidence"], "skipped");
    assert!(reply["Data"]["Summary"].as_str().unwrap().contains("panicked"), "{reply}");
}

#[tokio::test(start_paused = true)]
async fn the_longest_wait_keeps_its_first_deadline_across_invocations() {
    let world = world(&[(0.0, NoEndpoints)]);
    let (at, reply) = world.only_reply(&world.event("Create", json!({"Timeout": "55m"}))).await;
    assert_eq!((at.round(), world.invocations.get()), (3_300.0, 4));
    assert!(
        reply["Reason"]
            .as_str()
            .unwrap()
            .starts_with("Webhook op0/webhook not ready after 55m: Service op0/webhook has no")
    );
}

#[tokio::test(start_paused = true)]
async fn a_grace_period_longer_than_an_invocation_still_ends() {
    let mut world = world(&[(0.0, Rolling)]);
    world.function_timeout = 45;
    let (at, reply) = world.only_reply(&world.event("Create", json!({}))).await;
    assert!((120.0..125.0).contains(&at), "{at}");
    assert_eq!(reply["Data"]["Evidence"], "observed");
}

#[tokio::test(start_paused = true)]
async fn a_hold_longer_than_an_invocation_still_ends() {
    let mut world = world(&[(0.0, Healthy)]);
    world.function_timeout = 45;
    let (at, reply) = world.only_reply(&world.event("Create", json!({"StableFor": "100s"}))).await;
    assert_eq!((at.round(), &reply["Data"]["Evidence"]), (100.0, &json!("proven")));
}

#[tokio::test(start_paused = true)]
async fn a_rollout_that_begins_between_invocations_has_its_own_grace_period() {
    let mut world = world(&[(0.0, Rolling), (30.1, Rolling)]);
    world.function_timeout = 45;
    let (at, _) = world.only_reply(&world.event("Create", json!({}))).await;
    assert!((150.0..155.0).contains(&at), "{at}");
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_is_handed_over_belongs_to_its_subject() {
    let (new_configuration, new_template) = (State::Unregistered, Rolling);
    for (change, is_resource) in
        [(new_configuration, false), (new_template, false), (new_template, true)]
    {
        let mut world = world(&[(0.0, Healthy), (32.0, change), (33.0, Healthy)]);
        (world.function_timeout, world.queue_delay) = (45, std::time::Duration::from_secs(5));
        let checks = is_resource.then(|| [world.cluster.operators[0].deployment_check()]);
        let (at, _) = world
            .only_reply(&world.event("Create", json!({"StableFor": "40s", "Checks": checks})))
            .await;
        assert!((75.0..76.0).contains(&at), "{change:?} {is_resource}: {at}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_that_arrives_after_the_deadline_takes_one_look() {
    for (later, status) in [(Healthy, "SUCCESS"), (NoEndpoints, "FAILED")] {
        let mut world = world(&[(0.0, NoEndpoints), (50.0, later)]);
        (world.function_timeout, world.queue_delay) = (45, std::time::Duration::from_secs(40));
        let (at, reply) = world.only_reply(&world.event("Create", json!({"Timeout": "1m"}))).await;
        assert!(reply["Status"] == status && at < 73.0, "{at} {reply}");
    }
}

#[tokio::test(start_paused = true)]
async fn two_invocations_that_a_lost_answer_leaves_keep_one_deadline() {
    for (heals_at, status) in [(50.0, "SUCCESS"), (500.0, "FAILED")] {
        let mut world = world(&[(0.0, NoEndpoints), (heals_at, Healthy)]);
        world.function_timeout = 45;
        world.invoke_faults.replace(vec![Fault::LostAnswer]);
        let replies = world.replies(&world.event("Create", json!({"Timeout": "55s"}))).await;
        let agree = replies.iter().all(|reply| reply.body["Status"] == status && reply.at < 56.0);
        assert!(replies.len() == 2 && agree, "{replies:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_chain_ends_before_lambda_would_cut_it() {
    let mut world = world(&[(0.0, NoEndpoints)]);
    world.function_timeout = 15;
    let (_, reply) = world.only_reply(&world.event("Create", json!({}))).await;
    assert_eq!(world.invocations.get(), 15);
    assert!(
        reply["Reason"].as_str().unwrap().contains("Raise the function's own timeout"),
        "{reply}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollback_waits_two_minutes_and_then_succeeds() {
    let mut world = world(&[(0.0, NoEndpoints)]);
    world.stack_status = "UPDATE_ROLLBACK_IN_PROGRESS";
    world.stack_faults.replace(vec![Fault::Throttle, Fault::Hang]);
    let (at, reply) = world.only_reply(&world.event("Update", json!({}))).await;
    assert_eq!(
        (at.round(), &reply["Status"], &reply["Data"]["Evidence"]),
        (120.0, &json!("SUCCESS"), &json!("skipped"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_a_create_with_its_cause_and_never_a_delete() {
    let world = panicking();
    let (_, reply) = world.only_reply(&world.event("Create", json!({}))).await;
    assert_eq!(reply["Status"], "FAILED");
    assert!(reply["Reason"].as_str().unwrap().contains("a scripted panic"));

    let world = panicking();
    let (_, reply) =
        world.only_reply(&world.event("Delete", json!({"DeleteChecks": world.checks()}))).await;
    assert_eq!(reply["Status"], "SUCCESS");
}

#[tokio::test(start_paused = true)]
async fn properties_too_deep_for_the_decoder_still_get_a_reply() {
    let world = world(&[(0.0, Healthy)]);
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let event = world.event("Create", json!({"Trigger": "here"})).replace("\"here\"", &nested);
    let (_, reply) = world.only_reply(&event).await;
    assert!(reply["Reason"].as_str().unwrap().contains("limit of 64"), "{reply}");
}

proptest! {
    #[test]
    fn every_reply_fits_with_its_cause_first(
        unit in "(?s).{1,40}|[\"\\\\\\x00-\\x1f]{1,40}",
        repeats in 1..400_usize,
        logs in "(?s).{0,512}",
        logical_id in "[A-Za-z0-9]{1,255}",
        physical_id in "[!-~]{0,512}",
        is_success: bool,
    ) {
        let text = unit.repeat(repeats);
        let stack_id = format!("arn:aws-us-gov:cloudformation:us-gov-west-1:111122223333:stack/{}/id", "s".repeat(128));
        let event = json!({
            "RequestType": "Update", "StackId": stack_id, "RequestId": "r",
            "LogicalResourceId": logical_id, "PhysicalResourceId": physical_id,
        }).to_string();
        let answer = match is_success {
            true => Answer::Success { evidence: Evidence::Observed, waited_seconds: 3_300, summary: text.clone(), outputs: Default::default() },
            false => Answer::Failed { cause: text.clone(), footer: format!("Logs: {logs}") },
        };

        let reply = reply::build(&Event::read(&event).unwrap(), &answer);

        prop_assert!(reply.to_string().len() <= reply::MAX_BYTES);
        prop_assert_eq!(&reply["StackId"], &Value::from(stack_id));
        prop_assert_ne!(&reply["PhysicalResourceId"], "");
        let shown = reply.get("Reason").unwrap_or(&reply["Data"]["Summary"]).as_str().unwrap();
        prop_assert!(shown.starts_with(&text[..text.floor_char_boundary(150)]), "{}", shown);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_expression_gets_one_reply_in_time(text in simulation::expressions()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build();
        let (at, reply) = runtime.unwrap().block_on(async {
            let world = world(&[(0.0, Healthy)]);
            let mut check = world.cluster.operators[0].manifest_check(1);
            check["Expect"] = text.into();
            world.only_reply(&world.event("Create", json!({"Checks": [check], "Timeout": "3s"}))).await
        });
        let reason = reply["Reason"].as_str().unwrap_or("[opened]");
        let endings = ["Checks[0].Expect: ", "[expression-error]", "[not-mutated]", "[opened]"];
        prop_assert!(at < 4.0 && endings.iter().any(|it| reason.contains(it)), "{at} {reply}");
    }
}
