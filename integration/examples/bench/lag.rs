//! How long after `kubectl wait` the gate opens, when both watch the same operator heal.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use rand::Rng;
use sandbox::{Operator, Sandbox, Scenario, WebhookFault};
use serde_json::Value;
use tokio::time::sleep;

use crate::Bench;
use crate::function::{Confined, opened};
use crate::peers::{Peers, finished};
use crate::results::{Bars, Figure, Findings, median};

const KINDS: [&str; 2] = ["Webhook", "Operator"];
const TARGET: f64 = 0.08;
/// Between the long waits' heals, so that no two proofs overlap.
const SPACING: Duration = Duration::from_secs(1);

/// An operator in a namespace of its own, where its gate reads no other's workloads.
struct Stage<'a> {
    kind: &'static str,
    operator: Operator<'a>,
    gate: Confined<'a>,
}

/// Seconds after healing began.
struct Sample {
    kind: &'static str,
    gate: f64,
    kubectl: f64,
}

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let sandbox = Sandbox::start(2).await?;
    let rounds = bench.rounds(9);
    let stages = KINDS.len() * rounds.min(5);
    let scenarios = try_join_all((0..stages).map(|_| sandbox.scenario("lag"))).await?;
    // All are installed first, since a new CRD keeps the API servers busy.
    let stages = scenarios.iter().zip(KINDS.into_iter().cycle());
    let stages = try_join_all(stages.map(|(it, kind)| Stage::new(bench, it, kind))).await?;
    let mut rng = bench.rng();
    // Healing must not fall in step with any timer.
    let mut jitter = || Duration::from_millis(rng.random_range(0..500));

    let mut short = Vec::new();
    for stage in stages.iter().cycle().take(KINDS.len() * rounds) {
        short.push(stage.sample(Duration::from_secs(1) + jitter()).await?);
    }
    let minute = Duration::from_secs(bench.pick(60, 5));
    let long = (1..).zip(&stages).map(|(turn, it)| it.sample(minute + SPACING * turn + jitter()));
    let long = try_join_all(long).await?;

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
            findings.figures.push(Figure::at_most(&measure, median(behind()), TARGET, " s", 3));

            let mut row = vec![format!("`{kind}`"), waited.clone(), samples().count().to_string()];
            let times = [
                median(samples().map(|sample| sample.gate)),
                median(samples().map(|sample| sample.kubectl)),
                median(behind()),
                behind().fold(f64::MIN, f64::max),
            ];
            row.extend(times.map(|seconds| format!("{seconds:.3} s")));
            findings.table.push(row);
        }
    }
    findings.bars = Some(bars(&short));
    Ok(findings)
}

impl<'a> Stage<'a> {
    async fn new(bench: &'a Bench, scenario: &'a Scenario, kind: &'static str) -> Result<Self> {
        let operator = scenario.operator("widgets").install().await?;
        let gate = bench.function.confine(scenario, &[check(&operator, kind)]).await?;
        Ok(Self { kind, operator, gate })
    }

    async fn sample(&self, wait: Duration) -> Result<Sample> {
        let operator = &self.operator;
        operator.break_with(WebhookFault::NoEndpoints).await?;
        let kubectl = Peers::of_operator(operator).kubectl_wait(self.gate.scenario)?;
        let gate = self.gate.start()?;
        let heal = async {
            gate.reports("no-endpoints").await?;
            sleep(wait).await;
            let began = Instant::now();
            operator.heal().await?;
            Ok((began, opened(&gate).await?))
        };
        let ((healed, gate), kubectl) = tokio::try_join!(heal, finished(kubectl))?;
        let kubectl = kubectl.unwrap_or(healed);
        ensure!(gate > healed && kubectl > healed, "the gate or kubectl opened before healing");
        Ok(Sample {
            kind: self.kind,
            gate: (gate - healed).as_secs_f64(),
            kubectl: (kubectl - healed).as_secs_f64(),
        })
    }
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
