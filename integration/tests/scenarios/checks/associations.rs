//! `PodIdentity`: a changed role, Auto Mode and Fargate.

use anyhow::ensure;
use sandbox::cluster::pod;
use sandbox::operator::patched;
use sandbox::{Agent, Answer, Result, Scenario};
use serde_json::{Value, json};

use super::stage::*;
use crate::common::start_confined;
use crate::races::{ACCOUNT, associate, each, pod_identity_check};

#[tokio::test]
async fn a_changed_role_is_given_thirty_seconds() -> Result<()> {
    let scenario = Scenario::new("changed-role").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    let gate = || scenario.gate([pod_identity_check(&scenario)]);
    let new = start_confined(&scenario, gate()).await?;
    new.opens_with("proven").await?;
    ensure!(!new.log().contains("role-changed"), "a new association was waited for");

    let changed = jiff::Timestamp::now().as_second() - 15;
    scenario.aws.edit_association(&scenario.namespace, ACCOUNT, |association| {
        (association["createdAt"], association["modifiedAt"]) =
            ((changed - 3600).into(), changed.into());
    });
    let gate = gate().start()?;
    gate.reports("role-changed").await?;
    gate.opens_with("proven").await?;
    let age = jiff::Timestamp::now().as_second() - changed;
    ensure!(age >= 30, "it opened {age} s after the change");
    Ok(())
}

#[tokio::test]
async fn auto_mode_waits_for_an_agent_that_is_installed() -> Result<()> {
    let scenario = Scenario::exclusive("auto-mode").await?;
    scenario.aws.edit_cluster(|cluster| cluster["computeConfig"] = json!({"enabled": true}));
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    scenario.set_agent(Agent::NotReady).await?;

    let heal = || scenario.set_agent(Agent::Ready);
    observed_until(&scenario, pod_identity_check(&scenario), "no-agent", heal).await.map(drop)
}

/// A profile is a mutating webhook that hands the Pods that it selects to Fargate's scheduler.
async fn with_a_profile((selector, is_certain): (Value, bool)) -> Result<()> {
    let scenario = Scenario::new("fargate").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    let claim = json!([{"op": "add", "path": "/spec/schedulerName", "value": "fargate-scheduler"}]);
    let profile = scenario
        .operator("fargate")
        .mutating()
        .answer(Answer::with(move |_| patched(claim.clone())));
    let profile = profile
        .rules(rules("CREATE", "", &["pods"]))
        .webhook("objectSelector", json!({"matchLabels": selector}));
    let _profile = profile
        .sample(with(pod("app", ACCOUNT), json!({"metadata": {"labels": selector}})))
        .install()
        .await?;

    let gate = start_confined(&scenario, scenario.gate([pod_identity_check(&scenario)])).await?;
    if is_certain { gate.fails_with("fargate").await } else { gate.opens_with("proven").await }
        .map(drop)
}

each!(fargate, with_a_profile, {
    for_the_whole_namespace_fails_the_gate: (json!({}), true),
    for_the_probes_label_does_not: (json!({"app.kubernetes.io/managed-by": "eks-gate"}), false),
    for_another_label_does_not: (json!({"compute": "fargate"}), false),
});
