//! What each type of resource does to the sandbox. The rest, such as subnets, only get a name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::access::Access;
use super::charts::Charts;
use super::controllers::Controller;
use super::gates::Run;
use super::race::Race;
use super::request::Request;
use crate::cluster::workload;
use crate::{Agent, Lambda, Rollout, Scenario};

pub const GATE: &str = "Custom::EksGate";
const CLUSTER: &str = "AWS::EKS::Cluster";
/// That of the `aws-eks` module.
const CUSTOM_CLUSTER: &str = "Custom::AWSCDK-EKS-Cluster";

pub struct World<'a> {
    pub charts: Charts<'a>,
    /// Since the last operation on the stack began.
    pub runs: Vec<Run>,
    /// Keeps the next operation's charts broken, until it rolls back.
    pub never_settles: bool,
    /// The Pods of the last workload that names an account, as each API server admitted them.
    pub pods: Vec<Value>,
    /// The kinds of the objects that a controller still had in AWS when it, or its nodes, went.
    pub abandoned: Vec<&'static str>,
    /// The function's program, if it is not the one that cargo built.
    pub program: Option<PathBuf>,
    pub attributes: BTreeMap<String, Value>,
    pub(super) scenario: &'a Scenario,
    pub(super) access: Access<'a>,
    pub(super) functions: BTreeMap<String, Lambda>,
    /// Associations that only the first API server's webhook has heard of.
    pub(super) unheard: Vec<(String, String)>,
    pub(super) race: Option<Race<'a>>,
    has_lost_nodes: bool,
}

impl<'a> World<'a> {
    pub(super) fn new(scenario: &'a Scenario, race: Option<Race<'a>>) -> Self {
        let aws = &scenario.aws;
        let attributes = [
            ("AWS::AccountId", aws.account()),
            ("AWS::NoValue", String::new()),
            ("AWS::Partition", "aws".into()),
            ("AWS::Region", aws.region()),
            ("AWS::StackId", aws.stack_id()),
            ("AWS::URLSuffix", "amazonaws.com".into()),
        ];
        Self {
            charts: Charts::new(scenario),
            runs: Vec::new(),
            never_settles: false,
            pods: Vec::new(),
            abandoned: Vec::new(),
            program: None,
            attributes: attributes.map(|(id, value)| (id.into(), json!({"Ref": value}))).into(),
            scenario,
            access: Access::new(scenario),
            functions: BTreeMap::new(),
            unheard: Vec::new(),
            race,
            has_lost_nodes: false,
        }
    }

    pub fn begin(&mut self, status: &str) {
        self.runs.clear();
        self.scenario.aws.set_stack_status(status);
    }

    pub fn roll_back(&mut self, status: &str) {
        self.never_settles = false;
        self.charts.stop_waiting();
        self.scenario.aws.set_stack_status(status);
    }

    pub fn attribute(&self, id: &str, name: &str) -> Result<String> {
        let known = self.attributes.get(id).with_context(|| format!("{id} does not exist"))?;
        Ok(known[name].as_str().map_or_else(|| format!("{id}-{name}"), str::to_owned))
    }

    pub async fn handle(&mut self, request: Request<'_>) -> Result<()> {
        if request.resource_type == GATE {
            return self.gate(&request).await;
        }
        let attributes = self.handle_in_aws(&request)?;
        match &self.race {
            Some(race) => race.judge(&request)?,
            None => self.handle_in_cluster(&request).await?,
        }
        self.attributes.insert(request.id.to_owned(), attributes);
        Ok(())
    }

    /// Gives the resource's attributes.
    fn handle_in_aws(&mut self, request: &Request) -> Result<Value> {
        let aws = &self.scenario.aws;
        match request.resource_type {
            CLUSTER | CUSTOM_CLUSTER => {
                aws.set_cluster_exists(!request.is_delete());
                self.access.cluster(request);
                let compute = &request.properties["ComputeConfig"]["Enabled"];
                aws.edit_cluster(|it| it["computeConfig"] = json!({"enabled": *compute == true}));
                return Ok(json!({"Ref": aws.cluster_name(), "Arn": aws.cluster_arn()}));
            }
            "AWS::IAM::Role" => return self.access.role(request),
            "Custom::AWSCDKOpenIdConnectProvider" | "AWS::IAM::OIDCProvider" => {
                let arn = &aws.irsa_trust("", "")["Principal"]["Federated"];
                return Ok(json!({"Ref": arn, "Arn": arn}));
            }
            "Custom::AWSCDKCfnJson" | "AWS::SSM::Parameter" => {
                return Ok(request.properties.clone());
            }
            "AWS::Lambda::Function" if request.text("Handler") == "bootstrap" => {
                return self.function(request);
            }
            "AWS::IAM::Policy" => self.access.policy(request),
            "AWS::EKS::AccessEntry" => self.access.entry(request)?,
            _ => {}
        }
        Ok(Value::Null)
    }

