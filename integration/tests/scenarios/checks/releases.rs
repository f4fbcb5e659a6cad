//! `Operator`: releases with less in them than a whole operator, and two paths on one Service.

use anyhow::ensure;
use sandbox::cluster::workload;
use sandbox::{Answer, Backend, Result, Scenario, eventually};
use serde_json::{Value, json};

use super::stage::*;
use crate::common::{mentions, side_by_side, start_confined};

#[tokio::test]
async fn a_denial_on_one_path_does_not_hide_another_that_fails_open() -> Result<()> {
    side_by_side([("Operator", true), ("Webhook", true), ("Operator", false)], async |(kind, mutates)| {
        let scenario = Scenario::new("two-paths").await?;
        let builder = scenario.operator("widgets").fail_open();
        let operator = if mutates { builder.mutating() } else { builder }.install().await?;
        // Were nothing stored, an error could be the probe's own fault.
        scenario.kube.create(&operator.sample()).await?;
        let validator = json!({"name": "validate.example.com", "failurePolicy": "Fail", "clientConfig": {"service": {"path": "/validate"}}});
        configure(&scenario, &second_configuration(&operator, validator)).await?;
        let other_path_gives = |response: Value| {
            operator.backend.server.answer(Answer::with(move |call| match call.path.as_str() {
                "/validate" => Answer::deny("too small").response(call),
                _ => response.clone(),
            }));
        };
        other_path_gives(Value::Null);

        let check = if kind == "Operator" { operator.operator_check() } else { operator.webhook_check() };
        let heal = async || {
            other_path_gives(json!({"allowed": true}));
            Ok(())
        };
        explained_until(&scenario, check, ("fails-open", &[&operator.webhook_name()]), heal).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn what_eks_runs_is_no_evidence() -> Result<()> {
    let scenario = Scenario::exclusive("eks-own").await?;
    let (kube, home) = (&scenario.kube, json!({"metadata": {"namespace": "kube-system"}}));
    let serve = async |name: &str, group: &str| {
        let service = with(core("Service", name), json!({"spec": {"ports": [{"port": 443}]}}));
        kube.apply(&with(service, home.clone())).await?;
        let backend = Backend::start(&scenario, "kube-system", name, &[("", 10443)]).await?;
        let spec = json!({
            "group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "kube-system", "name": name}, "caBundle": backend.ca.bundle(),
        });
        let registration = json!({"apiVersion": "apiregistration.k8s.io/v1", "spec": spec});
        kube.apply(&with(core("APIService", &format!("v1.{group}")), registration)).await?;
        let path = format!("/apis/{group}/v1");
        eventually(&path, || kube.get(&path)).await?;
        anyhow::Ok(backend)
    };
    let _metrics = serve("eks-extension-metrics-api", "metrics.eks.amazonaws.com").await?;

    let check = json!({"Type": "Operator", "Namespace": "kube-system"});
    let mut operator = None;
    let install = async || {
        operator = Some(serve("metrics-server", "metrics.example.com").await?);
        kube.apply(&with(workload("Deployment", "metrics-server"), home.clone())).await
    };
    mentions(&observed_until(&scenario, check, "no-workload", install).await?, &["EKS itself"])
}

#[tokio::test]
async fn a_chart_that_holds_only_crds_opens_once_they_are_served() -> Result<()> {
    side_by_side([false, true], async |has_converter| {
        let scenario = Scenario::new("only-crds").await?;
        let release = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "crds"}}});
        let mut definition = with(short_named(&crd(&scenario, "Gadget"), "taken"), release);
        if has_converter {
            // Its Service comes with the operator's own chart.
            let first = definition["spec"]["versions"][0].clone();
            let versions = [first.clone(), with(first, json!({"name": "v2", "storage": false}))];
            let service = json!({"service": {"namespace": scenario.namespace, "name": "later"}});
            let conversion = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": service}});
            definition = with(definition, json!({"spec": {"versions": versions, "conversion": conversion}}));
        }
        let rival = scenario.kube.apply(&short_named(&crd(&scenario, "Rival"), "taken")).await?;
        scenario.kube.wait_for_kind(&custom(&scenario, "Rival", "any")).await?;
        scenario.kube.apply(&definition).await?;

        let check = json!({"Type": "Operator", "Namespace": scenario.namespace, "Release": "crds"});
        let gate = start_confined(&scenario, scenario.gate([check]).with("Timeout", "30s")).await?;
        held_by(&gate, "crd-not-established").await?;
        scenario.kube.delete(&rival).await?;
        let reply = gate.opens_with("observed").await?;
        ensure!((reply.received - gate.started).as_secs() >= 14, "no workload was waited for");
        Ok(())
    })
    .await
}
