//! How long after `kubectl wait` the gate opens, when both watch the same operator heal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sandbox::{Operator, Sandbox, Scenario, WebhookFault};
use serde_json::Value;
use tokio::time::sleep;

use crate::Bench;
use crate::function::opened;
use crate::peers::{Peers, finished};
use crate::results::{Bars, Figure, Findings, median};

const KINDS: [&str; 2] = ["Webhook", "Operator"];
/// More long waits at once would measure each other's load.
const OVERLAPPING: u32 = 4;
/// Between the long waits' heals, so that no two sweeps overlap.
const SPACING: Duration = Duration::from_millis(1500);

/// Seconds after healing began.
struct Sample {
    kind: &'static str,
    gate: f64,
    kubectl: f64,
}

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let scenario = Sandbox::start(2).await?.scenario("lag").await?;
    let mut rng = StdRng::seed_from_u64(bench.seed);
    // Healing must fall anywhere in the gate's round.
    let mut jitter = || Duration::from_millis(rng.random_range(0..700));

    let (operator, mut short) = (scenario.operator("widgets").install().await?, Vec::new());
    for kind in KINDS.into_iter().cycle().take(bench.pick(30, 4)) {
        let wait = Duration::from_secs(1) + jitter();
        short.push(sample(bench, &scenario, &operator, kind, wait).await?);
    }

    let (mut long, minute) = (Vec::new(), Duration::from_secs(bench.pick(60, 5)));
    for _ in 0..bench.pick(4, 1) {
        let waits = (0..OVERLAPPING).map(|turn| minute + SPACING * turn + jitter());
        long.extend(overlapping(bench, &scenario.sandbox, waits).await?);
    }

    let heading = ["Check", "Waited", "Samples", "eks-gate", "`kubectl wait`", "Behind", "Worst"];
    let mut findings = Findings::with_heading(&heading);
    for (waited, samples) in
        [("1 s".to_owned(), &short), (format!("{} s", minute.as_secs()), &long)]
    {
        for kind in KINDS {
            let samples = || samples.iter().filter(|sample| sample.kind == kind);
            let behind = || samples().map(|sample| sample.gate - sample.kubectl);
            let measure =
                format!("Median lag behind `kubectl wait`, `{kind}` check, after {waited}");
            findings.figures.push(Figure::at_most(&measure, median(behind()), 0.3, " s", 2));

            let mut row = vec![format!("`{kind}`"), waited.clone(), samples().count().to_string()];
            let times = [
                median(samples().map(|sample| sample.gate)),
                median(samples().map(|sample| sample.kubectl)),
                median(behind()),
                behind().fold(f64::MIN, f64::max),
            ];
            row.extend(times.map(|seconds| format!("{seconds:.2} s")));
            findings.table.push(row);
        }
    }
    findings.bars = Some(bars(&short));
    Ok(findings)
}

/// Operators are installed before and removed after, since a new CRD keeps the API servers busy.
async fn overlapping(
    bench: &Bench,
    sandbox: &Arc<Sandbox>,
    waits: impl Iterator<Item = Duration>,
) -> Result<Vec<Sample>> {
    // Each needs a namespace of its own, or it would read the others' workloads too.
    let scenarios = try_join_all((0..OVERLAPPING).map(|_| sandbox.scenario("long"))).await?;
    let operators =
        try_join_all(scenarios.iter().map(|it| it.operator("widgets").install())).await?;
    let stages = scenarios.iter().zip(&operators).zip(KINDS.into_iter().cycle()).zip(waits);
    let samples = stages
        .map(|(((scenario, operator), kind), wait)| sample(bench, scenario, operator, kind, wait));
    try_join_all(samples).await
}

async fn sample(
    bench: &Bench,
    scenario: &Scenario,
    operator: &Operator<'_>,
    kind: &'static str,
    wait: Duration,
) -> Result<Sample> {
    operator.break_with(WebhookFault::NoEndpoints).await?;
    let kubectl = Peers::of_operator(operator).kubectl_wait(scenario)?;
    let gate = bench.function.start(scenario, &[check(operator, kind)])?;
    let heal = async {
        gate.reports("no-endpoints").await?;
        sleep(wait).await;
        let began = Instant::now();
        operator.heal().await.map(|()| began)
    };
    let (healed, gate, kubectl) = tokio::try_join!(heal, opened(&gate), finished(kubectl))?;
    let kubectl = kubectl.unwrap_or(healed);
    ensure!(gate > healed && kubectl > healed, "the gate or kubectl opened before healing");
    Ok(Sample {
        kind,
        gate: (gate - healed).as_secs_f64(),
        kubectl: (kubectl - healed).as_secs_f64(),
    })
}

fn check(operator: &Operator, kind: &str) -> Value {
    if kind == "Webhook" { operator.webhook_check() } else { operator.operator_check() }
}

fn bars(samples: &[Sample]) -> Bars {
    let gate = |kind| {
        let times = samples.iter().filter(|sample| sample.kind == kind).map(|sample| sample.gate);
        (format!("eks-gate, {kind} check"), median(times))
    };
    Bars {
        title: "From healing to opening".into(),
        gate: KINDS.map(gate).into(),
        peer: (
            "kubectl wait, which reads status".into(),
            median(samples.iter().map(|it| it.kubectl)),
        ),
    }
}
