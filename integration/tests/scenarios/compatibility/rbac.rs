//! Stacks that were deployed with RBAC that has no `watch`.

use anyhow::ensure;
use sandbox::{Answer, Irsa, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use super::fixture;
use crate::checks::stage::{core, crd, rules, with};
use crate::common::{LATE, arrive, late_check, side_by_side};
use crate::least_privilege::every_kind_of_check;
use crate::races::IdentityFault::*;
use crate::races::{ACCOUNT, Access, each, identity_race, webhook_race};

async fn grant(scenario: &Scenario, name: &str) -> Result<()> {
    let text = fixture(scenario, &format!("rbac/{name}.yaml"))?;
    ensure!(!text.contains("watch"), "{name}.yaml has been brought up to date");
    scenario.grant_access(&serde_saphyr::from_multiple(&text)?).await
}

fn without_watch(name: &'static str) -> impl Access {
    async move |scenario: &Scenario, _: &Value| grant(scenario, name).await
}

#[tokio::test]
async fn every_kind_of_check_is_proven() -> Result<()> {
    let scenario = Scenario::new("old-rbac").await?;
    let operator = scenario.operator("widgets").conversion().api_service().install().await?;
    let checks = every_kind_of_check(&scenario, &operator).await?;
    grant(&scenario, "every-check").await?;

    scenario.gate(checks).start()?.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn the_ten_webhook_races_are_held() -> Result<()> {
    side_by_side(WebhookFault::ALL, async |fault| {
        webhook_race(fault, |it| it.operator_check(), without_watch("operator")).await
    })
    .await
}

#[tokio::test]
async fn the_association_races_are_held() -> Result<()> {
    side_by_side([NoAssociation, NotPropagated, HalfPropagated, IrsaInstead], async |fault| {
        identity_race(fault, without_watch("pod-identity")).await
    })
    .await
}

#[tokio::test]
async fn the_agent_race_is_held() -> Result<()> {
    identity_race(AgentNotReady, without_watch("pod-identity")).await
}

/// Under the fixture `rbac`: shut with `finding` until `heal`, then open with proof.
async fn is_held<T>(
    scenario: &Scenario,
    (check, rbac): (Value, &str),
    finding: &str,
    heal: impl AsyncFnOnce() -> Result<T>,
) -> Result<()> {
    grant(scenario, rbac).await?;
    let gate = scenario.gate([check]).start()?;
    gate.waits_with(finding).await?;
    heal().await?;
    gate.opens_with("proven").await.map(drop)
}

async fn stale_irsa(scenario: &Scenario) -> Result<()> {
    let Scenario { namespace, identity_webhook, aws, .. } = scenario;
    scenario.service_account(ACCOUNT, Some(&aws.role_arn(ACCOUNT))).await?;
    let cache = |irsa| identity_webhook.replica(1).set_irsa(namespace, ACCOUNT, irsa);
    cache(Irsa::Stale(aws.role_arn("previous")));
    let check = json!({"Type": "Irsa", "Namespace": namespace, "ServiceAccount": ACCOUNT});
    is_held(scenario, (check, "irsa"), "not-injected", async || {
        cache(Irsa::Current);
        Ok(())
    })
    .await
}

async fn intercepted(scenario: &Scenario) -> Result<()> {
    let service = with(core("Service", "shop"), json!({"spec": {"ports": [{"port": 80}]}}));
    let other = scenario.operator("balancer").rules(rules("CREATE", "", &["services"]));
    let other = other.sample(service).install_broken(WebhookFault::NoEndpoints).await?;
    let check = (other.manifest_check(), "manifest-service");
    is_held(scenario, check, "no-endpoints", || other.heal()).await?;
    other.apply_on_every_replica().await
}

async fn registered_late(scenario: &Scenario) -> Result<()> {
    let operator = scenario.operator("widgets").unregistered().install().await?;
    // `access` cannot see what a webhook that is still to come will cover.
    let probe = json!({"ProbeResources": [format!("widgets.{}", operator.group())]});
    let check = (with(operator.webhook_check(), probe), "webhook");
    is_held(scenario, check, "webhook-not-registered", || operator.register()).await?;
    operator.apply_on_every_replica().await
}

async fn late_crd(scenario: &Scenario) -> Result<()> {
    let gadgets = crd(scenario, "Gadget");
    let check = json!({"Type": "Crd", "Name": gadgets["metadata"]["name"]});
    is_held(scenario, (check, "crd"), "kind-not-served", || scenario.kube.apply(&gadgets)).await
}

async fn stale_denial(scenario: &Scenario) -> Result<()> {
    let operator = scenario.operator("widgets").answer(Answer::deny("no such template"));
    let operator = operator.install().await?;
    is_held(scenario, (operator.manifest_check(), "manifest-widget"), "denied", async || {
        operator.backend.server.answer(Answer::Allow);
        Ok(())
    })
    .await?;
    operator.apply_on_every_replica().await
}

async fn aggregated_api(scenario: &Scenario) -> Result<()> {
    let operator = scenario.operator("widgets").api_service().unregistered();
    let operator = operator.install_broken(WebhookFault::NotListening).await?;
    let check = (operator.operator_check(), "operator-api-service");
    is_held(scenario, check, "apiservice-unavailable", || operator.heal()).await
}

async fn finalizer(scenario: &Scenario) -> Result<()> {
    let kube = &scenario.kube;
    let held = json!({"metadata": {"finalizers": ["example.com/clean-up"]}});
    let object = kube.create(&with(core("ConfigMap", "settings"), held)).await?;
    kube.delete(&object).await?;
    let check = json!({
        "Type": "Resource", "ApiVersion": "v1", "Kind": "ConfigMap",
        "Namespace": scenario.namespace, "Name": "settings", "Absent": true,
    });
    let (path, done) = (kube.path_of(&object).await?, json!({"metadata": {"finalizers": null}}));
    is_held(scenario, (check, "resource"), "still-present", || kube.patch(&path, &done)).await
}

async fn late_account(scenario: &Scenario) -> Result<()> {
    is_held(scenario, (late_check(scenario), "service-account"), LATE, || arrive(scenario)).await
}

async fn stage(race: impl AsyncFn(&Scenario) -> Result<()>) -> Result<()> {
    race(&Scenario::new("old-rbac").await?).await
}

each!(the_race_is_held, stage, {
    a_stale_irsa_cache: stale_irsa,
    another_operator_intercepts: intercepted,
    a_webhook_is_registered_late: registered_late,
    a_crd_is_made_late: late_crd,
    a_denial_from_a_stale_cache: stale_denial,
    an_aggregated_api_is_down: aggregated_api,
    a_finalizer_has_yet_to_run: finalizer,
    an_account_is_made_late: late_account,
});
