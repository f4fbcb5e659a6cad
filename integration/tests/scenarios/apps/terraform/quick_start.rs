//! Both modules together: with the older providers, and from the state of the last release.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandbox::tooling::Provisioning;
use sandbox::{Result, Scenario, WebhookFault};
use serde_json::json;

use super::function::any_zip;
use super::providers::REATTACH;
use super::{Providers, Root};

const MAIN: &str = r#"
variable "kubeconfig" {}
variable "name" {}
variable "zip" {}

provider "kubernetes" { config_path = var.kubeconfig }
provider "helm" { kubernetes = { config_path = var.kubeconfig } }

resource "helm_release" "widgets" {
  name      = "widgets"
  namespace = var.name
  chart     = "./chart"
}

module "eks_gate" {
  source       = "../function"
  name         = var.name
  cluster_name = "prod"
  filename     = var.zip
}

module "ready" {
  source        = "../wait"
  function_name = module.eks_gate.function_name
  cluster_name  = "prod"
  helm_releases = [helm_release.widgets]
  timeout       = "24s"
}

output "evidence" { value = module.ready.evidence }
"#;

const OLDER_PROVIDERS: &str = r#"
terraform {
  required_providers {
    aws        = { source = "hashicorp/aws", version = "~> 5.0" }
    helm       = { source = "hashicorp/helm", version = "~> 2.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 2.0" }
  }
}
"#;

async fn root<'a>(
    scenario: &'a Scenario,
    aws: &Provisioning,
    providers: Providers,
) -> Result<Root<'a>> {
    let root = Root::new(scenario, "root").await?.with_aws(providers, &aws.url()).await?;
    root.write("main.tf", MAIN)?;
    root.write_chart(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}),
    )?;
    root.set_variables(json!({"name": scenario.namespace, "zip": any_zip(scenario).await?}))?;
    Ok(root)
}

/// The first example of docs/terraform.md, with these modules and this zip, whose `bootstrap` is `program`.
pub async fn proves(
    scenario: &Arc<Scenario>,
    modules: &Path,
    zip: &Path,
    program: PathBuf,
) -> Result<()> {
    let aws = Provisioning::start(scenario).await?;
    aws.set_program(program);
    let operator = scenario.operator("widgets").install().await?;
    let root = root(scenario, &aws, Providers::Newest).await?;
    root.set_variables(json!({"name": scenario.namespace, "zip": zip}))?;
    root.edit(r#""../"#, &format!(r#""{}/"#, modules.display()))?;
    root.edit("  filename ", "  cluster_admin = true\n  filename ")?;
    root.init().await?;
    root.apply()?.succeed().await?;
    assert_eq!(root.output("evidence")?, "proven");
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn with_older_providers_the_default_warns_and_cluster_admin_proves() -> Result<()> {
    let scenario = Arc::new(Scenario::new("tf-older").await?);
    let aws = Provisioning::start(&scenario).await?;
    let operator = scenario.operator("widgets").install().await?;
    let root = root(&scenario, &aws, Providers::Older).await?;
    root.write("versions.tf", OLDER_PROVIDERS)?;
    root.edit(
        "{ kubernetes = { config_path = var.kubeconfig } }",
        "{\n kubernetes { config_path = var.kubeconfig }\n}",
    )?;
    // This is what holds the versions against the modules' constraints. It would skip a running provider.
    root.terraform(&["init"])?.env_remove(REATTACH).succeed().await?;

    let warned =
        root.apply()?.succeed().await?.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        warned.contains("Warning: Check block") && warned.contains("add `cluster_admin = true`"),
        "{warned}"
    );
    assert_eq!(root.output("evidence")?, "observed");

    root.edit("  filename ", "  cluster_admin = true\n  filename ")?;
    root.edit(r#""24s""#, r#""25s""#)?;
    operator.break_with(WebhookFault::CaMismatch).await?;
    root.apply_fails_with("[ca-mismatch]").await?;
    operator.heal().await?;
    root.apply()?.succeed().await?;
    assert_eq!(root.output("evidence")?, "proven");
    operator.apply_on_every_replica().await
}

#[tokio::test]
async fn the_state_of_the_last_release_plans_with_no_replacement() -> Result<()> {
    let scenario = Arc::new(Scenario::new("tf-upgrade").await?);
    let aws = Provisioning::start(&scenario).await?;
    let operator = scenario.operator("widgets").install().await?;
    let root = root(&scenario, &aws, Providers::Newest).await?;
    let released = format!("{}/tests/fixtures/terraform", env!("CARGO_MANIFEST_DIR"));
    scenario.command("cp").args(["-R", &released, "terraform/released"]).succeed().await?;
    root.edit(
        "  filename ",
        &format!("  probe_resources = [\"widgets.{}\"]\n  filename ", operator.group()),
    )?;
    root.edit(r#""../"#, r#""../released/"#)?;
    root.init().await?;
    root.apply()?.succeed().await?;

    root.edit(r#""../released/"#, r#""../"#)?;
    root.init().await?;
    let plan = root.terraform(&["plan"])?.succeed().await?.stdout;

    assert!(plan.contains("Plan: 0 to add,") && plan.contains(", 0 to destroy."), "{plan}");
    assert!(!plan.contains("has moved") && !plan.contains("# module.ready."), "{plan}");
    Ok(())
}
