//! `eks-gate access` and `validate` on templates as people write them.

use sandbox::{Command, Result, Scenario};
use serde_json::{Value, json};

use super::exits_with;
use crate::common::mentions;

fn template(properties: &str) -> String {
    format!(
        "Resources: {{Gate: {{Type: 'Custom::EksGate', Properties: {{ServiceToken: !Ref T, ClusterName: !Ref C, {properties}}}}}}}"
    )
}

fn access(scenario: &Scenario, check: &str) -> Result<Command> {
    let name = &scenario.namespace;
    let access =
        scenario.cli(&["access", "-f", "-", "-o", "json", "--group", name, "--name", name])?;
    Ok(access.stdin(template(&format!("Checks: [{check}]"))))
}

#[tokio::test]
async fn a_name_that_only_cloudformation_knows_widens_its_rule() -> Result<()> {
    let scenario = Scenario::new("unresolved").await?;
    let check = "{Type: ServiceAccount, Namespace: !Ref N, Name: !Sub '${App}-web'}";

    let output = access(&scenario, check)?.succeed().await?;

    mentions(&output.stderr, &["warning", "may read all serviceaccounts"])?;
    scenario.grant_access(output.json()?["Kubernetes"].as_array().unwrap()).await?;
    let resolved =
        json!({"Type": "ServiceAccount", "Namespace": scenario.namespace, "Name": "default"});
    scenario.gate([resolved]).start()?.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn what_cannot_be_widened_safely_is_refused() -> Result<()> {
    let scenario = Scenario::new("unresolvable").await?;
    for (check, words) in [
        ("{Type: ServiceAccount, Namespace: a, Name: b, TokenSecret: !Ref S}", "which Secret"),
        (
            "{Type: Resource, ApiVersion: v1, Kind: Secret, Namespace: !Ref N, Name: a}",
            "which Secret",
        ),
        (
            "{Type: Resource, ApiVersion: v1, Kind: !Ref K, Name: a}",
            "Gate: no access can be derived",
        ),
        ("{Type: Crd, Name: !Ref N}", "Gate: no access can be derived"),
        ("{Type: Manifest, Manifest: !Ref M}", "Gate: no access can be derived"),
    ] {
        let output = exits_with(2, access(&scenario, check)?).await?;
        assert_eq!(output.stdout, "");
        mentions(&output.stderr, &[words])?;
    }
    Ok(())
}

#[tokio::test]
async fn a_second_stack_adds_its_rules_and_dropping_one_is_announced() -> Result<()> {
    let scenario = Scenario::new("two-stacks").await?;
    let check = |kind: &str, name: &str| json!({"Type": "Resource", "ApiVersion": "v1", "Kind": kind, "Namespace": "default", "Name": name});
    let checks = [check("Namespace", "default"), check("ServiceAccount", "default")];
    let derive = async |folder: &str, check: &Value| {
        let folder = scenario.folder.path().join(folder);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("app.yaml"), json!({"Checks": [check]}).to_string())?;
        let access = scenario
            .admin_command(sandbox::support::programs::built("eks-gate")?)?
            .current_dir(folder);
        access
            .args(["access", "-f", "app.yaml", "-o", "json", "--group", &scenario.namespace])
            .succeed()
            .await
    };

    for (folder, check) in ["one", "two"].into_iter().zip(&checks) {
        let output = derive(folder, check).await?;
        assert_eq!(output.stderr, "");
        scenario.grant_access(output.json()?["Kubernetes"].as_array().unwrap()).await?;
    }
    scenario.gate(checks.clone()).start()?.opens_with("proven").await?;

    assert_eq!(derive("one", &checks[0]).await?.stderr, "");
    mentions(
        &derive("one", &checks[1]).await?.stderr,
        &["drops 1 rule", "get list watch namespaces default"],
    )
}

#[tokio::test]
async fn rules_that_can_only_observe_come_with_a_warning() -> Result<()> {
    let scenario = Scenario::new("not-installed").await?;
    let check = format!("{{Type: Operator, Namespace: {}, Release: widgets}}", scenario.namespace);

    mentions(&access(&scenario, &check)?.succeed().await?.stderr, &["warning", "ProbeResources"])?;
    let _operator = scenario.operator("widgets").install().await?;
    assert_eq!(access(&scenario, &check)?.succeed().await?.stderr, "");
    Ok(())
}

#[tokio::test]
async fn rbac_for_pod_identity_needs_no_cluster_name() -> Result<()> {
    let scenario = Scenario::new("no-name").await?;
    let spec = "Checks: [{Type: PodIdentity, Namespace: a, ServiceAccount: b}]";
    let printed =
        scenario.cli(&["access", "--offline", "-f", "-"])?.stdin(spec).succeed().await?.stdout;
    mentions(&printed, &["pods", "cluster/*", "function:eks-gate:$LATEST"])
}

#[tokio::test]
async fn validate_knows_what_cloudformation_would_refuse_or_cut_short() -> Result<()> {
    let scenario = Scenario::new("validate-template").await?;
    let sound = template("Checks: [{Type: Cluster}], ServiceTimeout: 660");
    let validate = |old: &str, new: &str| {
        Ok::<_, anyhow::Error>(scenario.cli(&["validate", "-"])?.stdin(sound.replace(old, new)))
    };

    assert_eq!(validate("", "")?.succeed().await?.stderr, "");
    mentions(
        &exits_with(2, validate("ServiceToken: !Ref T,", "")?).await?.stderr,
        &["Gate: ServiceToken: missing"],
    )?;
    mentions(
        &validate("660", "660, Timeout: 20m")?.succeed().await?.stderr,
        &["warning", "ServiceTimeout is 11m"],
    )?;
    mentions(&validate("EksGate", "EKSGate")?.succeed().await?.stdout, &["1 gate with 1 check"])
}
