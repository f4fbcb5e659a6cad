//! Each case in which there is no proof to be had: `observed` by default, and shut under `RequireProof`.

use std::time::Duration;

use anyhow::ensure;
use sandbox::cluster::{pod, workload};
use sandbox::{
    Agent, Answer, Gate, Link, OperatorBuilder, Readiness, Result, Rollout, Scenario, WebhookFault,
};
use serde_json::{Value, json};

use super::stage::*;
use crate::common::TIME_TO_LOOK;
use crate::races::{ACCOUNT, associate, each, explains, pod_identity_check};

#[derive(Clone, Copy, PartialEq)]
enum Passes {
    AtOnce,
    AfterGrace,
}
use Passes::*;

/// Runs two gates side by side. One passes as `observed` when it should and says why. Gives the one with
/// `RequireProof`, which does not.
async fn observed(scenario: &Scenario, check: Value, finding: &str, when: Passes) -> Result<Gate> {
    let timeout = if when == AtOnce { 600 } else { 2 * TIME_TO_LOOK };
    let gate = || scenario.gate([check.clone()]).with("Timeout", timeout);
    let strict = gate().with("RequireProof", true).start()?;
    let lenient = gate().start()?;
    let reply = lenient.opens_with("observed").await?;
    explains(reply.summary(), finding, &[])?;
    let (waited, grace) = (reply.received - lenient.started, (timeout / 2).min(120));
    let was_after_grace = waited >= Duration::from_secs(grace);
    ensure!(was_after_grace == (when == AfterGrace), "after {waited:?}:\n{}", lenient.log());
    strict.reports(finding).await?;
    match when {
        AtOnce => strict.stays_shut(WATCH).await?,
        AfterGrace => drop(strict.fails_with(finding).await?),
    }
    Ok(strict)
}

