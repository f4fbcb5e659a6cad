//! `Manifest`: what Helm and kubectl really send, and how a refusal is told.

use anyhow::ensure;
use sandbox::cluster::pod;
use sandbox::{Answer, Result, Scenario};
use serde_json::{Value, json};

use super::stage::*;
use crate::common::{side_by_side, start_confined};

fn migration(version: &str, annotations: &Value) -> Value {
    let arguments = vec![format!("--migrate-to={version}"); 60];
    let container = json!({"name": "app", "image": "example.com/app:1", "args": arguments});
    let job = workload_with("Job", "migrate", json!({"containers": [container]}));
    with(job, json!({"metadata": {"annotations": annotations}}))
}

#[tokio::test]
async fn a_helm_hook_is_a_create_although_its_twin_exists() -> Result<()> {
    let scenario = Scenario::new("hook").await?;
    let hook = json!({"helm.sh/hook": "pre-upgrade"});
    scenario.kube.create(&migration("1", &hook)).await?;
    let policy = scenario.operator("policy").rules(rules("CREATE", "batch", &["jobs"]));
    let policy =
        policy.sample(job("other")).answer(Answer::deny("no Jobs today")).install().await?;

    let check = manifest_check(&scenario, &[migration("2", &hook)]);
    let heal = async || {
        policy.backend.server.answer(Answer::Allow);
        Ok(())
    };
    explained_until(&scenario, check, ("denied", &["no Jobs today"]), heal).await.map(drop)
}

#[tokio::test]
async fn a_job_that_is_not_deleted_first_stays_refused_and_the_reason_says_why() -> Result<()> {
    let kept = json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-failed"});
    side_by_side([json!({}), kept], async |annotations| {
        let scenario = Scenario::new("immutable").await?;
        let old = scenario.kube.create(&migration("1", &annotations)).await?;
        let path = format!("{}?propagationPolicy=Background", scenario.kube.path_of(&old).await?);

        let check = manifest_check(&scenario, &[migration("2", &annotations)]);
        let words = ["spec.template: Invalid value: …: field is immutable"];
        explained_until(&scenario, check, ("rejected", &words), || scenario.kube.delete_path(&path))
            .await
            .map(drop)
    })
    .await
}

#[tokio::test]
async fn new_objects_are_not_each_looked_up_and_a_stored_one_among_them_is_an_update() -> Result<()>
{
    let scenario = Scenario::new("mostly-new").await?;
    let old = scenario.kube.create(&migration("1", &json!({}))).await?;
    let path = format!("{}?propagationPolicy=Background", scenario.kube.path_of(&old).await?);
    let new = (0..150).map(|index| core("ConfigMap", &format!("new-{index}")));
    let objects = Vec::from_iter(new.chain([migration("2", &json!({}))]));

    let gate =
        start_confined(&scenario, scenario.gate([manifest_check(&scenario, &objects)])).await?;
    held_by(&gate, "rejected").await?;
    let requests = scenario.audit_since(gate.started)?;
    let lookups = requests.iter().filter(|it| it.verb == "get" && it.resource == "configmaps");
    ensure!(lookups.clone().count() < 100, "{} lookups", lookups.count());

    scenario.kube.delete_path(&path).await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_denial_holds_only_what_an_apply_would_send() -> Result<()> {
    let scenario = Scenario::new("unchanged").await?;
    let operator = scenario.operator("widgets").install().await?;
    let (sample, server) = (operator.sample(), &operator.backend.server);
    let apply =
        async || scenario.kubectl(&["apply", "-f", "-"])?.stdin(sample.to_string()).output().await;
    let allow = async || {
        server.answer(Answer::Allow);
        Ok(())
    };
    apply().await?;

    server.answer(Answer::deny("a newer policy"));
    start_confined(&scenario, scenario.gate([operator.manifest_check()]))
        .await?
        .opens_with("proven")
        .await?;
    ensure!(apply().await?.stdout.contains("unchanged"), "kubectl sent it");

    let bigger = manifest_check(&scenario, &[with(sample.clone(), json!({"spec": {"size": 2}}))]);
    shut_until(&scenario, bigger, "denied", allow).await?;

    // Somebody has edited it since, so that the same apply is a change.
    scenario
        .kube
        .patch(&scenario.kube.path_of(&sample).await?, &json!({"spec": {"size": 3}}))
        .await?;
    server.answer(Answer::deny("a newer policy"));
    ensure!(apply().await?.stderr.contains("a newer policy"), "kubectl sent nothing");
    shut_until(&scenario, operator.manifest_check(), "denied", allow).await
}

#[tokio::test]
async fn a_name_stays_whole_in_a_reason() -> Result<()> {
    let scenario = Scenario::new("whole-names").await?;
    let metadata =
        json!({"annotations": {"helm.sh/hook": "test"}, "labels": {"app": "test-connection"}});
    let refused = with(pod("test-connection", "test-runner"), json!({"metadata": metadata}));

    let check = manifest_check(&scenario, &[refused]);
    let words =
        [r#"pods "test-connection" is forbidden"#, r#"serviceaccount "test-runner" not found"#];
    let heal = || scenario.service_account("test-runner", None);
    explained_until(&scenario, check, ("account-missing", &words), heal).await.map(drop)
}
