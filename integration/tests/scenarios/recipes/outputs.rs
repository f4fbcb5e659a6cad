//! `Outputs`

use sandbox::{Result, Scenario};
use serde_json::{Value, json};

use super::{recipe, start};
use crate::checks::stage::*;
use crate::common::{late_check, mentions};
use crate::long_waits::{hand_overs, in_short_invocations};

const HOSTNAME: &str = "web-1234.elb.example.com";

pub fn load_balancer(name: &str) -> Value {
    with(core("Service", name), json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}))
}

async fn settings(scenario: &Scenario, data: Value, outputs: Value) -> Result<Value> {
    let map = with(core("ConfigMap", "settings"), json!({"data": data}));
    scenario.kube.apply(&map).await?;
    Ok(with(resource_check(scenario, &map), json!({"Outputs": outputs})))
}

#[tokio::test]
async fn a_hostname_comes_back_once_there_is_one() -> Result<()> {
    let (scenario, service) = (Scenario::new("hostname").await?, load_balancer("web"));
    let address = |ingress| {
        scenario.kube.set_status(&service, json!({"loadBalancer": {"ingress": [ingress]}}))
    };
    scenario.kube.apply(&service).await?;
    address(json!({"ip": "192.0.2.1"})).await?;
    let builder = recipe(&scenario, "I need a value")?;
    let spec = builder.properties().to_string();

    let gate = start(&scenario, builder).await?;
    mentions(super::detail(&held_by(&gate, "condition-unmet").await?), &["output Hostname"])?;
    address(json!({"hostname": HOSTNAME})).await?;

    assert_eq!(gate.opens_with("proven").await?.data["Hostname"], HOSTNAME);
    let cli = scenario.cli(&["wait", "-f", "-", "-o", "json"])?.stdin(spec);
    assert_eq!(cli.succeed().await?.json()?["Outputs"], json!({"Hostname": HOSTNAME}));
    Ok(())
}

#[tokio::test]
async fn a_value_is_what_kubectl_prints_and_is_never_logged() -> Result<()> {
    let scenario = Scenario::new("printed").await?;
    let service = scenario.kube.apply(&load_balancer("web")).await?;
    let paths =
        ["{.spec.ports[0].port}", "{.spec.ports}", "{.spec.ipFamilies[*]}", "{.spec.clusterIP}"];
    let outputs: Value =
        paths.iter().enumerate().map(|(n, path)| (format!("V{n}"), *path)).collect();
    let check = with(
        resource_check(&scenario, &service),
        json!({"Expression": "true", "Outputs": outputs}),
    );

    let gate = scenario.gate([check]).start()?;
    let data = gate.opens_with("proven").await?.data;

    for (n, path) in paths.iter().enumerate() {
        let get = scenario.kubectl(&["get", "service/web", "-o", &format!("jsonpath={path}")])?;
        assert_eq!(data[format!("V{n}")], get.succeed().await?.stdout, "{path}");
    }
    assert!(!gate.log().contains(data["V3"].as_str().unwrap()), "{}", gate.log());
    Ok(())
}

#[tokio::test]
async fn a_value_is_whole_or_the_reply_fails_and_a_rollback_still_succeeds() -> Result<()> {
    let scenario = Scenario::new("large-output").await?;
    let data = json!({"fits": "f".repeat(3_300), "large": "l".repeat(4_000), "small": "s"});
    let fitting = settings(&scenario, data.clone(), json!({"Fits": ".data.fits"})).await?;
    let large =
        settings(&scenario, data, json!({"Large": ".data.large", "Small": ".data.small"})).await?;

    let reply = scenario.gate([fitting]).start()?.opens_with("proven").await?;
    assert_eq!(reply.data["Fits"], "f".repeat(3_300));
    let reply = scenario.gate([large.clone()]).start()?.fails().await?;
    mentions(&reply.reason, &["4096 bytes", "The largest is Large, at 4000 bytes"])?;

    scenario.aws.set_stack_status("UPDATE_ROLLBACK_IN_PROGRESS");
    let reply =
        scenario.gate([large]).update("id", json!({})).start()?.opens_with("skipped").await?;
    assert_eq!([&reply.data["Large"], &reply.data["Small"]], ["", "s"]);
    Ok(())
}

#[tokio::test]
async fn a_skipped_gate_returns_the_last_values_even_across_a_hand_over() -> Result<()> {
    let scenario = Scenario::new("skipped-output").await?;
    scenario.aws.set_stack_status("UPDATE_ROLLBACK_IN_PROGRESS");
    let check =
        settings(&scenario, json!({"a": "seen"}), json!({"A": ".data.a", "B": ".data.b"})).await?;

    let gate =
        in_short_invocations(&scenario)?.with("Checks", json!([check, late_check(&scenario)]));
    let gate = gate.with("Timeout", "15s").update("id", json!({})).start()?;
    gate.reports("condition-unmet").await?;
    scenario.kube.delete(&core("ConfigMap", "settings")).await?;
    hand_overs(&gate, 1).await?;

    let data = gate.opens_with("skipped").await?.data;
    assert_eq!([&data["A"], &data["B"]], ["seen", ""]);
    Ok(())
}

#[tokio::test]
async fn a_secret_gives_its_labels_and_nothing_that_it_holds() -> Result<()> {
    let scenario = Scenario::new("secret-output").await?;
    let secret = with(core("Secret", "login"), json!({"stringData": {"password": "hunter2"}}));
    scenario.kube.apply(&secret).await?;
    let fields = json!({"Expression": "has(metadata.labels.version)", "Outputs": {"Version": ".metadata.labels.version"}});

    let gate =
        start(&scenario, scenario.gate([with(resource_check(&scenario, &secret), fields)])).await?;
    held_by(&gate, "expression-error").await?;
    scenario.kube.apply(&with(secret, json!({"metadata": {"labels": {"version": "2"}}}))).await?;

    assert_eq!(gate.opens_with("proven").await?.data["Version"], "2");
    Ok(())
}
