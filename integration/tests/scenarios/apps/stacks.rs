//! provider.yaml and a stack of gates, from creation to deletion, on a CloudFormation engine.
//!
//! A parameter stands for the step after the gate.

use std::time::Duration;

use sandbox::support::programs::{built, python, workspace_root};
use sandbox::tooling::Ministack;
use sandbox::{Result, Scenario, WebhookFault, eventually};
use serde_json::json;

use crate::checks::stage::*;
use crate::common::mentions;
use crate::docs::commands_with;

const APP: &str = r#"
Parameters: {Namespace: {Type: String}, Settings: {Type: String}, Timeout: {Type: String}}
Resources:
  Gate:
    Type: Custom::EksGate
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 300
      ClusterName: prod
      Timeout: !Ref Timeout
      Checks:
        - {Type: Operator, Namespace: !Ref Namespace, Release: widgets}
        - {Type: Resource, ApiVersion: v1, Kind: ConfigMap, Namespace: !Ref Namespace, Name: !Ref Settings, Outputs: {Host: '{.data.host}'}}
      DeleteChecks:
        - {Type: Resource, ApiVersion: v1, Kind: ConfigMap, Namespace: !Ref Namespace, Name: draining, Absent: true}
  Next:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !Sub "${Gate.Evidence} ${Gate.Host}"}
Outputs:
  Result: {Value: !GetAtt Next.Value}
"#;

/// Its invocations are this short, so that a wait is handed over.
const INVOCATION: Duration = Duration::from_secs(30);

/// The provider's stack, with the debug build.
async fn deploy_provider(engine: &Ministack, scenario: &Scenario) -> Result<()> {
    let store =
        "import sys, zipfile; zipfile.ZipFile('code.zip', 'w').write(sys.argv[1], 'bootstrap')";
    scenario.command(python()?).args(["-c", store]).arg(built("bootstrap")?).succeed().await?;
    let zip = std::fs::read(scenario.folder.path().join("code.zip"))?;
    engine.upload("code", "eks-gate.zip", zip).await?;
    let template = std::fs::read_to_string(workspace_root().join("cfn-templates/provider.yaml"))?;
    let template = template.replace("Timeout: 900", &format!("Timeout: {}", INVOCATION.as_secs()));
    let parameters = [
        ("ClusterName", "prod"),
        ("CodeBucket", "code"),
        ("CodeKey", "eks-gate.zip"),
        ("ClusterAccess", "None"),
    ];
    engine.deploy("CreateStack", "eks-gate", &template, &parameters).await?;
    engine.settles("eks-gate", "CREATE_COMPLETE").await.map(drop)
}

async fn deploy(
    engine: &Ministack,
    scenario: &Scenario,
    action: &str,
    [stack, settings, timeout]: [&str; 3],
) -> Result<()> {
    let parameters =
        [("Namespace", &*scenario.namespace), ("Settings", settings), ("Timeout", timeout)];
    engine.deploy(action, stack, APP, &parameters).await
}

async fn add_settings(scenario: &Scenario, name: &str) -> Result<()> {
    let settings =
        with(core("ConfigMap", name), json!({"data": {"host": format!("{name}.example.com")}}));
    scenario.kube.apply(&settings).await.map(drop)
}

/// On an engine that has the provider's stack.
pub async fn proves_a_gate(engine: &Ministack, scenario: &Scenario) -> Result<()> {
    let _operator = scenario.operator("widgets").install().await?;
    add_settings(scenario, "first").await?;
    deploy(engine, scenario, "CreateStack", ["app", "first", "40s"]).await?;
    engine.settles("app", "CREATE_COMPLETE").await?;
    assert_eq!(engine.describe("app", "OutputValue").await?, "proven first.example.com");
    Ok(())
}

#[tokio::test]
async fn a_stack_is_created_updated_rolled_back_and_deleted() -> Result<()> {
    let scenario = Scenario::new("stacks").await?;
    let engine = Ministack::start(&scenario).await?;
    deploy_provider(&engine, &scenario).await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::CaMismatch).await?;
    add_settings(&scenario, "first").await?;

    deploy(&engine, &scenario, "CreateStack", ["doomed", "first", "24s"]).await?;
    mentions(&engine.settles("doomed", "ROLLBACK_COMPLETE").await?, &["[ca-mismatch]"])?;

    deploy(&engine, &scenario, "CreateStack", ["app", "first", "90s"]).await?;
    tokio::time::sleep(INVOCATION + Duration::from_secs(3)).await;
    assert_eq!(engine.describe("app", "StackStatus").await?, "CREATE_IN_PROGRESS");
    operator.heal().await?;
    engine.settles("app", "CREATE_COMPLETE").await?;
    assert_eq!(engine.describe("app", "OutputValue").await?, "proven first.example.com");

    add_settings(&scenario, "second").await?;
    deploy(&engine, &scenario, "UpdateStack", ["app", "second", "90s"]).await?;
    engine.settles("app", "UPDATE_COMPLETE").await?;
    assert_eq!(engine.describe("app", "OutputValue").await?, "proven second.example.com");

    // The rollback meets a shut gate too, and must not fail.
    operator.break_with(WebhookFault::CaMismatch).await?;
    deploy(&engine, &scenario, "UpdateStack", ["app", "first", "24s"]).await?;
    mentions(&engine.settles("app", "UPDATE_ROLLBACK_COMPLETE").await?, &["[ca-mismatch]"])?;

    add_settings(&scenario, "draining").await?;
    let id = engine.describe("app", "StackId").await?;
    engine.cloudformation("DeleteStack", &[("StackName", "app")]).await?;
    tokio::time::sleep(2 * WATCH).await;
    assert_eq!(engine.describe(&id, "StackStatus").await?, "DELETE_IN_PROGRESS");
    scenario.kube.delete(&core("ConfigMap", "draining")).await?;
    engine.settles(&id, "DELETE_COMPLETE").await.map(drop)
}

#[tokio::test]
async fn a_rollback_that_the_gate_cannot_see_is_continued_as_the_manual_says() -> Result<()> {
    let scenario = Scenario::new("unseen-rollback").await?;
    // That CloudFormation has never heard of the engine's stacks.
    let elsewhere = [("AWS_ENDPOINT_URL_CLOUDFORMATION", &*scenario.aws.url())];
    let engine = Ministack::start_with(&scenario, &elsewhere).await?;
    deploy_provider(&engine, &scenario).await?;
    let operator = scenario.operator("widgets").install().await?;
    add_settings(&scenario, "first").await?;
    deploy(&engine, &scenario, "CreateStack", ["app", "first", "24s"]).await?;
    engine.settles("app", "CREATE_COMPLETE").await?;

    operator.break_with(WebhookFault::CaMismatch).await?;
    deploy(&engine, &scenario, "UpdateStack", ["app", "second", "1s"]).await?;
    engine.settles("app", "UPDATE_ROLLBACK_FAILED").await?;

    let line = commands_with("lifecycle.md", "continue-update-rollback")?;
    engine
        .shell(&scenario, &line.replace("STACK", "app").replace("GATE", "Gate"))
        .succeed()
        .await?;
    eventually("the rollback", || engine.settles("app", "UPDATE_ROLLBACK_COMPLETE")).await.map(drop)
}
