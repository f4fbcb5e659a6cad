//! A watch stays open and tells of nothing, while its connection works.

use std::time::Instant;

use anyhow::ensure;
use sandbox::cluster::Interference::SilentWatch;
use sandbox::{Result, Scenario, WebhookFault};
use serde_json::json;

use crate::checks::stage::*;
use crate::common::{LATE, arrive, late_check, start_by_default};
use crate::races::each;

const CRDS: &str = "/customresourcedefinitions";

#[tokio::test]
async fn the_final_pass_finds_a_crd_whose_converter_is_dead() -> Result<()> {
    let scenario = Scenario::new("unheard-crd").await?;
    let operator = scenario.operator("widgets").install().await?;
    let interceptor = scenario.intercept()?;
    interceptor.interfere(CRDS, SilentWatch);
    let hint = json!({"ProbeHints": [format!("gadgets.{}", operator.group())]});
    let gate =
        start_by_default(&scenario, [with(operator.operator_check(), hint), late_check(&scenario)])
            .await?;
    tokio::try_join!(gate.reports_ready("Operator"), gate.waits_with(LATE))?;

    let converted = |ca_bundle: &serde_json::Value| {
        let first = crd(&scenario, "Gadget")["spec"]["versions"][0].take();
        let versions = [first.clone(), with(first, json!({"name": "v2", "storage": false}))];
        let client = json!({"service": {"namespace": scenario.namespace, "name": operator.service_name(), "path": "/convert"}, "caBundle": ca_bundle});
        let conversion = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
        with(
            crd(&scenario, "Gadget"),
            json!({"spec": {"versions": versions, "conversion": conversion}}),
        )
    };
    scenario.kube.apply(&converted(&stale_ca()?["clientConfig"]["caBundle"])).await?;
    arrive(&scenario).await?;
    gate.waits_with("ca-mismatch").await?;

    interceptor.heal();
    scenario.kube.apply(&converted(&operator.backend.ca.bundle().into())).await?;
    gate.opens_with("proven").await.map(drop)
}

#[derive(Clone, Copy)]
enum Awaited {
    Crd,
    Endpoint,
    Account,
}

async fn the_periodic_look_finds_what_has_healed(awaited: Awaited) -> Result<()> {
    let scenario = Scenario::new("unheard-healing").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let interceptor = scenario.intercept()?;
    interceptor.interfere("", SilentWatch);
    let (check, finding) = match awaited {
        Awaited::Crd => (
            json!({"Type": "Crd", "Name": format!("gadgets.{}", operator.group())}),
            "kind-not-served",
        ),
        Awaited::Endpoint => (operator.webhook_check(), "no-endpoints"),
        Awaited::Account => (late_check(&scenario), LATE),
    };
    let gate = start_by_default(&scenario, [check]).await?;
    gate.waits_with(finding).await?;

    let healed = Instant::now();
    tokio::try_join!(operator.heal(), arrive(&scenario), define(&scenario, "Gadget"))?;

    // Nothing else would wake it before the last stretch of its ten minutes.
    let took = gate.opens_with("proven").await?.received - healed;
    ensure!(took.as_secs() < 120, "it opened after {took:?}");
    Ok(())
}

each!(healed_unheard, the_periodic_look_finds_what_has_healed, {
    a_crd: Awaited::Crd,
    an_endpoint: Awaited::Endpoint,
    an_account: Awaited::Account,
});
