//! The wait module, taken from a Git repository as its users take it.

use sandbox::{Result, Scenario, WebhookFault};
use serde_json::json;

use super::{Providers, Root};

const MAIN: &str = r#"
variable "kubeconfig" {}
variable "namespace" {}
variable "function" {}
variable "checks" {}
variable "setting" {}

provider "helm" {
  kubernetes = { config_path = var.kubeconfig }
}

resource "helm_release" "widgets" {
  name          = "widgets"
  namespace     = var.namespace
  chart         = "./chart"
  set_sensitive = [{ name = "setting", value = var.setting }]
}

module "ready" {
  source = "git::file://REPOSITORY//terraform/wait"

  function_name = var.function
  cluster_name  = "prod"
  helm_releases = [helm_release.widgets]
  addons        = [{ addon_name = "coredns" }]
  checks        = var.checks
  timeout       = "15s"
  stable_for    = "1s"
}

output "evidence" { value = module.ready.evidence }
output "checks" { value = module.ready.checks }
output "setting" { value = module.ready.outputs.Setting }
"#;

#[tokio::test]
async fn a_shut_gate_fails_every_apply_until_it_opens_and_never_blocks_destroy() -> Result<()> {
    let scenario = Scenario::new("tf-wait").await?;
    let function = scenario.lambda().deploy()?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::CaMismatch).await?;

    let root = Root::from_git(&scenario, MAIN).await?;
    let root = root.with_aws(Providers::Newest, &scenario.aws.url()).await?;
    root.write_chart(&json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"},
        "data": {"setting": "{{ .Values.setting }}"},
    }))?;
    // Checks of different shapes, in Terraform's spelling.
    let checks = json!([
        {"type": "Crd", "name": format!("widgets.{}", operator.group())},
        {"type": "Resource", "api_version": "v1", "kind": "Secret", "namespace": scenario.namespace, "name": "none", "absent": true},
        {"type": "Resource", "api_version": "v1", "kind": "ConfigMap", "namespace": scenario.namespace, "name": "settings", "outputs": {"Setting": "{.data.setting}"}},
    ]);
    scenario.aws.set_addon("coredns", "ACTIVE", "v1.12.1-eksbuild.2", &[]);
    let configure = |setting: &str| {
        root.set_variables(json!({
            "namespace": scenario.namespace, "function": function.name(), "checks": checks, "setting": setting,
        }))
    };
    configure("first")?;
    root.init().await?;

    root.apply_fails_with("[ca-mismatch]").await?;
    root.apply_fails_with("[ca-mismatch]").await?;
    operator.heal().await?;
    root.apply()?.succeed().await?;
    assert_eq!(root.output("evidence")?, "proven");
    assert_eq!(root.output("checks")?.as_array().map(Vec::len), Some(5));
    assert_eq!(root.output("setting")?, "first");
    operator.apply_on_every_replica().await?;

    // Nothing has changed, so nothing is asked.
    operator.break_with(WebhookFault::CaMismatch).await?;
    root.apply()?.succeed().await?;
    assert_eq!(function.invocations().len(), 3);

    // A new revision asks again, and the failure outlives the apply that upgraded the release.
    configure("second")?;
    root.apply_fails_with("[ca-mismatch]").await?;
    root.apply_fails_with("[ca-mismatch]").await?;
    operator.heal().await?;
    root.apply()?.succeed().await?;

    operator.break_with(WebhookFault::CaMismatch).await?;
    root.apply()?.arg("-destroy").succeed().await?;
    assert_eq!(function.invocations().len(), 6);
    Ok(())
}
