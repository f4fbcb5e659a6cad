//! A sound cluster whose webhooks never all stand still.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use sandbox::{Operator, Sandbox};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use crate::function::opened;
use crate::results::{Figure, Findings, NO_RESULT, or_report, worst};
use crate::{Bench, fleet};

const BETWEEN_MOVES: Duration = Duration::from_secs(120);
/// From the eviction of a Pod until it is gone. Its successor is ready in half of that.
const MOVE: Duration = Duration::from_secs(10);

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let sandbox = Sandbox::start(2).await?;
    let scenario = sandbox.scenario("busy").await?;
    let operators = fleet::install(&scenario, bench.pick(60, 6), |_, operator| operator).await?;
    try_join_all(operators.iter().map(Operator::add_replica)).await?;
    let confined = bench.function.confine(&scenario, &[json!({"Type": "Cluster"})]).await?;

    let run = async || {
        let gate = confined.gate_on(&confined.deploy()?).without("StableFor").start()?;
        let seconds = (opened(&gate).await? - gate.started).as_secs_f64();
        anyhow::Ok([seconds, scenario.audit_since(gate.started)?.len() as f64])
    };
    let runs = async {
        sleep(MOVE).await;
        let mut runs = Vec::new();
        for _ in 0..bench.rounds(3) {
            runs.push(or_report("A busy cluster", run().await));
        }
        runs
    };
    let runs = tokio::select! {
        runs = runs => runs,
        ended = keep_moving(&operators) => bail!("the Pods stopped moving: {ended:?}"),
    };

    let mut findings = Findings::with_heading(&["Run", "Time", "Requests"]);
    for (index, run) in runs.iter().enumerate() {
        let cells =
            run.map(|[seconds, requests]| [format!("{seconds:.1} s"), requests.to_string()]);
        let [time, requests] = cells.unwrap_or([NO_RESULT.into(), String::new()]);
        findings.table.push(vec![(index + 1).to_string(), time, requests]);
    }
    let busy = format!("a busy cluster of {} webhooks, with the default hold", operators.len());
    let [seconds, requests] =
        [0, 1].map(|part| worst(runs.iter().map(|run| run.map(|it| it[part]))));
    findings.figures = vec![
        Figure::at_most(&format!("Time to prove {busy}"), seconds, 20.0, " s", 1),
        Figure::at_most(&format!("Requests to prove {busy}"), requests, 2_000.0, "", 0),
    ];
    Ok(findings)
}

/// Their turns are spread evenly.
async fn keep_moving(operators: &[Operator<'_>]) -> Result<()> {
    let (began, count) = (Instant::now(), u32::try_from(operators.len())?);
    let moves = operators.iter().zip(0..).map(async |(operator, turn)| {
        for round in 0..u32::from(u16::MAX) {
            sleep_until(began + BETWEEN_MOVES * round + BETWEEN_MOVES * turn / count).await;
            operator.move_pod(round as usize, MOVE).await?;
        }
        Ok(())
    });
    try_join_all(moves).await.map(drop)
}
