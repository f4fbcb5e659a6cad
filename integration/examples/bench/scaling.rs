//! The time and the requests that many checks take, and a large manifest.

use std::time::Instant;

use anyhow::Result;
use sandbox::support::programs::tool;
use sandbox::{Operator, Sandbox, Scenario, WebhookFault};
use serde_json::json;

use crate::function::{Confined, opened};
use crate::results::{Figure, Findings, NO_RESULT, median, or_report, worst};
use crate::{Bench, fleet};

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    requests: f64,
}

impl Cost {
    fn between(scenario: &Scenario, began: Instant, ended: Instant) -> Result<Self> {
        let requests = scenario.audit_since(began)?.len() as f64;
        Ok(Self { seconds: (ended - began).as_secs_f64(), requests })
    }

    async fn median(runs: usize, run: impl AsyncFn() -> Result<Self>) -> Result<Self> {
        let mut costs = Vec::new();
        for _ in 0..runs {
            costs.push(run().await?);
        }
        let part = |part: fn(&Self) -> f64| median(costs.iter().map(part));
        Ok(Self { seconds: part(|it| it.seconds), requests: part(|it| it.requests) })
    }
}

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let ((checks, objects), runs) = (bench.pick((100, 1_000), (10, 50)), bench.rounds(3));
    let sandbox = Sandbox::start(2).await?;
    let scenario = sandbox.scenario("scaling").await?;
    let operators = fleet::install(&scenario, checks, |_, operator| operator).await?;

    let mut findings = Findings::with_heading(&["Work", "Time", "Requests"]);
    let mut record = |work: &str, cost: Result<Cost>| {
        let cost = or_report(work, cost);
        let cells = cost.map(|it| [format!("{:.2} s", it.seconds), format!("{:.0}", it.requests)]);
        let [time, requests] = cells.unwrap_or([NO_RESULT.into(), String::new()]);
        findings.table.push(vec![work.to_owned(), time, requests]);
        cost
    };
    let (checks, large) = (format!("{checks} checks"), format!("A manifest of {objects} objects"));

    let gate = bench.function.confine(&scenario, &fleet::checks(&operators)).await?;
    let many = record(&checks, Cost::median(runs, async || when_ready(&gate).await).await);
    let peer = sandbox.scenario("kubectl").await?;
    record("`kubectl wait` on their Deployments", kubectl_wait(&peer, &scenario.namespace).await);

    let (operator, account) = (&operators[0], sandbox.scenario("widgets").await?);
    let widgets = fleet::manifest(operator.manifest_check(), operator.sample(), 0..objects);
    let gate = bench.function.confine(&account, &[widgets]).await?;
    let ready = Cost::median(runs, async || when_ready(&gate).await).await;
    let ready = record(&format!("{large}, ready"), ready);
    let webhook = Cost::median(runs, async || after_the_webhook(&gate, operator).await).await;
    let webhook = record(&format!("{large}, from when its webhook heals"), webhook);
    let namespace = after_the_namespace(bench, &sandbox.scenario("settings").await?, objects).await;
    let namespace = record(&format!("{large}, from when its namespace is made"), namespace);

    let seconds = |cost: Option<Cost>| cost.map(|it| it.seconds);
    let (requests, healing) =
        (many.map(|it| it.requests), worst([webhook, namespace].map(seconds)));
    findings.figures = vec![
        Figure::at_most(&format!("Requests to prove {checks}"), requests, 1_000.0, "", 0),
        Figure::at_most(&format!("Time to prove {checks}"), seconds(many), 4.0, " s", 2),
        Figure::at_most(&format!("{large}: ready"), seconds(ready), 5.0, " s", 2),
        Figure::at_most(&format!("{large}: from healing"), healing, 8.0, " s", 2),
    ];
    Ok(findings)
}

async fn when_ready(confined: &Confined<'_>) -> Result<Cost> {
    let gate = confined.start()?;
    Cost::between(confined.scenario, gate.started, opened(&gate).await?)
}

async fn after_the_webhook(confined: &Confined<'_>, operator: &Operator<'_>) -> Result<Cost> {
    operator.break_with(WebhookFault::NoEndpoints).await?;
    after_healing(confined, "no-endpoints", operator.heal()).await
}

async fn after_the_namespace(bench: &Bench, scenario: &Scenario, objects: usize) -> Result<Cost> {
    let namespace = format!("{}-late", scenario.namespace);
    let check = json!({"Type": "Manifest", "Namespace": namespace});
    let check =
        fleet::manifest(check, json!({"apiVersion": "v1", "kind": "ConfigMap"}), 0..objects);
    let confined = bench.function.confine(scenario, &[check]).await?;
    after_healing(&confined, "namespace-missing", scenario.add_namespace(&namespace)).await
}

async fn after_healing(
    confined: &Confined<'_>,
    finding: &str,
    heal: impl Future<Output = Result<()>>,
) -> Result<Cost> {
    let (healed, opened) = confined.race(finding, heal).await?;
    Cost::between(confined.scenario, healed, opened)
}

/// With the scenario's own kubeconfig, whose requests are audited.
async fn kubectl_wait(scenario: &Scenario, namespace: &str) -> Result<Cost> {
    let wait = ["wait", "--for=condition=Available", "deployments", "--all", "--namespace"];
    let command = scenario.command(tool("kubectl")?).args(wait).arg(namespace);
    let began = Instant::now();
    command.succeed().await?;
    Cost::between(scenario, began, Instant::now())
}
