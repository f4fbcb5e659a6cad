//! Plays one trial after another, on a warm process.

use std::time::Instant;

use anyhow::{Result, ensure};
use sandbox::{Gate, GateBuilder, Lambda, Link, Operator, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::plan::{Plan, REPLICAS, Story};
use crate::Bench;
use crate::function::{Confined, opened};
use crate::races::{ACCOUNT, identity_check};

/// The laggard stays broken until this many probes have met it, so that no trial is won by being slow.
const PROBES: usize = 2;
/// An account that keeps the gate shut after the trial's own check has passed.
const LATE: &str = "late";

pub struct Trial {
    pub story: Story,
    /// Those that met the laggard while it alone was broken.
    pub probes: usize,
    pub early: bool,
}

pub struct Stage<'a> {
    scenario: &'a Scenario,
    operator: Operator<'a>,
    check: Value,
    confined: Confined<'a>,
    lambda: Lambda,
}

impl<'a> Stage<'a> {
    pub async fn new(bench: &'a Bench, scenario: &'a Scenario, kind: &str) -> Result<Self> {
        scenario.service_account(ACCOUNT, None).await?;
        scenario.associate(ACCOUNT, &scenario.aws.role_arn(ACCOUNT));
        let operator = scenario.operator("widgets").install().await?;
        let check = match kind {
            "Webhook" => operator.webhook_check(),
            "Operator" => operator.operator_check(),
            "Manifest" => operator.manifest_check(),
            _ => identity_check(scenario, kind),
        };
        let late = json!({"Type": "ServiceAccount", "Namespace": scenario.namespace, "Name": LATE});
        let confined = bench.function.confine(scenario, &[check.clone(), late]).await?;
        Ok(Self { scenario, operator, check, lambda: confined.deploy()?, confined })
    }

    pub async fn play(&self, plan: &Plan) -> Result<Trial> {
        self.balance_over_all();
        let gate = match plan.story {
            Story::Lags => self.one_server_heals(plan).await?,
            Story::Joins | Story::Replaces => self.servers_change(plan).await?,
            Story::WatchDrops | Story::BreaksUnseen => self.breaks_after_passing(plan).await?,
        };

        let before = self.probes(plan.laggard);
        let has_met_it = || match plan.story {
            Story::WatchDrops => {
                gate.changes().iter().any(|it| it["finding"] == "rollout-unfinished")
            }
            _ => self.probes(plan.laggard) - before >= PROBES,
        };
        eventually("the gate to meet the fault", || async {
            ensure!(has_met_it() || !gate.event.replies()?.is_empty(), "{}", gate.log());
            Ok(())
        })
        .await?;
        sleep(plan.lag).await;

        let (probes, healed) = (self.probes(plan.laggard) - before, Instant::now());
        self.set(plan.laggard, true);
        self.operator.heal().await?;
        Ok(Trial { story: plan.story, probes, early: opened(&gate).await? < healed })
    }

    async fn one_server_heals(&self, plan: &Plan) -> Result<Gate> {
        (0..REPLICAS).for_each(|replica| self.set(replica, false));
        let gate = self.check_alone().start()?;
        let finding =
            if plan.kind == "PodIdentity" { "not-injected" } else { "connection-refused" };
        let reported = gate.reports(finding).await;
        // A gate that opened instead is counted as early.
        if gate.event.replies()?.is_empty() {
            reported?;
        }
        sleep(plan.pause).await;
        self.set(plan.sound(), true);
        Ok(gate)
    }

    async fn servers_change(&self, plan: &Plan) -> Result<Gate> {
        self.scenario.endpoint.set_replicas(&[plan.sound()]);
        self.set(plan.laggard, false);
        let gate = self.check_alone().without("StableFor").start()?;
        gate.reports_ready(plan.kind).await?;
        sleep(plan.pause).await;
        if plan.story == Story::Replaces {
            self.scenario.endpoint.set_replicas(&[plan.laggard]);
        } else {
            self.balance_over_all();
        }
        Ok(gate)
    }

    async fn breaks_after_passing(&self, plan: &Plan) -> Result<Gate> {
        let Scenario { kube, endpoint, namespace, .. } = self.scenario;
        kube.delete_path(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{LATE}")).await?;
        let gate = self.confined.gate_on(&self.lambda).start()?;
        tokio::try_join!(gate.reports_ready(plan.kind), gate.reports("account-missing"))?;
        sleep(plan.pause).await;
        if plan.story == Story::WatchDrops {
            endpoint.set_replicas(&[]);
            self.operator.break_with(WebhookFault::RolloutUnfinished).await?;
        } else {
            self.set(plan.laggard, false);
        }
        self.scenario.service_account(LATE, None).await?;
        self.balance_over_all();
        Ok(gate)
    }

    fn check_alone(&self) -> GateBuilder<'_> {
        self.confined.gate_on(&self.lambda).with("Checks", json!([self.check]))
    }

    fn balance_over_all(&self) {
        self.scenario.endpoint.set_replicas(&Vec::from_iter(0..REPLICAS));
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

    /// Rises with each probe through this API server while it is broken.
    fn probes(&self, replica: usize) -> usize {
        let Scenario { namespace, identity_webhook, .. } = self.scenario;
        self.operator.backend.refusals_from(replica)
            + identity_webhook.replica(replica).reviews(namespace, ACCOUNT)
    }
}
