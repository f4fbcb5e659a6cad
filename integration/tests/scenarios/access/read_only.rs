//! The provider stack's `ReadAll`. table.rs has the races; these are the other cases.

use anyhow::ensure;
use sandbox::support::pki::Ca;
use sandbox::{Link, Result, Scenario};
use serde_json::json;

use crate::checks::stage::{core, held_by, with};
use crate::common::{TIME_TO_LOOK, mentions, side_by_side};

#[tokio::test]
async fn every_check_that_meets_a_dead_port_stays_shut() -> Result<()> {
    side_by_side(["Webhook", "Manifest", "conversion"], async |kind| {
        let scenario = Scenario::new("dead-port").await?;
        let builder = scenario.operator("widgets");
        let builder =
            if kind == "conversion" { builder.conversion().unregistered() } else { builder };
        let operator = builder.install().await?;
        operator.backend.add_pod().await?;
        operator.backend.set_link(Link::Refused);
        scenario.grant_read_only_access().await?;
        let check =
            if kind == "Webhook" { operator.webhook_check() } else { operator.manifest_check() };
        let gate = || scenario.gate([check.clone()]).with("Timeout", 2 * TIME_TO_LOOK).start();

        mentions(&gate()?.fails_with("connection-refused").await?.reason, &["port 9443"])?;
        operator.backend.set_link(Link::Open);
        gate()?.opens_with("observed").await?;
        ensure!(operator.backend.server.calls().iter().any(|call| call.path == "/"), "no GET came");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_ca_bundle_needs_one_certificate_that_is_in_date() -> Result<()> {
    use base64::prelude::*;

    let scenario = Scenario::new("expired-ca").await?;
    let operator = scenario.operator("widgets").install().await?;
    let trust = async |certificates: &[&Ca]| {
        let bundle =
            BASE64_STANDARD.encode(String::from_iter(certificates.iter().map(|ca| ca.pem())));
        let mut configuration = operator.configuration();
        let webhook = &mut configuration["webhooks"][0];
        *webhook = with(webhook.take(), json!({"clientConfig": {"caBundle": bundle}}));
        scenario.kube.apply(&configuration).await
    };
    let expired = Ca::expired("previous-ca")?;
    trust(&[&expired]).await?;
    scenario.grant_read_only_access().await?;

    let gate = scenario.gate([operator.webhook_check()]).with("Timeout", "40s").start()?;
    held_by(&gate, "certificate-expired").await?;
    trust(&[&expired, &operator.backend.ca]).await?;
    gate.opens_with("observed").await.map(drop)
}

/// The API server's proxy refuses to try, with a 503 if the Endpoints have no Pod and a 404 if there are none.
#[tokio::test]
async fn another_error_of_the_proxy_is_no_verdict() -> Result<()> {
    side_by_side([(503, "no endpoints available"), (404, "services \"")], async |(code, words)| {
        let scenario = Scenario::new("no-proxy").await?;
        let operator = scenario.operator("widgets").install().await?;
        if code == 503 {
            scenario.kube.apply(&core("Endpoints", &operator.service_name())).await?;
        }
        let service =
            format!("{}/services/https:{}:443", scenario.namespace, operator.service_name());
        let refusal =
            scenario.kube.get(&format!("/api/v1/namespaces/{service}/proxy/")).await.err();
        mentions(&refusal.map(|it| format!("{it:#}")).unwrap_or_default(), &[words])?;
        scenario.grant_read_only_access().await?;

        let gate = scenario.gate([operator.webhook_check()]).with("Timeout", 2 * TIME_TO_LOOK);
        gate.start()?.opens_with("observed").await?;
        let tried =
            scenario.audit()?.into_iter().any(|it| it.uri.contains("/proxy") && it.code == code);
        ensure!(tried, "the proxy gave no such error");
        Ok(())
    })
    .await
}
