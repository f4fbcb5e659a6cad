//! The commands that docs/cloudformation.md opens with, on a CloudFormation engine.

use std::path::Path;

use anyhow::ensure;
use sandbox::tooling::Ministack;
use sandbox::{Backend, Readiness, Result, Rollout, Scenario, eventually};

use super::templates::deploy_provider;
use crate::checks::stage::WATCH;
use crate::common::mentions;
use crate::docs::first_commands;

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/cert-manager/deployments/webhook";

/// `release` is a folder that holds the files of a release.
pub async fn waits_for_cert_manager(release: &Path) -> Result<()> {
    let scenario = Scenario::private("adot", 1).await?;
    let engine = Ministack::start(&scenario).await?;
    deploy_provider(&scenario, &["ClusterAccess=Admin"]).await?;

    scenario.add_namespace("cert-manager").await?;
    let webhook = Backend::start(&scenario, "cert-manager", "webhook", &[("https", 10260)]).await?;
    webhook.set_readiness(Readiness::NotReady).await?;
    let install = include_str!("cert-manager.yaml").replace("CA_BUNDLE", &webhook.ca.bundle());
    scenario.kubectl_apply(&install).await?;
    scenario.aws.set_addon("cert-manager", "ACTIVE", "v1.18.2-eksbuild.1", &[]);

    let lines = format!("aws s3 mb s3://BUCKET\n{}", first_commands("cloudformation.md")?);
    let shell = engine.shell(&scenario, &lines.replace("BUCKET", "code"));
    let mut shell = shell.current_dir(release).start()?;
    eventually("the gate to look at the webhook", || {
        let (has_ended, audit) = (!shell.is_running(), scenario.audit());
        async move {
            ensure!(has_ended || audit?.iter().any(|it| it.resource == "endpointslices"));
            Ok(())
        }
    })
    .await?;
    tokio::time::sleep(2 * WATCH).await;
    ensure!(shell.is_running(), "{}", shell.stderr.text());
    let events = engine.cloudformation("DescribeStackEvents", &[("StackName", "adot")]).await?;
    assert!(events.contains(">CertManagerReady<") && !events.contains(">Adot<"), "{events}");

    webhook.set_readiness(Readiness::Ready).await?;
    scenario.kube.set_rollout(&scenario.kube.get(DEPLOYMENT).await?, Rollout::Finished).await?;
    let output = shell.finish().await?;
    assert_eq!(output.code, Some(0), "{output:#?}");
    mentions(&engine.settles("adot", "CREATE_COMPLETE").await?, &[">Adot<"])?;
    assert_eq!(engine.describe("adot", "OutputValue").await?, "proven");
    Ok(())
}
