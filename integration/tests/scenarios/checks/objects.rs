//! `ServiceAccount`, with the real token controller, and `Crd`.

use anyhow::ensure;
use sandbox::{Result, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};

use super::stage::*;

fn account_check(scenario: &Scenario, secret: Option<&str>) -> Value {
    json!({"Type": "ServiceAccount", "Namespace": scenario.namespace, "Name": "deployer", "TokenSecret": secret})
}

fn token_secret(name: &str, account: &str) -> Value {
    let annotations = json!({"kubernetes.io/service-account.name": account});
    let token = json!({"type": "kubernetes.io/service-account-token", "metadata": {"annotations": annotations}});
    with(core("Secret", name), token)
}

async fn filled_in(scenario: &Scenario, secret: &Value) -> Result<()> {
    let stored = scenario.kube.read(secret).await?;
    ensure!(stored["data"]["token"].is_string(), "it has no token");
    Ok(())
}

#[tokio::test]
async fn a_token_secret_survives_only_if_it_waits_for_its_account() -> Result<()> {
    let scenario = Scenario::new("token").await?;
    let (kube, secret) = (&scenario.kube, token_secret("deployer-token", "deployer"));
    let before_secret = scenario.gate([account_check(&scenario, None)]).start()?;
    let after_secret = scenario.gate([account_check(&scenario, Some("deployer-token"))]).start()?;

    kube.create(&secret).await?;
    eventually("the token controller to delete the Secret", || async {
        ensure!(kube.read(&secret).await.is_err(), "it is still there");
        Ok(())
    })
    .await?;
    held_by(&before_secret, "account-missing").await?;

    scenario.service_account("deployer", None).await?;
    before_secret.opens_with("proven").await?;
    held_by(&after_secret, "token-not-ready").await?;

    kube.create(&secret).await?;
    after_secret.opens_with("proven").await?;
    filled_in(&scenario, &secret).await
}

#[tokio::test]
async fn only_a_valid_token_of_this_very_account_counts() -> Result<()> {
    let scenario = Scenario::new("wrong-token").await?;
    let account = scenario.service_account("deployer", None).await?;
    let foreign = token_secret("foreign", "default");
    let retired =
        json!({"metadata": {"labels": {"kubernetes.io/legacy-token-invalid-since": "2026-01-01"}}});
    let retired = with(token_secret("retired", "deployer"), retired);
    for secret in [&foreign, &retired] {
        scenario.kube.create(secret).await?;
        eventually("a token", || filled_in(&scenario, secret)).await?;
    }
    let lookalike = json!({
        "type": "Opaque", "stringData": {"a": "1", "b": "2", "c": "3"},
        "metadata": {"annotations": {"kubernetes.io/service-account.uid": account["metadata"]["uid"]}},
    });
    scenario.kube.create(&with(token_secret("opaque", "deployer"), lookalike)).await?;

    let start = |name| scenario.gate([account_check(&scenario, Some(name))]).start();
    let gates = [start("foreign")?, start("retired")?, start("opaque")?];
    futures::future::try_join_all(gates.iter().map(|gate| held_by(gate, "token-not-ready")))
        .await?;
    Ok(())
}

#[tokio::test]
async fn a_crd_must_exist_be_established_and_serve_the_version() -> Result<()> {
    let scenario = Scenario::new("crd").await?;
    define(&scenario, "Widget").await?;
    let mut gadgets = crd(&scenario, "Gadget");
    let check = json!({"Type": "Crd", "Name": gadgets["metadata"]["name"], "Version": "v2"});
    let v1 = gadgets["spec"]["versions"][0].clone();
    let v2 = |served| with(v1.clone(), json!({"name": "v2", "storage": false, "served": served}));

    let gate = scenario.gate([check]).start()?;
    held_by(&gate, "kind-not-served").await?;
    gadgets["spec"]["versions"] = json!([v1, v2(true)]);
    scenario.kube.apply(&short_named(&gadgets, "widget")).await?;
    held_by(&gate, "crd-not-established").await?;
    gadgets["spec"]["versions"] = json!([v1, v2(false)]);
    scenario.kube.apply(&short_named(&gadgets, "gd")).await?;
    each_held_by(&gate, &[("Crd", "kind-not-served")]).await?;

    gadgets["spec"]["versions"] = json!([v1, v2(true)]);
    scenario.kube.apply(&short_named(&gadgets, "gd")).await?;
    gate.opens_with("proven").await?;
    let version = json!({"apiVersion": format!("{}/v2", widgets_group(&scenario))});
    scenario.create_on_every_replica(&with(core("Gadget", "first"), version)).await.map(drop)
}

#[tokio::test]
async fn a_version_is_not_served_while_its_objects_cannot_be_converted() -> Result<()> {
    let scenario = Scenario::new("crd-conversion").await?;
    let operator = scenario.operator("widgets").conversion().install().await?;
    operator.apply_on_every_replica().await?;
    operator.break_with(WebhookFault::ConversionDown).await?;

    let check = json!({"Type": "Crd", "Name": operator.crd()["metadata"]["name"], "Version": "v2"});
    let gate = scenario.gate([check]).start()?;
    eventually("a look", || async {
        ensure!(!gate.changes().is_empty(), "none yet");
        Ok(())
    })
    .await?;
    gate.stays_shut(2 * WATCH).await?;

    operator.heal().await?;
    gate.opens_with("proven").await.map(drop)
}
