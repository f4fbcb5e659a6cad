//! The example stacks in cfn-templates, with the access that the provider stack gives.

use std::path::PathBuf;

use anyhow::Context;
use sandbox::cluster::pod_env;
use sandbox::support::programs::{python, workspace_root};
use sandbox::{Gate, Identity, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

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
        let resolve = scenario
            .command(python()?)
            .arg(workspace_root().join("scripts/resolve_template.py"))
            .arg(&file)
            .args(["--account", &scenario.aws.account(), "--parameters", "ClusterName=prod"])
            .args(parameters);
        Ok(Self { scenario, file, resources: resolve.succeed().await?.json()? })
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

    fn manifest(&self, name: &str) -> Result<Value> {
        Ok(serde_saphyr::from_str(
            self.resources[name]["Manifest"].as_str().context("no Manifest")?,
        )?)
    }

    /// The command in docs/cloudformation.md: apply the derived RBAC, then drop the managed policies.
    async fn step_up_to_least_privilege(&self) -> Result<()> {
        let (scenario, group) = (self.scenario, self.scenario.namespace.as_str());
        let access = scenario.cli(&["access", "--group", group, "--name", group, "-f"])?;
        let documents = access.arg(&self.file).succeed().await?.stdout;
        scenario.kubectl(&["apply", "-f", "-"])?.stdin(documents).succeed().await?;
        deploy_provider(scenario, &["ClusterAccess=Rbac"]).await
    }
}

/// Gives the function the role and the access entry of provider.yaml. RBAC stands in for EKS's
/// access policies, which are modelled on Kubernetes' own roles.
async fn deploy_provider(scenario: &Scenario, parameters: &[&str]) -> Result<()> {
    let group = format!("KubernetesGroup={}", scenario.namespace);
    let parameters = [parameters, &[&group, "CodeBucket=bucket", "CodeKey=key"]].concat();
    let stack = Template::load(scenario, "provider.yaml", &[], &parameters).await?.resources;

    let policy = stack["Role"]["Policies"][0]["PolicyDocument"].clone();
    scenario.aws.set_policy(&scenario.aws.function_role(), policy);
    let group = stack["AccessEntry"]["KubernetesGroups"][0].as_str().context("no group")?;
    scenario.act_as(Identity::group(group))?;

    let rbac = "rbac.authorization.k8s.io";
    let (version, name) = (format!("{rbac}/v1"), format!("{group}-managed"));
    let binding = |kind: &str, role: &str| {
        json!({
            "apiVersion": version, "kind": kind, "metadata": {"name": name},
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
    assert_eq!(examples.len(), 3);
    scenario.cli(&["validate"])?.args(&examples).succeed().await?;

    let misspelt = std::fs::read_to_string(&examples[0])?.replace("Checks:", "Check:");
    let misspelt = scenario.folder.write("misspelt.yaml", misspelt)?;
    assert_eq!(scenario.cli(&["validate"])?.arg(misspelt).output().await?.code, Some(2));
    Ok(())
}

#[tokio::test]
async fn the_operator_example_is_observed_at_first_and_proven_after_the_step_up() -> Result<()> {
    let scenario = Scenario::new("operator-example").await?;
    let operator = scenario.operator("external-secrets");
    let operator = operator.install_broken(WebhookFault::CaMissing).await?;
    let kind = [("secretstores.external-secrets.io", &*format!("widgets.{}", operator.group()))];
    let stack = Template::example(
        &scenario,
        "operator.yaml",
        "external-secrets",
        &kind,
        &["ChartVersion=1"],
    )
    .await?;

    deploy_provider(&scenario, &[]).await?;
    let gate = stack.start_gate("OperatorReady")?;
    gate.waits_with("ca-missing").await?;
    operator.heal().await?;
    let reply = gate.opens_with("observed").await?;
    assert!(reply.summary().contains("probe-forbidden"), "{}", reply.body);
    operator.apply_on_every_replica().await?;

    stack.step_up_to_least_privilege().await?;
    operator.break_with(WebhookFault::NotListening).await?;
    let gate = stack.start_gate("OperatorReady")?;
    gate.waits_with("connection-refused").await?;
    operator.heal().await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn the_pod_identity_example_is_proven_with_cloudformation_alone() -> Result<()> {
    let scenario = Scenario::new("identity-example").await?;
    let (namespace, role) = (&scenario.namespace, scenario.aws.role_arn("external-dns"));
    let parameter = format!("RoleArn={role}");
    let stack =
        Template::example(&scenario, "pod-identity.yaml", "external-dns", &[], &[&parameter])
            .await?;
    deploy_provider(&scenario, &[&format!("EditNamespaces={namespace}")]).await?;

    let account = scenario.kube.apply(&stack.manifest("ServiceAccount")?).await?;
    assert_eq!(account["metadata"]["name"], stack.resources["Association"]["ServiceAccount"]);
    scenario.aws.associate(namespace, "external-dns", &role);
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

#[tokio::test]
async fn the_token_example_keeps_the_secret_behind_its_account() -> Result<()> {
    let scenario = Scenario::new("token-example").await?;
    let stack = Template::example(&scenario, "token-secret.yaml", "default", &[], &[]).await?;
    deploy_provider(&scenario, &[]).await?;

    let gate = stack.start_gate("AccountExists")?;
    gate.waits_with("account-missing").await?;
    scenario.service_account("deployer", None).await?;
    gate.opens_with("proven").await?;

    stack.step_up_to_least_privilege().await?;
    let gate = stack.start_gate("TokenFilledIn")?;
    gate.waits_with("token-not-ready").await?;
    let secret = scenario.kube.apply(&stack.manifest("Token")?).await?;
    gate.opens_with("proven").await?;
    assert!(scenario.kube.read(&secret).await?["data"]["token"].is_string());
    Ok(())
}
