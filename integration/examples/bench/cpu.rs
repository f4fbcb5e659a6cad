//! The function with the share of a core that each memory size buys, across a network.

use std::time::Duration;

use anyhow::{Context, Result};
use sandbox::{Sandbox, WebhookFault};

use crate::results::{Figure, Findings, median};
use crate::{Bench, fleet};

/// Lambda gives a function one whole core at this many MB, and less in proportion.
const ONE_CORE: u32 = 1769;
const SIZES: [u32; 5] = [128, 256, 512, 1024, ONE_CORE];
const LATENCY: Duration = Duration::from_millis(2);
const TEMPLATE: &str = include_str!("../../../cfn-templates/provider.yaml");

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let default = TEMPLATE.lines().find_map(|line| line.trim().strip_prefix("MemorySize: "));
    let default: u32 = default.context("the provider has no MemorySize")?.parse()?;
    let sandbox = Sandbox::start(2).await?;
    let (alone, crowded) = (sandbox.scenario("alone").await?, sandbox.scenario("crowded").await?);
    let operator = alone.operator("widgets").install().await?;
    let fleet = fleet::install(&crowded, bench.pick(25, 5), |_, operator| operator).await?;
    let mut one = bench.function.confine(&alone, &[operator.operator_check()]).await?;
    let mut many = bench.function.confine(&crowded, &fleet::checks(&fleet)).await?;
    alone.endpoint.add_latency(LATENCY);
    crowded.endpoint.add_latency(LATENCY);

    let last = format!("{} checks, from start", fleet.len());
    let heading =
        ["Memory", "Share of a core", "One check, from start", "One check, from healing", &last];
    let mut findings = Findings::with_heading(&heading);
    for size in SIZES {
        let share = f64::from(size) / f64::from(ONE_CORE);
        (one.cpu_share, many.cpu_share) = (Some(share), Some(share));
        let mut rounds = Vec::new();
        for _ in 0..bench.rounds(3) {
            let ready = one.time().await?;
            operator.break_with(WebhookFault::NoEndpoints).await?;
            let (healed, opened) = one.race("no-endpoints", operator.heal()).await?;
            rounds.push([ready, (opened - healed).as_secs_f64(), many.time().await?]);
        }
        let times = [0, 1, 2].map(|index| median(rounds.iter().map(|round| round[index])));
        let mut row = vec![format!("{size} MB"), format!("{:.0}%", 100.0 * share)];
        row.extend(times.map(|seconds| format!("{seconds:.2} s")));
        findings.table.push(row);
        if size == default {
            let measure = format!(
                "Start to a proven `Operator`, with the processor of the default {size} MB"
            );
            findings.figures.push(Figure::at_most(&measure, times[0], 0.5, " s", 2));
        }
    }
    Ok(findings)
}
