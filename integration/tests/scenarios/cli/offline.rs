//! The commands that need no cluster.

use sandbox::support::programs::built;
use sandbox::{Command, Result};

use super::exits_with;
use crate::common::mentions;

const TEMPLATE: &str = r#"
AWSTemplateFormatVersion: 2010-09-09
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
Resources:
  Bucket:
    Type: AWS::S3::Bucket
    Properties: {Checks: not a gate's}
  OperatorReady:
    Type: Custom::EksGate
    Properties:
      ServiceToken: !ImportValue eks-gate-ServiceToken
      ServiceTimeout: 660
      ClusterName: !Ref Cluster
      Timeout: !If [IsProd, 20m, 5m]
      Trigger: !GetAtt Chart.Revision
      Checks:
        - Type: Operator
          Namespace: !Sub "${Stage}-secrets"
          MinWebhooks: !FindInMap [Stages, !Ref Stage, Webhooks]
        - !If [IsProd, {Type: Crd, Name: a.example.com}, !Ref AWS::NoValue]
        - Type: Manifest
          Manifest: !Sub |
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: ${Stage}}
  IdentityReady:
    Type: Custom::EksGate
    Properties:
      ServiceToken: {"Fn::ImportValue": eks-gate-ServiceToken}
      ClusterName: "{{resolve:ssm:/cluster/name}}"
      Checks:
        - Type: PodIdentity
          Namespace: dns
          ServiceAccount: !Join ["-", [external, dns]]
          RoleArn: !GetAtt [Role, Arn]
"#;

fn cli(arguments: &[&str]) -> Result<Command> {
    Ok(Command::new(built("eks-gate")?).args(arguments))
}

fn validate(text: &str) -> Result<Command> {
    Ok(cli(&["validate", "-"])?.stdin(text))
}

#[tokio::test]
async fn validate_skips_what_only_cloudformation_can_resolve() -> Result<()> {
    for template in [TEMPLATE, &format!("\u{feff}{}", TEMPLATE.replace('\n', "\r\n"))] {
        mentions(&validate(template)?.succeed().await?.stdout, &["valid", "2 gates"])?;
    }
    Ok(())
}

#[tokio::test]
async fn validate_finds_every_mistake_beside_those_values() -> Result<()> {
    let template = (TEMPLATE.replace("MinWebhooks", "MinWebhoks"))
        .replace("ServiceAccount:", "ServiceAcount:")
        .replace("Namespace: dns", "Namespace: Not_A_Name");

    let errors = exits_with(2, validate(&template)?).await?.stderr;

    mentions(&errors, &["OperatorReady", "Checks[0]", "MinWebhoks", "MinWebhooks"])?;
    mentions(&errors, &["IdentityReady", "ServiceAcount", "Not_A_Name"])
}

#[tokio::test]
async fn validate_holds_a_template_to_what_cloudformation_needs() -> Result<()> {
    let nested = "Manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    let gate = |properties: &str| {
        format!(
            "Resources: {{Gate: {{Type: 'Custom::EksGate', Properties: {{ServiceToken: !Ref T, {properties}}}}}}}"
        )
    };

    for (template, cause) in [
        (gate(&format!("ClusterName: a, Checks: [{{Type: Manifest, {nested}}}]")), "string"),
        (gate("Checks: [{Type: Crd, Name: a.example.com}]"), "ClusterName"),
    ] {
        mentions(&exits_with(2, validate(&template)?).await?.stderr, &[cause])?;
    }
    validate(&format!("Checks: [{{Type: Manifest, {nested}}}]"))?.succeed().await.map(drop)
}

#[tokio::test]
async fn bash_completes_commands_and_flags() -> Result<()> {
    let script = cli(&["completions", "bash"])?.succeed().await?.stdout;
    let press_tab = r#"
        COMP_WORDS=(eks-gate "$@") COMP_CWORD=$#
        read -r _ _ function _ < <(complete -p eks-gate | sed 's/-o [a-z]* //g')
        "$function" eks-gate "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
        echo "${COMPREPLY[*]}"
    "#;

    for (typed, offered) in
        [("val", "validate"), ("wait --kube", "--kubeconfig"), ("wait --output j", "json")]
    {
        let bash =
            Command::new("bash").arg("-s").args(typed.split(' ')).stdin(script.clone() + press_tab);
        assert_eq!(bash.succeed().await?.stdout.trim(), offered);
    }
    for shell in ["zsh", "fish", "powershell"] {
        mentions(&cli(&["completions", shell])?.succeed().await?.stdout, &["kubeconfig"])?;
    }
    Ok(())
}
