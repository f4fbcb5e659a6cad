//! `Manifest`: the user's own objects, and whichever webhooks stand in their way.

use anyhow::ensure;
use sandbox::cluster::pod;
use sandbox::{Answer, Link, Operator, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use super::stage::*;
use crate::common::side_by_side;
use crate::races::{admin, each, explains, only_dry_runs, webhook_race};

#[tokio::test]
async fn the_ten_webhook_races_are_held() -> Result<()> {
    side_by_side(WebhookFault::ALL, async |fault| {
        webhook_race(fault, |it| it.manifest_check(), admin).await
    })
    .await
}

fn settings() -> Value {
    core("ConfigMap", "settings")
}

#[tokio::test]
async fn waits_for_the_webhook_of_an_operator_that_it_never_names() -> Result<()> {
    let scenario = Scenario::new("intercepted").await?;
    let service = with(core("Service", "shop"), json!({"spec": {"ports": [{"port": 80}]}}));
    let balancer = scenario.operator("balancer").mutating().sample(service.clone());
    let balancer = balancer.rules(rules("CREATE", "", &["services"]));
    let balancer = balancer.install_broken(WebhookFault::NoEndpoints).await?;

    let check = manifest_check(&scenario, &[settings(), service]);
    shut_until(&scenario, check, "no-endpoints", || balancer.heal()).await?;
    balancer.apply_on_every_replica().await
}

#[tokio::test]
async fn waits_for_a_kind_whose_crd_a_controller_makes_later() -> Result<()> {
    let scenario = Scenario::new("late-kind").await?;
    let (gadget, gadgets) = (custom(&scenario, "Gadget", "first"), crd(&scenario, "Gadget"));

    let check = manifest_check(&scenario, std::slice::from_ref(&gadget));
    shut_until(&scenario, check, "kind-not-served", || scenario.kube.apply(&gadgets)).await?;
    scenario.create_on_every_replica(&gadget).await.map(drop)
}

#[tokio::test]
async fn waits_out_a_denial_from_a_stale_cache() -> Result<()> {
    let scenario = Scenario::new("stale-cache").await?;
    let operator = scenario.operator("widgets").answer(Answer::deny("template not found"));
    let operator = operator.install().await?;

    let gate = scenario.gate([operator.manifest_check()]).start()?;
    let record = held_by(&gate, "denied").await?;
    ensure!(record["detail"].to_string().contains("template not found"), "{record}");

    operator.backend.server.answer(Answer::Allow);
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn every_object_must_be_accepted_and_not_only_the_first_of_its_kind() -> Result<()> {
    let scenario = Scenario::new("last-object").await?;
    let operator = scenario.operator("widgets").install().await?;
    let named = |name| with(operator.sample(), json!({"metadata": {"name": name}}));
    // A sibling that is not stored yet could be what the webhook asks for.
    scenario.kube.create(&named("first")).await?;
    operator.backend.server.answer(Answer::with(|call| match call.request["name"].as_str() {
        Some("last") => Answer::deny("not yet").response(call),
        _ => Answer::Allow.response(call),
    }));

    let check = manifest_check(&scenario, &[named("first"), named("last")]);
    shut_until(&scenario, check, "denied", async || {
        operator.backend.server.answer(Answer::Allow);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_sibling_is_no_excuse_for_a_missing_namespace_or_an_invalid_object() -> Result<()> {
    let scenario = Scenario::new("invalid").await?;
    let absent = format!("{}-absent", scenario.namespace);
    let homeless = with(settings(), json!({"metadata": {"namespace": absent}}));
    let invalid = with(pod("app", "default"), json!({"spec": {"restartPolicy": "Sometimes"}}));

    let start = |object| {
        let check = manifest_check(&scenario, &[core("ConfigMap", "app"), object]);
        scenario.gate([check]).start()
    };
    let (homeless, invalid) = (start(homeless)?, start(invalid)?);
    tokio::try_join!(held_by(&homeless, "namespace-missing"), held_by(&invalid, "rejected"))
        .map(drop)
}

#[tokio::test]
async fn an_object_that_exists_is_tried_as_an_update_and_left_alone() -> Result<()> {
    let scenario = Scenario::new("exists").await?;
    let updates = rules("UPDATE", &widgets_group(&scenario), &["widgets"]);
    let operator = scenario.operator("widgets").rules(updates).install().await?;
    let stored = scenario.kube.create(&operator.sample()).await?;
    operator.break_with(WebhookFault::NotListening).await?;

    let check = manifest_check(&scenario, &[with(operator.sample(), json!({"spec": {"size": 2}}))]);
    shut_until(&scenario, check, "connection-refused", || operator.heal()).await?;
    ensure!(scenario.kube.read(&stored).await? == stored, "the object changed");
    only_dry_runs(&scenario)
}

#[tokio::test]
async fn an_object_that_exists_does_not_wait_for_a_webhook_on_create() -> Result<()> {
    let scenario = Scenario::new("create-only").await?;
    let creates = rules("CREATE", &widgets_group(&scenario), &["widgets"]);
    let operator = scenario.operator("widgets").rules(creates).install().await?;
    scenario.kube.create(&operator.sample()).await?;
    operator.break_with(WebhookFault::NotListening).await?;

    proven(&scenario, [operator.manifest_check()]).await
}

/// Shut while the operator refuses connections, then open with any evidence.
async fn its_webhook_must_answer(
    scenario: &Scenario,
    operator: &Operator<'_>,
    objects: &[Value],
) -> Result<()> {
    operator.break_with(WebhookFault::NotListening).await?;
    let gate = scenario.gate([manifest_check(scenario, objects)]).start()?;
    held_by(&gate, "connection-refused").await?;

    operator.heal().await?;
    gate.opens().await?;
    ensure!(!operator.backend.server.calls().is_empty(), "the webhook was never called");
    only_dry_runs(scenario)
}

#[tokio::test]
async fn an_object_in_a_namespace_of_the_manifest_is_tried_in_another() -> Result<()> {
    let scenario = Scenario::new("own-namespace").await?;
    let operator = scenario.operator("widgets").cluster_wide().install().await?;
    let new = format!("{}-new", scenario.namespace);
    let widget = with(operator.sample(), json!({"metadata": {"namespace": new}}));

    its_webhook_must_answer(&scenario, &operator, &[core("Namespace", &new), widget]).await
}

#[tokio::test]
async fn the_labels_of_a_new_namespace_decide_which_webhooks_must_answer() -> Result<()> {
    let scenario = Scenario::new("own-labels").await?;
    let (labels, new) = (json!({&scenario.namespace: "on"}), format!("{}-new", scenario.namespace));
    let namespace =
        |name: &str| with(core("Namespace", name), json!({"metadata": {"labels": labels}}));
    scenario.kube.apply(&namespace(&format!("{}-tenant", scenario.namespace))).await?;
    let operator = scenario.operator("widgets");
    let operator = operator.webhook("namespaceSelector", json!({"matchLabels": labels}));
    let operator = operator.install().await?;
    let widget = with(operator.sample(), json!({"metadata": {"namespace": new}}));

    its_webhook_must_answer(&scenario, &operator, &[namespace(&new), widget]).await
}

#[tokio::test]
async fn a_webhook_for_a_new_namespace_alone_still_needs_its_endpoints() -> Result<()> {
    let scenario = Scenario::new("only-new").await?;
    let new = format!("{}-new", scenario.namespace);
    let only_new = json!({"matchLabels": {"kubernetes.io/metadata.name": new}});
    let operator = scenario.operator("widgets").webhook("namespaceSelector", only_new);
    let operator = operator.install_broken(WebhookFault::NoEndpoints).await?;
    let widget = with(operator.sample(), json!({"metadata": {"namespace": new}}));

    let check = manifest_check(&scenario, &[core("Namespace", &new), widget]);
    let gate = scenario.gate([check]).start()?;
    held_by(&gate, "no-endpoints").await?;

    operator.heal().await?;
    explains(gate.opens_with("observed").await?.summary(), "no-probe", &[])
}

/// The API server refuses this Pod for its missing account before any webhook hears of it.
#[tokio::test]
async fn the_webhook_of_an_object_that_needs_a_sibling_must_answer() -> Result<()> {
    let scenario = Scenario::new("own-account").await?;
    let operator = scenario.operator("widgets").rules(rules("CREATE", "", &["pods"]));
    let operator = operator.install().await?;

    let objects = [core("ServiceAccount", "shop"), pod("app", "shop")];
    its_webhook_must_answer(&scenario, &operator, &objects).await
}

#[tokio::test]
async fn the_webhook_of_a_kind_that_the_manifest_defines_must_answer() -> Result<()> {
    let scenario = Scenario::new("own-crd").await?;
    let whole_group = rules("CREATE", &widgets_group(&scenario), &["*"]);
    let operator = scenario.operator("widgets").rules(whole_group).install().await?;

    let objects = [crd(&scenario, "Gadget"), custom(&scenario, "Gadget", "first")];
    its_webhook_must_answer(&scenario, &operator, &objects).await
}

/// A webhook that fails open gives no sign of itself, so only the gate's own matching can find it.
async fn matching((changes, covers): (Value, bool)) -> Result<()> {
    let scenario = Scenario::new("matching").await?;
    let operator = scenario.operator("widgets").fail_open().unregistered().install().await?;
    let rule = json!({"operations": ["CREATE"], "apiGroups": ["autoscaling"], "apiVersions": ["v2"], "resources": ["horizontalpodautoscalers"]});
    let rule = with(rule, changes.get("rule").cloned().unwrap_or(json!({})));
    let mut webhook = with(json!({"rules": [rule]}), changes);
    webhook.as_object_mut().map(|fields| fields.remove("rule"));
    configure(&scenario, &second_configuration(&operator, webhook)).await?;
    operator.backend.set_link(Link::Refused);

    let scaler = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "shop", "labels": {"tier": "gold"}},
        "spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}},
    });
    let gate = scenario.gate([manifest_check(&scenario, &[scaler])]).start()?;
    if covers {
        held_by(&gate, "fails-open").await?;
        operator.backend.set_link(Link::Open);
    }
    gate.opens_with("proven").await.map(drop)
}

each!(matches, matching, {
    wildcards: (json!({"rule": {"operations": ["*"], "apiVersions": ["*"], "resources": ["*"]}}), true),
    an_equivalent_version: (json!({"rule": {"apiVersions": ["v1"]}}), true),
    its_labels: (json!({"objectSelector": {"matchLabels": {"tier": "gold"}}}), true),
    a_condition: (json!({"matchConditions": [{"name": "shop", "expression": "request.name == 'shop'"}]}), true),
    not_another_exact_version: (json!({"rule": {"apiVersions": ["v1"]}, "matchPolicy": "Exact"}), false),
    not_other_labels: (json!({"objectSelector": {"matchLabels": {"tier": "silver"}}}), false),
    not_another_namespace: (json!({"namespaceSelector": {"matchLabels": {"team": "other"}}}), false),
    not_a_subresource: (json!({"rule": {"resources": ["horizontalpodautoscalers/status"]}}), false),
});

#[tokio::test]
async fn a_label_that_one_webhook_adds_brings_in_another() -> Result<()> {
    let scenario = Scenario::new("added-label").await?;
    let add_label = json!([{"op": "add", "path": "/metadata/labels", "value": {"mesh": "on"}}]);
    let labeller = Answer::with(move |_| sandbox::operator::patched(add_label.clone()));
    let first = scenario.operator("widgets").mutating().answer(labeller).install().await?;
    let second = scenario
        .operator("mesh")
        .fail_open()
        .rules(rules("CREATE", &first.group(), &["widgets"]))
        .webhook("objectSelector", json!({"matchLabels": {"mesh": "on"}}))
        .install_broken(WebhookFault::FailsOpen)
        .await?;

    shut_until(&scenario, first.manifest_check(), "fails-open", || second.heal()).await
}

#[tokio::test]
async fn the_conversion_webhook_of_a_kind_that_the_manifest_defines_needs_endpoints() -> Result<()>
{
    let scenario = Scenario::new("own-conversion").await?;
    let operator = scenario.operator("widgets").conversion().unregistered().install().await?;
    operator.break_with(WebhookFault::NoEndpoints).await?;
    let gadgets = crd(&scenario, "Gadget");
    let spec = json!({"names": {"kind": "Gadget", "plural": "gadgets", "singular": "gadget"}});
    let gadgets = with(operator.crd(), json!({"metadata": gadgets["metadata"], "spec": spec}));
    let gadget = with(operator.sample(), json!({"kind": "Gadget"}));

    let gate = scenario.gate([manifest_check(&scenario, &[gadgets, gadget])]).start()?;
    held_by(&gate, "no-endpoints").await?;
    operator.heal().await?;
    gate.opens_with("observed").await.map(drop)
}
