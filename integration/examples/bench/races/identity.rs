//! Races between a Pod and its AWS identity.

use anyhow::Result;
use sandbox::cluster::{pod, workload};
use sandbox::{Irsa, Scenario};
use serde_json::{Value, json};

use super::{Contest, Outcomes};
use crate::peers::Peers;

pub const ACCOUNT: &str = "external-dns";
const AGENT: &str = "eks-pod-identity-agent";

/// A `PodIdentity` or `Irsa` check of [`ACCOUNT`].
pub fn identity_check(scenario: &Scenario, kind: &str) -> Value {
    let role = scenario.aws.role_arn(ACCOUNT);
    json!({"Type": kind, "Namespace": scenario.namespace, "ServiceAccount": ACCOUNT, "RoleArn": role})
}

pub async fn no_association(contest: &Contest<'_>) -> Result<Outcomes> {
    let scenario = contest.scenario;
    scenario.service_account(ACCOUNT, None).await?;
    let heal = async || {
        scenario.associate(ACCOUNT, &scenario.aws.role_arn(ACCOUNT));
        Ok(())
    };
    contest.run(identity_check(scenario, "PodIdentity"), of_agent(), heal).await
}

/// The association exists, and only `informed` of the API servers' webhooks know it.
pub async fn not_heard_of(contest: &Contest<'_>, informed: usize, irsa: bool) -> Result<Outcomes> {
    let scenario @ Scenario { namespace, identity_webhook, aws, .. } = contest.scenario;
    let role = aws.role_arn(ACCOUNT);
    scenario.service_account(ACCOUNT, irsa.then_some(&role)).await?;
    aws.associate(namespace, ACCOUNT, &role);
    (0..informed).for_each(|replica| identity_webhook.replica(replica).learn(namespace, ACCOUNT));
    let heal = async || {
        identity_webhook.learn(namespace, ACCOUNT);
        Ok(())
    };
    contest.run(identity_check(scenario, "PodIdentity"), of_agent(), heal).await
}

pub async fn no_agent(contest: &Contest<'_>) -> Result<Outcomes> {
    let scenario = contest.scenario;
    scenario.service_account(ACCOUNT, None).await?;
    scenario.associate(ACCOUNT, &scenario.aws.role_arn(ACCOUNT));
    // Three nodes, because Helm 3 rightly lets one Pod be unavailable.
    let set_ready = async |ready: u8| {
        let status = json!({
            "desiredNumberScheduled": 3, "currentNumberScheduled": 3, "updatedNumberScheduled": 3,
            "numberReady": ready, "numberAvailable": ready, "numberUnavailable": 3 - ready,
        });
        scenario.kube.set_status(&agent(), status).await
    };
    set_ready(0).await?;
    contest.run(identity_check(scenario, "PodIdentity"), of_agent(), || set_ready(3)).await
}

pub async fn stale_irsa(contest: &Contest<'_>) -> Result<Outcomes> {
    let scenario @ Scenario { namespace, identity_webhook, aws, .. } = contest.scenario;
    let role = aws.role_arn(ACCOUNT);
    scenario.service_account(ACCOUNT, Some(&role)).await?;
    identity_webhook.set_irsa(namespace, ACCOUNT, Irsa::Stale(aws.role_arn("previous")));

    let account = format!("serviceaccount/{ACCOUNT}");
    let annotation = r"{.metadata.annotations.eks\.amazonaws\.com/role-arn}";
    let metadata = json!({"name": ACCOUNT, "annotations": {"eks.amazonaws.com/role-arn": role}});
    let peers = Peers {
        next: Some(pod("app", ACCOUNT)),
        wait: vec![format!("--for=jsonpath={annotation}={role} {account}")],
        chart: vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})],
        poll: Some((account, annotation)),
        ..Peers::default()
    };
    let heal = async || {
        identity_webhook.set_irsa(namespace, ACCOUNT, Irsa::Current);
        Ok(())
    };
    contest.run(identity_check(scenario, "Irsa"), peers, heal).await
}

/// The agent is the one part of Pod Identity that has a status in the cluster.
fn of_agent() -> Peers {
    let name = format!("--namespace=kube-system daemonset/{AGENT}");
    Peers {
        next: Some(pod("app", ACCOUNT)),
        wait: vec![format!("--for=jsonpath={{.status.numberAvailable}} {name}")],
        rollout: Some(name.clone()),
        chart: vec![agent()],
        uninstall: false,
        poll: Some((name, "{.status.numberAvailable}")),
    }
}

fn agent() -> Value {
    let mut daemon_set = workload("DaemonSet", AGENT);
    daemon_set["metadata"]["namespace"] = "kube-system".into();
    daemon_set
}
