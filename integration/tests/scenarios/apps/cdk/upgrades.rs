//! From the templates of cdk/test/released to today's, for the apps of cdk/test/shapes.ts.

use sandbox::cdk::{AWS_AUTH, Deployment, Run};
use sandbox::{Result, Scenario};
use serde_json::Value;

use super::{assert_entered_as, assert_proven, delete, failure, holds, identities, scenario};
use crate::common::mentions;
use crate::races::each;

async fn deployed<'a>(scenario: &'a Scenario, template: &str) -> Result<Deployment<'a>> {
    let mut stack = Deployment::new(scenario).await?;
    stack.world.charts.work_at_once = true;
    stack.deploy(template).await??;
    Ok(stack)
}

/// The map's uid, and the names of its roles.
async fn aws_auth(scenario: &Scenario) -> Result<(Value, Vec<String>)> {
    let mut map = scenario.kube.get(AWS_AUTH).await?;
    let lines: Vec<Value> = serde_json::from_str(map["data"]["mapRoles"].as_str().unwrap())?;
    let name = |line: &Value| line["rolearn"].as_str()?.rsplit('/').next().map(str::to_owned);
    Ok((map["metadata"]["uid"].take(), lines.iter().filter_map(name).collect()))
}

/// The gates that answered a Delete. Each that had something to drain must have seen it gone.
#[track_caller]
fn deleted(stack: &Deployment) -> Vec<String> {
    let runs = stack.world.runs.iter().filter(|run| run.kind == "Delete");
    let drains = |run: &&Run| run.properties["DeleteChecks"].is_array();
    let evidence = Vec::from_iter(runs.clone().filter(drains).map(|run| run.reply.evidence()));
    assert!(
        !evidence.is_empty() && evidence.iter().all(|it| *it == "proven"),
        "{:#?}",
        stack.world.runs
    );
    runs.map(|run| run.id.clone()).collect()
}

async fn every_old_gate_answers((version, shape): (u8, &str)) -> Result<()> {
    let scenario = scenario(1).await?;
    let mut stack = deployed(&scenario, &format!("released/{version}/{shape}.App")).await?;
    assert_entered_as(&scenario, "EksGate");
    let old_gates = stack.gates();
    let map = if shape == "v2" { None } else { Some(aws_auth(&scenario).await?) };

    // The app's own gate goes in the same update, so its Delete brings the old properties to the new function.
    stack.deploy(&format!("{shape}.without-own-gate")).await??;
    let mut answered = deleted(&stack);
    let skipped = |run: &Run| run.kind != "Delete" && run.reply.evidence() == "skipped";
    assert!(!stack.world.runs.iter().any(skipped), "{:#?}", stack.world.runs);
    assert!(identities(&scenario).iter().any(|role| role.starts_with("Cluster")));
    if let Some((uid, roles)) = map {
        let (gates, nodes): (Vec<_>, Vec<_>) =
            roles.into_iter().partition(|it| it.starts_with("EksGate"));
        assert_eq!((gates.len(), nodes.len()), (1, 1));
        assert_eq!(aws_auth(&scenario).await?, (uid, nodes));
    }

    let gates = stack.gates().len();
    delete(&mut stack, &scenario, gates).await?;
    assert_eq!(holds(&stack), ["still-present"], "{:#?}", stack.world.runs);
    answered.extend(deleted(&stack));
    assert!(old_gates.iter().all(|id| answered.contains(id)), "{old_gates:?} {answered:?}");
    assert_eq!(stack.world.abandoned, [""; 0]);
    Ok(())
}

each!(after_an_upgrade_from, every_old_gate_answers, {
    version_1_with_aws_auth: (1, "config-map"),
    version_2_with_aws_auth: (2, "config-map"),
    version_1_with_access_entries: (1, "v2"),
    version_2_with_access_entries: (2, "v2"),
});

#[tokio::test]
async fn the_map_that_version_1_made_is_left_as_it_is() -> Result<()> {
    let scenario = scenario(1).await?;
    let mut stack = deployed(&scenario, "released/1/no-map.App").await?;
    let map = scenario.kube.get(AWS_AUTH).await?;
    mentions(&map["data"].to_string(), &["role/NodeRole", "role/EksGate"])?;

    stack.deploy("no-map.App").await??;
    assert_eq!(scenario.kube.get(AWS_AUTH).await?, map);
    stack.delete().await?;
    assert_eq!(scenario.kube.get(AWS_AUTH).await?, map);
    Ok(())
}

#[tokio::test]
async fn a_new_stack_with_no_map_leaves_aws_auth_to_eks() -> Result<()> {
    let scenario = scenario(1).await?;
    deployed(&scenario, "no-map.App").await?;

    let (_, roles) = aws_auth(&scenario).await?;
    assert!(matches!(&roles[..], [role] if role.starts_with("NodeRole")), "{roles:?}");
    Ok(())
}

#[tokio::test]
async fn an_upgrade_that_would_cut_nodes_off_fails_before_it_writes_the_map() -> Result<()> {
    let scenario = scenario(1).await?;
    let mut stack = deployed(&scenario, "released/1/unlisted-nodes.App").await?;
    let map = scenario.kube.get(AWS_AUTH).await?;
    mentions(&map["data"].to_string(), &["role/NodeRole"])?;

    let cause = failure(&mut stack, "unlisted-nodes.App").await?;

    mentions(&cause, &["AwsAuthIsComplete", "App/Nodes", "addRoleMapping"])?;
    assert_eq!(scenario.kube.get(AWS_AUTH).await?, map);
    Ok(())
}

#[tokio::test]
async fn the_same_app_deploys_if_it_never_had_a_gate() -> Result<()> {
    let scenario = scenario(1).await?;
    let stack = deployed(&scenario, "unlisted-nodes.App").await?;

    let runs = stack.world.runs.iter().filter(|run| run.id.contains("AwsAuthIsComplete"));
    assert_eq!(Vec::from_iter(runs.map(|run| run.reply.evidence())), ["proven"]);
    Ok(())
}

#[tokio::test]
async fn the_gates_of_after_update_in_place() -> Result<()> {
    let scenario = scenario(1).await?;
    let mut stack = Deployment::new(&scenario).await?;
    stack.deploy("released/1/external-secrets.aws-eks.edges").await??;
    assert_proven(&stack, "Create", 3, "no-endpoints");

    stack.deploy("external-secrets.aws-eks.edges").await??;
    let runs = &stack.world.runs;
    assert!(!runs.is_empty() && runs.iter().all(|it| it.kind == "Update"), "{runs:#?}");
    delete(&mut stack, &scenario, 3).await
}
