//! Someone else's webhook dislikes the Pod of an identity check, or of a manifest's template.

use sandbox::cluster::pod;
use sandbox::operator::{CRASH, patched};
use sandbox::{Answer, Link, Operator, Result, Scenario};
use serde_json::json;

use super::answers::{adds_team, needs};
use crate::checks::stage::*;
use crate::common::{side_by_side, start_by_default};
use crate::races::{ACCOUNT, associate, each, pod_identity_check};

async fn pod_webhook(scenario: &Scenario, answer: Answer) -> Result<Operator<'_>> {
    let webhook = scenario.operator("policy").mutating().rules(rules("CREATE", "", &["pods"]));
    let webhook = webhook.sample(pod("app", "default")).install().await?;
    webhook.backend.server.answer(answer);
    Ok(webhook)
}

async fn an_identity_check_gets_its_pod_past(answer: Answer) -> Result<()> {
    let scenario = Scenario::new("disliked-pod").await?;
    scenario.service_account(ACCOUNT, None).await?;
    // It was injected for another account, which must not pass for this one's.
    scenario.service_account("other", None).await?;
    scenario.associate("other", &scenario.aws.role_arn("other"));
    let real = json!({"metadata": {"annotations": {"a": "b"}, "labels": {"cost-centre": "7"}}});
    scenario.kube.create(&with(pod("real", "other"), real)).await?;
    let _webhook = pod_webhook(&scenario, answer).await?;
    associate(&scenario);
    scenario.identity_webhook.forget(&scenario.namespace, ACCOUNT);

    let gate = start_by_default(&scenario, [pod_identity_check(&scenario)]).await?;
    gate.waits_with("not-injected").await?;
    scenario.identity_webhook.learn(&scenario.namespace, ACCOUNT);
    gate.opens_with("proven").await.map(drop)
}

each!(pod_identity, an_identity_check_gets_its_pod_past, {
    a_patch_that_needs_annotations: adds_team(),
    a_patch_that_needs_a_volume: Answer::with(|call| {
        let volume = call.request["object"]["spec"]["volumes"].as_array().into_iter().flatten().find(|it| it["emptyDir"].is_object());
        let mount = json!({"name": volume.map_or(&json!("none"), |it| &it["name"]), "mountPath": "/cache"});
        patched(json!([{"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": mount}]))
    }),
    a_crash_without_ports: needs("/spec/containers/0/ports", CRASH),
    an_error_for_all_but_real_pods: needs("/metadata/labels/cost-centre", json!(500)),
});

#[tokio::test]
async fn an_identity_check_whose_every_pod_is_disliked_passes_as_observed() -> Result<()> {
    let scenario = Scenario::new("no-pod-passes").await?;
    let role = scenario.aws.role_arn("dns");
    scenario.service_account(ACCOUNT, Some(&role)).await?;
    let missing = json!([{"op": "add", "path": "/spec/affinity/nodeAffinity", "value": {}}]);
    let webhook = pod_webhook(&scenario, Answer::with(move |_| patched(missing.clone()))).await?;

    let check = json!({"Type": "Irsa", "Namespace": scenario.namespace, "ServiceAccount": ACCOUNT});
    let heal = async || {
        webhook.backend.server.answer(Answer::Allow);
        Ok(())
    };
    observed_until(&scenario, check, "probe-blocked", heal).await.map(drop)
}

#[tokio::test]
async fn a_templates_pod_that_is_disliked_does_not_hold_its_manifest() -> Result<()> {
    side_by_side([None, Some("metadata.annotations.team == 'shop'")], async |expect| {
        let scenario = Scenario::new("disliked-template").await?;
        let webhook = pod_webhook(&scenario, adds_team()).await?;
        webhook.backend.set_link(Link::Refused);
        let check = manifest_check(&scenario, &[workload_with("Deployment", "web", json!({}))]);

        let gate = start_by_default(&scenario, [with(check, json!({"Expect": expect}))]).await?;
        gate.waits_with("connection-refused").await?;
        webhook.backend.set_link(Link::Open);
        gate.opens_with("proven").await.map(drop)
    })
    .await
}
