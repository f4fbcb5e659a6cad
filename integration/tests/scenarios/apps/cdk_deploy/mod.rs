//! The real `cdk` command deploys the External Secrets example onto an imported cluster, through CDK's own kubectl
//! handler with the kubectl, Helm and AWS CLI of its layers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, ensure};
use sandbox::cluster::AuditEvent;
use sandbox::support::programs::workspace_root;
use sandbox::tooling::{CdkAccount, ChartRepository};
use sandbox::{Backend, Command, Identity, Readiness, Result, Rollout, Scenario, eventually};
use serde_json::{Value, json};

use crate::botocore;
use crate::checks::stage::WATCH;
use crate::common::mentions;
use crate::docs::commands_with;

const NAMESPACE: &str = "external-secrets";
const WEBHOOK: &str = "external-secrets-webhook";
const DEPLOYMENT: &str =
    "/apis/apps/v1/namespaces/external-secrets/deployments/external-secrets-webhook";
const STORE: &str = "/apis/external-secrets.io/v1/clustersecretstores/secrets-manager";
const SECRET: &str = "/apis/external-secrets.io/v1/namespaces/podinfo/externalsecrets/database";

#[tokio::test]
async fn external_secrets_fails_without_guard_and_is_deployed_updated_and_destroyed_with_it()
-> Result<()> {
    let scenario = Arc::new(Scenario::private("cdk-deploy", 1).await?);
    let (kube, app) = (&scenario.kube, App::new(&scenario).await?);

    let failed = app.deploy(&["ordering=none"]).output().await?;
    assert_eq!(failed.code, Some(1), "{}", failed.stderr);
    mentions(&failed.stderr, &["ClustermanifestStore", "no endpoints available for service"])?;
    assert_eq!(app.releases().await?, 0, "the rollback uninstalls the charts");

    app.deploy_with_a_late_webhook(&[], STORE).await?;
    assert_eq!(app.releases().await?, 2);
    kube.get(SECRET).await?;

    app.deploy_with_a_late_webhook(&["chartVersion=0.20.1", "refreshInterval=5m"], SECRET).await?;
    mentions(&kube.get(DEPLOYMENT).await?.to_string(), &["external-secrets:0.20.1"])?;
    assert_eq!(kube.get(SECRET).await?["spec"]["refreshInterval"], "5m");

    app.account.cdk(&["destroy", "--force", "--app", "cdk.out"]).succeed().await?;
    assert_eq!(app.releases().await?, 0);

    // The handler swallows the errors of a Delete, so only the cluster can tell that it worked.
    let audit = scenario.audit()?;
    for path in [STORE, SECRET] {
        assert!(audit.iter().any(|it| it.verb == "delete" && it.uri == path && it.code == 200));
    }

    let log = app.gate_log().await?;
    let logged = |field| BTreeSet::from_iter(log.iter().filter_map(|it| it[field].as_str()));
    assert!(logged("finding").contains("no-endpoints"), "{log:#?}");
    assert_eq!(logged("evidence"), ["proven"].into(), "{log:#?}");
    assert_eq!(logged("request_type"), ["Create", "Update", "Delete"].into(), "{log:#?}");

    // The three programs were one role to the cluster, and the gate wrote nothing.
    let role = scenario.aws.role_arn("kubectl").replace(":iam:", ":sts:");
    let role = role.replace(":role/", ":assumed-role/");
    let callers = BTreeSet::from_iter(audit.iter().map(|it| {
        let program = it.user_agent.split('/').next().unwrap_or_default();
        (program, it.user.rsplit_once('/').unwrap_or_default().0)
    }));
    assert_eq!(callers, ["Helm", "eks-gate", "kubectl"].map(|it| (it, role.as_str())).into());
    let writes = audit.iter().filter(|it| is_the_gates(it) && it.is_write());
    assert_eq!(BTreeSet::from_iter(writes.map(|it| it.is_dry_run())), [true].into());

    assert_eq!(app.account.outside_hosts(), ["sts.us-east-1.amazonaws.com:443".to_owned()].into());
    Ok(())
}

#[tokio::test]
async fn guard_covers_a_later_stack_and_is_removed_as_the_manual_says() -> Result<()> {
    let scenario = Arc::new(Scenario::private("cdk-stacks", 1).await?);
    let app = App::new(&scenario).await?;
    app.deploy_with_a_late_webhook(&["stacks=two"], STORE).await?;
    let store = scenario.kube.get(STORE).await?;
    assert!(app.has_gates("Shop").await?);

    let unguarded = ["stacks=two", "ordering=none"];
    let refused = app.deploy(&unguarded).output().await?;
    mentions(&refused.stderr, &["Cannot delete export Platform:", "in use by Shop"])?;

    let start = Instant::now();
    for command in commands_with("cdk.md", "--exclusively")?.split("&&") {
        let arguments = Vec::from_iter(command.split_whitespace().skip(1));
        app.cdk(&arguments, &unguarded).succeed().await?;
    }
    assert!(!app.has_gates("Shop").await? && !app.has_gates("Platform").await?);
    assert_eq!((app.releases().await?, scenario.kube.get(STORE).await?), (1, store));
    assert!(!scenario.audit_since(start)?.iter().any(|it| it.is_write() && !it.is_dry_run()));
    Ok(())
}

/// The example, and what it takes as given.
struct App<'a> {
    scenario: &'a Scenario,
    account: CdkAccount,
    /// The webhook's Pod, which is not ready until the test says so.
    webhook: Backend,
    context: Vec<String>,
    _charts: ChartRepository,
}

