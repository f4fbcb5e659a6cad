//! The sandbox itself: each staged fault is real to a real API server.

use sandbox::cluster::{pod, pod_env};
use sandbox::operator::MUTATED;
use sandbox::{Answer, Identity, Irsa, Result, Scenario, WebhookFault, eventually};

#[tokio::test]
async fn each_webhook_fault_shows_its_symptom_until_healed() -> Result<()> {
    let scenario = &Scenario::new("symptoms").await?;
    let stories = WebhookFault::ALL.map(|fault| async move {
        let operator =
            scenario.operator(&format!("{fault:?}").to_lowercase()).install_broken(fault).await?;

        if matches!(fault, WebhookFault::RolloutUnfinished) {
            operator.apply_on_every_replica().await?;
        } else {
            let symptom = fault.symptom().unwrap_or("admitted without the webhook");
            // The first call may meet a connection that the fault is still cutting.
            eventually(symptom, || async {
                let error = operator.apply_on_every_replica().await.expect_err(symptom);
                crate::common::mentions(&error.to_string(), &[symptom])
            })
            .await?;
        }

        operator.heal().await?;
        eventually("the apply to succeed", || operator.apply_on_every_replica()).await
    });
    futures::future::try_join_all(stories).await.map(drop)
}

#[tokio::test]
async fn an_operator_mutates_denies_and_serves_an_aggregated_api() -> Result<()> {
    let scenario = Scenario::new("answers").await?;
    let operator = scenario.operator("widgets").mutating().api_service().install().await?;

    let admitted = scenario.kube.dry_run(&operator.sample()).await?;
    assert_eq!(admitted["metadata"]["annotations"][MUTATED], "true");

    operator.backend.server.answer(Answer::deny("too small"));
    let denial = scenario.kube.dry_run(&operator.sample()).await.unwrap_err().to_string();
    assert!(denial.contains("denied the request: too small"), "{denial}");

    let readings =
        scenario.kube.get(&format!("/apis/metrics.{}/v1/readings", operator.group())).await?;
    assert_eq!(readings["kind"], "ReadingList");
    Ok(())
}

#[tokio::test]
async fn each_identity_webhook_has_its_own_cache() -> Result<()> {
    let scenario = Scenario::new("caches").await?;
    let (namespace, webhook) = (&scenario.namespace, &scenario.identity_webhook);
    scenario.service_account("app", Some("new-role")).await?;

    webhook.replica(1).set_irsa(namespace, "app", Irsa::Stale("old-role".into()));
    let pods = scenario.pods_on_every_replica("app").await?;
    assert_eq!(pod_env(&pods[0], "AWS_ROLE_ARN"), Some("new-role"));
    assert_eq!(pod_env(&pods[1], "AWS_ROLE_ARN"), Some("old-role"));

    webhook.replica(0).learn(namespace, "app");
    let pods = scenario.pods_on_every_replica("app").await?;
    assert!(pod_env(&pods[0], "AWS_CONTAINER_CREDENTIALS_FULL_URI").is_some());
    assert_eq!(pod_env(&pods[0], "AWS_ROLE_ARN"), None);
    assert_eq!(pod_env(&pods[1], "AWS_CONTAINER_CREDENTIALS_FULL_URI"), None);
    Ok(())
}

#[tokio::test]
async fn the_api_servers_have_distinct_start_times() -> Result<()> {
    let scenario = Scenario::new("start-times").await?;
    let mut times = std::collections::BTreeSet::new();
    for replica in &scenario.replicas {
        let page = replica.get("/metrics/slis").await?;
        times.extend(
            page.as_str()
                .unwrap()
                .lines()
                .filter(|it| it.starts_with("process_start_time"))
                .map(String::from),
        );
    }
    assert_eq!(times.len(), 2, "{times:?}");
    Ok(())
}

#[tokio::test]
async fn rbac_is_real_and_requests_are_audited() -> Result<()> {
    let scenario = Scenario::new("rbac").await?;
    scenario
        .kubectl(&["create", "-f", "-"])?
        .stdin(pod("app", "default").to_string())
        .succeed()
        .await?;

    let nobody =
        sandbox::Kube::connect(scenario.kubeconfig_for(&Identity::group("nobody"))?).await?;
    let refusal = nobody.dry_run(&pod("app", "default")).await.unwrap_err().to_string();
    assert!(refusal.contains("forbidden"), "{refusal}");

    let write = eventually("the audit event", || async {
        scenario
            .audit()?
            .into_iter()
            .find(|event| event.is_write())
            .ok_or(anyhow::anyhow!("no write"))
    })
    .await?;
    assert_eq!((write.resource.as_str(), write.code, write.is_dry_run()), ("pods", 403, true));
    Ok(())
}
