//! What each type of resource does to the sandbox. The rest, such as subnets, only get a name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::charts::Charts;
use super::controllers::{Controller, release};
use super::gates::Run;
use super::request::Request;
use super::template::is_literal;
use crate::cluster::{pod, workload};
use crate::{Agent, Identity, Lambda, Rollout, Scenario};

pub const GATE: &str = "Custom::EksGate";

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
    pub(super) scenario: &'a Scenario,
    pub attributes: BTreeMap<String, Value>,
    /// By the policy's logical id: its role and its statements.
    policies: BTreeMap<String, (String, Vec<Value>)>,
    pub(super) functions: BTreeMap<String, Lambda>,
    /// Associations that only the first API server's webhook has heard of.
    pub(super) unheard: Vec<(String, String)>,
    has_lost_nodes: bool,
}

impl<'a> World<'a> {
    pub async fn new(scenario: &'a Scenario) -> Result<Self> {
        scenario.set_agent(Agent::NotInstalled).await?;
        let aws = &scenario.aws;
        let attributes = [
            ("AWS::AccountId", aws.account()),
            ("AWS::NoValue", String::new()),
            ("AWS::Partition", "aws".into()),
            ("AWS::Region", aws.region()),
            ("AWS::StackId", aws.stack_id()),
            ("AWS::URLSuffix", "amazonaws.com".into()),
        ];
        Ok(Self {
            charts: Charts::new(scenario),
            runs: Vec::new(),
            never_settles: false,
            pods: Vec::new(),
            abandoned: Vec::new(),
            program: None,
            has_lost_nodes: false,
            scenario,
            attributes: attributes.map(|(id, value)| (id.into(), json!({"Ref": value}))).into(),
            policies: BTreeMap::new(),
            functions: BTreeMap::new(),
            unheard: Vec::new(),
        })
    }

    pub fn begin(&mut self, status: &str) {
        self.runs.clear();
        self.scenario.aws.set_stack_status(status);
    }

    pub fn roll_back(&mut self, status: &str) {
        self.never_settles = false;
        self.scenario.aws.set_stack_status(status);
    }

    pub fn attribute(&self, id: &str, name: &str) -> Result<String> {
        let known = self.attributes.get(id).with_context(|| format!("{id} does not exist"))?;
        Ok(known[name].as_str().map_or_else(|| format!("{id}-{name}"), str::to_owned))
    }

    pub async fn handle(&mut self, request: Request<'_>) -> Result<()> {
        let aws = &self.scenario.aws;
        let mut attributes = Value::Null;
        self.note_abandoned(&request).await?;
        match request.resource_type {
            "AWS::EKS::Cluster" | "Custom::AWSCDK-EKS-Cluster" => {
                aws.set_cluster_exists(!request.is_delete());
                self.has_lost_nodes &= request.kind != "Create";
                attributes = json!({"Ref": aws.cluster_name(), "Arn": aws.cluster_arn()});
            }
            "AWS::IAM::Role" => {
                attributes = json!({"Ref": request.id, "Arn": aws.role_arn(request.id)});
                self.write_policy(request.id);
                self.write_trust(&request)?;
            }
            "Custom::AWSCDKOpenIdConnectProvider" | "AWS::IAM::OIDCProvider" => {
                let arn = &aws.irsa_trust("", "")["Principal"]["Federated"];
                attributes = json!({"Ref": arn, "Arn": arn});
            }
            "Custom::AWSCDKCfnJson" => attributes = request.properties.clone(),
            "AWS::IAM::Policy" => self.policy(&request),
            "AWS::Lambda::Function" if request.text("Handler") == "bootstrap" => {
                attributes = self.function(&request)?;
            }
            "AWS::EKS::AccessEntry" => {
                let group = &request.properties["KubernetesGroups"][0];
                self.map_role(&request, request.text("PrincipalArn"), group);
            }
            "AWS::EKS::Addon" if request.text("AddonName") == "eks-pod-identity-agent" => {
                let agent = if request.is_delete() { Agent::NotInstalled } else { Agent::Ready };
                self.scenario.set_agent(agent).await?;
            }
            "AWS::EKS::Addon" if !request.is_delete() => {
                let service = json!({
                    "apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]},
                    "metadata": {"name": request.text("AddonName"), "namespace": "kube-system"},
                });
                self.scenario.kube.apply(&service).await?;
            }
            "AWS::EKS::Nodegroup" => self.has_lost_nodes = request.is_delete(),
            "AWS::SSM::Parameter" => attributes = request.properties.clone(),
            "AWS::EKS::PodIdentityAssociation" => self.association(&request),
            "Custom::AWSCDK-EKS-HelmChart" => {
                let pods = self.charts.handle(&request).await?;
                if !pods.is_empty() {
                    self.pods = pods;
                }
            }
            "Custom::AWSCDK-EKS-KubernetesResource" => self.manifest(&request).await?,
            GATE => return self.gate(&request).await,
            _ => {}
        }
        self.attributes.insert(request.id.to_owned(), attributes);
        if request.resource_type.starts_with("Custom::AWSCDK-EKS-") && !request.is_delete() {
            for controller in Controller::ALL.into_iter().filter(|it| self.runs_controller(*it)) {
                controller.reconcile(&self.scenario.kube).await?;
            }
        }
        Ok(())
    }

    pub(super) fn runs_controller(&self, controller: Controller) -> bool {
        self.charts.has(controller.chart()) && !self.has_lost_nodes
    }

    async fn note_abandoned(&mut self, request: &Request<'_>) -> Result<()> {
        for controller in Controller::ALL {
            let stops = request.resource_type == "AWS::EKS::Nodegroup"
                || request.text("Chart") == controller.chart();
            if request.is_delete() && stops && self.runs_controller(controller) {
                let charges = controller.charges(&self.scenario.kube).await?;
                self.abandoned.extend(charges.iter().map(|_| controller.kind()));
            }
        }
        Ok(())
    }

