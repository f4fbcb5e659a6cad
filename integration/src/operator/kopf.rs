//! An operator that is a real process: kopf, behind the Pod of a real Deployment.

use anyhow::Result;
use serde_json::{Value, json};

use super::OperatorBuilder;
use super::chart::Chart;
use crate::Scenario;
use crate::cluster::{SERVES_ON, free_port};
use crate::support::command::Running;
use crate::support::pki::Ca;
use crate::support::programs::workspace_root;

pub struct Kopf<'a> {
    scenario: &'a Scenario,
    chart: Chart,
    port: u16,
}

impl<'a> Kopf<'a> {
    /// Applies the chart, which has no webhook configuration. The scenario must be one [with workloads](Scenario::with_workloads).
    pub async fn install(scenario: &'a Scenario) -> Result<Self> {
        let fields = json!({"size": {"type": "integer"}, "colour": {"type": "string"}});
        let spec = json!({"type": "object", "required": ["size"], "properties": fields});
        let builder = OperatorBuilder::new(scenario, "kopf");
        let builder = builder.schema(json!({"type": "object", "properties": {"spec": spec}}));
        let chart = builder.sample(json!({"spec": {"size": 1, "colour": "red"}})).chart;
        let this = Self { scenario, chart, port: free_port()? };
        for object in [this.chart.crd(""), this.chart.service(), this.deployment()] {
            scenario.kube.apply(&object).await?;
        }
        scenario.kube.wait_for_kind(&this.sample()).await?;
        Ok(this)
    }

    /// Starts the process, which registers its webhook.
    pub fn start(&self) -> Result<Running> {
        let (Scenario { folder, namespace, .. }, service) =
            (self.scenario, self.chart.service_name());
        let ca = Ca::new("kopf-ca")?;
        let certificate = ca.server(&[&format!("{service}.{namespace}.svc")])?;
        folder.write("ca.crt", ca.pem())?;
        folder.write("tls.crt", certificate.pem())?;
        folder.write("tls.key", certificate.key_pem())?;
        let script = folder.write("widgets.py", include_str!("kopf_operator.py"))?;
        (self.scenario.admin_command(workspace_root().join(".tools/kopf/bin/python"))?)
            .args(["-m", "kopf", "run", "--standalone", "--namespace", namespace])
            .arg(script)
            .envs([
                ("GROUP", self.chart.group()),
                ("NAMESPACE", namespace.clone()),
                ("SERVICE", service),
                ("PORT", self.port.to_string()),
            ])
            .start()
    }

    /// While it is loading, it denies everything with code 500.
    pub fn set_loading(&self, is_loading: bool) -> Result<()> {
        let file = self.scenario.folder.write("loading", "")?;
        if is_loading { Ok(()) } else { Ok(std::fs::remove_file(file)?) }
    }

    pub fn deployment(&self) -> Value {
        let mut deployment = self.chart.deployment();
        deployment["spec"]["template"]["metadata"]["annotations"] =
            json!({SERVES_ON: self.port.to_string()});
        deployment
    }

    pub fn sample(&self) -> Value {
        self.chart.sample()
    }

    pub fn check(&self) -> Value {
        let Chart { namespace, release, .. } = &self.chart;
        let widgets = format!("widgets.{}", self.chart.group());
        json!({"Type": "Operator", "Namespace": namespace, "Release": release, "MinWebhooks": 1, "ProbeResources": [widgets]})
    }
}
