//! The example stacks in cfn-templates, with the access that the provider stack gives.

use std::path::PathBuf;

use anyhow::Context;
use sandbox::cluster::pod_env;
use sandbox::support::programs::workspace_root;
use sandbox::{Gate, Identity, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::access::choice::resolve;

const CREDENTIALS: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

/// A template from cfn-templates, with its parameters filled in.
struct Template<'a> {
    scenario: &'a Scenario,
    file: PathBuf,
    resources: Value,
}

impl<'a> Template<'a> {
    /// Each of `edits` replaces text that must be there.
    async fn load(
        scenario: &'a Scenario,
        name: &str,
        edits: &[(&str, &str)],
        parameters: &[&str],
    ) -> Result<Self> {
        let mut text = std::fs::read_to_string(workspace_root().join("cfn-templates").join(name))?;
        for (old, new) in edits {
            assert!(text.contains(old), "{name} no longer holds {old:?}");
            text = text.replace(old, new);
        }
        let file = scenario.folder.write(&name.replace('/', "-"), text)?;
        let resources =
            resolve(scenario, &file, &[&["ClusterName=prod"], parameters].concat()).await?;
        Ok(Self { scenario, file, resources })
    }

    /// An example, moved from `namespace` to the scenario's.
    async fn example(
        scenario: &'a Scenario,
        name: &str,
        namespace: &str,
        edits: &[(&str, &str)],
        parameters: &[&str],
    ) -> Result<Self> {
        // Matches both `Namespace:` and a manifest's `namespace:`.
        let [old, new] = [namespace, &scenario.namespace].map(|name| format!("amespace: {name}"));
        let edits = [edits, &[(&old, &new)]].concat();
        Self::load(scenario, &format!("examples/{name}"), &edits, parameters).await
    }

    fn start_gate(&self, name: &str) -> Result<Gate> {
        self.scenario.gate([]).with_properties(self.resources[name].clone()).start()
    }

    /// The command in docs/cloudformation.md: apply the derived RBAC, then drop the managed policies.
    async fn step_up_to_least_privilege(&self) -> Result<()> {
        let (scenario, group) = (self.scenario, self.scenario.namespace.as_str());
        let access = scenario.cli(&["access", "--group", group, "--name", group, "-f"])?;
        let documents = access.arg(&self.file).succeed().await?.stdout;
        scenario.kubectl_apply(&documents).await?;
        deploy_provider(scenario, &["ClusterAccess=Rbac"]).await
    }
}

