//! The CDK examples' own templates, executed.
//!
//! The examples use fixed names, so each test has a cluster of its own.

mod guard;
mod guesses;
mod races;
mod sound;
mod upgrades;

use std::collections::BTreeSet;

use sandbox::cdk::Deployment;
use sandbox::cluster::{pod, pod_env};
use sandbox::{Result, Scenario, eventually};

const POD_IDENTITY: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

async fn scenario(api_servers: usize) -> Result<Scenario> {
    Scenario::private("cdk", api_servers).await
}

async fn failure(stack: &mut Deployment<'_>, template: &str) -> Result<String> {
    let outcome = stack.deploy(template).await?;
    Ok(format!("{:#}", outcome.expect_err(template)))
}

/// The findings for which gates held the last operation.
fn holds(stack: &Deployment) -> Vec<&'static str> {
    stack.world.runs.iter().filter_map(|run| run.held_for).collect()
}

/// The roles as which the cluster has seen the gates.
fn identities(scenario: &Scenario) -> BTreeSet<String> {
    let users = scenario.aws.tokens().into_iter().filter_map(|token| token.verdict.ok());
    users.filter_map(|user| user.split('/').nth(1).map(str::to_owned)).collect()
}

#[track_caller]
fn assert_entered_as(scenario: &Scenario, role: &str) {
    let seen = identities(scenario);
    assert!(!seen.is_empty() && seen.iter().all(|it| it.starts_with(role)), "{seen:?}");
}

fn injected(stack: &Deployment) -> Vec<bool> {
    stack.world.pods.iter().map(|pod| pod_env(pod, POD_IDENTITY).is_some()).collect()
}

/// Expects so many gates to have run, all `proven`, and exactly one to have held for `finding`.
#[track_caller]
fn assert_proven(stack: &Deployment, kind: &str, gates: usize, finding: &str) {
    let runs = &stack.world.runs;
    let proven = runs.iter().filter(|run| run.kind == kind && run.reply.evidence() == "proven");
    assert_eq!((runs.len(), proven.count()), (gates, gates), "{runs:#?}");
    let held: Vec<_> = runs.iter().filter_map(|run| run.held_for).collect();
    assert_eq!(held, [finding], "{runs:#?}");
}

/// Expects each gate to answer its Delete, and none of the gates' access to stay behind.
async fn delete(stack: &mut Deployment<'_>, scenario: &Scenario, gates: usize) -> Result<()> {
    stack.delete().await?;
    assert_eq!(stack.world.runs.len(), gates, "{:#?}", stack.world.runs);
    let kinds = "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings";
    let left = scenario.kubectl(&["get", kinds, "--output=name"])?.succeed().await?.stdout;
    assert!(!left.contains("eks-gate"), "{left}");
    Ok(())
}

#[tokio::test]
async fn a_plain_gate_carries_external_secrets_from_first_deploy_to_delete() -> Result<()> {
    let scenario = scenario(2).await?;
    let mut stack = Deployment::new(&scenario).await?;

    let failure =
        format!("{:#}", stack.deploy("external-secrets.aws-eks.none").await?.unwrap_err());
    assert!(failure.contains("Create of ClustermanifestStore"), "{failure}");
    assert!(
        failure.contains(r#"no endpoints available for service "external-secrets-webhook""#),
        "{failure}"
    );

    stack.deploy("external-secrets.aws-eks.gate").await??;
    assert_proven(&stack, "Create", 1, "no-endpoints");
    assert_entered_as(&scenario, "ClusterCreationRole");
    let secret = "/apis/external-secrets.io/v1/namespaces/podinfo/externalsecrets/database";
    scenario.kube.get(secret).await?;

    stack.deploy("external-secrets.aws-eks.gate").await??;
    assert!(stack.world.runs.is_empty(), "{:#?}", stack.world.runs);

    stack.deploy("external-secrets.aws-eks.gate.upgrade").await??;
    assert_proven(&stack, "Update", 1, "ca-mismatch");
    stack.world.charts.admits("external-secrets").await?;

    stack.world.never_settles = true;
    let failure = stack.deploy("external-secrets.aws-eks.gate.impatient").await?.unwrap_err();
    assert!(format!("{failure:#}").contains("not ready after 10s"), "{failure:#}");
    assert_eq!(stack.world.runs.remove(0).reply.status, "FAILED");
    assert_proven(&stack, "Update", 1, "ca-mismatch");
    stack.world.charts.admits("external-secrets").await?;

    delete(&mut stack, &scenario, 1).await?;
    let writes: Vec<_> = scenario.audit()?.into_iter().filter(|it| it.is_write()).collect();
    assert!(!writes.is_empty() && writes.iter().all(|it| it.is_dry_run()), "{writes:#?}");
    Ok(())
}

#[tokio::test]
async fn edges_and_guard_order_external_secrets_around_an_application_that_is_not_ready()
-> Result<()> {
    let scenario = scenario(1).await?;
    for (template, gates) in [("aws-eks-v2.edges", 3), ("aws-eks-v2.guard", 3)] {
        let mut stack = Deployment::new(&scenario).await?;
        stack.deploy(&format!("external-secrets.{template}")).await??;
        assert_proven(&stack, "Create", gates, "no-endpoints");
        assert_entered_as(&scenario, "ClusterKubectlProviderHandlerServiceRole");

        stack.deploy(&format!("external-secrets.{template}.upgrade")).await??;
        // No manifest changed, so only the gate that `after` puts behind the chart runs again.
        if template.ends_with("edges") {
            assert_proven(&stack, "Update", 1, "ca-mismatch");
            stack.world.charts.admits("external-secrets").await?;
        } else {
            assert!(stack.world.runs.is_empty(), "{:#?}", stack.world.runs);
            stack.world.charts.settle().await?;
            eventually("the webhook", || stack.world.charts.admits("external-secrets")).await?;
        }
        delete(&mut stack, &scenario, gates).await?;
    }
    Ok(())
}

#[tokio::test]
async fn external_dns_starts_with_its_role_only_behind_a_gate() -> Result<()> {
    let scenario = scenario(2).await?;
    let mut stack = Deployment::new(&scenario).await?;

    stack.deploy("external-dns.aws-eks.none").await??;
    assert_eq!(injected(&stack), [true, false]);
    delete(&mut stack, &scenario, 0).await?;

    stack.deploy("external-dns.aws-eks.guard").await??;
    assert_proven(&stack, "Create", 1, "irsa-instead");
    assert_eq!(injected(&stack), [true, true]);
    delete(&mut stack, &scenario, 1).await?;

    stack.deploy("external-dns.aws-eks-v2.edges").await??;
    assert_proven(&stack, "Create", 1, "irsa-instead");
    assert_eq!(injected(&stack), [true, true]);

    // This one enforces: a later Pod that misses injection is refused.
    scenario.identity_webhook.forget("external-dns", "external-dns");
    let mut later = pod("later", "external-dns");
    later["metadata"]["namespace"] = "external-dns".into();
    eventually("the policy to refuse a Pod", || async {
        let outcome = scenario.create_on_every_replica(&later).await.map_err(|it| it.to_string());
        let refused = outcome.as_ref().is_err_and(|it| it.contains("ValidatingAdmissionPolicy"));
        anyhow::ensure!(refused, "{outcome:?}");
        Ok(())
    })
    .await?;
    delete(&mut stack, &scenario, 1).await
}
