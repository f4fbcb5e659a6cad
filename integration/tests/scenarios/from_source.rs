//! What `cargo install` and `sam build` make of a checkout. `make source-test` runs those, and then these.

use sandbox::support::programs::{tool, workspace_root};
use sandbox::tooling::Ministack;
use sandbox::{Result, Scenario};

use crate::apps::stacks;
use crate::apps::templates::deploy_provider;
use crate::release::cli_waits_out_a_race;

#[tokio::test]
#[ignore = "needs its builds: run `make source-test`"]
async fn the_installed_cli_proves_a_gate() -> Result<()> {
    for root in ["from-path", "from-git"] {
        let scenario = Scenario::new(root).await?;
        let cli = workspace_root().join(format!("target/install/{root}/bin/eks-gate"));
        cli_waits_out_a_race(&scenario, scenario.command(cli)).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs its builds: run `make source-test`"]
async fn sam_deploys_a_function_that_proves_a_gate() -> Result<()> {
    let scenario = Scenario::new("sam-deploy").await?;
    let engine = Ministack::start(&scenario).await?;
    let sam = engine.serving(scenario.command(tool("sam")?)).current_dir(workspace_root());
    deploy_provider(&scenario, &["ClusterAccess=Admin"]).await?;
    let sam =
        sam.args(["deploy", "--parameter-overrides", "ClusterName=prod", "ClusterAccess=Admin"]);
    sam.stdin("y\n").succeed().await?;
    stacks::proves_a_gate(&engine, &scenario).await
}
