//! The `PodIdentity` check.

use anyhow::ensure;
use sandbox::cluster::pod;
use sandbox::{Agent, Result, Scenario, eventually};
use serde_json::json;

use crate::races::IdentityFault::{self, *};
use crate::races::{
    ACCOUNT, admin, associate, each, explains, identity_left_broken, identity_race, only_dry_runs,
    pod_identity_check, pods_are_injected,
};

each!(waits_until_healed, |fault| identity_race(fault, admin), {
    wrong_role: WrongRole,
    agent_not_installed: AgentNotInstalled,
});

async fn left_broken((fault, cause, fix): (IdentityFault, &str, &str)) -> Result<()> {
    let reply = identity_left_broken(fault, admin).await?;
    assert_eq!(reply.status, "FAILED", "{}", reply.body);
    assert!(reply.reason.starts_with("PodIdentity "), "{}", reply.reason);
    explains(&reply.reason, fault.finding(), &["external-dns not ready after", cause, fix])
}

each!(names_the_cause_and_the_fix, left_broken, {
    no_association: (NoAssociation, "association", "create"),
    wrong_role: (WrongRole, "role/previous", "role/external-dns"),
    not_propagated: (NotPropagated, "credentials", "webhook"),
    half_propagated: (HalfPropagated, " probes", "webhook"),
    irsa_instead: (IrsaInstead, "IRSA", "association"),
    agent_not_installed: (AgentNotInstalled, "eks-pod-identity-agent", "add-on"),
});

async fn healthy(scenario: Scenario) -> Result<Scenario> {
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    Ok(scenario)
}

async fn opens_with_proof(scenario: &Scenario) -> Result<()> {
    scenario
        .gate([pod_identity_check(scenario)])
        .with("Timeout", "2m")
        .start()?
        .opens_with("proven")
        .await?;
    only_dry_runs(scenario)
}

/// Waits until every replica refuses `pod` with these words, so that the gate's probe meets the same policy.
async fn refuses(scenario: &Scenario, pod: &serde_json::Value, words: &str) -> Result<()> {
    for replica in &scenario.replicas {
        eventually(words, || async {
            let outcome = replica.dry_run(pod).await;
            ensure!(
                outcome.as_ref().is_err_and(|error| error.to_string().contains(words)),
                "{outcome:?}"
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_healthy_account_is_held_for_five_seconds_by_default() -> Result<()> {
    let scenario = healthy(Scenario::new("default-hold").await?).await?;

    let gate = scenario.gate([pod_identity_check(&scenario)]).start()?;

    assert!((gate.opens_with("proven").await?.received - gate.started).as_secs() >= 5);
    pods_are_injected(&scenario).await
}

#[tokio::test]
async fn auto_mode_needs_no_agent() -> Result<()> {
    let scenario = healthy(Scenario::exclusive("auto-mode").await?).await?;
    scenario.set_agent(Agent::NotInstalled).await?;
    scenario.aws.edit_cluster(|cluster| cluster["computeConfig"] = json!({"enabled": true}));
    opens_with_proof(&scenario).await
}

#[tokio::test]
async fn the_probe_passes_restricted_pod_security() -> Result<()> {
    let scenario = healthy(Scenario::new("restricted").await?).await?;
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    scenario.kube.patch(&format!("/api/v1/namespaces/{}", scenario.namespace), &restricted).await?;
    let mut careless = pod("careless", ACCOUNT);
    careless["spec"]["securityContext"] = json!({});
    refuses(&scenario, &careless, "violates PodSecurity").await?;

    opens_with_proof(&scenario).await
}

#[tokio::test]
async fn the_probe_passes_a_quota() -> Result<()> {
    let scenario = healthy(Scenario::new("quota").await?).await?;
    let hard = json!({"requests.cpu": "1", "requests.memory": "1Gi", "limits.cpu": "1", "limits.memory": "1Gi"});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}});
    scenario.kube.apply(&quota).await?;
    refuses(&scenario, &pod("unbounded", ACCOUNT), "must specify limits.cpu").await?;

    opens_with_proof(&scenario).await
}

#[tokio::test]
async fn an_association_on_the_second_page_is_found() -> Result<()> {
    let scenario = Scenario::new("second-page").await?;
    scenario.aws.set_page_size(1);
    scenario.associate("another", &scenario.aws.role_arn("another"));
    let scenario = healthy(scenario).await?;

    opens_with_proof(&scenario).await?;

    let lists = scenario.aws.calls_to("eks:ListPodIdentityAssociations");
    assert!(lists.iter().any(|call| call.uri.contains("nextToken")), "{lists:#?}");
    Ok(())
}
