//! `Addon`

use sandbox::{Result, Scenario};

use super::{detail, recipe, start};
use crate::checks::stage::*;
use crate::common::{deny, mentions};

const RECIPE: &str = "My step needs an EKS add-on";
const VERSION: &str = "v1.12.1-eksbuild.2";
const NO_NODES: (&str, &str) =
    ("InsufficientNumberOfReplicas", "no nodes available to schedule pods");

#[tokio::test]
async fn it_must_exist_and_be_active_and_healthy_at_the_version() -> Result<()> {
    let scenario = Scenario::new("addon").await?;
    let set =
        |status, version, issues: &[_]| scenario.aws.set_addon("coredns", status, version, issues);

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;
    held_by(&gate, "not-found").await?;
    set("DEGRADED", VERSION, &[NO_NODES]);
    mentions(
        detail(&held_by(&gate, "addon-not-ready").await?),
        &[NO_NODES.1, "DEGRADED", "Add nodes"],
    )?;
    set("ACTIVE", VERSION, &[NO_NODES]);
    gate.stays_shut(WATCH).await?;
    set("ACTIVE", "v1.11.4-eksbuild.1", &[]);
    gate.stays_shut(WATCH).await?;
    set("UPDATING", VERSION, &[]);
    gate.stays_shut(WATCH).await?;
    set("ACTIVE", VERSION, &[]);

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn one_that_could_not_be_created_fails_at_once() -> Result<()> {
    let scenario = Scenario::new("addon-failed").await?;
    let issue = ("ConfigurationConflict", "Conflicts found when trying to apply");
    scenario.aws.set_addon("coredns", "CREATE_FAILED", VERSION, &[issue]);

    let gate = start(&scenario, recipe(&scenario, RECIPE)?).await?;

    mentions(&gate.fails_with("addon-failed").await?.reason, &[issue.0, issue.1])
}

#[tokio::test]
async fn a_refusal_names_the_action() -> Result<()> {
    let scenario = Scenario::new("addon-denied").await?;
    scenario.aws.set_addon("coredns", "ACTIVE", VERSION, &[]);
    deny(&scenario, "eks:DescribeAddon");

    let gate = recipe(&scenario, RECIPE)?.start()?;

    mentions(detail(&held_by(&gate, "aws-denied").await?), &["eks:DescribeAddon"])
}
