//! A function that runs as the role of CDK's kubectl handler, and adds no policy to it.

use std::time::Duration;

use anyhow::ensure;
use sandbox::aws::Role;
use sandbox::lambda::LambdaBuilder;
use sandbox::{Fault, Identity, Result, Scenario};
use serde_json::json;

use crate::common::{LATE, TIME_TO_LOOK, arrive, late_check, mentions, side_by_side};
use crate::leaks::holds_no_secret;
use crate::long_waits::{INVOCATION, hand_overs};
use crate::races::{ACCOUNT, associate, pod_identity_check};
use crate::reply::ready_check;

const OWN: (&str, &str) = ("EKS_GATE_ROLE_ARN", "gate");
const KUBECTL: (&str, &str) = ("EKS_GATE_KUBECTL_ROLE_ARN", "creation");

fn add_role(scenario: &Scenario, name: &str, trusted: &str, lifetime: Option<Duration>) {
    let (arn, trusts) = (scenario.aws.role_arn(name), vec![scenario.aws.role_arn(trusted)]);
    scenario.aws.add_role(Role { arn, trusts, session_lifetime: lifetime, ..Role::default() });
}

/// It runs as `handler`, which may do nothing in AWS. Only `admitted` gets into the cluster.
fn function<'a>(
    scenario: &'a Scenario,
    variables: &[(&str, &str)],
    admitted: &str,
) -> LambdaBuilder<'a> {
    let aws = &scenario.aws;
    aws.set_policy(&aws.role_arn("handler"), json!({"Statement": []}));
    aws.grant(&aws.role_arn(admitted), Identity::Admin);
    let mut function = scenario.lambda().role(&aws.role_arn("handler")).env("RUST_LOG", "trace");
    for (variable, role) in variables {
        add_role(scenario, role, "handler", None);
        function = function.env(variable, aws.role_arn(role));
    }
    function
}

fn only_the_cluster_saw(scenario: &Scenario, role: &str) -> Result<()> {
    let tokens = scenario.aws.tokens();
    let is_it = |user: &String| user.contains(&format!(":assumed-role/{role}/"));
    ensure!(!tokens.is_empty() && tokens.iter().all(|it| it.verdict.as_ref().is_ok_and(is_it)));
    Ok(())
}

#[tokio::test]
async fn its_own_role_calls_aws_and_kubectls_signs_the_token() -> Result<()> {
    let modules: [(&[_], _); 2] = [(&[OWN], "handler"), (&[OWN, KUBECTL], "creation")];
    side_by_side(modules, async |(variables, admitted)| {
        let scenario = Scenario::new("kubectl-identity").await?;
        let lambda = function(&scenario, variables, admitted).timeout(INVOCATION).deploy()?;
        scenario.service_account(ACCOUNT, None).await?;
        associate(&scenario);

        let gate = scenario.gate([pod_identity_check(&scenario), late_check(&scenario)]);
        let gate = gate.on(&lambda).update("the-id", json!({})).start()?;
        hand_overs(&gate, 1).await?;
        arrive(&scenario).await?;
        let reply = gate.opens_with("proven").await?;

        let aws = &scenario.aws;
        for action in [
            "eks:DescribeCluster",
            "eks:ListPodIdentityAssociations",
            "iam:GetRole",
            "cloudformation:DescribeStacks",
            "lambda:InvokeFunction",
        ] {
            let calls = aws.calls_to(action);
            let is_own = calls.iter().all(|call| call.role == aws.role_arn("gate"));
            ensure!(!calls.is_empty() && is_own, "{action}: {calls:?}");
        }
        let nothing = json!([{"Effect": "Deny", "Action": "*", "Resource": "*"}]);
        for session in aws.sessions().iter().filter(|it| it.role == aws.role_arn("creation")) {
            ensure!(session.policy.as_ref().is_some_and(|it| it["Statement"] == nothing));
        }
        only_the_cluster_saw(&scenario, admitted)?;
        holds_no_secret(&scenario, &(reply.body + &gate.log()))
    })
    .await
}

#[tokio::test]
async fn a_gates_role_is_assumed_by_the_functions_own_and_does_both_jobs() -> Result<()> {
    let scenario = Scenario::new("kubectl-identity").await?;
    let lambda = function(&scenario, &[OWN, KUBECTL], "deployer").deploy()?;
    add_role(&scenario, "deployer", "gate", None);
    let deployer = scenario.aws.role_arn("deployer");

    let gate = scenario.gate([ready_check(&scenario)]).with("AssumeRoleArn", &*deployer);
    gate.on(&lambda).start()?.opens_with("proven").await?;

    assert!(scenario.aws.calls_to("eks:DescribeCluster").iter().all(|call| call.role == deployer));
    assert_eq!(scenario.aws.calls_to("sts:AssumeRole").len(), 2);
    only_the_cluster_saw(&scenario, "deployer")
}

#[tokio::test]
async fn a_role_that_refuses_is_named_and_waited_for() -> Result<()> {
    side_by_side([OWN, KUBECTL], async |(variable, role)| {
        let scenario = Scenario::new("kubectl-identity").await?;
        let lambda = function(&scenario, &[OWN, KUBECTL], "creation").deploy()?;
        let arn = scenario.aws.role_arn(role);
        scenario.aws.delete_role(&arn);

        let gate = scenario.gate([ready_check(&scenario)]).on(&lambda).start()?;
        let record = gate.waits_with("assume-role-denied").await?;
        mentions(&record["detail"].to_string(), &[variable, &arn, "execution role"])?;
        add_role(&scenario, role, "handler", None);

        gate.opens_with("proven").await.map(drop)
    })
    .await
}

#[tokio::test]
async fn both_sessions_are_renewed() -> Result<()> {
    let scenario = Scenario::new("kubectl-identity").await?;
    let lambda = function(&scenario, &[OWN, KUBECTL], "creation").deploy()?;
    for (_, role) in [OWN, KUBECTL] {
        add_role(&scenario, role, "handler", Some(Duration::from_secs(5)));
    }
    scenario.service_account(ACCOUNT, None).await?;

    let gate = scenario.gate([pod_identity_check(&scenario)]).on(&lambda).start()?;
    gate.reports("no-association").await?;
    // An API server remembers a token for 10 s.
    gate.stays_shut(Duration::from_secs(11)).await?;
    associate(&scenario);

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_silent_sts_costs_no_reply() -> Result<()> {
    side_by_side([INVOCATION, Duration::from_secs(900)], async |invocation| {
        let scenario = Scenario::new("kubectl-identity").await?;
        let lambda = function(&scenario, &[OWN], "handler").timeout(invocation).deploy()?;
        scenario.aws.faults.sts.inject(Fault::Hang);

        let gate = scenario.gate([late_check(&scenario)]).with("Timeout", TIME_TO_LOOK);
        let gate = gate.on(&lambda).update("the-id", json!({})).start()?;

        let reason = gate.fails().await?.reason;
        ensure!(!reason.contains(LATE), "it got in: {reason}");
        mentions(&reason, &["sts:AssumeRole", "NAT route"])
    })
    .await
}
