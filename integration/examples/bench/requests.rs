//! The load that a shut gate puts on the API servers, from their audit logs.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use sandbox::support::programs::tool;
use sandbox::support::wait::in_time;
use sandbox::{Gate, Link, Operator, Sandbox, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::function::Confined;
use crate::results::{Figure, Findings, NO_RESULT, or_report, worst};
use crate::{Bench, fleet};

/// What shows that a fault has healed.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Event,
    Probe,
}

const FAULTS: [(WebhookFault, Sign, &str); 4] = [
    (WebhookFault::NoEndpoints, Sign::Event, "A webhook has no ready endpoint"),
    (WebhookFault::NotListening, Sign::Probe, "A webhook refuses"),
    (WebhookFault::OneReplicaRefused, Sign::Probe, "A webhook refuses one API server"),
    (WebhookFault::FailsOpen, Sign::Probe, "A webhook fails open"),
];

struct Case {
    checks: Vec<Value>,
    sign: Sign,
    state: &'static str,
}

/// When a program was started, and when it had settled down to wait.
#[derive(Clone, Copy)]
struct Start {
    began: Timestamp,
    settled: Timestamp,
}

#[derive(Clone, Copy)]
struct Load {
    /// The requests until it had settled.
    at_first: usize,
    /// Requests a second, in the first minute from then and in the second.
    rates: [f64; 2],
    /// These two cover the whole wait, with its first round.
    busiest_second: usize,
    total: usize,
}

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let (many, minute) = bench.pick((100, Duration::from_secs(60)), (5, Duration::from_secs(4)));
    let sandbox = Sandbox::start(2).await?;
    let homes =
        try_join_all(["sound", "refusing", "faulty"].map(|it| sandbox.scenario(it))).await?;
    let sound = fleet::install(&homes[0], many - 1, |_, operator| operator).await?;
    let refusing = fleet::install(&homes[1], many, |_, operator| operator).await?;
    refusing.iter().for_each(|operator| operator.backend.set_link(Link::Refused));
    let broken =
        |fault| homes[2].operator(&format!("{fault:?}").to_lowercase()).install_broken(fault);
    let faulty = try_join_all(FAULTS.map(|(fault, ..)| broken(fault))).await?;
    let cases = cases(&sound, &refusing, &faulty, &homes[2].namespace);

    // An account of its own tells each gate's requests from the others'.
    let accounts = try_join_all(cases.iter().map(|_| sandbox.scenario("shut"))).await?;
    let confined = cases.iter().zip(&accounts);
    let confined =
        try_join_all(confined.map(|(case, it)| bench.function.confine(it, &case.checks))).await?;
    // One at a time and the largest first, so that few retries are slowed by another gate's start.
    let mut gates = Vec::new();
    for (case, confined) in cases.iter().zip(&confined) {
        gates.push(settle(confined, case.checks.len()).await);
    }
    let loads = gates.into_iter().zip(&accounts).map(async |(gate, account)| {
        let (gate, start) = gate?;
        gate.stays_shut(2 * minute).await?;
        Load::of(account, start, minute)
    });
    let (loads, peer) = tokio::join!(join_all(loads), kubectl_wait(&homes[2], &faulty[0], minute));
    let loads: Vec<_> =
        cases.iter().zip(loads).map(|(case, load)| (case, or_report(case.state, load))).collect();

    let heading = [
        "Checks",
        "State",
        "At first",
        "A second, first minute",
        "A second, second minute",
        "Busiest second",
        "Whole wait",
    ];
    let mut findings = Findings::with_heading(&heading);
    for (case, load) in &loads {
        findings.table.push(row(&case.checks.len().to_string(), case.state, *load));
    }
    let peer = or_report("`kubectl wait`", peer);
    findings.table.push(row("`kubectl wait`", "A Deployment is unavailable", peer));
    findings.figures.extend(figures(&loads, 1, "1 check"));
    findings.figures.extend(figures(&loads, many, &format!("{many} checks")));
    Ok(findings)
}

