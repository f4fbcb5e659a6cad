//! The example that runs the CLI, on a cluster that is reached by a kubeconfig alone.

use sandbox::support::programs::built;
use sandbox::{Result, Scenario};
use serde_json::json;

use super::Root;

/// Holds the account back until a file named `go` appears.
const LATE_ACCOUNT: &str = r#"resource "terraform_data" "delay" {
  provisioner "local-exec" { command = "until [ -e go ]; do sleep 0.1; done" }
}

resource "kubernetes_service_account_v1" "deployer" {
  depends_on = [terraform_data.delay]"#;

async fn example_with_a_late_account(scenario: &Scenario) -> Result<Root<'_>> {
    let root = Root::new(scenario, "examples/token-secret").await?;
    root.edit(r#"namespace = "default""#, &format!(r#"namespace = "{}""#, scenario.namespace))?;
    root.edit(r#"resource "kubernetes_service_account_v1" "deployer" {"#, LATE_ACCOUNT)?;
    root.set_variables(json!({}))?;
    root.init().await?;
    Ok(root)
}

#[tokio::test]
async fn without_the_gate_an_early_token_secret_is_lost() -> Result<()> {
    let scenario = Scenario::new("tf-token-lost").await?;
    let root = example_with_a_late_account(&scenario).await?;
    root.edit("depends_on = [module.account_exists]", "")?;

    let apply = root.apply()?.arg("-target=kubernetes_secret_v1.token").output().await?;
    assert!(apply.stderr.contains(r#"secrets "deployer-token" not found"#), "{apply:#?}");
    Ok(())
}

#[tokio::test]
async fn with_the_gate_the_token_secret_waits_for_its_account() -> Result<()> {
    let scenario = Scenario::new("tf-token").await?;
    let root = example_with_a_late_account(&scenario).await?;
    let secret = format!("/api/v1/namespaces/{}/secrets/deployer-token", scenario.namespace);

    let mut path = vec![built("eks-gate")?.parent().unwrap().to_owned()];
    path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let apply = root.apply()?.env("PATH", std::env::join_paths(path)?).start()?;
    apply.stdout.wait_for("gate[0]: Still creating").await?;
    assert!(!apply.stdout.text().contains("token: Creating"), "{}", apply.stdout.text());

    root.write("go", "")?;
    let apply = apply.finish().await?;
    assert_eq!(apply.code, Some(0), "{apply:#?}");
    assert!(scenario.kube.get(&secret).await?["data"]["token"].is_string());
    assert!(scenario.aws.calls().is_empty());
    Ok(())
}
