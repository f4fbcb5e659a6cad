//! The other ways to wait, each pointed at what its users would name.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sandbox::support::programs::tool;
use sandbox::support::wait::in_time;
use sandbox::{Command, Operator, Scenario};
use serde_json::{Value, json};

const TIMEOUT: &str = "--timeout=2m";
const DRY_RUN_LOOP: &str = "until kubectl apply --dry-run=server -f next.json; do sleep 1; done";
const POLL_INTERVAL: Duration = Duration::from_secs(10);
/// The release that the staged operator's objects name as their owner.
pub const RELEASE: &str = "widgets";

/// What each peer waits on. Arguments are separated by spaces, and an empty field leaves that peer out.
#[derive(Default)]
pub struct Peers {
    /// What the next step applies.
    pub next: Option<Value>,
    /// The arguments of each `kubectl wait`, run one after another.
    pub wait: Vec<String>,
    /// The arguments of `kubectl rollout status`.
    pub rollout: Option<String>,
    /// The objects of the chart that Helm installs.
    pub chart: Vec<Value>,
    /// Helm removes the release instead.
    pub uninstall: bool,
    /// The object to poll, and a JSONPath.
    pub poll: Option<(String, &'static str)>,
}

impl Peers {
    pub fn of_operator(operator: &Operator) -> Self {
        let deployment = format!("deployment/{}", operator.service_name());
        Self {
            next: Some(operator.sample()),
            wait: vec![format!("--for=condition=Available {deployment}")],
            rollout: Some(deployment.clone()),
            chart: vec![
                operator.deployment(),
                operator.service(),
                operator.crd(),
                operator.configuration(),
            ],
            uninstall: false,
            poll: Some((deployment, "{.status.availableReplicas}")),
        }
    }

    pub fn dry_run_loop(&self, scenario: &Scenario) -> Result<Vec<Command>> {
        let Some(next) = &self.next else { return Ok(Vec::new()) };
        scenario.folder.write("next.json", next.to_string())?;
        let kubectl = tool("kubectl")?;
        let path = std::env::join_paths(kubectl.parent().into_iter().chain(["/bin".as_ref()]))?;
        Ok(vec![scenario.admin_command("/bin/sh")?.env("PATH", path).args(["-c", DRY_RUN_LOOP])])
    }

    pub fn kubectl_wait(&self, scenario: &Scenario) -> Result<Vec<Command>> {
        self.wait.iter().map(|it| kubectl(scenario, &format!("wait {TIMEOUT} {it}"))).collect()
    }

    pub fn rollout_status(&self, scenario: &Scenario) -> Result<Vec<Command>> {
        let status = |it| kubectl(scenario, &format!("rollout status {TIMEOUT} {it}"));
        self.rollout.iter().map(status).collect()
    }

    /// The command that waits. Before an uninstall, this installs the release.
    pub async fn helm(&self, scenario: &Scenario, major: u8) -> Result<Vec<Command>> {
        if self.chart.is_empty() {
            return Ok(Vec::new());
        }
        let install = self.install(scenario, major)?;
        if self.uninstall {
            install.succeed().await?;
            return Ok(vec![helm(scenario, major, "uninstall")?.arg("--wait")]);
        }
        Ok(vec![install.arg("--wait")])
    }

    /// How long Helm takes to install the chart on this machine when it does not wait.
    pub async fn rehearse(&self, scenario: &Scenario) -> Result<Duration> {
        let began = Instant::now();
        if !self.chart.is_empty() {
            self.install(scenario, 4)?.succeed().await?;
            // Without its record of the release, Helm will install it again.
            let records = format!("/api/v1/namespaces/{}/configmaps", scenario.namespace);
            scenario.kube.delete_path(&format!("{records}?labelSelector=owner%3Dhelm")).await?;
        }
        Ok(began.elapsed())
    }

    fn install(&self, scenario: &Scenario, major: u8) -> Result<Command> {
        let install = helm(scenario, major, "install")?.arg(self.write_chart(scenario)?);
        // Helm 4 applies server-side, and the fields are the sandbox's until it takes them.
        Ok(install.arg("--take-ownership").args((major > 3).then_some("--force-conflicts")))
    }

    fn write_chart(&self, scenario: &Scenario) -> Result<PathBuf> {
        let chart = scenario.folder.path().join("chart");
        for (index, object) in self.chart.iter().enumerate() {
            let is_crd = object["kind"] == "CustomResourceDefinition";
            let folder = chart.join(if is_crd { "crds" } else { "templates" });
            std::fs::create_dir_all(&folder)?;
            let text = without_ca(object.clone()).to_string();
            std::fs::write(folder.join(format!("{index}.yaml")), text)?;
        }
        let about = json!({"apiVersion": "v2", "name": RELEASE, "version": "1.0.0"});
        std::fs::write(chart.join("Chart.yaml"), about.to_string())?;
        Ok(chart)
    }

    /// A model of CDK's KubernetesObjectValue: `kubectl get` every 10 s, until it prints anything.
    pub async fn poll(&self, scenario: &Scenario) -> Result<Option<Instant>> {
        let Some((object, path)) = &self.poll else { return Ok(None) };
        let poll = async {
            loop {
                let get = kubectl(scenario, &format!("get {object} --output=jsonpath={path}"))?;
                let output = get.output().await?;
                ensure!(output.code == Some(0) || output.stderr.contains("NotFound"), "{output:?}");
                if !output.stdout.is_empty() {
                    return Ok(Some(Instant::now()));
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        in_time("the poll to find a value", poll).await?
    }
}

/// Runs the commands in turn, and gives the moment at which the last one succeeded.
pub async fn finished(commands: Vec<Command>) -> Result<Option<Instant>> {
    let mut ended = None;
    for command in commands {
        command.succeed().await?;
        ended = Some(Instant::now());
    }
    Ok(ended)
}

fn helm(scenario: &Scenario, major: u8, verb: &str) -> Result<Command> {
    // Both versions adopt the same staged objects, so each keeps its record of the release apart.
    let driver = if major == 3 { "secret" } else { "configmap" };
    let command =
        scenario.admin_command(tool(&format!("helm{major}"))?)?.env("HELM_DRIVER", driver);
    Ok(command.args([verb, RELEASE, TIMEOUT, "--namespace", &scenario.namespace]))
}

fn kubectl(scenario: &Scenario, arguments: &str) -> Result<Command> {
    scenario.kubectl(&arguments.split(' ').collect::<Vec<_>>())
}

/// A chart leaves the CA bundle to an injector. With one, installing it would heal the race.
fn without_ca(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_ca).collect(),
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(name, _)| name != "caBundle");
            kept.map(|(name, value)| (name, without_ca(value))).collect()
        }
        scalar => scalar,
    }
}