/// `faulty` has an operator for each of [`FAULTS`].
fn cases(
    sound: &[Operator],
    refusing: &[Operator],
    faulty: &[Operator],
    namespace: &str,
) -> Vec<Case> {
    let one_faulty = |fault: usize, beside: &[Operator]| {
        let (_, sign, state) = FAULTS[fault];
        Case {
            checks: [vec![faulty[fault].webhook_check()], fleet::checks(beside)].concat(),
            sign,
            state,
        }
    };
    let account = |index| json!({"Type": "ServiceAccount", "Namespace": namespace, "Name": format!("late-{index}")});
    let accounts = (0..refusing.len()).map(account).collect();
    let many = [
        one_faulty(0, sound),
        one_faulty(1, sound),
        Case { checks: accounts, sign: Sign::Event, state: "Every account is missing" },
        Case { checks: fleet::checks(refusing), sign: Sign::Probe, state: "Every webhook refuses" },
    ];
    many.into_iter().chain((0..FAULTS.len()).map(|fault| one_faulty(fault, &[]))).collect()
}

/// The worst of the gates that have `count` checks.
fn figures(loads: &[(&Case, Option<Load>)], count: usize, checks: &str) -> [Figure; 3] {
    let targets = [
        ("the fault can be watched", Sign::Event, 0..2, 1.0),
        ("only a probe shows the fault, first minute", Sign::Probe, 0..1, 10.0),
        ("only a probe shows the fault, second minute", Sign::Probe, 1..2, 5.0),
    ];
    targets.map(|(when, sign, minutes, limit)| {
        let alike = loads.iter().filter(|(it, _)| it.checks.len() == count && it.sign == sign);
        let rates = alike
            .flat_map(|(_, load)| minutes.clone().map(|minute| load.map(|it| it.rates[minute])));
        let measure = format!("Requests a second while shut, {checks}: {when}");
        Figure::at_most(&measure, worst(rates), limit, "", 1)
    })
}

/// Starts a gate, and waits until it has reported on each of its checks.
async fn settle(confined: &Confined<'_>, checks: usize) -> Result<(Gate, Start)> {
    let (began, gate) = (Timestamp::now(), confined.start()?);
    let name = |change: &Value| change["check"].to_string();
    let reported = async {
        while gate.changes().iter().map(name).collect::<BTreeSet<_>>().len() < checks {
            gate.stays_shut(Duration::from_millis(100)).await?;
        }
        anyhow::Ok(())
    };
    in_time("a report on every check", reported).await??;
    Ok((gate, Start { began, settled: Timestamp::now() }))
}

/// With the scenario's own kubeconfig, whose requests are audited.
async fn kubectl_wait(
    scenario: &Scenario,
    operator: &Operator<'_>,
    minute: Duration,
) -> Result<Load> {
    let wait = ["wait", "--for=condition=Available", "--timeout=5m", "--namespace"];
    let command = scenario.command(tool("kubectl")?).args(wait).arg(&scenario.namespace);
    let began = Timestamp::now();
    let mut running = command.arg(format!("deployment/{}", operator.service_name())).start()?;
    // It says nothing while it waits, so it is given this long to settle.
    tokio::time::sleep(Duration::from_secs(2)).await;
    let start = Start { began, settled: Timestamp::now() };
    tokio::time::sleep(2 * minute).await;
    ensure!(running.is_running(), "kubectl ended: {}", running.stderr.text());
    Load::of(scenario, start, minute)
}

impl Load {
    fn of(scenario: &Scenario, Start { began, settled }: Start, minute: Duration) -> Result<Self> {
        let times: Vec<_> = scenario.audit()?.iter().map(|request| request.received).collect();
        let between = |from, to| times.iter().filter(|time| (from..to).contains(*time)).count();
        let at_first = between(began, settled);
        ensure!(at_first > 0, "the audit log holds no request");
        let rate = |from| between(from, from + minute) as f64 / minute.as_secs_f64();
        let second = |from: &Timestamp| between(*from, *from + Duration::from_secs(1));
        Ok(Self {
            at_first,
            rates: [settled, settled + minute].map(rate),
            busiest_second: times
                .iter()
                .filter(|it| **it >= began)
                .map(second)
                .max()
                .unwrap_or_default(),
            total: between(began, settled + 2 * minute),
        })
    }
}

fn row(checks: &str, state: &str, load: Option<Load>) -> Vec<String> {
    let cells = load.map_or([NO_RESULT, "", "", "", ""].map(String::from), |load| {
        let [first, second] = load.rates.map(|rate| format!("{rate:.1}"));
        let count = |it: usize| it.to_string();
        [count(load.at_first), first, second, count(load.busiest_second), count(load.total)]
    });
    [checks.to_owned(), state.to_owned()].into_iter().chain(cells).collect()
}