impl<'a> App<'a> {
    async fn new(scenario: &'a Arc<Scenario>) -> Result<Self> {
        let (aws, account) = (&scenario.aws, CdkAccount::start(scenario).await?);
        let statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": aws.arn("iam", "root")}});
        let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
        let role = json!({"RoleName": "kubectl", "AssumeRolePolicyDocument": trust});
        let role = call(scenario, &account, "iam", "create_role", role).await?;
        let role = role["Role"]["Arn"].as_str().context("no role")?;
        aws.grant(role, Identity::Admin);

        let issuer = json!({"Url": aws.cluster()["identity"]["oidc"]["issuer"], "ClientIDList": ["sts.amazonaws.com"]});
        let oidc =
            call(scenario, &account, "iam", "create_open_id_connect_provider", issuer).await?;
        let oidc = oidc["OpenIDConnectProviderArn"].as_str().context("no provider")?;

        scenario.add_namespace(NAMESPACE).await?;
        let webhook = Backend::start(scenario, NAMESPACE, WEBHOOK, &[("webhook", 9443)]).await?;
        webhook.set_readiness(Readiness::NotReady).await?;
        let charts = [
            ("external-secrets", "0.19.2", include_str!("external-secrets.yaml")),
            ("external-secrets", "0.20.1", include_str!("external-secrets.yaml")),
            ("podinfo", "6.9.0", include_str!("podinfo.yaml")),
        ];
        let charts =
            ChartRepository::start(&charts, &json!({"caBundle": webhook.ca.bundle()})).await?;

        let context = vec![
            format!("clusterName={}", aws.cluster_name()),
            format!("kubectlRoleArn={role}"),
            format!("oidcProviderArn={oidc}"),
            format!("repository={}", charts.url()),
        ];
        Ok(Self { scenario, account, webhook, context, _charts: charts })
    }

    fn deploy(&self, context: &[&str]) -> Command {
        self.cdk(&["deploy", "--all", "--require-approval", "never"], context)
    }

    fn cdk(&self, arguments: &[&str], context: &[&str]) -> Command {
        let app = workspace_root().join("cdk/build/test/deployed-app.js");
        let context = self.context.iter().map(String::as_str).chain(context.iter().copied());
        self.account
            .cdk(arguments)
            .args(["--app", &format!("node '{}'", app.display())])
            .args(context.flat_map(|setting| ["--context", setting]))
    }

    /// The object at `held` must not change while the webhook is down, and the deployment must succeed once it is up.
    async fn deploy_with_a_late_webhook(&self, context: &[&str], held: &str) -> Result<()> {
        let (kube, start) = (&self.scenario.kube, Instant::now());
        self.webhook.set_readiness(Readiness::NotReady).await?;
        self.webhook.disconnect();
        let before = kube.get(held).await.ok();

        let mut cdk = self.deploy(context).start()?;
        eventually("a gate to look at the webhook", || {
            let has_ended = !cdk.is_running();
            async move {
                let looks = |it: &AuditEvent| is_the_gates(it) && it.resource == "endpointslices";
                ensure!(has_ended || self.scenario.audit_since(start)?.iter().any(looks));
                Ok(())
            }
        })
        .await
        .with_context(|| cdk.stderr.text())?;
        tokio::time::sleep(2 * WATCH).await;
        ensure!(cdk.is_running(), "{}", cdk.stderr.text());
        assert_eq!(kube.get(held).await.ok(), before);

        self.webhook.set_readiness(Readiness::Ready).await?;
        kube.set_rollout(&kube.get(DEPLOYMENT).await?, Rollout::Finished).await?;
        let output = cdk.finish().await?;
        ensure!(output.code == Some(0), "{}", output.stderr);
        Ok(())
    }

    /// The records that the gate's function has logged.
    async fn gate_log(&self) -> Result<Vec<Value>> {
        let logs =
            |operation, fields| call(self.scenario, &self.account, "logs", operation, fields);
        let groups = logs("describe_log_groups", json!({})).await?;
        let mut names = list(&groups["logGroups"]).filter_map(|it| it["logGroupName"].as_str());
        let name = names.find(|it| it.contains("EksGate")).context("the gate has no log group")?;
        let log = logs("filter_log_events", json!({"logGroupName": name})).await?;
        let lines = list(&log["events"]).filter_map(|it| it["message"].as_str());
        Ok(lines.filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    async fn has_gates(&self, stack: &str) -> Result<bool> {
        let (operation, stack) = ("describe_stack_resources", json!({"StackName": stack}));
        let answer = call(self.scenario, &self.account, "cloudformation", operation, stack).await?;
        Ok(list(&answer["StackResources"]).any(|it| it["ResourceType"] == "Custom::EksGate"))
    }

    /// How many revisions of releases Helm has on record.
    async fn releases(&self) -> Result<usize> {
        let path = "/api/v1/secrets?labelSelector=owner%3Dhelm";
        Ok(list(&self.scenario.kube.get(path).await?["items"]).count())
    }
}

fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn is_the_gates(request: &AuditEvent) -> bool {
    request.user_agent.starts_with("eks-gate")
}

async fn call(
    scenario: &Scenario,
    account: &CdkAccount,
    service: &str,
    operation: &str,
    parameters: Value,
) -> Result<Value> {
    let command = account.sign_in(botocore::call(scenario, service, operation, parameters)?);
    let answer = command.succeed().await?.json()?;
    ensure!(answer["Error"].is_null(), "{operation}: {answer}");
    Ok(answer)
}
