//! `Irsa`, and the cases in which one kind of identity gets in the way of the other.

use anyhow::ensure;
use sandbox::cluster::{pod, pod_env};
use sandbox::operator::patched;
use sandbox::{Answer, Irsa, Result, Scenario};
use serde_json::{Value, json};

use super::stage::*;
use crate::races::{ACCOUNT, associate, each, only_dry_runs, pod_identity_check};

fn irsa_check(scenario: &Scenario, role: Option<&str>) -> Value {
    json!({"Type": "Irsa", "Namespace": scenario.namespace, "ServiceAccount": ACCOUNT, "RoleArn": role})
}

async fn one_cache_is_behind((old_role, finding): (Option<&str>, &str)) -> Result<()> {
    let scenario = Scenario::new("irsa-cache").await?;
    let role = scenario.aws.role_arn(ACCOUNT);
    scenario.service_account(ACCOUNT, Some(&role)).await?;
    let cache =
        |irsa| scenario.identity_webhook.replica(1).set_irsa(&scenario.namespace, ACCOUNT, irsa);
    cache(old_role.map_or(Irsa::Missing, |old| Irsa::Stale(scenario.aws.role_arn(old))));

    shut_until(&scenario, irsa_check(&scenario, None), finding, async || {
        cache(Irsa::Current);
        Ok(())
    })
    .await?;
    for pod in scenario.pods_on_every_replica(ACCOUNT).await? {
        ensure!(pod_env(&pod, "AWS_ROLE_ARN") == Some(&role), "not this role: {pod}");
    }
    only_dry_runs(&scenario)
}

each!(cache, one_cache_is_behind, {
    lacks_the_account: (None, "not-injected"),
    has_the_old_role: (Some("previous"), "not-injected"),
});

#[tokio::test]
async fn waits_for_the_account_then_its_annotation_then_the_right_role() -> Result<()> {
    let scenario = Scenario::new("irsa").await?;
    let role = scenario.aws.role_arn(ACCOUNT);

    let gate = scenario.gate([irsa_check(&scenario, Some(&role))]).start()?;
    held_by(&gate, "account-missing").await?;
    scenario.service_account(ACCOUNT, None).await?;
    held_by(&gate, "annotation-missing").await?;
    scenario.service_account(ACCOUNT, Some(&format!("{role}-old"))).await?;
    held_by(&gate, "wrong-role").await?;

    scenario.service_account(ACCOUNT, Some(&role)).await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn an_association_overrides_the_annotation() -> Result<()> {
    let scenario = Scenario::new("irsa-overridden").await?;
    scenario.service_account(ACCOUNT, Some(&scenario.aws.role_arn(ACCOUNT))).await?;
    associate(&scenario);

    shut_until(&scenario, irsa_check(&scenario, None), "pod-identity-instead", async || {
        scenario.aws.dissociate(&scenario.namespace, ACCOUNT);
        scenario.identity_webhook.forget(&scenario.namespace, ACCOUNT);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn on_fargate_pod_identity_fails_at_once_and_irsa_works() -> Result<()> {
    let scenario = Scenario::new("fargate").await?;
    scenario.service_account(ACCOUNT, Some(&scenario.aws.role_arn(ACCOUNT))).await?;
    let schedule =
        json!([{"op": "add", "path": "/spec/schedulerName", "value": "fargate-scheduler"}]);
    let _profile = scenario
        .operator("fargate")
        .mutating()
        .answer(Answer::with(move |_| patched(schedule.clone())))
        .rules(rules("CREATE", "", &["pods"]))
        .sample(pod("app", "default"))
        .install()
        .await?;

    proven(&scenario, [irsa_check(&scenario, None)]).await?;
    associate(&scenario);
    scenario.gate([pod_identity_check(&scenario)]).start()?.fails_with("fargate").await.map(drop)
}
