//! `ClusterName` with the usual AWS profiles.

use sandbox::aws::Role;
use sandbox::{Command, Result, Scenario};

use super::wait_for_access;
use crate::common::only_through_a_role;

/// Writes the AWS profile `deploy`, which assumes the only role that the cluster lets in.
fn write_profile(scenario: &Scenario) -> Result<()> {
    let (aws, role) = (&scenario.aws, only_through_a_role(scenario, Role::default()));
    let keys = aws.credentials(&aws.function_role(), None);
    std::fs::create_dir(scenario.folder.path().join(".aws"))?;
    let credentials = format!(
        "[me]\naws_access_key_id = {}\naws_secret_access_key = {}\naws_session_token = {}\n",
        keys.access_key_id, keys.secret_access_key, keys.session_token
    );
    scenario.folder.write(".aws/credentials", credentials)?;
    let config =
        format!("[profile deploy]\nregion = us-east-1\nsource_profile = me\nrole_arn = {role}\n");
    scenario.folder.write(".aws/config", config).map(drop)
}

#[tokio::test]
async fn cluster_name_with_the_keys_region_and_role_of_a_profile() -> Result<()> {
    let scenario = Scenario::new("cli-profile").await?;
    write_profile(&scenario)?;
    let settings = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_REGION",
        "AWS_DEFAULT_REGION",
    ];
    let bare = || {
        Ok::<_, anyhow::Error>(
            settings
                .into_iter()
                .fold(wait_for_access(&scenario)?, Command::env_remove)
                .arg("--cluster-name=prod"),
        )
    };

    bare()?.env("AWS_PROFILE", "deploy").succeed().await?;
    bare()?.args(["--profile", "deploy"]).succeed().await?;

    assert_eq!(scenario.aws.calls_to("sts:AssumeRole").len(), 2);
    Ok(())
}

#[tokio::test]
async fn the_profile_flag_wins_over_keys_in_the_environment() -> Result<()> {
    let scenario = Scenario::new("cli-profile-flag").await?;
    write_profile(&scenario)?;

    wait_for_access(&scenario)?
        .args(["--cluster-name=prod", "--profile=deploy"])
        .succeed()
        .await
        .map(drop)
}
