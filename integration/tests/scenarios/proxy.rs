//! A network whose only way out is a proxy.

use anyhow::ensure;
use sandbox::support::proxy::Proxy;
use sandbox::{Result, Scenario};

use crate::common::{arrive, dead_end, late_check, mentions, move_endpoint, side_by_side};

#[tokio::test]
async fn eks_the_cluster_and_the_reply_all_go_through_https_proxy() -> Result<()> {
    let scenario = Scenario::new("proxy").await?;
    let operator = scenario.operator("widgets").install().await?;
    let (proxy, firewall) = (Proxy::start("gate:s3cr3t")?, dead_end()?);
    move_endpoint(&scenario, &firewall);
    proxy.route(&firewall.address(), &scenario.endpoint.url())?;
    let lambda = (scenario.lambda().env("HTTPS_PROXY", proxy.url()).env("RUST_LOG", "trace"))
        .env("SSL_CERT_FILE", scenario.folder.write("ca.pem", proxy.ca.pem())?.to_string_lossy())
        .env("AWS_ENDPOINT_URL", proxy.add_tls(&scenario.aws.url())?)
        .deploy()?;

    let gate = scenario.gate([operator.webhook_check()]).on(&lambda).start_edited(|event| {
        event["ResponseURL"] =
            proxy.add_tls(event["ResponseURL"].as_str().unwrap()).unwrap().into();
    })?;

    gate.opens_with("proven").await?;
    assert_eq!(proxy.targets().len(), 3, "{:?}", proxy.targets());
    assert!(!gate.log().contains("s3cr3t"), "{}", gate.log());
    Ok(())
}

#[tokio::test]
async fn no_proxy_exempts_the_cluster() -> Result<()> {
    let rows = [("NO_PROXY", "example.com, 127.0.0.1"), ("no_proxy", "127.0.0.0/8")];
    side_by_side(rows, async |(variable, exempt)| {
        let scenario = Scenario::new("no-proxy").await?;
        arrive(&scenario).await?;
        let proxy = Proxy::start("gate:s3cr3t")?;
        let lambda =
            scenario.lambda().env("HTTPS_PROXY", proxy.url()).env(variable, exempt).deploy()?;

        scenario.gate([late_check(&scenario)]).on(&lambda).start()?.opens_with("proven").await?;

        ensure!(proxy.targets().is_empty(), "the proxy was asked for {:?}", proxy.targets());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_proxy_that_refuses_is_named_without_its_password() -> Result<()> {
    let scenario = Scenario::new("proxy-refuses").await?;
    arrive(&scenario).await?;
    let proxy = Proxy::start("gate:s3cr3t")?;
    let lambda = scenario.lambda().env("https_proxy", proxy.url()).deploy()?;

    let gate = scenario.gate([late_check(&scenario)]).with("Timeout", "5s").on(&lambda).start()?;

    let reason = gate.fails_with("cluster-unreachable").await?.reason;
    assert!(!(gate.log() + &reason).contains("s3cr3t"), "{}", gate.log());
    mentions(&reason, &["proxy"])
}
