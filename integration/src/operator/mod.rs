//! Staged operators: real objects in the cluster, and a stand-in for the process behind them.
//!
//! [`Operator`] is ready-made. For any other install manifest, apply its objects and start a [`Backend`] for each Service.

mod backend;
mod chart;
mod churn;
mod fault;
mod kopf;
mod server;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};

pub use self::backend::{Backend, Link, Readiness};
use self::chart::Chart;
pub use self::chart::OperatorBuilder;
pub use self::fault::WebhookFault;
pub use self::kopf::Kopf;
pub(crate) use self::server::answer_review;
pub use self::server::{Answer, CRASH, Call, MUTATED, WebhookServer, patched};
use crate::support::pki::Ca;
use crate::support::shared::{Shared, serial};
use crate::{Kube, Rollout, Scenario, eventually};

pub struct Operator<'a> {
    pub backend: Backend,
    scenario: &'a Scenario,
    chart: Chart,
    faults: Shared<Vec<WebhookFault>>,
}

impl<'a> Operator<'a> {
    async fn install(scenario: &'a Scenario, chart: Chart, answer: Answer) -> Result<Self> {
        let kube = &scenario.kube;
        kube.apply(&chart.service()).await?;
        kube.apply(&chart.deployment()).await?;
        kube.set_rollout(&chart.deployment(), Rollout::Finished).await?;
        let backend = Backend::start(
            scenario,
            &chart.namespace,
            &chart.service_name(),
            &[("https", chart.port)],
        )
        .await?;
        backend.server.answer(answer);
        let operator = Self { backend, scenario, chart, faults: Shared::default() };

        kube.apply(&operator.crd()).await?;
        let widget = operator.chart.widget("v1");
        try_join_all(scenario.replicas.iter().map(|replica| replica.wait_for_kind(&widget)))
            .await?;
        if operator.chart.api_service {
            kube.apply(&operator.api_service()).await?;
            let path = format!("/apis/{}/v1", operator.chart.aggregated_group());
            try_join_all(
                scenario.replicas.iter().map(|replica| eventually(&path, || replica.get(&path))),
            )
            .await?;
        }
        if operator.chart.registered {
            operator.register().await?;
            operator.wait_until_working(true).await?;
        }
        operator.backend.server.take_calls();
        Ok(operator)
    }

    /// Applies the webhook configuration.
    pub async fn register(&self) -> Result<()> {
        self.scenario.kube.apply(&self.configuration()).await.map(drop)
    }

    /// Returns once the API servers feel `fault`. See [`OperatorBuilder::prone_to`] for what some presuppose.
    pub async fn break_with(&self, fault: WebhookFault) -> Result<()> {
        use WebhookFault::*;
        self.faults.lock().push(fault);
        self.stage(fault, true).await?;
        if matches!(fault, NoEndpoints | CaMissing | CaMismatch | ConversionDown)
            && self.chart.registered
        {
            self.wait_until_working(false).await?;
        }
        self.backend.server.take_calls();
        Ok(())
    }

    /// Undoes every fault, and does not wait for the API servers to notice: that is the gate's job.
    pub async fn heal(&self) -> Result<()> {
        let faults = std::mem::take(&mut *self.faults.lock());
        for fault in faults {
            self.stage(fault, false).await?;
        }
        Ok(())
    }

    async fn stage(&self, fault: WebhookFault, broken: bool) -> Result<()> {
        use WebhookFault::*;
        let (Self { backend, chart, .. }, kube) = (self, &self.scenario.kube);
        let link = |link| if broken { link } else { Link::Open };
        let ca_bundle = match fault {
            CaMissing if broken => String::new(),
            CaMismatch | ConversionDown if broken => Ca::new("previous-ca")?.bundle(),
            _ => backend.ca.bundle(),
        };
        match fault {
            NoEndpoints => {
                backend
                    .set_readiness(if broken { Readiness::NotReady } else { Readiness::Ready })
                    .await?
            }
            CaMissing | CaMismatch => drop(kube.apply(&chart.configuration(&ca_bundle)).await?),
            ConversionDown => drop(kube.apply(&chart.crd(&ca_bundle)).await?),
            NotListening | FailsOpen => backend.set_link(link(Link::Refused)),
            PortBlocked => backend.set_link(link(Link::Dropped)),
            KubeletPort => backend.set_link(link(Link::Kubelet)),
            OneReplicaRefused => {
                backend.set_link_from(self.scenario.replicas.len() - 1, link(Link::Refused))
            }
            RolloutUnfinished => {}
        }
        let rollout = match fault {
            NoEndpoints => Rollout::Unavailable,
            RolloutUnfinished => Rollout::Unfinished,
            _ => return Ok(()),
        };
        kube.set_rollout(&chart.deployment(), if broken { rollout } else { Rollout::Finished })
            .await
    }

