//! `eks-gate doctor` tries the gate's assumptions on a cluster.

use sandbox::{Command, Result, Scenario};

use super::exits_with;
use crate::common::{dead_end, mentions, move_endpoint};
use crate::races::{ACCOUNT, associate, only_dry_runs};

fn doctor(scenario: &Scenario) -> Result<Command> {
    scenario.cli(&[
        "doctor",
        "--cluster-name=prod",
        "-n",
        &scenario.namespace,
        "--service-account",
        ACCOUNT,
    ])
}

fn lines_with<'a>(verdict: &str, output: &'a str) -> Vec<&'a str> {
    output.lines().filter(|line| line.starts_with(verdict)).collect()
}

#[tokio::test]
async fn every_assumption_holds_and_only_dry_runs_are_sent() -> Result<()> {
    let scenario = Scenario::new("doctor").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    let operator = scenario.operator("widgets").install().await?;
    operator.backend.add_pod().await?;

    let output = doctor(&scenario)?.succeed().await?.stdout;

    assert_eq!(lines_with("holds", &output).len(), 5, "{output}");
    only_dry_runs(&scenario)
}

#[tokio::test]
async fn it_fails_on_a_cluster_that_behaves_otherwise() -> Result<()> {
    let scenario = Scenario::new("doctor-fails").await?;
    scenario.service_account(ACCOUNT, None).await?;
    let one_server = format!("https://127.0.0.1:{}", scenario.sandbox.cluster.ports()[0]);
    scenario.aws.edit_cluster(|cluster| cluster["endpoint"] = one_server.into());

    let output = exits_with(1, doctor(&scenario)?).await?.stdout;
    mentions(&lines_with("NOT SEEN", &output).concat(), &["1 server", "no credentials"])?;

    let nowhere = dead_end()?;
    move_endpoint(&scenario, &nowhere);
    mentions(&exits_with(1, doctor(&scenario)?).await?.stdout, &["[cluster-unreachable]"])
}
