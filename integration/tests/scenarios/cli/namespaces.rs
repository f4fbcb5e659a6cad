//! What the CLI must guess: an object's namespace, and a kind's plural.

use sandbox::{Identity, Result, Scenario};
use serde_json::json;

use super::exits_with;
use crate::checks::stage::*;
use crate::common::{TIME_TO_LOOK, mentions, side_by_side};

#[tokio::test]
async fn an_object_that_names_no_namespace_is_in_that_of_the_context() -> Result<()> {
    let scenario = Scenario::new("context").await?;
    let in_context = |identity| {
        let mut config = scenario.kubeconfig_for(&identity)?;
        config["contexts"][0]["context"]["namespace"] = scenario.namespace.as_str().into();
        scenario.folder.write("kubeconfig", config.to_string())
    };
    let name = &scenario.namespace;
    let spec = json!({"Timeout": TIME_TO_LOOK, "StableFor": 0, "Checks": [
        {"Type": "Manifest", "Manifest": sandbox::cluster::pod("web", name).to_string()},
        {"Type": "Resource", "ApiVersion": "v1", "Kind": "Secret", "Name": name},
    ]});
    let run = |arguments: &[&str]| {
        anyhow::Ok(scenario.cli(arguments)?.args(["-f", "-"]).stdin(spec.to_string()))
    };
    in_context(Identity::Admin)?;
    let printed =
        run(&["access", "-o", "json", "--group", name, "--name", name])?.succeed().await?.json()?;
    scenario.grant_access(printed["Kubernetes"].as_array().unwrap()).await?;
    in_context(Identity::group(name))?;
    let create_in = async |namespace: &str| {
        for kind in ["ServiceAccount", "Secret"] {
            scenario
                .kube
                .apply(&with(core(kind, name), json!({"metadata": {"namespace": namespace}})))
                .await?;
        }
        anyhow::Ok(())
    };

    create_in("default").await?;
    mentions(&exits_with(1, run(&["wait"])?).await?.stdout, &["[account-missing]", "[not-found]"])?;
    create_in(name).await?;
    mentions(&run(&["wait", "--timeout=2m"])?.succeed().await?.stdout, &["Ready after", ": proven"])
}

#[tokio::test]
async fn offline_access_covers_a_kind_with_an_unusual_plural() -> Result<()> {
    side_by_side([("K8sRequiredLabels", "k8srequiredlabels"), ("MongoDBCommunity", "mongodbcommunity")], async |(kind, plural)| {
        let scenario = Scenario::new("plural").await?;
        let (name, object) = (&scenario.namespace, custom(&scenario, kind, "first"));
        let exists = with(resource_check(&scenario, &object), json!({"JsonPath": "{.metadata.uid}"}));
        let gate = scenario.gate([manifest_check(&scenario, std::slice::from_ref(&object)), exists]);
        let access = scenario.cli(&["access", "--offline", "-f", "-", "-o", "json", "--group", name, "--name", name])?;
        let printed = access.stdin(gate.properties().to_string()).succeed().await?.json()?;
        scenario.grant_access(printed["Kubernetes"].as_array().unwrap()).await?;

        let gate = gate.start()?;
        held_by(&gate, "kind-not-served").await?;
        let names = json!({"metadata": {"name": format!("{plural}.{}", widgets_group(&scenario))}, "spec": {"names": {"plural": plural}}});
        scenario.kube.apply(&with(crd(&scenario, kind), names)).await?;
        scenario.kube.wait_for_kind(&object).await?;
        scenario.kube.create(&object).await?;
        gate.opens_with("proven").await.map(drop)
    })
    .await
}
