//! When a gate stays shut, its Reason leads with the real cause. Real controllers write every status here.

use anyhow::ensure;
use sandbox::cluster::{CRASHING_IMAGE, MISSING_IMAGE, UNREADY_IMAGE, pod};
use sandbox::{Agent, Answer, Result, Scenario, eventually};
use serde_json::{Value, json};

use crate::checks::stage::*;
use crate::common::{mentions, side_by_side};
use crate::races::{ACCOUNT, associate, each, pod_identity_check};

const KINDS: [&str; 6] =
    ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"];

/// Not every kind can be changed in place.
async fn replace(scenario: &Scenario, old: &Value, new: &Value) -> Result<Value> {
    let path = scenario.kube.path_of(old).await?;
    scenario.kube.delete_path(&format!("{path}?propagationPolicy=Background")).await?;
    scenario.kube.create(new).await
}

/// The workload's Pods have `change` until it is replaced by a sound one.
async fn is_explained(
    scenario: &Scenario,
    kind: &str,
    change: Value,
    expected: (&str, &[&str]),
) -> Result<()> {
    let stuck = scenario.kube.create(&workload_with(kind, "web", change)).await?;
    let sound = workload_with(kind, "web", json!({}));
    let heal = || replace(scenario, &stuck, &sound);
    let reason =
        explained_until(scenario, resource_check(scenario, &stuck), expected, heal).await?;
    ensure!(!reason.contains("Let the rollout finish"), "{reason}");
    Ok(())
}

async fn label_namespace(scenario: &Scenario, labels: Value) -> Result<Value> {
    let path = format!("/api/v1/namespaces/{}", scenario.namespace);
    scenario.kube.patch(&path, &json!({"metadata": {"labels": labels}})).await
}

