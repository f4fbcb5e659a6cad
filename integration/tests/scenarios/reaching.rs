//! A cluster that is not there yet, is going, has changed, or will not let the gate in.

use base64::prelude::*;
use sandbox::cluster::Endpoint;
use sandbox::support::server::Server;
use sandbox::{Identity, Result, Scenario};
use serde_json::{Value, json};

use crate::common::{
    LATE, arrive, deny, late_check, mentions, move_endpoint, set_cluster_status, side_by_side,
};

async fn all_ready(name: &str) -> Result<Scenario> {
    let scenario = Scenario::new(name).await?;
    arrive(&scenario).await?;
    Ok(scenario)
}

async fn reason(scenario: &Scenario, timeout: &str, finding: &str) -> Result<String> {
    let gate = scenario.gate([late_check(scenario)]).with("Timeout", timeout).start()?;
    Ok(gate.fails_with(finding).await?.reason)
}

#[tokio::test]
async fn a_cluster_is_awaited_from_before_its_creation() -> Result<()> {
    let scenario = all_ready("creating").await?;
    let (aws, active) = (&scenario.aws, scenario.aws.cluster());
    aws.set_cluster_exists(false);
    aws.edit_cluster(|cluster| {
        cluster["status"] = "CREATING".into();
        (cluster["endpoint"], cluster["certificateAuthority"]) = (Value::Null, json!({}));
    });

    let gate = scenario.gate([late_check(&scenario)]).start()?;
    gate.reports("cluster-not-found").await?;
    aws.set_cluster_exists(true);
    gate.reports("cluster-creating").await?;

    aws.edit_cluster(|cluster| *cluster = active);
    set_cluster_status(&scenario, "UPDATING");
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_cluster_that_is_being_deleted_fails_at_once() -> Result<()> {
    let scenario = all_ready("deleting").await?;
    set_cluster_status(&scenario, "DELETING");

    mentions(&reason(&scenario, "55m", "cluster-gone").await?, &["prod", "DELETING"])
}

#[tokio::test]
async fn a_cluster_that_is_deleted_during_the_wait_ends_it() -> Result<()> {
    let mut scenario = Scenario::new("deleted-midway").await?;
    let gate = scenario.gate([late_check(&scenario)]).with("Timeout", "55m").start()?;
    gate.reports(LATE).await?;

    set_cluster_status(&scenario, "DELETING");
    // The address that the gate knows stops listening.
    scenario.endpoint = Endpoint::start(&scenario.sandbox.cluster)?;

    gate.fails_with("cluster-gone").await.map(drop)
}

#[tokio::test]
async fn a_new_ca_is_trusted_only_once_eks_gives_it() -> Result<()> {
    let scenario = Scenario::new("ca-rotation").await?;
    let gate = scenario.gate([late_check(&scenario)]).start()?;
    gate.reports(LATE).await?;

    let (old, new) = (scenario.endpoint.ca(), scenario.endpoint.rotate_ca()?);
    arrive(&scenario).await?;
    gate.waits_with("cluster-certificate").await?;

    let both = BASE64_STANDARD.encode(old.pem() + &new.pem());
    scenario.aws.edit_cluster(|cluster| cluster["certificateAuthority"]["data"] = both.into());
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn access_may_arrive_late_at_every_level() -> Result<()> {
    let scenario = all_ready("late-access").await?;
    let (aws, group) = (&scenario.aws, &scenario.namespace);
    deny(&scenario, "eks:DescribeCluster");
    aws.revoke(&aws.function_role());

    let gate = scenario.gate([late_check(&scenario)]).start()?;
    gate.reports("aws-denied").await?;
    deny(&scenario, "s3:*");
    gate.reports("unauthorized").await?;
    scenario.act_as(Identity::group(group))?;
    gate.reports("read-forbidden").await?;

    let bind = ["create", "rolebinding", "gate", "--clusterrole=view", "--group", group];
    scenario.kubectl(&bind)?.succeed().await?;
    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn a_lasting_401_names_the_principal_and_the_access_mode() -> Result<()> {
    side_by_side([("API", "access entry"), ("CONFIG_MAP", "aws-auth")], async |(mode, cure)| {
        let scenario = all_ready("lasting-401").await?;
        let aws = &scenario.aws;
        aws.edit_cluster(|cluster| cluster["accessConfig"]["authenticationMode"] = mode.into());
        aws.revoke(&aws.function_role());

        let reason = reason(&scenario, "6s", "unauthorized").await?;

        mentions(&reason, &[&aws.account(), "role/eks-gate", mode, cure])
    })
    .await
}

#[tokio::test]
async fn a_lasting_403_names_the_principal_and_what_it_may_not_read() -> Result<()> {
    let scenario = all_ready("lasting-403").await?;
    scenario.act_as(Identity::group("nobody"))?;

    let reason = reason(&scenario, "6s", "read-forbidden").await?;

    mentions(&reason, &[&scenario.aws.account(), "role/eks-gate", "get", "serviceaccounts"])
}

#[tokio::test]
async fn a_lasting_connect_timeout_is_explained_by_the_endpoints_settings() -> Result<()> {
    let private =
        json!({"endpointPublicAccess": false, "endpointPrivateAccess": true, "vpcId": "vpc-0a1b"});
    let listed = json!({"endpointPublicAccess": true, "publicAccessCidrs": ["203.0.113.0/24"]});
    let rows = [(private, &["private", "vpc-0a1b"][..]), (listed, &["203.0.113.0/24"])];
    side_by_side(rows, async |(settings, phrases)| {
        let scenario = all_ready("connect-timeout").await?;
        let silent = Server::tcp(|connection| async move {
            let _held_open = connection;
            std::future::pending().await
        })?;
        move_endpoint(&scenario, &silent);
        scenario.aws.edit_cluster(|cluster| cluster["resourcesVpcConfig"] = settings);

        mentions(&reason(&scenario, "10s", "cluster-unreachable").await?, phrases)
    })
    .await
}
