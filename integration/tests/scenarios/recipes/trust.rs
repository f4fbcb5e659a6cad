//! The trust policy of the role of `PodIdentity` and `Irsa`.

use sandbox::{Fault, Result, Scenario};
use serde_json::{Value, json};

use super::{detail, recipe, start};
use crate::checks::stage::*;
use crate::common::{mentions, side_by_side};

const RECIPE: &str = "My Pod has its role";
const NOT_READ: &str = "the role's trust was not read";

async fn associated(name: &str) -> Result<(Scenario, String)> {
    let scenario = Scenario::new(name).await?;
    let role = scenario.aws.role_arn("team/web");
    scenario.service_account("web", None).await?;
    scenario.associate("web", &role);
    Ok((scenario, role))
}

fn without_tagging(scenario: &Scenario) -> Value {
    with(scenario.aws.pod_identity_trust(), json!({"Action": "sts:AssumeRole"}))
}

fn irsa_check(scenario: &Scenario) -> Value {
    json!({"Type": "Irsa", "Namespace": scenario.namespace, "ServiceAccount": "web"})
}

#[tokio::test]
async fn pod_identity_waits_for_the_role_and_for_both_of_its_actions() -> Result<()> {
    let (scenario, role) = associated("trust").await?;
    scenario.aws.delete_role(&role);

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;
    held_by(&gate, "role-missing").await?;
    scenario.aws.trust(&role, without_tagging(&scenario));
    mentions(detail(&held_by(&gate, "trust-refuses").await?), &[&role, "sts:TagSession"])?;

    // What IAM last said stands while it fails.
    scenario.aws.faults.iam.inject(Fault::Throttle);
    gate.stays_shut(2 * WATCH).await?;
    scenario.aws.faults.iam.heal();
    scenario.aws.trust(&role, scenario.aws.pod_identity_trust());

    mentions(gate.opens_with("proven").await?.summary(), &["trust policy fits"])
}

#[tokio::test]
async fn an_association_without_session_tags_needs_no_tagging() -> Result<()> {
    let (scenario, role) = associated("no-tags").await?;
    scenario.aws.replace_trust(&role, without_tagging(&scenario));
    scenario
        .aws
        .edit_association(&scenario.namespace, "web", |it| it["disableSessionTags"] = true.into());

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;

    mentions(gate.opens_with("proven").await?.summary(), &["trust policy fits"])
}

#[tokio::test]
async fn irsa_waits_for_the_provider_and_for_claims_that_fit() -> Result<()> {
    let scenario = Scenario::new("irsa-trust").await?;
    let (aws, role) = (&scenario.aws, scenario.aws.role_arn("web"));
    scenario.service_account("web", Some(&role)).await?;
    aws.replace_trust(&role, aws.irsa_trust("default", "web"));
    aws.set_oidc_provider_exists(false);

    let gate = start(&scenario, scenario.gate([irsa_check(&scenario)])).await?;
    held_by(&gate, "no-oidc-provider").await?;
    aws.set_oidc_provider_exists(true);
    let own = format!("system:serviceaccount:{}:web", scenario.namespace);
    mentions(
        detail(&held_by(&gate, "trust-refuses").await?),
        &["system:serviceaccount:default:web", &own],
    )?;

    let path = scenario.kube.path_of(&core("ServiceAccount", "web")).await?;
    let audience =
        |it: Value| json!({"metadata": {"annotations": {"eks.amazonaws.com/audience": it}}});
    scenario.kube.patch(&path, &audience("other".into())).await?;
    aws.replace_trust(&role, aws.irsa_trust(&scenario.namespace, "web"));
    gate.stays_shut(2 * WATCH).await?;
    scenario.kube.patch(&path, &audience(Value::Null)).await?;

    mentions(gate.opens_with("proven").await?.summary(), &["trust policy fits"])
}

#[derive(Debug)]
enum Unread {
    ReleasedIam,
    Unreachable,
    OtherAccount,
    UnknownCondition,
}

#[tokio::test]
async fn trust_that_cannot_be_read_changes_no_evidence_and_adds_no_wait() -> Result<()> {
    use Unread::*;
    side_by_side([ReleasedIam, Unreachable, OtherAccount, UnknownCondition], async |why| {
        let (scenario, role) = associated("unread-trust").await?;
        let aws = &scenario.aws;
        aws.replace_trust(&role, without_tagging(&scenario));
        match why {
            ReleasedIam => {
                let actions = [
                    "eks:DescribeCluster",
                    "eks:ListPodIdentityAssociations",
                    "eks:DescribePodIdentityAssociation",
                    "cloudformation:DescribeStacks",
                    "lambda:InvokeFunction",
                ];
                let statement = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
                aws.set_policy(&aws.function_role(), json!({"Statement": statement}));
            }
            Unreachable => aws.faults.iam.inject(Fault::Hang),
            OtherAccount => scenario.associate("web", "arn:aws:iam::444455556666:role/web"),
            UnknownCondition => {
                let condition = json!({"Condition": {"StringEquals": {"aws:SourceOrgId": "o-1"}}});
                aws.replace_trust(&role, with(aws.pod_identity_trust(), condition));
            }
        }

        let gate = recipe(&scenario, RECIPE)?.start()?;

        mentions(gate.opens_with("proven").await?.summary(), &[NOT_READ])?;
        assert!(gate.changes().iter().all(|change| change["state"] == "ready"), "{}", gate.log());
        assert!(!matches!(why, Unreachable) || aws.calls_to("iam:GetRole").len() == 1);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_kubeconfig_alone_leaves_it_unread_and_asks_aws_nothing() -> Result<()> {
    let scenario = Scenario::new("no-iam").await?;
    scenario.service_account("web", Some(&scenario.aws.role_arn("web"))).await?;
    let spec = json!({"Checks": [irsa_check(&scenario)], "StableFor": 0}).to_string();

    let printed = scenario.cli(&["wait", "-f", "-"])?.stdin(spec).succeed().await?.stdout;

    assert!(scenario.aws.calls().is_empty());
    mentions(&printed, &["proven", NOT_READ])
}
