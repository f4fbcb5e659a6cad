//! The gate with nothing but what `eks-gate access` prints, and with less.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::Method;
use sandbox::cluster::pod;
use sandbox::{Identity, Kube, Operator, Result, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};

use crate::common::{LATE, arrive, late_check, mentions};
use crate::long_waits::hand_overs;
use crate::races::{
    ACCOUNT, IdentityFault, associate, each, identity_race, pod_identity_check, webhook_race,
};

/// Does as an administrator would: applies the RBAC with kubectl, and gives the function's role the IAM policy.
pub async fn derived(scenario: &Scenario, properties: &Value) -> Result<()> {
    let name = &scenario.namespace;
    let access = scenario.cli(&["access", "-f", "-", "--group", name, "--name", name])?;
    let printed = access.stdin(properties.to_string()).succeed().await?.stdout;

    scenario.kubectl_apply(&printed).await?;
    let comment = printed.lines().skip(1).map_while(|line| line.strip_prefix('#'));
    let policy = serde_json::from_str(&comment.collect::<String>())?;
    scenario.aws.set_policy(&scenario.aws.function_role(), policy);
    scenario.act_as(Identity::group(name))
}

each!(a_webhook_check_waits_out, async |fault| webhook_race(fault, |it| it.webhook_check(), derived).await, {
    fails_open: WebhookFault::FailsOpen,
});

each!(a_manifest_check_waits_out, async |fault| webhook_race(fault, |it| it.manifest_check(), derived).await, {
    rollout_unfinished: WebhookFault::RolloutUnfinished,
    fails_open: WebhookFault::FailsOpen,
});

#[tokio::test]
async fn a_pod_identity_check_waits_out_a_wrong_role() -> Result<()> {
    identity_race(IdentityFault::WrongRole, derived).await
}

fn secret(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": "value"}})
}

/// One check of each kind but for token Secrets, all ready, with a manifest that tempts `access` to give too much.
pub async fn every_kind_of_check(
    scenario: &Scenario,
    operator: &Operator<'_>,
) -> Result<Vec<Value>> {
    let namespace = &scenario.namespace;
    scenario.service_account(ACCOUNT, None).await?;
    associate(scenario);
    scenario.service_account("irsa", Some(&scenario.aws.role_arn("irsa"))).await?;
    scenario.kube.apply(&secret("stored")).await?;
    scenario.kube.apply(&operator.sample()).await?;
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": namespace}});
    let objects = [operator.sample(), secret("stored"), role, operator.configuration()];
    let manifest = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    Ok(vec![
        operator.operator_check(),
        operator.webhook_check(),
        pod_identity_check(scenario),
        json!({"Type": "Manifest", "Namespace": namespace, "Manifest": manifest}),
        json!({"Type": "Irsa", "Namespace": namespace, "ServiceAccount": "irsa"}),
        json!({"Type": "ServiceAccount", "Namespace": namespace, "Name": ACCOUNT}),
        json!({"Type": "Crd", "Name": operator.crd()["metadata"]["name"]}),
        json!({"Type": "Resource", "ApiVersion": "apps/v1", "Kind": "Deployment", "Namespace": namespace, "Name": operator.service_name()}),
    ])
}

/// The gate's identity in the hands of someone else, on each API server, once its access and its confinement work there.
async fn borrowed_identity(scenario: &Scenario) -> Result<Vec<Kube>> {
    let mut clients = Vec::new();
    for port in scenario.sandbox.cluster.ports() {
        let mut config = scenario.kubeconfig_for(&Identity::group(&scenario.namespace))?;
        config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{port}").into();
        let client = Kube::connect(config).await?;
        let mut pod = pod("real", ACCOUNT);
        pod["metadata"]["namespace"] = scenario.namespace.as_str().into();
        // An API server takes a moment to load a new policy.
        eventually("the policy to refuse a real Pod", || async {
            match client.create(&pod).await {
                Err(refusal) => mentions(&refusal.to_string(), &["may only make dry runs"]),
                Ok(_) => scenario.kube.delete(&pod).await.and_then(|()| bail!("it was created")),
            }
        })
        .await?;
        client.dry_run(&pod).await?;
        clients.push(client);
    }
    Ok(clients)
}

