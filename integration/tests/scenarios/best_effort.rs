//! A gate with `BestEffort` may delay a deployment, and never fails it.

use anyhow::ensure;
use sandbox::{GateBuilder, Outcome, Result, Scenario};
use serde_json::json;

use crate::common::{
    LATE, TIME_TO_LOOK, arrive, deny, late_check, mentions, set_cluster_status, side_by_side,
};
use crate::long_waits::{hand_overs, in_short_invocations};

fn best_effort(scenario: &Scenario) -> GateBuilder<'_> {
    scenario.gate([late_check(scenario)]).with("BestEffort", true)
}

#[tokio::test]
async fn it_waits_for_what_is_on_its_way() -> Result<()> {
    let scenario = Scenario::new("best-effort").await?;

    let gate = best_effort(&scenario).start()?;
    gate.waits_with(LATE).await?;
    arrive(&scenario).await?;

    gate.opens_with("proven").await.map(drop)
}

#[derive(Debug)]
enum Trouble {
    NeverReady,
    NeverProven,
    NoAccess,
    ClusterDeleting,
    BadProperties,
    TooDeepToParse,
    HandOverDenied,
}

#[tokio::test]
async fn what_fails_another_gate_is_skipped_with_its_cause() -> Result<()> {
    use Trouble::*;
    let troubles = [
        (NeverReady, LATE),
        (NeverProven, "Operator"),
        (NoAccess, "[unauthorized]"),
        (ClusterDeleting, "[cluster-gone]"),
        (BadProperties, "Checks: expected a list"),
        (TooDeepToParse, "Invalid properties"),
        (HandOverDenied, "could not invoke itself"),
    ];
    side_by_side(troubles, async |(trouble, cause)| {
        let scenario = Scenario::new("best-effort").await?;
        let gate = || -> Result<_> {
            let gate = scenario.gate([late_check(&scenario)]).with("Timeout", TIME_TO_LOOK);
            Ok(match trouble {
                NeverProven => {
                    let check = json!({"Type": "Operator", "Namespace": scenario.namespace});
                    gate.with("Checks", json!([check])).with("RequireProof", true)
                }
                BadProperties => gate.with("Checks", "of a later version"),
                TooDeepToParse => {
                    gate.with("Trigger", (0..200).fold(json!(1), |it, _| json!([it])))
                }
                HandOverDenied => in_short_invocations(&scenario)?,
                _ => gate,
            })
        };
        match trouble {
            NoAccess => scenario.aws.revoke(&scenario.aws.function_role()),
            ClusterDeleting => set_cluster_status(&scenario, "DELETING"),
            HandOverDenied => deny(&scenario, "lambda:InvokeFunction"),
            _ => {}
        }

        let strict = gate()?.with("BestEffort", false).start()?;
        let create = gate()?.with("BestEffort", true).start()?;
        let update = gate()?.with("best_effort", "Yes").update("the-id", json!({})).start()?;

        mentions(&strict.fails().await?.reason, &[cause])?;
        for gate in [create, update] {
            mentions(gate.opens_with("skipped").await?.summary(), &["BestEffort", cause])?;
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn it_lasts_through_a_hand_over() -> Result<()> {
    let scenario = Scenario::new("best-effort").await?;

    let gate = in_short_invocations(&scenario)?.with("Timeout", "12s");
    let gate = gate.with("BestEffort", true).start()?;
    hand_overs(&gate, 1).await?;

    mentions(gate.opens_with("skipped").await?.summary(), &[LATE])
}

#[tokio::test]
async fn it_does_not_excuse_its_own_misuse() -> Result<()> {
    let scenario = Scenario::new("best-effort").await?;
    let check = json!({
        "Type": "Resource", "ApiVersion": "v1", "Kind": "Namespace", "Name": "default",
        "Outputs": {"Uid": "{.metadata.uid}"},
    });

    let with_outputs = best_effort(&scenario).with("Checks", json!([check])).start()?;
    let misspelled = best_effort(&scenario).with("BestEffort", "perhaps").start()?;

    mentions(&with_outputs.fails().await?.reason, &["BestEffort: ", "the output Uid"])?;
    mentions(&misspelled.fails().await?.reason, &["BestEffort: expected true or false"])
}

#[tokio::test]
async fn the_cli_and_a_direct_invocation_succeed_and_give_the_cause() -> Result<()> {
    let scenario = Scenario::new("best-effort").await?;
    let spec = best_effort(&scenario).with("Timeout", TIME_TO_LOOK).properties();

    let lambda = scenario.lambda().deploy()?;
    let invocation = lambda.invoke(spec.clone());
    let wait = scenario.cli(&["wait", "--quiet", "-f", "-"])?.stdin(spec.to_string());

    mentions(&wait.succeed().await?.stdout, &["Not ready", LATE])?;
    let Outcome::Returned(report) = invocation.outcome().await? else {
        anyhow::bail!("it failed: {}", lambda.log().text());
    };
    ensure!(report["Ready"] == false && report["Evidence"] == "skipped", "{report}");
    mentions(&report["Summary"].to_string(), &[LATE])
}

#[tokio::test]
async fn one_spec_cannot_excuse_the_checks_of_another() -> Result<()> {
    let scenario = Scenario::new("best-effort").await?;
    let lenient = best_effort(&scenario);
    scenario.folder.write("lenient.json", lenient.properties().to_string())?;
    scenario.folder.write("strict.json", lenient.without("BestEffort").properties().to_string())?;

    let wait = scenario.cli(&["wait", "-f", "lenient.json", "-f", "strict.json"])?;
    let output = wait.output().await?;

    assert_eq!(output.code, Some(2), "{output:?}");
    mentions(&output.stderr, &["BestEffort", "strict.json"])
}
