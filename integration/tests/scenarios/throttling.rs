//! EKS or the API servers take only so many requests, and the cluster is sound.

use anyhow::ensure;
use futures::future::join_all;
use sandbox::{ApiError, Identity, Kube, Result, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};

use crate::common::start_confined;

#[tokio::test]
async fn thirty_identities_are_proven_within_the_rate_limit_of_eks() -> Result<()> {
    let scenario = Scenario::new("eks-limit").await?;
    let accounts: Vec<_> = (0..30).map(|index| format!("app-{index}")).collect();
    let associate = |account: &String| scenario.associate(account, &scenario.aws.role_arn(account));
    for account in &accounts {
        scenario.service_account(account, None).await?;
    }
    accounts[1..].iter().for_each(associate);
    let check = |account| json!({"Type": "PodIdentity", "Namespace": scenario.namespace, "ServiceAccount": account});
    scenario.aws.limit_eks(10);

    let gate = scenario.gate(accounts.iter().map(check)).with("Timeout", "90s");
    let gate = start_confined(&scenario, gate).await?;
    gate.waits_with("no-association").await?;

    associate(&accounts[0]);
    gate.opens_with("proven").await?;
    let calls = scenario.aws.calls();
    let throttled = calls.iter().filter(|call| call.status == Some(429)).count();
    ensure!(2 * throttled < calls.len(), "{throttled} of {} calls were throttled", calls.len());
    Ok(())
}

/// Gives the gate's group five seats on each API server, and no queue. Returns once each rejects a burst of `object`.
async fn limit_to_five_seats(scenario: &Scenario, object: &Value) -> Result<()> {
    let name = &scenario.namespace;
    // Two shares of 247, of 600 seats.
    let flow_control = format!(
        "apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {{name: {name}}}
spec:
  type: Limited
  limited: {{nominalConcurrencyShares: 2, borrowingLimitPercent: 0, limitResponse: {{type: Reject}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{name: {name}}}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {{name: {name}}}
  rules:
  - subjects: [{{kind: Group, group: {{name: {name}}}}}]
    resourceRules: [{{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true}}]
    nonResourceRules: [{{verbs: ['*'], nonResourceURLs: ['*']}}]"
    );
    scenario.kube.apply_yaml(&flow_control).await?;

    let path = format!("{}?dryRun=All", scenario.kube.collection_of(object).await?);
    for port in scenario.sandbox.cluster.ports() {
        let mut config = scenario.kubeconfig_for(&Identity::group(name))?;
        config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{port}").into();
        let client = Kube::connect(config).await?;
        eventually("the API server to reject a burst", || async {
            let answers = join_all((0..30).map(|_| client.post(&path, object))).await;
            let mut refusals = answers.iter().filter_map(|it| it.as_ref().err()?.downcast_ref());
            ensure!(refusals.any(|it: &ApiError| it.code == 429), "it took them all");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_priority_level_that_rejects_says_nothing_of_the_webhook() -> Result<()> {
    let scenario = Scenario::new("five-seats").await?;
    let operator = scenario.operator("widgets").install().await?;
    let gate = || scenario.gate([operator.webhook_check()]).with("Timeout", "60s");
    scenario.grant_printed_access(&gate().properties()).await?;
    limit_to_five_seats(&scenario, &operator.sample()).await?;

    let sound = gate().start()?;
    sound.opens_with("proven").await?;
    ensure!(!sound.log().contains("some API servers"), "{}", sound.log());

    operator.break_with(WebhookFault::NotListening).await?;
    let broken = gate().start()?;
    broken.waits_with("connection-refused").await?;
    operator.heal().await?;
    broken.opens_with("proven").await.map(drop)
}
