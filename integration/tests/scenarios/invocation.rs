//! Events that come twice, without CloudFormation, or from SAM local.

use std::time::Duration;

use anyhow::{bail, ensure};
use sandbox::{Gate, Lambda, Outcome, Result, Scenario};
use serde_json::{Value, json};

use crate::common::{LATE, arrive, dead_end, late_check, mentions};

const INVOCATION: Duration = Duration::from_secs(9);

async fn returned(lambda: &Lambda, payload: Value) -> Result<Value> {
    match lambda.invoke(payload).outcome().await? {
        Outcome::Returned(result) => Ok(result),
        other => bail!("expected a result: {other:?}\n{}", lambda.log().text()),
    }
}

async fn function_error(lambda: &Lambda, payload: Value) -> Result<String> {
    match lambda.invoke(payload).outcome().await? {
        Outcome::FunctionError(error) => Ok(error["errorMessage"].to_string()),
        other => bail!("expected a function error: {other:?}\n{}", lambda.log().text()),
    }
}

#[tokio::test]
async fn an_event_that_comes_again_gets_the_same_answer() -> Result<()> {
    let scenario = Scenario::new("duplicate").await?;
    let first = scenario.gate([late_check(&scenario)]).start()?;
    first.reports(LATE).await?;

    Gate::send(&first.lambda, first.event.clone());
    arrive(&scenario).await?;
    first.lambda.idle().await?;
    Gate::send(&first.lambda, first.event.clone()).lambda.idle().await?;

    let replies = first.event.replies()?;
    assert_eq!(replies.len(), 3, "{replies:#?}");
    // A second id would make CloudFormation delete the first.
    let id = &replies[0].physical_id;
    assert!(
        replies.iter().all(|it| it.status == "SUCCESS" && it.physical_id == *id),
        "{replies:#?}"
    );
    Ok(())
}

#[tokio::test]
async fn a_direct_invocation_waits_and_returns_the_report() -> Result<()> {
    let scenario = Scenario::new("direct").await?;
    let lambda = scenario.lambda().deploy()?;
    // As Terraform's jsonencode writes it.
    let check = json!({"type": "service_account", "namespace": scenario.namespace, "name": "late", "token_secret": null});
    let properties =
        json!({"cluster_name": "prod", "checks": [check], "stable_for": 1, "region": ""});

    let (report, ()) = tokio::try_join!(returned(&lambda, properties), async {
        lambda.log().wait_for(LATE).await?;
        ensure!(lambda.invocations()[0].outcome_now().is_none(), "it did not wait");
        arrive(&scenario).await
    })?;

    assert_eq!((&report["Ready"], &report["Evidence"]), (&json!(true), &json!("proven")));
    assert_eq!(report["Checks"][0]["State"], "ready", "{report}");
    Ok(())
}

#[tokio::test]
async fn a_direct_invocation_that_is_not_ready_is_a_function_error_before_its_deadline()
-> Result<()> {
    let scenario = Scenario::new("direct-late").await?;
    let lambda = scenario.lambda().timeout(INVOCATION).deploy()?;

    let error =
        function_error(&lambda, scenario.gate([late_check(&scenario)]).properties()).await?;

    assert!(scenario.aws.calls_to("lambda:InvokeFunction").is_empty());
    mentions(&error, &[LATE, "not ready"])
}

#[tokio::test]
async fn a_direct_invocation_with_bad_input_is_a_function_error() -> Result<()> {
    let scenario = Scenario::new("direct-bad").await?;
    let lambda = scenario.lambda().deploy()?;
    let spec = || scenario.gate([late_check(&scenario)]);

    for (payload, cause) in [
        (spec().with("Timeuot", 5).properties(), "Timeout"),
        (spec().without("ClusterName").properties(), "ClusterName"),
        (json!({}), "Checks"),
        (json!([1]), "Checks"),
        (Value::Null, "Checks"),
    ] {
        mentions(&function_error(&lambda, payload).await?, &[cause])?;
    }
    Ok(())
}

#[tokio::test]
async fn under_sam_local_the_reply_is_the_result_even_if_nobody_takes_it() -> Result<()> {
    let scenario = Scenario::new("sam-local").await?;
    let lambda = scenario.lambda().env("AWS_SAM_LOCAL", "true").deploy()?;
    arrive(&scenario).await?;
    let (properties, nobody) = (scenario.gate([late_check(&scenario)]).properties(), dead_end()?);
    let mut event = scenario.stack.event("Create", &scenario.aws.stack_id(), "Gate", &properties);
    event.payload["ResponseURL"] = format!("http://{}/reply", nobody.address()).into();

    let result = returned(&lambda, event.payload).await?;

    assert_eq!(
        (&result["Status"], &result["Data"]["Evidence"]),
        (&json!("SUCCESS"), &json!("proven"))
    );
    Ok(())
}

#[tokio::test]
async fn under_sam_local_the_function_never_invokes_itself() -> Result<()> {
    let scenario = Scenario::new("sam-local-late").await?;
    let lambda = scenario.lambda().env("AWS_SAM_LOCAL", "true").timeout(INVOCATION).deploy()?;

    let reply =
        scenario.gate([late_check(&scenario)]).on(&lambda).start()?.fails_with(LATE).await?;

    let result = Outcome::Returned(serde_json::from_str(&reply.body)?);
    assert_eq!(lambda.invocations()[0].outcome().await?, result);
    assert!(scenario.aws.calls_to("lambda:InvokeFunction").is_empty());
    Ok(())
}
