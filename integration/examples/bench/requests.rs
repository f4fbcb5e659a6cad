//! The load that a waiting gate puts on the API servers, from their audit logs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use jiff::Timestamp;
use sandbox::{Link, Sandbox, WebhookFault, eventually};
use serde_json::Value;

use crate::results::{Figure, Findings};
use crate::{Bench, fleet};

const LIMIT: f64 = 20.0;
const SWEEP: usize = 30;
/// Here the first sweep comes in whichever round a probe first reaches the good API server.
const MIXED: &str = "One API server is refused";

struct Load {
    checks: usize,
    state: &'static str,
    first_round: usize,
    mean: f64,
    busiest: f64,
}

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let (many, sandbox) = (bench.pick(100, 10), Sandbox::start(2).await?);
    let scenario = sandbox.scenario("requests").await?;
    let operators = fleet::install(&scenario, many, |_, operator| operator).await?;
    let checks = fleet::checks(&operators);

    let alone = async |(fault, state): (WebhookFault, &'static str)| {
        let name = format!("{fault:?}").to_lowercase();
        let operator = scenario.operator(&name).install_broken(fault).await?;
        watch(bench, &sandbox, &[operator.webhook_check()], state).await
    };
    let faults = [
        (WebhookFault::NoEndpoints, "No ready endpoint"),
        (WebhookFault::NotListening, "The webhook refuses"),
        (WebhookFault::OneReplicaRefused, MIXED),
        (WebhookFault::FailsOpen, "The webhook fails open"),
    ];
    let mut loads = try_join_all(faults.map(alone)).await?;
    operators[0].backend.set_link(Link::Refused);
    loads.push(watch(bench, &sandbox, &checks, "One webhook refuses").await?);
    operators.iter().for_each(|operator| operator.backend.set_link(Link::Refused));
    loads.push(watch(bench, &sandbox, &checks, "Every webhook refuses").await?);

    let heading = ["Checks", "State", "First round", "Then, a second", "Busiest second"];
    let mut findings = Findings::with_heading(&heading);
    for (count, checks) in [(1, "1 check".to_owned()), (many, format!("{many} checks"))] {
        let mut worst = |name: &str, rate: fn(&Load) -> f64, decimals| {
            let rates = loads.iter().filter(|load| load.checks == count).map(rate);
            let measure = format!("Requests a second while waiting, {checks}: {name}");
            let worst = rates.fold(0.0, f64::max);
            findings.figures.push(Figure::at_most(&measure, worst, LIMIT, "", decimals));
        };
        worst("mean", |load| load.mean, 1);
        worst("busiest second", |load| load.busiest, 0);
    }
    findings.table.extend(loads.iter().map(|load| {
        let Load { checks, state, first_round, mean, busiest } = load;
        let (mean, busiest) = (format!("{mean:.1}"), busiest.to_string());
        vec![checks.to_string(), state.to_string(), first_round.to_string(), mean, busiest]
    }));
    Ok(findings)
}

async fn watch(
    bench: &Bench,
    sandbox: &Arc<Sandbox>,
    checks: &[Value],
    state: &'static str,
) -> Result<Load> {
    let period = Duration::from_secs(bench.pick(20, 5));
    // An account of its own tells this gate's requests from the others'.
    let scenario = sandbox.scenario("watched").await?;
    let gate = bench.function.start(&scenario, checks)?;
    let all_seen = |log: &str| log.matches("check changed").count() >= checks.len();
    while gate.lambda.log().wait_until("the first round", all_seen).await.is_err() {
        gate.stays_shut(Duration::ZERO).await?;
    }
    eventually("the first sweep", || async {
        let probes = scenario.audit()?.into_iter().filter(|event| event.is_write()).count();
        ensure!(state != MIXED || probes > SWEEP, "it has sent {probes} probes");
        Ok(())
    })
    .await?;
    let began = Timestamp::now();
    // A request is logged when it ends.
    gate.stays_shut(period + Duration::from_secs(1)).await?;

    let since = |moment: Timestamp| moment.duration_since(began).as_secs_f64();
    let times = scenario.audit()?.into_iter().map(|event| since(event.received));
    let (first_round, mut times): (Vec<f64>, Vec<f64>) = times.partition(|time| *time < 0.0);
    ensure!(!first_round.is_empty(), "the audit log holds no request of the gate");
    times.retain(|time| *time < period.as_secs_f64());
    let in_the_second_from =
        |index: usize| times[index..].partition_point(|time| *time < times[index] + 1.0);
    Ok(Load {
        checks: checks.len(),
        state,
        first_round: first_round.len(),
        mean: times.len() as f64 / period.as_secs_f64(),
        busiest: (0..times.len()).map(in_the_second_from).max().unwrap_or_default() as f64,
    })
}
