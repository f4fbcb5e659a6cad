//! Each race, staged once with the gate and every peer watching it at the same time.

mod identity;
mod objects;
mod replica_set;
mod webhook;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sandbox::support::programs::tool;
use sandbox::{Sandbox, Scenario, WebhookFault};
use serde_json::Value;

pub use self::identity::{ACCOUNT, identity_check};
use crate::Bench;
use crate::function::opened;
use crate::peers::{Peers, finished};
use crate::results::{Findings, Lane, Outcome};

const RACES: [&str; 23] = [
    "No ready endpoint",
    "The CA is not injected",
    "An upgrade replaced the CA",
    "Ready, but not listening",
    "A security group drops the port",
    "Fargate's kubelet answers",
    "Only one API server gets through",
    "A rollout is under way",
    "The conversion webhook is down",
    "The webhook fails open",
    "No association yet",
    "No webhook knows the association",
    "One webhook of two knows it",
    "IRSA is injected instead",
    "No agent is running",
    "The IRSA cache has the old role",
    "Another operator intercepts",
    "The webhook is registered late",
    "The CRD is made late",
    "A denial from a stale cache",
    "An aggregated API is down",
    "A finalizer has yet to run",
    "The account does not exist yet",
];

const QUICK: [u8; 4] = [8, 16, 21, 22];

/// The gate's, then those of the peers in the order of [`tools`].
type Outcomes = [Outcome; 6];

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let (sandbox, mut rng) = (Sandbox::start(2).await?, StdRng::seed_from_u64(bench.seed));
    let tools = tools(&sandbox.scenario("versions").await?).await?;
    let mut lanes = tools.map(|tool| Lane { tool, outcomes: BTreeMap::new() });
    let mut findings = Findings::with_heading(&["", "Broken state"]);
    findings.table[0].extend(lanes.iter().map(|lane| lane.tool.clone()));

    for (number, name) in
        (1..).zip(RACES).filter(|(number, _)| !bench.quick || QUICK.contains(number))
    {
        let contest = Contest {
            bench,
            scenario: &sandbox.exclusive_scenario("race").await?,
            broken_for: Duration::from_millis(rng.random_range(5000..7000)),
        };
        let outcomes = stage(number, &contest).await.with_context(|| format!("race {number}"))?;
        for (lane, outcome) in lanes.iter_mut().zip(outcomes) {
            lane.outcomes.insert(number, outcome);
        }
        let row = [number.to_string(), name.to_owned()].into_iter().chain(outcomes.map(cell));
        findings.table.push(row.collect());
        eprintln!("{number:2} {name}: {}", outcomes.map(cell).join(", "));
    }
    let scores = lanes.iter().map(|lane| format!("**{}**", lane.score()));
    findings.table.push([String::new(), "**Waited**".into()].into_iter().chain(scores).collect());
    Ok(Findings { lanes: lanes.into(), ..findings })
}

async fn stage(number: u8, contest: &Contest<'_>) -> Result<Outcomes> {
    match number {
        ..=10 => webhook::broken(contest, WebhookFault::ALL[usize::from(number) - 1]).await,
        11 => identity::no_association(contest).await,
        12 => identity::not_heard_of(contest, 0, false).await,
        13 => identity::not_heard_of(contest, 1, false).await,
        14 => identity::not_heard_of(contest, 0, true).await,
        15 => identity::no_agent(contest).await,
        16 => identity::stale_irsa(contest).await,
        17 => webhook::intercepted(contest).await,
        18 => webhook::registered_late(contest).await,
        19 => objects::late_crd(contest).await,
        20 => webhook::stale_denial(contest).await,
        21 => objects::aggregated_api(contest).await,
        22 => objects::finalizer(contest).await,
        _ => objects::late_account(contest).await,
    }
}

async fn tools(scenario: &Scenario) -> Result<[String; 6]> {
    let helm = async |name| {
        let version = scenario.command(tool(name)?).args(["version", "--template={{.Version}}"]);
        let version = version.succeed().await?.stdout;
        anyhow::Ok(format!(
            "Helm {} --wait",
            version.trim_start_matches('v').split('+').next().unwrap_or_default()
        ))
    };
    Ok([
        "eks-gate".into(),
        "kubectl wait".into(),
        "kubectl rollout status".into(),
        helm("helm3").await?,
        helm("helm4").await?,
        "10 s poll (a model of CDK)".into(),
    ])
}

fn cell(outcome: Outcome) -> String {
    match outcome {
        Outcome::Waited(seconds) => format!("{seconds:.2} s"),
        Outcome::Early => "early".into(),
        Outcome::Absent => "n/a".into(),
    }
}

struct Contest<'a> {
    bench: &'a Bench,
    scenario: &'a Scenario,
    broken_for: Duration,
}

impl Contest<'_> {
    /// Starts everyone on a broken cluster, and runs `heal` a while later.
    async fn run<T>(
        &self,
        check: Value,
        peers: Peers,
        heal: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<Outcomes> {
        let scenario = self.scenario;
        let deployment = peers.chart.iter().find(|object| object["kind"] == "Deployment");
        let update_pod = async || match deployment {
            Some(deployment) => replica_set::mirror(scenario, deployment).await,
            None => Ok(()),
        };
        update_pod().await?;
        // A tool that is only slow to start must not seem to have waited.
        let broken_for = self.broken_for.max(4 * peers.rehearse(scenario).await?);
        let (helm3, helm4) = (peers.helm(scenario, 3).await?, peers.helm(scenario, 4).await?);
        let gate = self.bench.function.start(scenario, &[check])?;
        let heal = async {
            tokio::time::sleep(broken_for).await;
            let began = Instant::now();
            heal().await?;
            update_pod().await.map(|()| began)
        };
        let (healed, gate, wait, rollout, helm3, helm4, poll) = tokio::try_join!(
            heal,
            opened(&gate),
            finished(peers.kubectl_wait(scenario)?),
            finished(peers.rollout_status(scenario)?),
            finished(helm3),
            finished(helm4),
            peers.poll(scenario),
        )?;
        Ok([Some(gate), wait, rollout, helm3, helm4, poll].map(|opened| match opened {
            None => Outcome::Absent,
            Some(opened) if opened < healed => Outcome::Early,
            Some(opened) => Outcome::Waited((opened - healed).as_secs_f64()),
        }))
    }
}
