//! The whole lifecycle on paused time, in a world that is scripted to go wrong.

mod seeded;
mod world;

use proptest::prelude::*;
use serde_json::{Value, json};

use self::world::{Fault, World};
use super::event::Event;
use super::reply::{self, Answer};
use crate::model::{Cause, Evidence, Patience};
use crate::wait::scripted::State;
use crate::wait::scripted::State::{Broken, Doubted, Panics, Proven};

const DOWN: State = Broken(Cause::NoEndpoints);

#[tokio::test(start_paused = true)]
async fn the_longest_wait_keeps_its_first_deadline_across_invocations() {
    let world = World::new(vec![vec![(0.0, DOWN)]]);
    let (at, reply) = world.only_reply(&world.event("Create", json!({"Timeout": "55m"}))).await;
    assert_eq!((at.round(), world.invocations.get()), (3_300.0, 4));
    assert!(
        reply["Reason"].as_str().unwrap().starts_with("Check 0 not ready after 55m: it is broken.")
    );
}

#[tokio::test(start_paused = true)]
async fn a_grace_period_longer_than_an_invocation_still_ends() {
    let mut world =
        World::new(vec![vec![(0.0, Doubted(Cause::RolloutUnfinished, Patience::Grace))]]);
    world.function_timeout = 45;
    let (at, reply) = world.only_reply(&world.event("Create", json!({}))).await;
    assert!((120.0..125.0).contains(&at), "{at}");
    assert_eq!(reply["Data"]["Evidence"], "observed");
}

#[tokio::test(start_paused = true)]
async fn the_chain_ends_before_lambda_would_cut_it() {
    let mut world = World::new(vec![vec![(0.0, DOWN)]]);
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
    let mut world = World::new(vec![vec![(0.0, DOWN)]]);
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
    let world = World::new(vec![vec![(0.0, Panics)]]);
    let (_, reply) = world.only_reply(&world.event("Create", json!({}))).await;
    assert_eq!(reply["Status"], "FAILED");
    assert!(reply["Reason"].as_str().unwrap().contains("a scripted panic"));

    let world = World::new(vec![vec![(0.0, Panics)]]);
    let (_, reply) =
        world.only_reply(&world.event("Delete", json!({"DeleteChecks": [world::check()]}))).await;
    assert_eq!(reply["Status"], "SUCCESS");
}

#[tokio::test(start_paused = true)]
async fn properties_too_deep_for_the_decoder_still_get_a_reply() {
    let world = World::new(vec![vec![(0.0, Proven)]]);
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
            true => Answer::Success { evidence: Evidence::Observed, waited_seconds: 3_300, summary: text.clone() },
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
