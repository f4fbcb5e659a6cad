//! `Resource`: statuses that say ready and are not, and objects that are ready and do not say so.

use anyhow::ensure;
use sandbox::{Result, Scenario, eventually};
use serde_json::{Value, json};

use super::stage::*;
use crate::common::{
    LATE, TIME_TO_LOOK, arrive, late_check, mentions, side_by_side, start_confined,
};
use crate::races::each;

fn condition(name: &str, status: &str, generation: u64) -> Value {
    json!({"type": name, "status": status, "observedGeneration": generation})
}

fn conditions(all: &[Value]) -> Value {
    json!({"conditions": all})
}

/// The object is at generation 2, with the first status and then the second.
async fn is_held(
    (test, [before, after], finding, words): (Value, [Value; 2], &str, &str),
) -> Result<()> {
    let scenario = Scenario::new("status").await?;
    define(&scenario, "Gadget").await?;
    let gadget = custom(&scenario, "Gadget", "first");
    for size in [1, 2] {
        scenario.kube.apply(&with(gadget.clone(), json!({"spec": {"size": size}}))).await?;
    }
    scenario.kube.set_status(&gadget, before).await?;

    let check = with(resource_check(&scenario, &gadget), test);
    explained_until(&scenario, check, (finding, &[words]), || {
        scenario.kube.set_status(&gadget, after)
    })
    .await
    .map(drop)
}

fn beside_ready(name: &str, [before, after]: [&str; 2]) -> [Value; 2] {
    [before, after]
        .map(|status| conditions(&[condition("Ready", "True", 2), condition(name, status, 2)]))
}

each!(it_waits, is_held, {
    on_a_path_into_a_stale_condition: (
        json!({"JsonPath": "{.status.conditions[?(@.type=='Promoted')].status}", "Value": "True"}),
        [1, 2].map(|generation| conditions(&[condition("Promoted", "True", generation)])),
        "status-stale", "earlier generation",
    ),
    on_a_path_through_one_stale_parent: (
        json!({"JsonPath": "{.status.parents[*].conditions[*].status}"}),
        [1, 2].map(|generation| json!({"parents": ([2, generation].map(|it| conditions(&[condition("Accepted", "True", it)])))})),
        "status-stale", "earlier generation",
    ),
    while_it_is_reconciling: (json!({}), beside_ready("Reconciling", ["True", "False"]), "condition-unmet", "Reconciling is True"),
    while_it_is_stalled: (json!({}), beside_ready("Stalled", ["True", "False"]), "condition-unmet", "Stalled is True"),
    until_it_is_synced: (json!({}), beside_ready("Synced", ["False", "True"]), "condition-unmet", "Synced is False"),
    and_names_the_tests_to_give: (
        json!({}),
        [json!({"phase": "Running", "conditions": [condition("Healthy", "True", 2)]}), beside_ready("Healthy", ["True"; 2])[0].clone()],
        "condition-unmet", "Condition, as it has Healthy; or JsonPath {.status.phase}",
    ),
});

#[tokio::test]
async fn a_route_is_ready_when_every_parent_has_accepted_it() -> Result<()> {
    let scenario = Scenario::new("route").await?;
    let group = "gateway.networking.k8s.io";
    let metadata = json!({"name": format!("httproutes.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}});
    scenario
        .kube
        .apply(&with(
            crd(&scenario, "HTTPRoute"),
            json!({"metadata": metadata, "spec": {"group": group}}),
        ))
        .await?;
    let route = json!({"apiVersion": format!("{group}/v1"), "spec": {"parentRefs": [{"name": "inner"}, {"name": "outer"}]}});
    let route = with(core("HTTPRoute", "shop"), route);
    scenario.kube.wait_for_kind(&route).await?;
    scenario.kube.apply(&route).await?;
    let accepted_by = async |parents: &[&str]| {
        let report = |name| json!({"parentRef": {"name": name}, "conditions": [condition("Accepted", "True", 1)]});
        scenario
            .kube
            .set_status(&route, json!({"parents": Vec::from_iter(parents.iter().map(report))}))
            .await
    };

    for test in [json!({}), json!({"Condition": "Accepted"})] {
        accepted_by(&["inner"]).await?;
        let (check, expected) = (
            with(resource_check(&scenario, &route), test),
            ("condition-unmet", &["parent outer"][..]),
        );
        explained_until(&scenario, check, expected, async || {
            accepted_by(&["inner", "outer"]).await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_daemon_set_with_no_node_proves_nothing_and_does_not_hold_an_operator() -> Result<()> {
    let scenario = Scenario::with_workloads("no-node").await?;
    let agent = |pod| workload_with("DaemonSet", "agent", pod);
    scenario.kube.apply(&agent(json!({"nodeSelector": {"kubernetes.io/os": "windows"}}))).await?;

    let operator = json!({"Type": "Operator", "Namespace": scenario.namespace});
    let gate = start_confined(&scenario, scenario.gate([operator])).await?;
    ensure!(!gate.opens().await?.summary().contains("no-nodes"), "{}", gate.log());

    let check = resource_check(&scenario, &agent(json!({})));
    observed_until(&scenario, check, "no-nodes", async || {
        scenario.kube.apply(&agent(json!({}))).await
    })
    .await
    .map(drop)
}

#[tokio::test]
async fn a_job_that_was_seen_complete_stays_so() -> Result<()> {
    side_by_side([900, 9], async |function_timeout| {
        let scenario = Scenario::with_workloads("job-ttl").await?;
        let job =
            with(job("migrate"), json!({"spec": {"suspend": true, "ttlSecondsAfterFinished": 4}}));
        let (kube, check) = (&scenario.kube, resource_check(&scenario, &job));
        let path = kube.path_of(&kube.create(&job).await?).await?;
        let lambda =
            scenario.lambda().timeout(std::time::Duration::from_secs(function_timeout)).deploy()?;
        let gate = start_confined(
            &scenario,
            scenario.gate([check.clone(), late_check(&scenario)]).on(&lambda),
        )
        .await?;
        each_reports(&gate, &[("Job", "condition-unmet"), ("ServiceAccount", LATE)]).await?;

        kube.patch(&path, &json!({"spec": {"suspend": false}})).await?;
        eventually("the Job to be removed", || async {
            ensure!(kube.get(&path).await.is_err(), "it is there");
            Ok(())
        })
        .await?;
        // The shorter function hands the wait over meanwhile.
        let never_seen = scenario.gate([check]).with("Timeout", TIME_TO_LOOK).start()?;
        mentions(&never_seen.fails_with("not-found").await?.reason, &["ttlSecondsAfterFinished"])?;

        arrive(&scenario).await?;
        gate.opens_with("proven").await.map(drop)
    })
    .await
}