/// Gives the function the role and the access entry of provider.yaml. RBAC stands in for EKS's
/// access policies, which are modelled on Kubernetes' own roles.
pub async fn deploy_provider(scenario: &Scenario, parameters: &[&str]) -> Result<()> {
    let group = format!("KubernetesGroup={}", scenario.namespace);
    let parameters = [parameters, &[&group, "CodeBucket=bucket", "CodeKey=key"]].concat();
    let stack = Template::load(scenario, "provider.yaml", &[], &parameters).await?.resources;

    let policy = stack["Role"]["Policies"][0]["PolicyDocument"].clone();
    scenario.aws.set_policy(&scenario.aws.function_role(), policy);
    if stack["AccessEntry"].is_null() {
        scenario.aws.revoke(&scenario.aws.function_role());
        return Ok(());
    }
    let group = stack["AccessEntry"]["KubernetesGroups"][0].as_str().context("no group")?;
    scenario.act_as(Identity::group(group))?;

    let rbac = "rbac.authorization.k8s.io";
    let (version, name) = (format!("{rbac}/v1"), format!("{group}-managed"));
    let binding = |kind: &str, role: &str| {
        json!({
            "apiVersion": version, "kind": kind, "metadata": {"name": format!("{name}-{role}")},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": rbac, "kind": "Group", "name": group}],
        })
    };
    let read_all = json!({
        "apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}],
    });
    scenario.kube.apply(&read_all).await?;

    let attached = stack["AccessEntry"]["AccessPolicies"].to_string();
    for (policy, binding) in [
        ("AmazonEKSAdminViewPolicy", binding("ClusterRoleBinding", &name)),
        ("AmazonEKSEditPolicy", binding("RoleBinding", "edit")),
        ("AmazonEKSClusterAdminPolicy", binding("ClusterRoleBinding", "cluster-admin")),
    ] {
        if attached.contains(policy) {
            scenario.kube.apply(&binding).await?;
        } else {
            scenario.kube.delete(&binding).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_template_passes_validate() -> Result<()> {
    let scenario = Scenario::new("validate-templates").await?;
    let examples = std::fs::read_dir(workspace_root().join("cfn-templates/examples"))?;
    let examples = examples.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    assert_eq!(examples.len(), 2);
    scenario.cli(&["validate"])?.args(&examples).succeed().await?;

    let misspelt = std::fs::read_to_string(&examples[0])?.replace("Checks:", "Check:");
    let misspelt = scenario.folder.write("misspelt.yaml", misspelt)?;
    assert_eq!(scenario.cli(&["validate"])?.arg(misspelt).output().await?.code, Some(2));
    Ok(())
}

#[tokio::test]
async fn the_adot_example_gets_what_each_value_of_cluster_access_promises() -> Result<()> {
    let scenario = Scenario::new("adot-example").await?;
    let operator =
        scenario.operator("cert-manager").install_broken(WebhookFault::CaMismatch).await?;
    let kind = [("issuers.cert-manager.io", &*format!("widgets.{}", operator.group()))];
    let stack = Template::example(&scenario, "adot.yaml", "cert-manager", &kind, &[]).await?;
    scenario.aws.set_addon("cert-manager", "ACTIVE", "v1.18.2-eksbuild.1", &[]);
    let race = async |finding, evidence| {
        let gate = stack.start_gate("CertManagerReady")?;
        gate.waits_with(finding).await?;
        operator.heal().await?;
        gate.opens_with(evidence).await?;
        operator.apply_on_every_replica().await
    };

    deploy_provider(&scenario, &["ClusterAccess=None"]).await?;
    stack.start_gate("CertManagerReady")?.waits_with("unauthorized").await?;

    deploy_provider(&scenario, &["ClusterAccess=Rbac"]).await?;
    stack.start_gate("CertManagerReady")?.waits_with("read-forbidden").await?;

    deploy_provider(&scenario, &["ClusterAccess=Admin"]).await?;
    race("ca-mismatch", "proven").await?;

    deploy_provider(&scenario, &["ClusterAccess=ReadAll"]).await?;
    operator.break_with(WebhookFault::CaMissing).await?;
    race("ca-missing", "observed").await?;

    stack.step_up_to_least_privilege().await?;
    operator.break_with(WebhookFault::NotListening).await?;
    race("connection-refused", "proven").await
}

#[tokio::test]
async fn the_external_dns_example_outlasts_the_association_and_is_proven_with_an_account()
-> Result<()> {
    let scenario = Scenario::new("identity-example").await?;
    let (namespace, role) = (&scenario.namespace, scenario.aws.role_arn("external-dns"));
    let parameter = format!("RoleArn={role}");
    let stack =
        Template::example(&scenario, "external-dns.yaml", "external-dns", &[], &[&parameter])
            .await?;
    deploy_provider(&scenario, &["ClusterAccess=ReadAll", &format!("EditNamespaces={namespace}")])
        .await?;

    scenario.aws.associate(namespace, "external-dns", &role);
    let gate = stack.start_gate("IdentityReady")?;
    let reply = gate.opens_with("observed").await?;
    assert!((reply.received - gate.started).as_secs() >= 29, "{}", reply.body);

    scenario.service_account("external-dns", None).await?;
    let gate = stack.start_gate("IdentityReady")?;
    gate.waits_with("not-injected").await?;
    scenario.identity_webhook.learn(namespace, "external-dns");
    gate.opens_with("proven").await?;
    for pod in scenario.pods_on_every_replica("external-dns").await? {
        assert!(pod_env(&pod, CREDENTIALS).is_some(), "{pod}");
    }

    stack.step_up_to_least_privilege().await?;
    stack.start_gate("IdentityReady")?.opens_with("proven").await.map(drop)
}