async fn no_probe_can_be_built(webhook: fn(&str) -> (&'static str, Value)) -> Result<()> {
    let scenario = Scenario::new("no-probe").await?;
    let (field, value) = webhook(&widgets_group(&scenario));
    let operator = scenario.operator("widgets").webhook(field, value).install().await?;

    observed(&scenario, operator.operator_check(), "no-probe", AtOnce).await.map(drop)
}

each!(no_probe, no_probe_can_be_built, {
    for_a_subresource: |_: &str| ("rules", rules("CONNECT", "", &["pods/exec"])),
    for_an_update_of_nothing: |group: &str| ("rules", rules("UPDATE", group, &["widgets"])),
    for_no_namespace: |group: &str| ("namespaceSelector", json!({"matchLabels": {"only": group}})),
});

#[tokio::test]
async fn what_can_be_read_must_hold_even_without_a_probe() -> Result<()> {
    let scenario = Scenario::new("preconditions").await?;
    let operator = scenario.operator("widgets").rules(rules("CONNECT", "", &["pods/exec"]));
    let operator = operator.install_broken(WebhookFault::CaMissing).await?;
    operator.backend.set_readiness(Readiness::NotReady).await?;

    let gate = scenario.gate([operator.operator_check()]).start()?;
    held_by(&gate, "no-endpoints").await?;
    operator.backend.set_readiness(Readiness::Ready).await?;
    held_by(&gate, "ca-missing").await?;

    operator.heal().await?;
    gate.opens_with("observed").await.map(drop)
}

#[tokio::test]
async fn an_operator_has_nothing_to_exercise() -> Result<()> {
    let scenario = Scenario::new("nothing").await?;
    let controller = workload("Deployment", "controller");
    scenario.kube.apply(&controller).await?;
    scenario.kube.set_rollout(&controller, Rollout::Finished).await?;

    let check = json!({"Type": "Operator", "Namespace": scenario.namespace});
    observed(&scenario, check, "nothing-to-probe", AtOnce).await.map(drop)
}

#[tokio::test]
async fn a_match_condition_may_have_skipped_the_webhook() -> Result<()> {
    let scenario = Scenario::new("condition-unmet").await?;
    let never = json!([{"name": "special", "expression": "request.name == 'special'"}]);
    let operator = scenario.operator("widgets").webhook("matchConditions", never);
    let operator = operator.install_broken(WebhookFault::NotListening).await?;

    for check in [operator.operator_check(), operator.manifest_check()] {
        observed(&scenario, check, "match-unsure", AtOnce).await?;
    }
    Ok(())
}

#[tokio::test]
async fn rbac_refuses_the_probe() -> Result<()> {
    let scenario = Scenario::new("read-only").await?;
    allow_only(&scenario, &["get", "list"]).await?;
    let operator = scenario.operator("widgets").install().await?;

    tokio::try_join!(
        observed(&scenario, operator.operator_check(), "probe-forbidden", AfterGrace),
        observed(&scenario, operator.manifest_check(), "probe-forbidden", AfterGrace),
    )
    .map(drop)
}

#[tokio::test]
async fn access_that_is_on_its_way_ends_in_proof() -> Result<()> {
    let scenario = Scenario::new("late-access").await?;
    allow_only(&scenario, &["watch"]).await?;
    let operator = scenario.operator("widgets").install().await?;

    let gate = scenario.gate([operator.operator_check()]).start()?;
    held_by(&gate, "read-forbidden").await?;
    allow_only(&scenario, &["get", "list"]).await?;
    gate.reports("probe-forbidden").await?;

    deny_metrics(&scenario).await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_rollout_never_ends_or_an_endpoint_never_goes() -> Result<()> {
    let scenario = Scenario::new("never-settles").await?;
    let rolling = scenario.operator("rolling").install_broken(WebhookFault::RolloutUnfinished);
    let (rolling, draining) = tokio::try_join!(rolling, scenario.operator("draining").install())?;
    draining.backend.set_readiness(Readiness::OneTerminating).await?;

    tokio::try_join!(
        observed(&scenario, rolling.manifest_check(), "rollout-unfinished", AfterGrace),
        observed(&scenario, draining.operator_check(), "endpoint-terminating", AfterGrace),
    )
    .map(drop)
}

#[tokio::test]
async fn a_webhook_fails_open_and_is_excused_only_if_the_user_did_not_name_it() -> Result<()> {
    let scenario = Scenario::new("unnamed").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::FailsOpen).await?;

    tokio::try_join!(
        observed(&scenario, operator.manifest_check(), "fails-open", AfterGrace),
        reason_at_timeout(&scenario, operator.operator_check(), "fails-open")
    )
    .map(drop)
}

#[tokio::test]
async fn another_webhook_blocks_every_probe() -> Result<()> {
    let scenario = Scenario::new("blocked").await?;
    let operator = scenario.operator("widgets").install().await?;
    let widgets = rules("CREATE", &operator.group(), &["widgets"]);
    let other = scenario.operator("other").mutating().rules(widgets).install().await?;
    other.backend.set_link(Link::Refused);

    observed(&scenario, operator.operator_check(), "probe-blocked", AfterGrace).await.map(drop)
}

#[tokio::test]
async fn a_release_that_owns_nothing_passes_only_under_serving() -> Result<()> {
    let scenario = Scenario::new("owns-nothing").await?;
    let all = json!({"Type": "Operator", "Namespace": scenario.namespace, "Release": "settings"});
    let serving = with(all.clone(), json!({"Workloads": "Serving"}));

    tokio::try_join!(
        observed(&scenario, serving, "no-workload", AfterGrace),
        reason_at_timeout(&scenario, all, "no-workload")
    )
    .map(drop)
}

async fn the_refusal_names_a_sibling(objects: fn(&Scenario) -> [Value; 2]) -> Result<()> {
    let scenario = Scenario::new("sibling").await?;
    let check = manifest_check(&scenario, &objects(&scenario));
    observed(&scenario, check, "needs-sibling", AtOnce).await.map(drop)
}

each!(needs_its_own, the_refusal_names_a_sibling, {
    definition: |it: &Scenario| [crd(it, "Gadget"), custom(it, "Gadget", "first")],
    account: |_: &Scenario| [core("ServiceAccount", "shop"), pod("app", "shop")],
    class: |_: &Scenario| [
        with(core("PriorityClass", "urgent"), json!({"apiVersion": "scheduling.k8s.io/v1", "value": 9})),
        with(pod("app", "default"), json!({"spec": {"priorityClassName": "urgent"}})),
    ],
});

#[tokio::test]
async fn a_denial_may_be_about_a_sibling_but_not_when_there_is_none() -> Result<()> {
    let scenario = Scenario::new("vague-denial").await?;
    let operator = scenario.operator("widgets").answer(Answer::deny("its class is unknown"));
    let operator = operator.install().await?;
    define(&scenario, "WidgetClass").await?;
    let objects = [custom(&scenario, "WidgetClass", "premium"), operator.sample()];

    tokio::try_join!(
        observed(&scenario, manifest_check(&scenario, &objects), "needs-sibling", AfterGrace),
        reason_at_timeout(&scenario, operator.manifest_check(), "denied")
    )
    .map(drop)
}

#[tokio::test]
async fn secrets_and_rbac_are_never_sent_and_matter_only_if_a_webhook_covers_them() -> Result<()> {
    let scenario = Scenario::new("withheld").await?;
    let operator = scenario.operator("widgets").rules(rules("CREATE", "", &["secrets"]));
    let operator = operator.unregistered().install().await?;
    let objects = [
        with(core("Secret", "login"), json!({"stringData": {"password": "hunter2"}})),
        with(core("Role", "reader"), json!({"apiVersion": "rbac.authorization.k8s.io/v1"})),
        second_configuration(&operator, json!({"rules": []})),
        core("ConfigMap", "settings"),
    ];
    let check = manifest_check(&scenario, &objects);

    scenario.gate([check.clone()]).with("RequireProof", true).start()?.opens_with("proven").await?;
    configure(&scenario, &operator.configuration()).await?;
    let strict = observed(&scenario, check, "withheld", AtOnce).await?;

    let sent =
        scenario.audit()?.into_iter().find(|it| it.is_write() && it.resource != "configmaps");
    ensure!(sent.is_none(), "it sent {sent:?}");
    ensure!(!strict.log().contains("hunter2"), "it logged the Secret");
    Ok(())
}

/// Expects `observed` once the association, which is made to look older, is 30 s old. Gives the gate with `RequireProof`.
async fn observed_once_settled(scenario: &Scenario, finding: &str) -> Result<Gate> {
    associate(scenario);
    let changed = jiff::Timestamp::now().as_second() - 25;
    scenario.aws.edit_association(&scenario.namespace, ACCOUNT, |association| {
        association["createdAt"] = (changed - 3600).into();
        association["modifiedAt"] = changed.into();
    });

    let settled = async {
        let gate = scenario.gate([pod_identity_check(scenario)]).start()?;
        gate.opens().await?;
        let age = jiff::Timestamp::now().as_second() - changed;
        ensure!(age >= 30, "it opened {age} s after the association changed");
        Ok(())
    };
    let both = observed(scenario, pod_identity_check(scenario), finding, AtOnce);
    Ok(tokio::try_join!(both, settled)?.0)
}

#[tokio::test]
async fn a_chart_will_create_its_own_service_account() -> Result<()> {
    let scenario = Scenario::new("no-account").await?;
    let strict = observed_once_settled(&scenario, "account-missing").await?;

    scenario.service_account(ACCOUNT, None).await?;
    strict.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn policy_refuses_every_probe_pod() -> Result<()> {
    let scenario = Scenario::new("pod-policy").await?;
    scenario.service_account(ACCOUNT, None).await?;
    let policy = scenario.operator("policy").rules(rules("CREATE", "", &["pods"]));
    let policy = policy.sample(pod("app", ACCOUNT)).answer(Answer::deny("unsigned image"));
    let policy = policy.install().await?;
    let strict = observed_once_settled(&scenario, "probe-refused").await?;

    policy.backend.server.answer(Answer::Allow);
    strict.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn there_is_no_node_for_the_agent_yet() -> Result<()> {
    let scenario = Scenario::exclusive("no-nodes").await?;
    scenario.service_account(ACCOUNT, None).await?;
    scenario.set_agent(Agent::NoNodes).await?;
    let strict = observed_once_settled(&scenario, "no-nodes").await?;

    scenario.set_agent(Agent::Ready).await?;
    strict.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn an_old_association_with_no_account_must_still_name_the_role() -> Result<()> {
    let scenario = Scenario::new("old-wrong-role").await?;
    let associate_long_ago = |role: &str| {
        scenario.associate(ACCOUNT, &scenario.aws.role_arn(role));
        scenario.aws.edit_association(&scenario.namespace, ACCOUNT, |association| {
            (association["createdAt"], association["modifiedAt"]) = (1.into(), 1.into());
        });
    };
    associate_long_ago("previous");

    let gate = scenario.gate([pod_identity_check(&scenario)]).start()?;
    held_by(&gate, "wrong-role").await?;
    associate_long_ago(ACCOUNT);
    gate.opens_with("observed").await.map(drop)
}

/// The manifest's object cannot be tried, and what it would meet has no endpoints.
async fn an_object_that_cannot_be_tried_still_needs_endpoints(
    vary: fn(OperatorBuilder) -> OperatorBuilder,
) -> Result<()> {
    let scenario = Scenario::new("untried").await?;
    allow_only(&scenario, &["get", "list"]).await?;
    let operator = vary(scenario.operator("widgets")).install().await?;
    operator.backend.set_readiness(Readiness::NotReady).await?;

    let gate = scenario.gate([operator.manifest_check()]).start()?;
    held_by(&gate, "no-endpoints").await?;
    operator.backend.set_readiness(Readiness::Ready).await?;
    gate.reports("probe-forbidden").await.map(drop)
}

each!(untried, an_object_that_cannot_be_tried_still_needs_endpoints, {
    for_admission: |operator| operator,
    for_conversion: |operator| operator.conversion().unregistered(),
});
