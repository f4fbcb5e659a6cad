//! What each type of resource does to the sandbox. The rest, such as subnets, only get a name.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sandbox::{Agent, Gate, Identity, Lambda, Reply, Scenario};
use serde_json::{Value, json};

use super::charts::Charts;
use super::template::is_literal;

pub const GATE: &str = "Custom::EksGate";

pub struct Request<'a> {
    /// `Create`, `Update` or `Delete`.
    pub kind: &'a str,
    pub id: &'a str,
    pub resource_type: &'a str,
    pub properties: Value,
    pub old: Option<Value>,
}

impl Request<'_> {
    pub fn text(&self, property: &str) -> &str {
        self.properties[property].as_str().unwrap_or_default()
    }

    pub fn is_delete(&self) -> bool {
        self.kind == "Delete"
    }
}

/// One event that a gate answered.
#[derive(Debug)]
pub struct Run {
    pub kind: String,
    /// The finding with which it held the stack back, until the runner let the cluster settle.
    pub held_for: Option<String>,
    pub reply: Reply,
}

pub struct World<'a> {
    pub charts: Charts<'a>,
    /// Since the last operation on the stack began.
    pub runs: Vec<Run>,
    /// Keeps the next operation's charts broken, until it rolls back.
    pub never_settles: bool,
    scenario: &'a Scenario,
    attributes: BTreeMap<String, Value>,
    /// By the policy's logical id: its role and its statements.
    policies: BTreeMap<String, (String, Vec<Value>)>,
    functions: BTreeMap<String, Lambda>,
    /// Associations that only the first API server's webhook has heard of.
    unheard: Vec<(String, String)>,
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
        match request.resource_type {
            "AWS::EKS::Cluster" | "Custom::AWSCDK-EKS-Cluster" => {
                aws.set_cluster_exists(!request.is_delete());
                attributes = json!({"Ref": aws.cluster_name(), "Arn": aws.cluster_arn()});
            }
            "AWS::IAM::Role" => {
                attributes = json!({"Ref": request.id, "Arn": aws.role_arn(request.id)});
                self.write_policy(request.id);
            }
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
            "AWS::EKS::PodIdentityAssociation" => self.association(&request),
            "Custom::AWSCDK-EKS-HelmChart" => self.charts.handle(&request).await?,
            "Custom::AWSCDK-EKS-KubernetesResource" => self.manifest(&request).await?,
            GATE => return self.gate(&request).await,
            _ => {}
        }
        self.attributes.insert(request.id.to_owned(), attributes);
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

    fn function(&mut self, request: &Request) -> Result<Value> {
        let arn = self.scenario.aws.arn("lambda", &format!("function:{}", request.id));
        self.functions.remove(&arn);
        if !request.is_delete() {
            let session = self.scenario.aws.credentials(request.text("Role"), None);
            let timeout = request.properties["Timeout"].as_u64().context("no Timeout")?;
            let function = (self.scenario.lambda().name(request.id))
                .timeout(Duration::from_secs(timeout))
                .env("AWS_ACCESS_KEY_ID", session.access_key_id)
                .env("AWS_SECRET_ACCESS_KEY", session.secret_access_key)
                .env("AWS_SESSION_TOKEN", session.session_token);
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
            identity_webhook.replica(0).learn(namespace, account);
            self.unheard.push((namespace.to_owned(), account.to_owned()));
        }
    }

    /// Runs kubectl once, as CDK's provider does.
    async fn manifest(&self, request: &Request<'_>) -> Result<()> {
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
            "Delete" => &["delete", "--ignore-not-found"],
            "Create" if request.properties["Overwrite"] != true => &["create", "--save-config"],
            _ => &["apply"],
        };
        let text: String = objects.iter().map(Value::to_string).collect();
        let kubectl = self.scenario.kubectl(verb)?.args(["-f", "-"]).stdin(text);
        let output = kubectl.output().await?;
        // The provider only logs a failed delete.
        ensure!(output.code == Some(0) || request.is_delete(), "{}", output.stderr);
        Ok(())
    }

    async fn gate(&mut self, request: &Request<'_>) -> Result<()> {
        is_literal(&request.properties)?;
        let function = self.functions.get(request.text("ServiceToken")).context("no function")?;
        let mut builder = self.scenario.gate([]).with_properties(request.properties.clone());
        if request.kind != "Create" {
            let id = self.attribute(request.id, "Ref")?;
            builder = match request.old.clone() {
                Some(old) => builder.update(&id, old),
                None => builder.delete(&id),
            };
        }
        let gate = builder.on(function).start()?;
        let held_for = if request.is_delete() { None } else { self.settle_behind(&gate).await? };

        let reply = gate.reply().await?;
        let mut attributes = reply.data.clone();
        attributes["Ref"] = reply.physical_id.as_str().into();
        self.attributes.insert(request.id.to_owned(), attributes);
        self.runs.push(Run { kind: request.kind.to_owned(), held_for, reply: reply.clone() });
        if reply.status != "SUCCESS" {
            bail!("{}", reply.reason);
        }
        Ok(())
    }

    /// The cluster settles only once a gate has named what is wrong and stayed shut, so no test
    /// depends on who is faster. A gate that has no quarrel with the cluster leaves it as it is.
    async fn settle_behind(&mut self, gate: &Gate) -> Result<Option<String>> {
        let identity = (!self.unheard.is_empty()).then_some("irsa-instead");
        let Some(finding) = self.charts.trouble().or(identity) else { return Ok(None) };
        if gate.reports(finding).await.is_err() {
            return Ok(None);
        }
        if !self.never_settles {
            gate.waits_with(finding).await?;
            self.charts.settle().await?;
            for (namespace, account) in self.unheard.drain(..) {
                self.scenario.identity_webhook.learn(&namespace, &account);
            }
        }
        Ok(Some(finding.to_owned()))
    }
}
