//! Confines a scenario's gate to a set of RBAC rules.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::support::programs::built;
use crate::{Identity, Scenario, eventually};

impl Scenario {
    /// Leaves the gate with the RBAC that `eks-gate access` prints for these properties.
    pub async fn grant_printed_access(&self, properties: &Value) -> Result<()> {
        self.grant_access_printed_by(&built("eks-gate")?, properties).await
    }

    /// The same, with another build of the CLI.
    pub async fn grant_access_printed_by(&self, cli: &Path, properties: &Value) -> Result<()> {
        self.grant_access(&self.access_printed_by(cli, properties).await?).await
    }

    /// The same, less this verb on this resource. `*` stands for any.
    pub async fn grant_printed_access_but(
        &self,
        properties: &Value,
        verb: &str,
        resource: &str,
    ) -> Result<()> {
        let mut documents = self.access_printed_by(&built("eks-gate")?, properties).await?;
        let mut has_removed = false;
        for rules in documents.iter_mut().filter_map(|it| it.get_mut("rules")?.as_array_mut()) {
            let is_meant = |name: &Value, meant: &str| meant == "*" || name == meant;
            let mut single = Vec::new();
            for rule in rules.iter() {
                let Some(resources) = rule["resources"].as_array() else {
                    single.push(rule.clone());
                    continue;
                };
                for name in resources {
                    let all = rule["verbs"].as_array().context("a rule has no verbs")?;
                    let kept = Vec::from_iter(
                        all.iter().filter(|it| !(is_meant(it, verb) && is_meant(name, resource))),
                    );
                    has_removed |= kept.len() < all.len();
                    let mut narrowed = rule.clone();
                    (narrowed["resources"], narrowed["verbs"]) = (json!([name]), json!(kept));
                    single.extend((!kept.is_empty()).then_some(narrowed));
                }
            }
            *rules = single;
        }
        ensure!(has_removed, "no rule allows {verb} on {resource}");
        self.grant_access(&documents).await
    }

    async fn access_printed_by(&self, cli: &Path, properties: &Value) -> Result<Vec<Value>> {
        // `access` asks the cluster, which an earlier grant may not allow.
        self.act_as(Identity::Admin)?;
        let name = &self.namespace;
        let access = self
            .command(cli)
            .args(["access", "-f", "-", "-o", "json", "--group", name, "--name", name]);
        let printed = access.stdin(properties.to_string()).succeed().await?.json()?;
        printed["Kubernetes"].as_array().cloned().context("it printed no RBAC")
    }

    /// Leaves the function's role with the IAM that `eks-gate access` prints for these properties.
    pub async fn grant_printed_iam(&self, properties: &Value) -> Result<()> {
        let access = self.cli(&["access", "-f", "-", "-o", "json", "--offline"])?;
        let mut printed = access.stdin(properties.to_string()).succeed().await?.json()?;
        self.aws.set_policy(&self.aws.function_role(), printed["Iam"].take());
        Ok(())
    }

    /// As AmazonEKSAdminViewPolicy: every object may be read, and none written.
    pub async fn grant_read_only_access(&self) -> Result<()> {
        let (name, rbac) = (&self.namespace, "rbac.authorization.k8s.io");
        let role = json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": name},
            "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}],
        });
        let binding = json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": rbac, "kind": "Group", "name": name}],
        });
        self.grant_access(&[role, binding]).await
    }

    /// Applies RBAC for the group that has this namespace's name, and puts the gate in that group.
    pub async fn grant_access(&self, documents: &[Value]) -> Result<()> {
        for document in documents {
            self.kube.apply(document).await?;
        }
        // A gate that met a refusal first would take it for a missing rule.
        let role = documents.iter().find(|document| document["kind"] == "ClusterRole");
        let rule = &role.context("there is no ClusterRole")?["rules"][0];
        if rule.is_null() {
            return self.act_as(Identity::group(&self.namespace));
        }
        let request = json!({
            "group": rule["apiGroups"][0], "resource": rule["resources"][0],
            "name": rule["resourceNames"][0], "verb": rule["verbs"][0],
        });
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"groups": [self.namespace], "resourceAttributes": request},
        });
        for replica in &self.replicas {
            eventually("the rules to be loaded", || async {
                let status = &replica.create(&review).await?["status"];
                ensure!(status["allowed"] == true, "{request} is not allowed: {status}");
                Ok(())
            })
            .await?;
        }
        self.act_as(Identity::group(&self.namespace))
    }
}