    async fn handle_in_cluster(&mut self, request: &Request<'_>) -> Result<()> {
        self.note_abandoned(request).await?;
        match request.resource_type {
            CLUSTER | CUSTOM_CLUSTER if request.kind == "Create" => {
                self.has_lost_nodes = false;
                self.furnish().await?;
            }
            "AWS::EKS::Addon" if !request.is_delete() || is_agent(request) => {
                self.add_on(request).await?
            }
            "AWS::EKS::Nodegroup" => {
                self.has_lost_nodes = request.is_delete();
                self.access.node_group(request).await?;
            }
            "AWS::EKS::PodIdentityAssociation" => self.association(request),
            "Custom::AWSCDK-EKS-HelmChart" => {
                let pods = self.charts.handle(request).await?;
                if !pods.is_empty() {
                    self.pods = pods;
                }
            }
            "Custom::AWSCDK-EKS-KubernetesResource" => self.manifest(request).await?,
            "Custom::AWSCDK-EKS-KubernetesPatch" => self.patch(request).await?,
            _ => {}
        }
        if request.resource_type.starts_with("Custom::AWSCDK-EKS-") && !request.is_delete() {
            self.charts.take_nodes_from(request.id).await?;
            for controller in Controller::ALL.into_iter().filter(|it| self.runs_controller(*it)) {
                controller.reconcile(&self.scenario.kube).await?;
            }
        }
        Ok(())
    }

    /// What EKS puts into a new cluster, as far as the apps patch it.
    async fn furnish(&self) -> Result<()> {
        let (kube, mut dns) = (&self.scenario.kube, workload("Deployment", "coredns"));
        dns["metadata"]["namespace"] = "kube-system".into();
        kube.apply(&dns).await?;
        kube.set_rollout(&dns, Rollout::Finished).await?;
        let storage = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "gp2"},
            "provisioner": "kubernetes.io/aws-ebs",
        });
        kube.apply(&storage).await.map(drop)
    }

    async fn add_on(&self, request: &Request<'_>) -> Result<()> {
        if is_agent(request) {
            let is_auto_mode = self.scenario.aws.cluster()["computeConfig"]["enabled"] == true;
            let agent = match (request.is_delete(), is_auto_mode) {
                (true, _) => Agent::NotInstalled,
                (_, true) => Agent::NoNodes,
                _ => Agent::Ready,
            };
            return self.scenario.set_agent(agent).await;
        }
        let service = json!({
            "apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]},
            "metadata": {"name": request.text("AddonName"), "namespace": "kube-system"},
        });
        self.scenario.kube.apply(&service).await.map(drop)
    }

    pub(super) fn runs_controller(&self, controller: Controller) -> bool {
        self.charts.has(controller.chart()) && !self.has_lost_nodes
    }

    async fn note_abandoned(&mut self, request: &Request<'_>) -> Result<()> {
        for controller in Controller::ALL {
            let stops = request.resource_type == "AWS::EKS::Nodegroup"
                || request.text("Manifest").contains(r#""name":"aws-auth""#)
                || request.text("Chart") == controller.chart();
            if request.is_delete() && stops && self.runs_controller(controller) {
                let charges = controller.charges(&self.scenario.kube).await?;
                self.abandoned.extend(charges.iter().map(|_| controller.kind()));
            }
        }
        Ok(())
    }

    fn function(&mut self, request: &Request) -> Result<Value> {
        let arn = self.scenario.aws.arn("lambda", &format!("function:{}", request.id));
        self.functions.remove(&arn);
        if !request.is_delete() {
            let timeout = request.properties["Timeout"].as_u64().context("no Timeout")?;
            let mut function = (self.scenario.lambda().name(request.id))
                .timeout(Duration::from_secs(timeout))
                .role(request.text("Role"));
            let variables = request.properties["Environment"]["Variables"].as_object();
            for (name, value) in variables.into_iter().flatten() {
                function = function.env(name, value.as_str().context("a variable is no text")?);
            }
            if let Some(program) = &self.program {
                function = function.program(program, &[]);
            }
            self.functions.insert(arn.clone(), function.deploy()?);
        }
        Ok(json!({"Ref": request.id, "Arn": arn}))
    }

    fn association(&mut self, request: &Request) {
        let (namespace, account) = (request.text("Namespace"), request.text("ServiceAccount"));
        let Scenario { aws, identity_webhook, .. } = self.scenario;
        if request.is_delete() {
            aws.dissociate(namespace, account);
            identity_webhook.forget(namespace, account);
            self.unheard.clear();
        } else {
            aws.associate(namespace, account, request.text("RoleArn"));
            if self.charts.work_at_once {
                return identity_webhook.learn(namespace, account);
            }
            identity_webhook.replica(0).learn(namespace, account);
            self.unheard.push((namespace.to_owned(), account.to_owned()));
        }
    }
}

fn is_agent(request: &Request) -> bool {
    request.text("AddonName") == "eks-pod-identity-agent"
}
