//! Somebody else's webhook times out and fails open, so that every dry run is slow and none fails.

use sandbox::cluster::pod;
use sandbox::{Link, Operator, Result, Scenario};
use serde_json::Value;

use super::stage::*;
use crate::common::{mentions, start_confined};
use crate::races::{ACCOUNT, associate, pod_identity_check};

async fn blocked<'a>(scenario: &'a Scenario, rules: Value, sample: Value) -> Result<Operator<'a>> {
    let other = scenario.operator("other").fail_open().webhook("timeoutSeconds", 10);
    let other = other.rules(rules).sample(sample).install().await?;
    other.backend.set_link(Link::Dropped);
    Ok(other)
}

#[tokio::test]
async fn a_manifest_is_observed_and_names_it() -> Result<()> {
    let scenario = Scenario::new("slow-manifest").await?;
    let other =
        blocked(&scenario, rules("CREATE", "", &["configmaps"]), core("ConfigMap", "a")).await?;
    let gate = |timeout| scenario.gate([other.manifest_check()]).with("Timeout", timeout);

    // The second has no time for a last round, and the third none for a first.
    let gates = [start_confined(&scenario, gate("60s")).await?, gate("36s").start()?];
    mentions(&gate("8s").start()?.fails_with("no-answer").await?.reason, &[&other.webhook_name()])?;
    for gate in gates {
        mentions(
            gate.opens_with("observed").await?.summary(),
            &[&other.webhook_name(), "[fails-open]"],
        )?;
    }
    other.backend.set_link(Link::Open);
    gate("60s").start()?.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn another_operator_is_still_proven() -> Result<()> {
    let scenario = Scenario::new("slow-operator").await?;
    let operator = scenario.operator("widgets").install().await?;
    let _other =
        blocked(&scenario, rules("CREATE", &operator.group(), &["widgets"]), operator.sample())
            .await?;
    let gate = |timeout| scenario.gate([operator.operator_check()]).with("Timeout", timeout);

    let (patient, hurried) = (start_confined(&scenario, gate("60s")).await?, gate("30s").start()?);
    mentions(hurried.opens_with("observed").await?.summary(), &["no time to repeat it"])?;
    patient.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn an_identity_is_still_proven() -> Result<()> {
    let scenario = Scenario::new("slow-identity").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    let _other = blocked(&scenario, rules("CREATE", "", &["pods"]), pod("app", ACCOUNT)).await?;

    let gate = scenario.gate([pod_identity_check(&scenario)]).with("Timeout", "60s");
    start_confined(&scenario, gate).await?.opens_with("proven").await.map(drop)
}
