//! Apps in which nothing is wrong. No gate of theirs has anything to wait for but its hold.

use sandbox::Result;
use sandbox::cdk::Deployment;

use super::scenario;
use crate::races::each;

/// What a gate says while it holds, or has yet to hear from a busy machine.
const NO_WAIT: [&str; 2] = ["not-stable", "no-answer"];

/// With the number of gates that must have proof, and the step that brings the nodes.
async fn deploys((app, proven, nodes): (&str, usize, Option<&'static str>)) -> Result<()> {
    let scenario = scenario(1).await?;
    let mut stack = Deployment::new(&scenario).await?;
    stack.world.charts.work_at_once = true;
    stack.world.charts.nodes_come_from = nodes;

    stack.deploy(&format!("{app}.guard")).await??;

    let runs = &stack.world.runs;
    for run in runs {
        assert!(run.findings.iter().all(|it| NO_WAIT.contains(&it.as_str())), "{run:#?}");
        assert_ne!(run.reply.evidence(), "skipped", "{run:#?}");
    }
    let with_proof = runs.iter().filter(|run| run.reply.evidence() == "proven");
    assert!(with_proof.count() >= proven, "{runs:#?}");
    Ok(())
}

each!(no_grace_period_is_spent_on, deploys, {
    istio: ("istio", 1, None),
    karpenter_with_its_node_pools_in_a_manifest: ("karpenter", 2, Some("Pools")),
    auto_mode: ("auto-mode", 2, None),
    fargate: ("fargate", 3, None),
    a_chain_of_seven_charts: ("chain", 6, None),
});
