//! What `EksGate.guard` adds to sound deployments: the Blueprints example, and a chain of seven charts.

use anyhow::{Result, ensure};
use sandbox::cdk::{Deployment, Run};
use sandbox::{Sandbox, Scenario};

use crate::Bench;
use crate::results::{Figure, Findings, worst};

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let mut findings = Findings::with_heading(&["Gates", "Count", "Time", "Of which holds"]);
    blueprints(bench, &mut findings).await?;
    chain(bench, &mut findings).await?;
    Ok(findings)
}

async fn blueprints(bench: &Bench, findings: &mut Findings) -> Result<()> {
    let scenario = Sandbox::start(2).await?.exclusive_scenario("guard").await?;
    let stack = deploy(bench, &scenario, "blueprints.aws-eks.guard").await?;
    let all = Vec::from_iter(&stack.world.runs);
    findings.table.push(row("Blueprints, on the longest path", &stack.longest_path()?));
    findings.table.push(row("Blueprints, all one after another", &all));
    for run in &all {
        eprintln!("{}: {:.2} s, with a hold of {} s", run.id, seconds(run), hold(run));
    }
    let beyond = worst(all.iter().map(|run| Some(seconds(run) - hold(run))));
    let measure = format!(
        "Time beyond its hold, in the slowest of the {} gates of the Blueprints example",
        all.len()
    );
    findings.figures.push(Figure::at_most(&measure, beyond, 0.5, " s", 2));
    Ok(())
}

async fn chain(bench: &Bench, findings: &mut Findings) -> Result<()> {
    let scenario = Sandbox::start(2).await?.exclusive_scenario("guard").await?;
    let stack = deploy(bench, &scenario, "chain.guard").await?;
    let path = stack.longest_path()?;
    findings.table.push(row("Seven charts, on the longest path", &path));
    let measure =
        "Time that `guard` adds to a chain of seven charts, four of them unknown operators";
    let added: f64 = path.into_iter().map(seconds).sum();
    findings.figures.push(Figure::at_most(measure, added, 20.0, " s", 1));
    Ok(())
}

async fn deploy<'a>(
    bench: &Bench,
    scenario: &'a Scenario,
    template: &str,
) -> Result<Deployment<'a>> {
    let mut stack = Deployment::new(scenario).await?;
    stack.world.program = Some(bench.function.program());
    stack.world.charts.work_at_once = true;
    stack.deploy(template).await??;
    ensure!(!stack.longest_path()?.is_empty(), "no gate ran");
    Ok(stack)
}

fn row(name: &str, runs: &[&Run]) -> Vec<String> {
    let sum =
        |part: fn(&Run) -> f64| format!("{:.1} s", runs.iter().copied().map(part).sum::<f64>());
    vec![name.into(), runs.len().to_string(), sum(seconds), sum(hold)]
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
