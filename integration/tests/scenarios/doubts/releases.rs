//! Releases of other shapes than one whole operator in one namespace.

use anyhow::ensure;
use sandbox::cluster::workload;
use sandbox::{Link, Result, Rollout, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::checks::stage::*;
use crate::common::{mentions, side_by_side, start_by_default};
use crate::races::each;

fn of_release(object: Value, release: &str, home: &str) -> Value {
    let annotations =
        json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": home});
    with(
        object,
        json!({"metadata": {"annotations": annotations, "labels": {"app.kubernetes.io/managed-by": "Helm"}}}),
    )
}

fn applied(namespace: &str, release: &str, workloads: &str) -> Value {
    json!({"Type": "Operator", "Namespace": namespace, "Release": release, "Applied": true, "Workloads": workloads})
}

/// A webhook for Gadgets, whose Service does not exist.
fn registration(scenario: &Scenario) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": scenario.namespace},
        "webhooks": [{
            "name": "validation.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": scenario.namespace, "name": "later"}},
            "rules": rules("CREATE", &widgets_group(scenario), &["*"]),
        }],
    })
}

/// The shape of Istio's `base` chart.
#[tokio::test]
async fn a_chart_of_crds_and_a_webhook_that_the_next_chart_serves_opens_once_its_crds_are_served()
-> Result<()> {
    side_by_side(["All", "Serving"], async |workloads| {
        let scenario = Scenario::new("base-chart").await?;
        let (kube, home) = (&scenario.kube, &scenario.namespace);
        let rival = kube.apply(&short_named(&crd(&scenario, "Rival"), "taken")).await?;
        kube.wait_for_kind(&custom(&scenario, "Rival", "any")).await?;
        kube.apply(&of_release(short_named(&crd(&scenario, "Gadget"), "taken"), "base", home))
            .await?;
        kube.apply(&of_release(registration(&scenario), "base", home)).await?;

        let gate = start_by_default(&scenario, [applied(home, "base", workloads)]).await?;
        gate.waits_with("crd-not-established").await?;
        kube.delete(&rival).await?;

        let reply = gate.opens_with("observed").await?;
        ensure!(!reply.summary().contains("service-missing"), "{}", reply.summary());
        ensure!(
            gate.changes().iter().all(|it| it["finding"] != "service-missing"),
            "{}",
            gate.log()
        );
        Ok(())
    })
    .await
}

#[tokio::test]
async fn only_with_applied_is_a_missing_service_left_to_a_later_step() -> Result<()> {
    let scenario = Scenario::new("later-service").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NotListening).await?;
    let later = with(
        registration(&scenario),
        json!({"webhooks": [with(registration(&scenario)["webhooks"][0].take(), json!({"rules": []}))]}),
    );
    scenario.kube.apply(&of_release(later, "widgets", &scenario.namespace)).await?;

    let gate =
        start_by_default(&scenario, [applied(&scenario.namespace, "widgets", "All")]).await?;
    gate.waits_with("connection-refused").await?;
    operator.heal().await?;
    gate.opens_with("proven").await?;

    held_by(&scenario.gate([operator.operator_check()]).start()?, "service-missing").await.map(drop)
}

async fn a_release_is_found_where_its_chart_put_it(is_registered: bool) -> Result<()> {
    let scenario = Scenario::new("override").await?;
    let (kube, home) = (&scenario.kube, format!("{}-home", scenario.namespace));
    scenario.add_namespace(&home).await?;
    let operator = scenario
        .operator("widgets")
        .release(None)
        .install_broken(WebhookFault::NoEndpoints)
        .await?;
    let configuration = is_registered.then(|| operator.configuration());
    for object in [operator.deployment(), operator.service()].into_iter().chain(configuration) {
        kube.apply(&of_release(object, "widgets", &home)).await?;
    }
    // Of the same name, kept in another namespace, and never ready.
    kube.apply(&of_release(workload("Deployment", "namesake"), "widgets", "elsewhere")).await?;

    let checks = ["Serving", "All"].map(|workloads| applied(&home, "widgets", workloads));
    let gate = start_by_default(&scenario, checks).await?;
    gate.waits_with("no-endpoints").await?;
    ensure!(gate.changes().iter().all(|change| change["state"] == "waiting"), "{}", gate.log());
    operator.heal().await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

each!(in_another_namespace, a_release_is_found_where_its_chart_put_it, {
    with_its_configuration: true,
    by_its_service_alone: false,
});

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Crd,
    Role,
}

async fn a_webhook_that_is_registered_at_start_up_is_waited_for(sign: Sign) -> Result<()> {
    let scenario = Scenario::new("start-up").await?;
    let (kube, name) = (&scenario.kube, &scenario.namespace);
    let operator = scenario.operator("widgets").release(Some(name)).unregistered();
    let operator = operator.install_broken(WebhookFault::NoEndpoints).await?;
    if sign == Sign::Crd {
        kube.apply(&of_release(operator.crd(), name, name)).await?;
    } else {
        let rbac = "rbac.authorization.k8s.io";
        let object = |kind, fields| {
            with(
                with(core(kind, &format!("{name}-operator")), fields),
                json!({"apiVersion": format!("{rbac}/v1")}),
            )
        };
        let rule = json!({"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["create"]});
        kube.apply(&object("ClusterRole", json!({"rules": [rule]}))).await?;
        let binding = json!({
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": format!("{name}-operator")},
            "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": "default"}],
        });
        kube.apply(&object("ClusterRoleBinding", binding)).await?;
    }
    let hint = json!({"ProbeHints": [format!("widgets.{}", operator.group())]});

    let gate = start_by_default(&scenario, [with(applied(name, name, "Serving"), hint)]).await?;
    mentions(
        &gate.waits_with("rollout-unfinished").await?.to_string(),
        &["may register a webhook"],
    )?;
    operator.backend.set_link(Link::Refused);
    operator.register().await?;
    operator.heal().await?;
    gate.waits_with("connection-refused").await?;

    operator.backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

each!(under_serving, a_webhook_that_is_registered_at_start_up_is_waited_for, {
    if_the_release_brings_crds: Sign::Crd,
    if_its_account_may_register_one: Sign::Role,
});

#[tokio::test]
async fn an_administrator_with_no_webhook_is_not_expected_to_register_one() -> Result<()> {
    let scenario = Scenario::new("administrator").await?;
    let (name, rbac) = (&scenario.namespace, "rbac.authorization.k8s.io");
    scenario.operator("widgets").unregistered().install().await?;
    let binding = json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("{name}-operator")},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": "default"}],
    });
    scenario.kube.apply(&binding).await?;

    let gate = start_by_default(&scenario, [applied(name, "widgets", "Serving")]).await?;
    mentions(gate.opens_with("observed").await?.summary(), &["[nothing-to-probe]"])
}

#[tokio::test]
async fn an_application_whose_pods_need_the_next_step_is_not_waited_for_under_serving() -> Result<()>
{
    let scenario = Scenario::new("application").await?;
    let web = of_release(workload("Deployment", "web"), "shop", &scenario.namespace);
    scenario.kube.apply(&web).await?;
    scenario.kube.set_rollout(&web, Rollout::Unavailable).await?;

    let gate =
        start_by_default(&scenario, [applied(&scenario.namespace, "shop", "Serving")]).await?;
    gate.opens_with("observed").await?;
    ensure!(gate.changes().iter().all(|change| change["state"] == "ready"), "{}", gate.log());
    Ok(())
}