    fn policy(&mut self, request: &Request) {
        let role = request.properties["Roles"][0].as_str().unwrap_or_default();
        let statements = request.properties["PolicyDocument"]["Statement"].as_array();
        let kept = statements.filter(|_| !request.is_delete()).cloned().unwrap_or_default();
        self.policies.insert(request.id.to_owned(), (role.to_owned(), kept));
        self.write_policy(role);
    }

    /// A role may do what its policies allow, and nothing else.
    fn write_policy(&self, role: &str) {
        let own = self.policies.values().filter(|(owner, _)| owner == role);
        let statements: Vec<_> = own.flat_map(|(_, statements)| statements).collect();
        let aws = &self.scenario.aws;
        aws.set_policy(&aws.role_arn(role), json!({"Statement": statements}));
    }

    fn write_trust(&self, request: &Request) -> Result<()> {
        let (aws, policy) = (&self.scenario.aws, &request.properties["AssumeRolePolicyDocument"]);
        let role = aws.role_arn(request.id);
        aws.delete_role(&role);
        for statement in
            policy["Statement"].as_array().into_iter().flatten().filter(|_| !request.is_delete())
        {
            let mut statement = statement.clone();
            // `CfnJson` returns an object, which the runner passes on as text.
            if let Some(text) = statement["Condition"]["StringEquals"].as_str() {
                statement["Condition"]["StringEquals"] = serde_json::from_str(text)?;
            }
            aws.trust(&role, statement);
        }
        Ok(())
    }

    fn function(&mut self, request: &Request) -> Result<Value> {
        let arn = self.scenario.aws.arn("lambda", &format!("function:{}", request.id));
        self.functions.remove(&arn);
        if !request.is_delete() {
            let session = self.scenario.aws.credentials(request.text("Role"), None);
            let timeout = request.properties["Timeout"].as_u64().context("no Timeout")?;
            let mut function = (self.scenario.lambda().name(request.id))
                .timeout(Duration::from_secs(timeout))
                .env("AWS_ACCESS_KEY_ID", session.access_key_id)
                .env("AWS_SECRET_ACCESS_KEY", session.secret_access_key)
                .env("AWS_SESSION_TOKEN", session.session_token);
            if let Some(program) = &self.program {
                function = function.program(program, &[]);
            }
            self.functions.insert(arn.clone(), function.deploy()?);
        }
        Ok(json!({"Ref": request.id, "Arn": arn}))
    }

    fn map_role(&self, request: &Request, role: &str, group: &Value) {
        match group.as_str().filter(|_| !request.is_delete()) {
            Some(group) => self.scenario.aws.grant(role, Identity::group(group)),
            None => self.scenario.aws.revoke(role),
        }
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

    /// Runs kubectl once, as CDK's provider does.
    async fn manifest(&mut self, request: &Request<'_>) -> Result<()> {
        is_literal(&request.properties)?;
        let mut objects: Vec<Value> = serde_json::from_str(request.text("Manifest"))?;
        for object in objects.iter().filter(|object| object["metadata"]["name"] == "aws-auth") {
            let roles = object["data"]["mapRoles"].as_str().unwrap_or("[]");
            for role in serde_json::from_str::<Vec<Value>>(roles)? {
                let arn = role["rolearn"].as_str().unwrap_or_default();
                self.map_role(request, arn, &role["groups"][0]);
            }
        }
        // No controller here would finish deleting a namespace, so namespaces stay.
        for namespace in objects.extract_if(.., |object| object["kind"] == "Namespace") {
            let name = namespace["metadata"]["name"].as_str().unwrap_or_default();
            self.scenario.add_namespace(name).await?;
        }
        if objects.is_empty() {
            return Ok(());
        }
        let verb: &[&str] = match request.kind {
            "Delete" => &["delete", "--ignore-not-found", "--wait=false"],
            "Create" if request.properties["Overwrite"] != true => &["create", "--save-config"],
            _ => &["apply"],
        };
        let text: String = objects.iter().map(Value::to_string).collect();
        let kubectl = self.scenario.kubectl(verb)?.args(["-f", "-"]).stdin(text);
        let output = kubectl.output().await?;
        // The provider only logs a failed delete.
        ensure!(output.code == Some(0) || request.is_delete(), "{}", output.stderr);
        for object in &objects {
            self.follow(request, object).await?;
        }
        Ok(())
    }

    /// What the cluster does once kubectl has sent an object.
    async fn follow(&mut self, request: &Request<'_>, object: &Value) -> Result<()> {
        let kube = &self.scenario.kube;
        let account = object["spec"]["template"]["spec"]["serviceAccountName"].as_str();
        match (object["kind"].as_str().unwrap_or_default(), request.is_delete()) {
            // kubectl waits for the finalizers of what it deletes itself.
            ("Service", true) if self.runs_controller(Controller::LoadBalancers) => {
                release(kube, object).await?
            }
            ("Deployment", false) => {
                kube.set_rollout(object, Rollout::Unavailable).await?;
                let mut pod = pod("app", account.unwrap_or("default"));
                pod["metadata"]["namespace"] = object["metadata"]["namespace"].clone();
                self.pods = self.scenario.create_on_every_replica(&pod).await?;
            }
            ("Secret", false) if object["metadata"]["namespace"] == "podinfo" => {
                let mut podinfo = workload("Deployment", "podinfo");
                podinfo["metadata"]["namespace"] = "podinfo".into();
                kube.set_rollout(&podinfo, Rollout::Finished).await?;
            }
            _ => {}
        }
        Ok(())
    }
}