async fn refuses(scenario: &Scenario, pod: &Value) -> Result<()> {
    eventually("a Pod to be refused", || async {
        ensure!(scenario.kube.dry_run(pod).await.is_err(), "it was admitted");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_quota_refuses_the_pods_of_any_workload() -> Result<()> {
    side_by_side(KINDS, async |kind| {
        let scenario = Scenario::with_workloads("quota").await?;
        let quota = with(core("ResourceQuota", "budget"), json!({"spec": {"hard": {"pods": "0"}}}));
        scenario.kube.create(&quota).await?;
        eventually("the quota", || async {
            ensure!(!scenario.kube.read(&quota).await?["status"]["used"].is_null(), "no status");
            Ok(())
        })
        .await?;
        let stuck = scenario.kube.create(&workload_with(kind, "web", json!({}))).await?;
        let words = ["exceeded quota: budget", "Raise that ResourceQuota"];
        let heal = async || {
            scenario.kube.delete(&quota).await?;
            // Its controller has backed off by now.
            replace(&scenario, &stuck, &workload_with(kind, "web", json!({}))).await
        };
        explained_until(
            &scenario,
            resource_check(&scenario, &stuck),
            ("pods-refused", &words),
            heal,
        )
        .await
        .map(drop)
    })
    .await
}

#[tokio::test]
async fn pod_security_refuses_them() -> Result<()> {
    let scenario = Scenario::with_workloads("pod-security").await?;
    label_namespace(&scenario, json!({"pod-security.kubernetes.io/enforce": "baseline"})).await?;
    let change = json!({"hostNetwork": true});
    refuses(&scenario, &with(pod("canary", "default"), json!({"spec": change}))).await?;
    is_explained(
        &scenario,
        "Deployment",
        change,
        ("pods-refused", &["violates PodSecurity", "securityContext"]),
    )
    .await
}

#[tokio::test]
async fn a_webhook_refuses_them() -> Result<()> {
    let scenario = Scenario::with_workloads("denied-pods").await?;
    let unsigned =
        Answer::with(|call| match call.request["object"]["spec"]["hostNetwork"].is_null() {
            true => json!({"allowed": true}),
            false => Answer::deny("the host network is closed").response(call),
        });
    let policy = scenario.operator("policy").rules(rules("CREATE", "", &["pods"]));
    let policy = policy.answer(unsigned).unregistered().install().await?;
    // The Service's own Pod would get an endpoint that leads nowhere.
    scenario.kube.delete(&policy.deployment()).await?;
    scenario.kube.apply(&with(policy.service(), json!({"spec": {"selector": null}}))).await?;
    policy.register().await?;
    let change = json!({"hostNetwork": true});
    eventually("the denial", || async {
        let refusal = scenario
            .kube
            .dry_run(&with(pod("canary", "default"), json!({"spec": change})))
            .await
            .err();
        mentions(&format!("{refusal:?}"), &["the host network is closed"])
    })
    .await?;
    is_explained(
        &scenario,
        "StatefulSet",
        change,
        ("pods-refused", &["the host network is closed"]),
    )
    .await
}

#[tokio::test]
async fn enforcement_refuses_them() -> Result<()> {
    let scenario = Scenario::with_workloads("enforced").await?;
    scenario.service_account(ACCOUNT, None).await?;
    let enforce =
        scenario.cli(&["enforce", "-n", &scenario.namespace, "--service-account", ACCOUNT])?;
    scenario.kube.apply_yaml(&enforce.succeed().await?.stdout).await?;
    eventually("the policy to be loaded", || async {
        ensure!(scenario.pods_on_every_replica(ACCOUNT).await.is_err(), "a Pod was admitted");
        Ok(())
    })
    .await?;
    let words = ["EKS did not inject Pod Identity", "association"];
    is_explained(
        &scenario,
        "Deployment",
        json!({"serviceAccountName": ACCOUNT}),
        ("pods-refused", &words),
    )
    .await
}

#[tokio::test]
async fn the_image_of_any_workload_cannot_be_pulled() -> Result<()> {
    side_by_side(KINDS, async |kind| {
        let scenario = Scenario::with_workloads("no-image").await?;
        let words = ["ImagePullBackOff", "container app", MISSING_IMAGE];
        is_explained(&scenario, kind, image(MISSING_IMAGE), ("image-pull", &words)).await
    })
    .await
}

async fn a_pod_is_stuck((change, finding, words): (Value, &str, &[&str])) -> Result<()> {
    let scenario = Scenario::with_workloads("stuck-pod").await?;
    is_explained(&scenario, "Deployment", change, (finding, words)).await
}

each!(a_pod, a_pod_is_stuck, {
    crashes: (image(CRASHING_IMAGE), "crash-loop", &["CrashLoopBackOff", "container app", "exit code 3"][..]),
    fails_its_probe: (image(UNREADY_IMAGE), "rollout-unfinished", &["Unhealthy: Readiness probe failed"][..]),
    fits_no_node: (json!({"nodeSelector": {"disk": "ssd"}}), "unschedulable", &["0/1 nodes are available", "node affinity/selector"][..]),
    lacks_its_claim: (
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
        "unschedulable",
        &["persistentvolumeclaim \"data\" not found", "StorageClass"][..],
    ),
});

#[tokio::test]
async fn every_test_and_every_check_of_one_workload_gives_the_same_cause() -> Result<()> {
    let changes = [
        json!({"Condition": "Available"}),
        json!({"JsonPath": "{.status.readyReplicas}", "Value": "1"}),
        json!({"ApiVersion": "v1", "Kind": "Pod", "Name": null, "Selector": "app=web"}),
        json!({"Type": "Operator", "ApiVersion": null, "Kind": null, "Name": null}),
    ];
    side_by_side(changes, async |change| {
        let scenario = Scenario::with_workloads("any-test").await?;
        let stuck =
            scenario.kube.apply(&workload_with("Deployment", "web", image(CRASHING_IMAGE))).await?;
        let gate = scenario.gate([with(resource_check(&scenario, &stuck), change)]);
        let gate = crate::common::start_confined(&scenario, gate).await?;
        mentions(
            &held_by(&gate, "crash-loop").await?.to_string(),
            &["CrashLoopBackOff", "container app"],
        )?;
        scenario.kube.apply(&workload_with("Deployment", "web", json!({}))).await?;
        gate.opens().await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_failed_job_says_how_its_container_ended() -> Result<()> {
    let scenario = Scenario::with_workloads("failed-job").await?;
    let job = with(
        workload_with("Job", "migrate", image(CRASHING_IMAGE)),
        json!({"spec": {"backoffLimit": 0}}),
    );
    scenario.kube.create(&job).await?;
    let gate =
        crate::common::start_confined(&scenario, scenario.gate([resource_check(&scenario, &job)]))
            .await?;
    mentions(
        &gate.fails_with("job-failed").await?.reason,
        &["container app (exit code 3", "BackoffLimitExceeded"],
    )
}

#[tokio::test]
async fn the_agents_image_cannot_be_pulled() -> Result<()> {
    let scenario = Scenario::exclusive("agent-image").await?;
    scenario.service_account(ACCOUNT, None).await?;
    associate(&scenario);
    scenario.set_agent(Agent::NotReady).await?;
    let expected = ("no-agent", &["ImagePullBackOff", "registry"][..]);
    explained_until(&scenario, pod_identity_check(&scenario), expected, || {
        scenario.set_agent(Agent::Ready)
    })
    .await
    .map(drop)
}

#[tokio::test]
async fn a_finalizer_holds_a_namespace() -> Result<()> {
    let scenario = Scenario::new("stuck-namespace").await?;
    let name = format!("{}-leaving", scenario.namespace);
    scenario.add_namespace(&name).await?;
    let held = json!({"metadata": {"namespace": name, "finalizers": ["example.com/clean-up"]}});
    let (kube, namespace) = (&scenario.kube, core("Namespace", &name));
    let path =
        kube.path_of(&kube.create(&with(core("ConfigMap", "settings"), held)).await?).await?;
    kube.delete(&namespace).await?;
    eventually("the namespace's controller", || async {
        mentions(&kube.read(&namespace).await?["status"].to_string(), &["example.com/clean-up"])
    })
    .await?;

    let check = with(resource_check(&scenario, &namespace), json!({"Absent": true}));
    let words = ["example.com/clean-up in 1 resource", "configmaps. has 1 resource"];
    let heal = async || kube.patch(&path, &json!({"metadata": {"finalizers": null}})).await;
    explained_until(&scenario, check, ("still-present", &words), heal).await.map(drop)
}

#[tokio::test]
async fn a_load_balancer_gets_no_address() -> Result<()> {
    let service = with(
        core("Service", "web"),
        json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
    );
    let ingress = json!({"apiVersion": "networking.k8s.io/v1", "spec": {"rules": [{"host": "shop.example"}]}});
    let by_path = json!({"JsonPath": "{.status.loadBalancer.ingress[0].hostname}"});
    side_by_side(
        [(service, json!({})), (with(core("Ingress", "web"), ingress), by_path)],
        async |(object, test)| {
            let scenario = Scenario::new("no-address").await?;
            let object = scenario.kube.create(&object).await?;
            scenario.kube.warn(&object, "FailedBuildModel", "an earlier trouble").await?;
            tokio::time::sleep(std::time::Duration::from_millis(1_100)).await;
            scenario
                .kube
                .warn(&object, "FailedBuildModel", "couldn't auto-discover subnets")
                .await?;

            let check = with(resource_check(&scenario, &object), test);
            let words =
                ["its latest Warning event is FailedBuildModel: couldn't auto-discover subnets"];
            let heal = || {
                scenario.kube.set_status(
                    &object,
                    json!({"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}),
                )
            };
            let reason =
                explained_until(&scenario, check, ("condition-unmet", &words), heal).await?;
            ensure!(
                !reason.contains("earlier trouble") && !reason.contains("Check that"),
                "{reason}"
            );
            Ok(())
        },
    )
    .await
}

#[tokio::test]
async fn rules_without_events_still_show_the_pod() -> Result<()> {
    let rows = [
        (MISSING_IMAGE, "image-pull", "ImagePullBackOff"),
        (UNREADY_IMAGE, "rollout-unfinished", "0 of 1"),
    ];
    side_by_side(rows, async |(broken, finding, words)| {
        let scenario = Scenario::with_workloads("narrow-rules").await?;
        scenario.kube.apply(&workload_with("Deployment", "web", image(broken))).await?;
        let check = json!({"Type": "Operator", "Namespace": scenario.namespace});
        let gate = scenario.gate([check.clone()]);
        scenario.grant_printed_access_but(&gate.properties(), "*", "events").await?;
        let gate = gate.start()?;
        held_by(&gate, finding).await?;
        let reason = reason_at_timeout(&scenario, check, finding).await?;
        ensure!(reason.contains(words) && !reason.contains("event"), "{reason}");
        scenario.kube.apply(&workload_with("Deployment", "web", json!({}))).await?;
        gate.opens().await.map(drop)
    })
    .await
}
