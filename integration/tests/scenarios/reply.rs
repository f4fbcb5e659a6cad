//! What CloudFormation gets back.

use sandbox::{Fault, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::races::each;

/// A check that is ready in every scenario.
pub fn ready_check(scenario: &Scenario) -> Value {
    json!({"Type": "ServiceAccount", "Namespace": scenario.namespace, "Name": "default"})
}

#[tokio::test]
async fn a_resource_keeps_its_id_and_its_data_keys_from_create_to_delete() -> Result<()> {
    let scenario = Scenario::new("lifecycle").await?;
    let operator = scenario.operator("widgets").install().await?;
    let lambda = scenario.lambda().deploy()?;
    let resource = |trigger: u32| {
        scenario.gate([operator.webhook_check()]).with("Trigger", trigger).on(&lambda)
    };

    let created = resource(1).start()?.opens_with("proven").await?;

    operator.break_with(WebhookFault::CaMismatch).await?;
    let update = resource(2).update(&created.physical_id, resource(1).properties()).start()?;
    update.waits_with("ca-mismatch").await?;
    operator.heal().await?;
    let updated = update.opens_with("proven").await?;

    operator.break_with(WebhookFault::NoEndpoints).await?;
    let deleted = resource(2).delete(&created.physical_id).start()?.opens().await?;

    assert_eq!([&updated.physical_id, &deleted.physical_id], [&created.physical_id; 2]);
    for reply in [&created, &updated] {
        let mut keys: Vec<_> = reply.data.as_object().unwrap().keys().collect();
        keys.sort();
        assert_eq!(keys, ["Evidence", "Summary", "WaitedSeconds"]);
    }
    assert!(
        updated.data["WaitedSeconds"].to_string().trim_matches('"').parse::<f64>()? >= 3.0,
        "{}",
        updated.body
    );
    Ok(())
}

#[tokio::test]
async fn a_failed_update_keeps_the_id_that_it_was_given() -> Result<()> {
    let scenario = Scenario::new("failed-update").await?;
    let nothing = json!({"Type": "Webhook", "Configuration": scenario.namespace});

    let gate =
        scenario.gate([nothing]).with("Timeout", "8s").update("an-older-id", json!({})).start()?;

    assert_eq!(gate.fails_with("webhook-not-registered").await?.physical_id, "an-older-id");
    Ok(())
}

#[tokio::test]
async fn delete_succeeds_with_any_properties_and_calls_nobody() -> Result<()> {
    let scenario = Scenario::new("delete").await?;
    scenario.aws.set_cluster_exists(false);
    let delete = || scenario.gate([ready_check(&scenario)]).delete("an-invented-id");

    for gate in [
        delete().start()?,
        delete().with_properties(json!({"Checks": "of an older version"})).start()?,
        delete().start_edited(|event| {
            drop(event.as_object_mut().unwrap().remove("ResourceProperties"))
        })?,
    ] {
        assert_eq!(gate.opens().await?.physical_id, "an-invented-id");
    }
    assert!(scenario.aws.calls().is_empty(), "{:#?}", scenario.aws.calls());
    Ok(())
}

#[tokio::test]
async fn bad_properties_fail_with_every_problem_and_the_nearest_name() -> Result<()> {
    let scenario = Scenario::new("bad-properties").await?;
    let misspelt = json!({"Type": "Webhok", "Configuration": "x"});

    let reason = scenario.gate([misspelt]).with("Timeout", "soon").start()?.fails().await?.reason;

    for phrase in ["Checks[0]", "Webhok", "Webhook", "Timeout"] {
        assert!(reason.contains(phrase), "{phrase} is not in: {reason}");
    }
    assert!(scenario.aws.calls().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_create_without_properties_fails_and_says_what_is_missing() -> Result<()> {
    let scenario = Scenario::new("no-properties").await?;

    let gate = scenario
        .gate([])
        .start_edited(|event| drop(event.as_object_mut().unwrap().remove("ResourceProperties")))?;

    let reason = gate.fails().await?.reason;
    assert!(reason.contains("Checks"), "{reason}");
    Ok(())
}

#[tokio::test]
async fn a_reason_that_grows_when_escaped_still_fits() -> Result<()> {
    let scenario = Scenario::new("long-reason").await?;
    let checks =
        (0..200).map(|index| json!({"Type": format!("{index}{}", "\"\\\u{1}é".repeat(20))}));

    // The reply URL refuses more than 4,096 bytes.
    let reply = scenario.gate(checks).start()?.fails().await?;

    assert!(reply.reason.contains("Checks[0]"), "{}", reply.reason);
    Ok(())
}

async fn retried(fault: Fault) -> Result<()> {
    let scenario = Scenario::new("retried-put").await?;
    scenario.stack.faults.inject_next(2, fault);

    scenario.gate([ready_check(&scenario)]).start()?.opens_with("proven").await?;

    assert_eq!(scenario.stack.faults.hits(), 2);
    Ok(())
}

each!(the_put_is_retried_after, retried, {
    throttling: Fault::Throttle,
    a_server_error: Fault::ServerError,
    a_reset: Fault::Reset,
});

#[tokio::test]
async fn the_clock_starts_when_the_request_was_sent() -> Result<()> {
    let scenario = Scenario::new("queued").await?;
    let queued = |check, seconds| {
        let gate = scenario.gate([check]).with("ServiceTimeout", 600).with("Timeout", "5m");
        gate.queued_for(std::time::Duration::from_secs(seconds)).start()
    };

    // With a clock of its own, it would reply five minutes from now.
    queued(crate::common::late_check(&scenario), 560)?.fails_with(crate::common::LATE).await?;
    let reply = queued(ready_check(&scenario), 560)?.opens_with("proven").await?;
    assert!(reply.data["WaitedSeconds"].as_str().unwrap().parse::<u64>()? >= 559, "{}", reply.body);
    // No request is this old, so it is a sample that somebody saved.
    queued(ready_check(&scenario), 86_400)?.opens_with("proven").await.map(drop)
}
