//! What `EksGate.guard` adds to a sound deployment of the Blueprints example.

use anyhow::{Result, ensure};
use sandbox::Sandbox;
use sandbox::cdk::{Deployment, Run};

use crate::Bench;
use crate::results::{Figure, Findings, worst};

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let scenario = Sandbox::start(2).await?.exclusive_scenario("guard").await?;
    let mut stack = Deployment::new(&scenario).await?;
    stack.world.program = Some(bench.function.program());
    stack.world.charts.work_at_once = true;
    stack.deploy("blueprints.aws-eks.guard").await??;
    let (all, path) = (Vec::from_iter(&stack.world.runs), stack.longest_path()?);
    ensure!(!path.is_empty(), "no gate ran");

    let mut findings = Findings::with_heading(&["Gates", "Count", "Time", "Of which holds"]);
    for (name, runs) in [("On the longest path", &path), ("All, one after another", &all)] {
        let sum =
            |part: fn(&Run) -> f64| format!("{:.1} s", runs.iter().copied().map(part).sum::<f64>());
        findings.table.push(vec![name.into(), runs.len().to_string(), sum(seconds), sum(hold)]);
    }
    for run in &all {
        eprintln!("{}: {:.2} s, with a hold of {} s", run.id, seconds(run), hold(run));
    }
    let beyond = worst(all.iter().map(|run| Some(seconds(run) - hold(run))));
    let measure = format!(
        "Time beyond its hold, in the slowest of the {} gates of the Blueprints example",
        all.len()
    );
    findings.figures.push(Figure::at_most(&measure, beyond, 0.5, " s", 2));
    Ok(findings)
}

fn seconds(run: &Run) -> f64 {
    run.took.as_secs_f64()
}

/// Its `StableFor`, or the default that docs/reference.md gives.
fn hold(run: &Run) -> f64 {
    let given =
        run.properties["StableFor"].as_str().and_then(|it| it.trim_end_matches('s').parse().ok());
    let is_identity =
        matches!(run.properties["Checks"][0]["Type"].as_str(), Some("PodIdentity" | "Irsa"));
    given.unwrap_or(if is_identity { 5.0 } else { 2.0 })
}
