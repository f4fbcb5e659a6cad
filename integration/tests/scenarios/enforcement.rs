//! The policy that `eks-gate enforce` prints, against the real ReplicaSet controller.

use anyhow::{Context, bail, ensure};
use sandbox::cluster::{pod, pod_env, workload};
use sandbox::{Irsa, Result, Scenario, eventually};
use serde_json::Value;

use crate::common::mentions;
use crate::races::{ACCOUNT, associate, pod_identity_check};

const REFUSAL: &str = "did not inject";

/// Applies the policy while the account's Pods are not injected, and waits until every API server has loaded it.
async fn enforce(scenario: &Scenario, mode: &str) -> Result<()> {
    let arguments =
        ["enforce", "-n", &scenario.namespace, "--service-account", ACCOUNT, "--mode", mode];
    let policy = scenario.cli(&arguments)?.succeed().await?.stdout;
    scenario.kubectl_apply(&policy).await?;
    let canary = pod("canary", ACCOUNT);
    for replica in &scenario.replicas {
        eventually("the policy to take effect", || async {
            match replica.create(&canary).await {
                Err(refusal) => mentions(&refusal.to_string(), &[REFUSAL]),
                Ok(_) => replica.delete(&canary).await.and_then(|()| bail!("it was created")),
            }
        })
        .await?;
    }
    Ok(())
}

async fn pods(scenario: &Scenario) -> Result<Vec<Value>> {
    let list =
        scenario.kube.get(&format!("/api/v1/namespaces/{}/pods", scenario.namespace)).await?;
    list["items"].as_array().cloned().context("no items")
}

#[tokio::test]
async fn no_pod_is_made_while_the_identity_webhook_is_down() -> Result<()> {
    let scenario = Scenario::exclusive("enforced").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    scenario.identity_webhook.take_down();
    let gate = scenario.gate([pod_identity_check(&scenario)]).start()?;
    enforce(&scenario, "pod-identity").await?;

    let mut replica_set = workload("ReplicaSet", "external-dns");
    replica_set["spec"]["template"]["spec"]["serviceAccountName"] = ACCOUNT.into();
    scenario.kube.create(&replica_set).await?;
    eventually("the controller to be refused", || async {
        mentions(&scenario.kube.read(&replica_set).await?["status"].to_string(), &[REFUSAL])
    })
    .await?;
    gate.waits_with("not-injected").await?;
    assert_eq!(pods(&scenario).await?, [Value::Null; 0]);

    scenario.identity_webhook.bring_up();
    gate.opens_with("proven").await?;
    let made = eventually("the Pod", || async { pods(&scenario).await?.pop().context("none yet") })
        .await?;
    assert!(pod_env(&made, "AWS_CONTAINER_CREDENTIALS_FULL_URI").is_some(), "{made}");
    Ok(())
}

#[tokio::test]
async fn irsa_is_enforced_for_that_account_alone() -> Result<()> {
    let scenario = Scenario::new("enforced-irsa").await?;
    let (role, webhook) = (scenario.aws.role_arn(ACCOUNT), &scenario.identity_webhook);
    scenario.service_account(ACCOUNT, Some(&role)).await?;
    webhook.set_irsa(&scenario.namespace, ACCOUNT, Irsa::Missing);

    enforce(&scenario, "irsa").await?;
    scenario.pods_on_every_replica("default").await?;

    webhook.set_irsa(&scenario.namespace, ACCOUNT, Irsa::default());
    for pod in scenario.pods_on_every_replica(ACCOUNT).await? {
        ensure!(pod_env(&pod, "AWS_ROLE_ARN") == Some(&role), "{pod}");
    }
    Ok(())
}