async fn is_forbidden(client: &Kube, method: Method, path: &str, body: &Value) -> Result<()> {
    let format = if method == Method::PATCH { "merge-patch+json" } else { "json" };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
    let (code, answer) =
        client.send(method.clone(), path, &format!("application/{format}"), body).await?;
    ensure!(code == 403, "{method} {path} gave {code}: {answer}");
    Ok(())
}

#[tokio::test]
async fn the_derived_identity_proves_every_check_and_can_do_no_more() -> Result<()> {
    let scenario = Scenario::new("confined").await?;
    let operator = scenario.operator("widgets").conversion().api_service().install().await?;
    let gate = scenario.gate(every_kind_of_check(&scenario, &operator).await?);
    derived(&scenario, &gate.properties()).await?;
    let clients = borrowed_identity(&scenario).await?;

    gate.start()?.opens_with("proven").await?;

    let name = &scenario.namespace;
    let (home, admission) =
        (format!("/api/v1/namespaces/{name}"), "/apis/admissionregistration.k8s.io/v1");
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let (nothing, patch) = (Value::Null, json!({"metadata": {"labels": {"a": "b"}}}));
    let mut attempts = vec![
        (Method::GET, format!("{home}/secrets/stored"), &nothing),
        (Method::GET, format!("{home}/secrets"), &nothing),
        (Method::GET, format!("{home}/secrets?watch=true&timeoutSeconds=1"), &nothing),
        (Method::GET, format!("{home}/secrets?fieldSelector=metadata.name=stored"), &nothing),
        (Method::POST, format!("{home}/serviceaccounts/{ACCOUNT}/token?dryRun=All"), &patch),
        (Method::PATCH, scenario.kube.path_of(&operator.sample()).await?, &patch),
    ];
    for path in [
        format!("{home}/secrets/stored"),
        format!("{admission}/validatingadmissionpolicies/{name}-dry-run-only"),
        format!("{admission}/validatingadmissionpolicybindings/{name}-dry-run-only"),
        format!("{admission}/validatingwebhookconfigurations/{}", operator.configuration_name()),
        format!("{rbac}/clusterroles/{name}"),
        format!("{rbac}/clusterrolebindings/{name}"),
    ] {
        scenario.kube.get(&path).await?;
        // A dry run passes the policy, so RBAC itself has to refuse these.
        let collection = path.rsplit_once('/').context("no collection")?.0;
        attempts.push((Method::POST, format!("{collection}?dryRun=All"), &patch));
        for method in [Method::PATCH, Method::PUT, Method::DELETE] {
            attempts.push((method, format!("{path}?dryRun=All"), &patch));
        }
    }
    for client in &clients {
        for (method, path, body) in &attempts {
            is_forbidden(client, method.clone(), path, body).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_token_secret_opens_that_secret_and_no_other() -> Result<()> {
    let scenario = Scenario::new("token-access").await?;
    arrive(&scenario).await?;
    scenario.kube.apply(&secret("other")).await?;
    let mut check = late_check(&scenario);
    check["TokenSecret"] = "late-token".into();
    let gate = scenario.gate([check]);
    derived(&scenario, &gate.properties()).await?;

    let gate = gate.start()?;
    gate.reports("token-not-ready").await?;
    let metadata = json!({"name": "late-token", "annotations": {"kubernetes.io/service-account.name": "late"}});
    let token = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"});
    scenario.kube.create(&token).await?;
    gate.opens_with("proven").await?;

    let client =
        Kube::connect(scenario.kubeconfig_for(&Identity::group(&scenario.namespace))?).await?;
    for path in ["secrets/other", "secrets"] {
        let path = format!("/api/v1/namespaces/{}/{path}", scenario.namespace);
        is_forbidden(&client, Method::GET, &path, &Value::Null).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_derived_iam_policy_covers_hand_overs_and_rollbacks() -> Result<()> {
    let scenario = Scenario::new("derived-iam").await?;
    scenario.aws.set_stack_status("UPDATE_ROLLBACK_IN_PROGRESS");
    let lambda = scenario.lambda().name("eks-gate").timeout(Duration::from_secs(9)).deploy()?;
    let gate = scenario.gate([late_check(&scenario)]).with("Timeout", "9s").on(&lambda);
    derived(&scenario, &gate.properties()).await?;

    let gate = gate.update("the-id", json!({})).start()?;

    mentions(gate.opens_with("skipped").await?.summary(), &[LATE])?;
    hand_overs(&gate, 1).await.map(drop)
}
