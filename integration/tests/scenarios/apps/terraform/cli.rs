//! The module that runs the CLI, with no Lambda and no AWS.

use std::path::Path;

use sandbox::support::programs::built;
use sandbox::{Result, Scenario, WebhookFault};
use serde_json::json;

use super::Root;
use crate::checks::stage::core;

const MAIN: &str = r#"
variable "kubeconfig" {}
variable "program" {}
variable "checks" {}
variable "delete_checks" {}
variable "timeout" {}

resource "terraform_data" "controller" {}

module "ready" {
  source     = "SOURCE"
  depends_on = [terraform_data.controller]

  program       = var.program
  kubeconfig    = var.kubeconfig
  checks        = var.checks
  delete_checks = var.delete_checks
  timeout       = var.timeout
}
"#;

/// `source` is the module's, as a user would give it.
pub async fn gates_and_drains(scenario: &Scenario, source: &str, program: &Path) -> Result<()> {
    let operator = scenario.operator("widgets").install_broken(WebhookFault::CaMismatch).await?;
    let root = Root::from_git(scenario, &MAIN.replace("SOURCE", source)).await?;
    let absent = |kind: &str, api_version: &str, name: &str| json!({"type": "Resource", "api_version": api_version, "kind": kind, "namespace": scenario.namespace, "name": name, "absent": true});
    let odd_name = absent(
        "Role",
        "rbac.authorization.k8s.io/v1",
        r#"'"; touch ran; $(touch ran) `touch ran`"#,
    );
    let configure = |timeout: &str| {
        root.set_variables(json!({
            "program": program, "timeout": timeout, "checks": [operator.operator_check(), odd_name],
            "delete_checks": [absent("ConfigMap", "v1", "draining"), absent("Gone", "gone.example/v1", "a")],
        }))
    };
    scenario.kube.apply(&core("ConfigMap", "draining")).await?;
    configure("8s")?;
    root.init().await?;

    root.apply_fails_with("[ca-mismatch]").await?;
    root.apply_fails_with("[ca-mismatch]").await?;
    operator.heal().await?;
    configure("2m")?;
    let applied = root.apply()?.succeed().await?.stdout;
    assert!(applied.contains(": proven") && !applied.contains("still-present"), "{applied}");
    operator.apply_on_every_replica().await?;
    root.terraform(&["plan", "-detailed-exitcode"])?.succeed().await?;

    let destroy = root.apply()?.arg("-destroy").start()?;
    destroy.stdout.wait_for("[still-present]").await?;
    assert!(!destroy.stdout.text().contains("controller: Destroying"), "{}", destroy.stdout.text());
    scenario.kube.delete(&core("ConfigMap", "draining")).await?;
    let destroyed = destroy.finish().await?;
    assert!(
        destroyed.code == Some(0) && destroyed.stdout.contains("Ready after"),
        "{destroyed:#?}"
    );
    assert!(!root.folder.join("ran").exists() && scenario.aws.calls().is_empty());
    Ok(())
}

#[tokio::test]
async fn it_gates_an_apply_drains_a_destroy_and_keeps_text_from_the_shell() -> Result<()> {
    let scenario = Scenario::new("tf-cli").await?;
    gates_and_drains(&scenario, "git::file://REPOSITORY//terraform/cli", &built("eks-gate")?).await
}
