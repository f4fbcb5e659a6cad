//! Does the gate ever open while one API server would still fail the next step?

mod dry_run_loop;
mod plan;
mod stage;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use sandbox::Sandbox;
use tokio::time::{Instant, timeout_at};

use self::plan::{KINDS, Plan, REPLICAS, Story};
use self::stage::{Stage, Trial};
use crate::Bench;
use crate::results::{Figure, Findings, or_report};

pub async fn measure(bench: &Bench) -> Result<Findings> {
    // Short of the section's limit, so that the finished trials are still reported.
    let end = Instant::now() + Duration::from_secs(bench.options.limit).mul_f64(0.95);
    let most = bench.options.trials.unwrap_or(bench.pick(1000, 8));
    let planned = |story| if story == Story::Lags { most } else { KINDS.len().max(most / 20) };
    let (mut rng, mut plans) = (bench.rng(), Vec::new());
    for story in Story::ALL {
        let kinds = story.kinds().iter().cycle().take(planned(story));
        plans.extend(kinds.map(|kind| Plan::draw(story, kind, &mut rng)));
    }

    let (sandbox, plans) = (Sandbox::start(REPLICAS).await?, RefCell::new(plans));
    let kinds = KINDS.into_iter().cycle().take(if most < 100 { 4 } else { 16 });
    let lanes =
        try_join_all(kinds.map(|kind| run_lane(bench, &sandbox, kind, &plans, end))).await?;

    let heading =
        ["What happens", "Trials", "Finished", "Probes that met the broken server", "Opened early"];
    let mut findings = Findings::with_heading(&heading);
    for story in Story::ALL {
        let sum = |part: fn(&Trial) -> usize| {
            lanes.iter().flatten().filter(|trial| trial.story == story).map(part).sum::<usize>()
        };
        let (trials, finished, early) = (planned(story), sum(|_| 1), sum(|it| it.early.into()));
        let probes = (story != Story::WatchDrops).then(|| sum(|trial| trial.probes).to_string());
        findings.table.push(vec![
            story.name().into(),
            trials.to_string(),
            finished.to_string(),
            probes.unwrap_or("n/a".into()),
            early.to_string(),
        ]);
        let seed = bench.options.seed;
        let measure = format!("Early openings in {trials} trials (seed {seed}): {}", story.name());
        // A trial that did not finish might have opened early.
        let early = (finished == trials || early > 0).then_some(early as f64);
        findings.figures.push(Figure::at_most(&measure, early, 0.0, "", 0));
    }
    for lag in [1, 3].map(Duration::from_secs) {
        let trials = KINDS.len().max(most / 10);
        let early = dry_run_loop::count_early(&sandbox, trials, lag).await?.to_string();
        let name =
            format!("for comparison, the dry-run loop while one API server lags for {lag:?}");
        findings.table.push(vec![
            name,
            trials.to_string(),
            trials.to_string(),
            "n/a".into(),
            early,
        ]);
    }
    Ok(findings)
}

/// A lane keeps to one kind of check, and so to that check's access.
async fn run_lane(
    bench: &Bench,
    sandbox: &Arc<Sandbox>,
    kind: &'static str,
    plans: &RefCell<Vec<Plan>>,
    end: Instant,
) -> Result<Vec<Trial>> {
    let scenario = sandbox.scenario("trials").await?;
    let stage = Stage::new(bench, &scenario, kind).await?;
    let next = || plans.borrow_mut().extract_if(.., |plan| plan.kind == kind).next();

    let mut trials = Vec::new();
    while let Some(plan) = next() {
        let name = format!("A `{kind}` trial where {}", plan.story.name());
        let trial = timeout_at(end, stage.play(&plan)).await.context("--limit was reached");
        // A failed trial leaves its gate and its fault behind, so the other lanes take the rest.
        let Some(trial) = or_report(&name, trial.flatten()) else { break };
        trials.push(trial);
    }
    Ok(trials)
}
