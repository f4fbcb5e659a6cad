//! Command lines for `kubectl wait`, run by both programs side by side.

use futures::{StreamExt, TryStreamExt, stream};
use sandbox::cluster::workload;
use sandbox::{Result, Rollout, Scenario};
use serde_json::json;

use super::exits_with;
use crate::checks::stage::*;

const PAGE: &str = include_str!("../../../../docs/cli.md");

/// `web` has rolled out and `stuck` has not. A Database is ready.
async fn stage(name: &str) -> Result<Scenario> {
    let scenario = Scenario::new(name).await?;
    for (name, rollout) in [("web", Rollout::Finished), ("stuck", Rollout::Unavailable)] {
        let labels = json!({"metadata": {"labels": {"app": name, "team": scenario.namespace}}});
        let deployment = with(workload("Deployment", name), labels);
        scenario.kube.apply(&deployment).await?;
        scenario.kube.set_rollout(&deployment, rollout).await?;
    }
    scenario
        .kube
        .apply(&with(core("ConfigMap", "flags"), json!({"data": {"on": "false", "a.b": "x=y"}})))
        .await?;
    scenario.kube.apply(&short_named(&crd(&scenario, "Database"), "dbs")).await?;
    let database = custom(&scenario, "Database", "orders");
    for replica in &scenario.replicas {
        replica.wait_for_kind(&database).await?;
    }
    scenario.kube.apply(&database).await?;
    let conditions =
        json!([{"type": "Ready", "status": "True"}, {"type": "Paused", "status": "False"}]);
    scenario.kube.set_status(&database, json!({"conditions": conditions, "replicas": 2})).await?;
    Ok(scenario)
}

/// The exit codes of kubectl and of eks-gate.
async fn both(scenario: &Scenario, line: &str, should_pass: bool) -> Result<[Option<i32>; 2]> {
    let line = line.replace("GROUP", &widgets_group(scenario)).replace("TEAM", &scenario.namespace);
    let timeout = if should_pass { "--timeout=2m" } else { "--timeout=6s" };
    let mut words = vec!["wait"];
    if !line.contains(" -A ") {
        words.extend(["-n", &scenario.namespace]);
    }
    words.extend((!line.contains("--timeout")).then_some(timeout));
    words.extend(line.split(' '));
    let (theirs, ours) =
        tokio::try_join!(scenario.kubectl(&words)?.output(), scenario.cli(&words)?.output())?;
    eprintln!("{line}\n{theirs:?}\n{ours:?}");
    Ok([theirs.code, ours.code])
}

#[tokio::test]
async fn a_line_for_kubectl_gives_the_same_exit_status() -> Result<()> {
    let scenario = stage("kubectl-same").await?;
    let lines = [
        (0, "deploy/web --for=condition=Available"),
        (0, "deployments.apps web --for condition=available=true"),
        (0, "Deployment.v1.apps/web databases.GROUP/orders --for=create"),
        (1, "deploy web stuck --for=condition=Available"),
        (0, "deploy -l app=web --for=condition=Available"),
        (1, "deploy --all --for=condition=Available"),
        (0, "deploy,cm --all --for=jsonpath={.metadata.uid}"),
        (0, "deploy -A -l team=TEAM,app!=stuck --for=condition=Available"),
        (0, "deploy --field-selector metadata.name!=stuck --for=condition=Available"),
        (0, "dbs.GROUP --all -A --for=condition=Paused=False"),
        (0, "database.GROUP/orders --for=jsonpath={.status.replicas}=2"),
        (1, "database.GROUP/orders --for=jsonpath={.status.replicas}=3"),
        (
            0,
            r#"dbs.GROUP/orders --for=jsonpath={.status.conditions[?(@.type=="Ready")].status}=True"#,
        ),
        (1, "cm/flags --for=jsonpath={.data.missing}"),
        (0, "ns/default --for=jsonpath={.status.phase}=Active --timeout=2h"),
        (0, "deploy/web --for=condition=Available --timeout=0"),
        (1, "deploy/stuck --for=condition=Available --timeout=0"),
        (0, "deploy/web --for=condition=Available --timeout=-1s"),
        (0, "deploy/gone --for=delete"),
        (0, "pods -l app=gone --for=delete"),
        (1, "deploy/web --for=delete"),
        (1, "deploy/gone --for=create"),
        (1, "pods -l app=gone --for=condition=Ready"),
        (1, "deploymnt/web --for=condition=Available"),
    ];
    let scenario = &scenario;
    let run = stream::iter(lines).map(async |(code, line)| {
        assert_eq!(both(scenario, line, code == 0).await?, [Some(code); 2], "{line}");
        Result::<()>::Ok(())
    });
    run.buffer_unordered(4).try_collect().await
}

#[tokio::test]
async fn each_difference_is_real_and_in_the_manual() -> Result<()> {
    let scenario = stage("kubectl-differs").await?;
    for (codes, line, listed) in [
        ([1, 0], "deploy/web", "the kind's own rule"),
        ([1, 0], "deploy/web --for=cel=spec.replicas>0", "`--for=cel="),
        ([1, 2], "deploy/web --for=nonsense", "exits with 2"),
        ([1, 2], "deploy --for=delete", "exits with 2"),
        ([0, 1], "cm/flags --for=jsonpath={.data.on}", "`false`"),
        ([0, 2], "deploy/web --for=create -o name", "`--output`"),
        ([0, 2], "secrets --all --for=delete", "Secret"),
    ] {
        assert_eq!(both(&scenario, line, codes[1] == 0).await?, codes.map(Some), "{line}");
        assert!(PAGE.contains(listed), "{listed}");
    }
    Ok(())
}

#[tokio::test]
async fn it_waits_for_an_object_that_does_not_exist_yet() -> Result<()> {
    let scenario = Scenario::new("kubectl-late").await?;
    let line = ["wait", "deploy/web", "-n", &scenario.namespace, "--for=condition=Available"];
    exits_with(1, scenario.kubectl(&line)?).await?;

    let wait = scenario.cli(&line)?.start()?;
    wait.stderr.wait_for("[not-found]").await?;
    scenario.kube.apply(&workload("Deployment", "web")).await?;
    scenario.kube.set_rollout(&workload("Deployment", "web"), Rollout::Finished).await?;

    assert_eq!(wait.finish().await?.code, Some(0));
    Ok(())
}