    /// Waits until each API server's caches have caught up, which only a request can show.
    async fn wait_until_working(&self, expected: bool) -> Result<()> {
        if !self.chart.covers_sample() {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            self.backend.disconnect();
            return Ok(());
        }
        let what = if expected { "the operator to work" } else { "the fault to take effect" };
        try_join_all(self.scenario.replicas.iter().map(|replica| {
            eventually(what, move || async move {
                let tried = self.try_sample(replica).await;
                if !expected && tried.is_ok() {
                    self.backend.disconnect();
                }
                // A connection that was cut for another replica's sake is not yet the fault.
                let felt = |error: &anyhow::Error| {
                    !["EOF", "reset", "broken pipe"].iter().any(|it| error.to_string().contains(it))
                };
                ensure!(
                    tried.as_ref().map_or_else(|error| !expected && felt(error), |()| expected),
                    "{tried:?}"
                );
                Ok(())
            })
        }))
        .await
        .map(drop)
    }

    /// Whether a dry run through this API server reaches the webhook. A denial counts.
    async fn try_sample(&self, replica: &Kube) -> Result<()> {
        let (mut sample, name) = (self.sample(), format!("canary-{}", serial()));
        sample["metadata"]["name"] = name.as_str().into();
        match replica.dry_run(&sample).await {
            Err(error) if !error.to_string().contains("denied the request") => return Err(error),
            _ => ensure!(self.reviewed(&name.into()), "the webhook was not called"),
        }
        Ok(())
    }

    fn reviewed(&self, name: &Value) -> bool {
        self.backend
            .server
            .calls()
            .iter()
            .any(|call| call.request["object"]["metadata"]["name"] == *name)
    }

    /// The dependent step: really creates the sample through each API server, at the first try, and the webhook sees it.
    pub async fn apply_on_every_replica(&self) -> Result<()> {
        for object in self.scenario.create_on_every_replica(&self.sample()).await? {
            let name = &object["metadata"]["name"];
            ensure!(self.reviewed(name), "{name} was admitted without the webhook");
        }
        Ok(())
    }

    pub fn webhook_check(&self) -> Value {
        json!({"Type": "Webhook", "Namespace": self.chart.namespace, "Service": self.service_name()})
    }

    pub fn operator_check(&self) -> Value {
        json!({"Type": "Operator", "Namespace": self.chart.namespace, "Release": self.chart.release})
    }

    pub fn manifest_check(&self) -> Value {
        json!({"Type": "Manifest", "Namespace": self.chart.namespace, "Manifest": self.sample().to_string()})
    }

    /// An object that depends on the operator.
    pub fn sample(&self) -> Value {
        self.chart.sample()
    }

    /// The Widget's API group.
    pub fn group(&self) -> String {
        self.chart.group()
    }

    /// Also the Deployment's name.
    pub fn service_name(&self) -> String {
        self.chart.service_name()
    }

    pub fn configuration_name(&self) -> String {
        self.chart.configuration_name()
    }

    pub fn webhook_name(&self) -> String {
        self.chart.webhook_name()
    }

    pub fn deployment(&self) -> Value {
        self.chart.deployment()
    }

    pub fn service(&self) -> Value {
        self.chart.service()
    }

    pub fn crd(&self) -> Value {
        self.chart.crd(&self.backend.ca.bundle())
    }

    pub fn configuration(&self) -> Value {
        self.chart.configuration(&self.backend.ca.bundle())
    }

    pub fn api_service(&self) -> Value {
        self.chart.api_service(&self.backend.ca.bundle())
    }
}
