//! How the gate gets into the cluster: its token, and the role that signs it.

use anyhow::Context;
use base64::prelude::*;
use sandbox::aws::Role;
use sandbox::{Identity, Result, Scenario};
use serde_json::json;
use url::Url;

use crate::botocore;
use crate::races::each;
use crate::reply::ready_check;

/// A token's URL up to its path, and its parameters in order of name, since their order is not signed.
fn parts(token: &str) -> Result<(String, std::collections::BTreeMap<String, String>)> {
    let encoded = token.trim().strip_prefix("k8s-aws-v1.").context("no prefix")?;
    let url = Url::parse(std::str::from_utf8(&BASE64_URL_SAFE_NO_PAD.decode(encoded)?)?)?;
    Ok((url[..url::Position::AfterPath].to_owned(), url.query_pairs().into_owned().collect()))
}

async fn same_token(region: &str) -> Result<()> {
    let scenario = Scenario::new(region).await?;
    scenario.aws.set_region(region);
    scenario.gate([ready_check(&scenario)]).start()?.opens_with("proven").await?;

    let ours = parts(&scenario.aws.tokens()[0].token)?;
    let query = &ours.1;
    let sessions = scenario.aws.sessions();
    let keys = sessions
        .iter()
        .find(|keys| query["X-Amz-Credential"].starts_with(&keys.access_key_id))
        .unwrap();
    let theirs = botocore::mint_token(
        &scenario,
        &["prod", region, &query["X-Amz-Expires"], &query["X-Amz-Date"]],
    )?
    .env("AWS_ACCESS_KEY_ID", &keys.access_key_id)
    .env("AWS_SECRET_ACCESS_KEY", &keys.secret_access_key)
    .env("AWS_SESSION_TOKEN", &keys.session_token);

    assert_eq!(ours, parts(&theirs.succeed().await?.stdout)?);
    Ok(())
}

each!(the_token_matches_botocores_in, same_token, {
    aws: "us-east-1",
    aws_opt_in: "ap-east-1",
    aws_cn: "cn-northwest-1",
    aws_us_gov: "us-gov-west-1",
    aws_iso: "us-iso-east-1",
    aws_iso_b: "us-isob-east-1",
    aws_iso_e: "eu-isoe-west-1",
    aws_iso_f: "us-isof-south-1",
    aws_eusc: "eusc-de-east-1",
});

#[tokio::test]
async fn the_gates_token_is_refused_by_another_cluster() -> Result<()> {
    let scenario = Scenario::new("other-cluster").await?;
    scenario.aws.revoke(&scenario.aws.function_role());
    let gate = scenario.gate([ready_check(&scenario)]).start()?;
    gate.reports("unauthorized").await?;
    // No API server has cached this token, since it has never been accepted.
    let token = scenario.aws.tokens()[0].token.clone();
    drop(gate);
    scenario.act_as(Identity::Admin)?;
    let get = || scenario.kubectl(&["get", "--raw", "/api", "--kubeconfig", "with-token"]);
    let config = sandbox::cluster::kubeconfig(
        &scenario.endpoint.url(),
        &scenario.endpoint.ca(),
        json!({"token": token}),
    );
    scenario.folder.write("with-token", config.to_string())?;

    scenario.aws.edit_cluster(|cluster| cluster["name"] = "staging".into());
    let refused = get()?.output().await?;
    assert!(refused.stderr.contains("Unauthorized"), "{refused:?}");

    scenario.aws.edit_cluster(|cluster| cluster["name"] = "prod".into());
    get()?.succeed().await.map(drop)
}

#[tokio::test]
async fn on_outposts_the_token_names_the_clusters_id() -> Result<()> {
    let scenario = Scenario::new("outposts").await?;
    scenario.aws.edit_cluster(|cluster| {
        cluster["id"] = "3b9e4c1a-7f52-4d08-9a66-0c2d5e8f1b47".into();
        cluster["outpostConfig"] =
            json!({"outpostArns": [], "controlPlaneInstanceType": "m5.large"});
    });
    scenario
        .gate([ready_check(&scenario)])
        .with("Timeout", "1m")
        .start()?
        .opens_with("proven")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_cluster_arn_gives_the_region() -> Result<()> {
    let scenario = Scenario::new("cluster-arn").await?;
    scenario.aws.place_cluster(&scenario.aws.account(), "eu-west-1");

    let gate =
        scenario.gate([ready_check(&scenario)]).with("ClusterName", scenario.aws.cluster_arn());

    gate.with("Timeout", "1m").start()?.opens_with("proven").await.map(drop)
}

const DEPLOYER: &str = "arn:aws:iam::222222222222:role/deployer";

/// A cluster in another account, which only [`DEPLOYER`] can find and enter.
async fn another_account(name: &str) -> Result<Scenario> {
    let scenario = Scenario::new(name).await?;
    let aws = &scenario.aws;
    aws.place_cluster("222222222222", &aws.region());
    aws.revoke(&aws.function_role());
    aws.grant(DEPLOYER, Identity::Admin);
    let trusts = vec![aws.function_role()];
    aws.add_role(Role {
        arn: DEPLOYER.into(),
        trusts,
        external_id: Some("tenant-7".into()),
        ..Role::default()
    });
    Ok(scenario)
}

#[tokio::test]
async fn an_assumed_role_is_used_for_both_eks_and_the_cluster() -> Result<()> {
    let scenario = another_account("assume-role").await?;

    let gate = scenario
        .gate([ready_check(&scenario)])
        .with("AssumeRoleArn", DEPLOYER)
        .with("ExternalId", "tenant-7");
    gate.with("Timeout", "1m").start()?.opens_with("proven").await?;

    assert_eq!(scenario.aws.calls_to("sts:AssumeRole").len(), 1);
    assert!(scenario.aws.calls_to("eks:DescribeCluster").iter().all(|call| call.role == DEPLOYER));
    let user = scenario.aws.tokens().remove(0).verdict.unwrap();
    assert!(user.starts_with("arn:aws:sts::222222222222:assumed-role/deployer/"), "{user}");
    Ok(())
}

#[tokio::test]
async fn a_refused_role_is_named_in_the_reason() -> Result<()> {
    let scenario = another_account("refused-role").await?;

    let gate = scenario
        .gate([ready_check(&scenario)])
        .with("AssumeRoleArn", DEPLOYER)
        .with("ExternalId", "wrong");
    let reason = gate.with("Timeout", "8s").start()?.fails().await?.reason;

    assert!(reason.contains(DEPLOYER) && reason.contains("AssumeRole"), "{reason}");
    assert!(
        scenario.aws.calls_to("eks:DescribeCluster").is_empty(),
        "it fell back on the function's own role"
    );
    Ok(())
}
