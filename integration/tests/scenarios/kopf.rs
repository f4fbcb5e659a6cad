//! An operator that is a real process, rolled out by real controllers.

use anyhow::ensure;
use sandbox::cluster::{CRASHING_IMAGE, UNREADY_IMAGE};
use sandbox::operator::Kopf;
use sandbox::{Result, Scenario};
use serde_json::{Value, json};

use crate::checks::stage::*;
use crate::common::{mentions, start_confined};

fn with_image(mut deployment: Value, image: &str) -> Value {
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    deployment
}

#[tokio::test]
async fn it_is_waited_for_from_its_install_through_an_upgrade() -> Result<()> {
    let scenario = Scenario::with_workloads("kopf").await?;
    let (kube, kopf) = (&scenario.kube, Kopf::install(&scenario).await?);

    // Its handler throws on the smallest Widget, so only a fuller probe proves it.
    let gate = start_confined(&scenario, scenario.gate([kopf.check()])).await?;
    held_by(&gate, "webhook-not-registered").await?;
    let _process = kopf.start()?;
    gate.opens_with("proven").await?;
    scenario.create_on_every_replica(&kopf.sample()).await?;
    let beige = with(kopf.sample(), json!({"spec": {"colour": "beige"}}));
    mentions(&format!("{:?}", kube.create(&beige).await), &["beige is sold out"])?;

    // The old Pod answers meanwhile, and is about to leave.
    kube.apply(&with_image(kopf.deployment(), UNREADY_IMAGE)).await?;
    let upgrade = async || kube.apply(&with_image(kopf.deployment(), "example.com/app:2")).await;
    let summary = observed_until(&scenario, kopf.check(), "rollout-unfinished", upgrade).await?;
    mentions(&summary, &["Readiness probe failed"])?;
    scenario.create_on_every_replica(&kopf.sample()).await.map(drop)
}

#[tokio::test]
async fn a_denial_with_a_server_error_is_no_proof() -> Result<()> {
    let scenario = Scenario::with_workloads("kopf-loading").await?;
    let kopf = Kopf::install(&scenario).await?;
    kopf.set_loading(true)?;
    let _process = kopf.start()?;

    let loaded = async || {
        ensure!(scenario.kube.create(&kopf.sample()).await.is_err(), "it admitted a Widget");
        kopf.set_loading(false)
    };
    let summary = observed_until(&scenario, kopf.check(), "webhook-error", loaded).await?;
    mentions(&summary, &["cache is not loaded yet"])?;
    scenario.create_on_every_replica(&kopf.sample()).await.map(drop)
}

#[tokio::test]
async fn a_backend_that_crashes_is_named_by_each_check_that_meets_it() -> Result<()> {
    let scenario = Scenario::with_workloads("kopf-crashing").await?;
    let (kube, kopf) = (&scenario.kube, Kopf::install(&scenario).await?);
    let _process = kopf.start()?;
    proven(&scenario, [kopf.check()]).await?;
    let mut crashing = with_image(kopf.deployment(), CRASHING_IMAGE);
    crashing["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    kube.apply(&crashing).await?;

    let webhook =
        json!({"Type": "Webhook", "Namespace": scenario.namespace, "Service": "kopf-webhook"});
    let checks = [kopf.check(), webhook, manifest_check(&scenario, &[kopf.sample()])];
    let gate = start_confined(&scenario, scenario.gate(checks)).await?;
    each_held_by(&gate, &["Operator", "Webhook", "Manifest"].map(|kind| (kind, "crash-loop")))
        .await?;

    kube.apply(&kopf.deployment()).await?;
    gate.opens_with("proven").await.map(drop)
}
