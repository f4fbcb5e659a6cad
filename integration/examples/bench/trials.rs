//! Does the gate ever open while one API server of three still lags?

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sandbox::{Lambda, Link, Operator, Sandbox, Scenario, eventually};
use serde_json::Value;
use tokio::time::sleep;

use crate::Bench;
use crate::function::{opened, start_on};
use crate::races::{ACCOUNT, identity_check};
use crate::results::{Figure, Findings};

const REPLICAS: usize = 3;
const KINDS: [&str; 4] = ["Webhook", "Operator", "Manifest", "PodIdentity"];
/// The laggard stays broken for at least this many new connections, so that no trial is won by being slow.
const CONNECTIONS: usize = 10;

/// What the seed decides.
struct Plan {
    kind: &'static str,
    laggard: usize,
    /// From the gate's first finding until the other replicas heal.
    heal_after: Duration,
    /// From the last of the [`CONNECTIONS`] until the laggard heals.
    lag: Duration,
}

struct Trial {
    kind: &'static str,
    /// Those that the gate made while only the laggard was broken.
    connections: usize,
    early: bool,
}

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let mut rng = StdRng::seed_from_u64(bench.seed);
    let plan = |kind| Plan {
        kind,
        laggard: rng.random_range(0..REPLICAS),
        heal_after: Duration::from_millis(rng.random_range(0..500)),
        lag: Duration::from_millis(rng.random_range(0..1500)),
    };
    let plans: Vec<_> = KINDS.into_iter().cycle().take(bench.pick(1000, 40)).map(plan).collect();

    let (sandbox, taken) = (Sandbox::start(REPLICAS).await?, Cell::new(0));
    let next = || plans.get(taken.replace(taken.get() + 1));
    let lanes = (0..bench.pick(16, 8)).map(|_| run_lane(bench, &sandbox, next));
    let trials: Vec<_> = try_join_all(lanes).await?.into_iter().flatten().collect();

    let heading = ["Check", "Trials", "Connections while one server lagged", "Opened early"];
    let mut findings = Findings::with_heading(&heading);
    for kind in KINDS {
        let sum = |part: fn(&Trial) -> usize| {
            trials.iter().filter(|trial| trial.kind == kind).map(part).sum::<usize>().to_string()
        };
        let sums = [sum(|_| 1), sum(|trial| trial.connections), sum(|trial| trial.early.into())];
        findings.table.push([format!("`{kind}`")].into_iter().chain(sums).collect());
    }
    let early = trials.iter().filter(|trial| trial.early).count();
    let measure = format!("Early openings in {} trials (seed {})", trials.len(), bench.seed);
    findings.figures.push(Figure::at_most(&measure, early as f64, 0.0, "", 0));
    Ok(findings)
}

async fn run_lane<'a>(
    bench: &Bench,
    sandbox: &Arc<Sandbox>,
    next: impl Fn() -> Option<&'a Plan>,
) -> Result<Vec<Trial>> {
    let scenario = &sandbox.scenario("trials").await?;
    scenario.service_account(ACCOUNT, None).await?;
    scenario.associate(ACCOUNT, &scenario.aws.role_arn(ACCOUNT));
    let operator = scenario.operator("widgets").install().await?;
    let stage = Stage { scenario, operator, lambda: bench.function.deploy(scenario)? };

    let mut trials = Vec::new();
    while let Some(plan) = next() {
        trials.push(stage.play(plan).await.with_context(|| format!("a {} trial", plan.kind))?);
    }
    Ok(trials)
}

struct Stage<'a> {
    scenario: &'a Scenario,
    operator: Operator<'a>,
    lambda: Lambda,
}

impl Stage<'_> {
    async fn play(&self, plan: &Plan) -> Result<Trial> {
        (0..REPLICAS).for_each(|replica| self.set(replica, false));
        let (check, finding) = self.check(plan.kind);
        let gate = start_on(&self.lambda, self.scenario, &[check])?;
        let reported = gate.reports(finding).await;
        // A gate that opened instead is counted below.
        if gate.event.replies()?.is_empty() {
            reported?;
        }

        sleep(plan.heal_after).await;
        let before = self.scenario.endpoint.connections();
        let connections = || self.scenario.endpoint.connections() - before;
        (0..REPLICAS).filter(|it| *it != plan.laggard).for_each(|replica| self.set(replica, true));
        eventually("the gate to probe", || async {
            ensure!(
                connections() >= CONNECTIONS || !gate.event.replies()?.is_empty(),
                "it has not"
            );
            Ok(())
        })
        .await?;
        sleep(plan.lag).await;
        let (connections, healed) = (connections(), Instant::now());
        self.set(plan.laggard, true);
        Ok(Trial { kind: plan.kind, connections, early: opened(&gate).await? < healed })
    }

    /// The check, and what it finds while everything is broken.
    fn check(&self, kind: &str) -> (Value, &'static str) {
        match kind {
            "Webhook" => (self.operator.webhook_check(), "connection-refused"),
            "Operator" => (self.operator.operator_check(), "connection-refused"),
            "Manifest" => (self.operator.manifest_check(), "connection-refused"),
            _ => (identity_check(self.scenario, kind), "not-injected"),
        }
    }

    /// Breaks or heals one API server's way to the operator, and its identity webhook's cache.
    fn set(&self, replica: usize, works: bool) {
        let Scenario { namespace, identity_webhook, .. } = self.scenario;
        if works {
            self.operator.backend.set_link_from(replica, Link::Open);
            identity_webhook.replica(replica).learn(namespace, ACCOUNT);
        } else {
            self.operator.backend.set_link_from(replica, Link::Refused);
            identity_webhook.replica(replica).forget(namespace, ACCOUNT);
        }
    }
}
