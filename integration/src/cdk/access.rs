//! Who may do what, in AWS and in the cluster. Nobody may do more than the template grants.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::request::Request;
use crate::{Identity, Scenario};

pub const AWS_AUTH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";

pub struct Access<'a> {
    scenario: &'a Scenario,
    /// By the policy's logical id: its role and its statements.
    policies: BTreeMap<String, (String, Vec<Value>)>,
    /// The roles that aws-auth lets in.
    mapped: Vec<String>,
}

impl<'a> Access<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        scenario.aws.revoke(&scenario.aws.function_role());
        Self { scenario, policies: BTreeMap::new(), mapped: Vec::new() }
    }

    /// The role that creates a cluster is its administrator. Only `aws-eks` has one in the template.
    pub fn cluster(&self, request: &Request) {
        let (aws, properties) = (&self.scenario.aws, &request.properties);
        let mode = (properties["AccessConfig"]["AuthenticationMode"].as_str())
            .or(properties["Config"]["accessConfig"]["authenticationMode"].as_str());
        let config = json!({"authenticationMode": mode.unwrap_or("CONFIG_MAP")});
        aws.edit_cluster(|cluster| cluster["accessConfig"] = config);
        if let Some(creator) = properties["AssumeRoleArn"].as_str() {
            aws.grant(creator, Identity::Admin);
        }
    }

    /// Gives its attributes.
    pub fn role(&self, request: &Request) -> Result<Value> {
        let (aws, policy) = (&self.scenario.aws, &request.properties["AssumeRolePolicyDocument"]);
        let name = request.properties["RoleName"].as_str().unwrap_or(request.id);
        let role = aws.role_arn(name);
        self.write_policy(name);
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
        Ok(json!({"Ref": name, "Arn": role}))
    }

    pub fn policy(&mut self, request: &Request) {
        let role = request.properties["Roles"][0].as_str().unwrap_or_default();
        let statements = request.properties["PolicyDocument"]["Statement"].as_array();
        let kept = statements.filter(|_| !request.is_delete()).cloned().unwrap_or_default();
        self.policies.insert(request.id.to_owned(), (role.to_owned(), kept));
        self.write_policy(role);
    }

    pub fn entry(&self, request: &Request) -> Result<()> {
        let (aws, role) = (&self.scenario.aws, request.text("PrincipalArn"));
        if request.is_delete() {
            aws.revoke(role);
            return Ok(());
        }
        ensure!(self.mode() != "CONFIG_MAP", "the cluster's mode has no access entries");
        let is_admin = |policy: &Value| {
            let arn = policy["PolicyArn"].as_str().unwrap_or_default();
            arn.ends_with("/AmazonEKSClusterAdminPolicy")
                && policy["AccessScope"]["Type"] == "cluster"
        };
        let policies = request.properties["AccessPolicies"].as_array().map(Vec::as_slice);
        let identity = match policies.unwrap_or_default() {
            [] => group(&request.properties["KubernetesGroups"]),
            policies if policies.iter().any(is_admin) => Identity::Admin,
            policies => bail!("there is no stand-in for the access policies {policies:?}"),
        };
        aws.grant(role, identity);
        Ok(())
    }

    /// Where aws-auth counts, EKS adds the line of a new node group's role to it.
    pub async fn node_group(&mut self, request: &Request<'_>) -> Result<()> {
        let (mut lines, role) = (self.lines().await?, request.text("NodeRole"));
        let is_listed = lines.iter().any(|line| line["rolearn"] == role);
        if request.kind != "Create" || self.mode() == "API" || is_listed {
            return Ok(());
        }
        lines.push(json!({"rolearn": role, "groups": ["system:bootstrappers", "system:nodes"]}));
        let map = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "data": {"mapRoles": json!(lines).to_string()},
            "metadata": {"name": "aws-auth", "namespace": "kube-system"},
        });
        self.scenario.kube.apply(&map).await?;
        self.follow_aws_auth().await
    }

    /// Lets in whom the stored map names now, and nobody whom it named before.
    pub async fn follow_aws_auth(&mut self) -> Result<()> {
        if self.mode() == "API" {
            return Ok(());
        }
        let (aws, lines) = (&self.scenario.aws, self.lines().await?);
        self.mapped.drain(..).for_each(|role| aws.revoke(&role));
        for line in lines {
            let role = line["rolearn"].as_str().unwrap_or_default();
            aws.grant(role, group(&line["groups"]));
            self.mapped.push(role.to_owned());
        }
        Ok(())
    }

    async fn lines(&self) -> Result<Vec<Value>> {
        let named =
            "/api/v1/namespaces/kube-system/configmaps?fieldSelector=metadata.name=aws-auth";
        let maps = self.scenario.kube.get(named).await?;
        Ok(serde_json::from_str(maps["items"][0]["data"]["mapRoles"].as_str().unwrap_or("[]"))?)
    }

    fn mode(&self) -> Value {
        self.scenario.aws.cluster()["accessConfig"]["authenticationMode"].take()
    }

    fn write_policy(&self, role: &str) {
        let own = self.policies.values().filter(|(owner, _)| owner == role);
        let statements: Vec<_> = own.flat_map(|(_, statements)| statements).collect();
        let aws = &self.scenario.aws;
        aws.set_policy(&aws.role_arn(role), json!({"Statement": statements}));
    }
}

fn group(groups: &Value) -> Identity {
    Identity::group(groups[0].as_str().unwrap_or("nobody"))
}
