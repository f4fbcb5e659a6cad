//! Input that is too big is refused with the limit's number, within the smallest Lambda's memory.

use anyhow::ensure;
use sandbox::support::programs::built;
use sandbox::{Result, Scenario};
use serde_json::{Value, json};

use crate::common::{late_check, mentions};
use crate::races::each;

/// Runs its arguments with 128 MB to allocate. A program that wants more is aborted.
const CAPPED: [&str; 3] = ["-c", r#"ulimit -d 131072 && exec "$@""#, "sh"];

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

fn manifest(text: String) -> Value {
    json!({"Checks": [{"Type": "Manifest", "Namespace": "default", "Manifest": text}]})
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

/// Nine lines that stand for a billion strings.
fn alias_bomb() -> String {
    let level =
        |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(", "));
    "l0: &l0 lol\n".to_owned() + &(1..10).map(level).collect::<String>()
}

/// Few aliases, each of a long string.
fn wide_alias_bomb() -> String {
    format!("long: &long {}\nwide: [{}]\n", "x".repeat(500_000), ["*long"; 900].join(", "))
}

async fn cli_refuses(scenario: &Scenario, spec: String, phrases: &[&str]) -> Result<()> {
    let cli = scenario.command("/bin/sh").args(CAPPED).arg(built("eks-gate")?);
    let output = cli.args(["wait", "-f", "-"]).stdin(spec).output().await?;
    ensure!(output.code == Some(2), "{output:?}");
    mentions(&output.stderr, phrases)
}

async fn function_refuses(scenario: &Scenario, properties: Value, phrases: &[&str]) -> Result<()> {
    let bootstrap = built("bootstrap")?.display().to_string();
    let lambda = scenario.lambda().program("/bin/sh", &[&CAPPED[..], &[&bootstrap]].concat());
    let gate = scenario.gate([]).with_properties(properties).with("ClusterName", "prod");
    mentions(&gate.on(&lambda.deploy()?).start()?.fails().await?.reason, phrases)
}

async fn refused((properties, phrases): (Value, &[&str])) -> Result<()> {
    let scenario = Scenario::new("limits").await?;

    cli_refuses(&scenario, properties.to_string(), phrases).await?;
    function_refuses(&scenario, properties, phrases).await?;

    ensure!(scenario.endpoint.connections() == 0, "the cluster was asked");
    Ok(())
}

each!(both_programs_refuse, refused, {
    five_thousand_checks: (json!({"Checks": vec![json!({"Type": "Crd", "Name": "a.example.com"}); 5000]}), &["limit of 500"][..]),
    ten_megabytes: (manifest(format!("{CONFIG_MAP}data: {{a: {}}}", "x".repeat(10 << 20))), &["1 MB"][..]),
    too_many_objects: (manifest(format!("{CONFIG_MAP}---\n").repeat(1001)), &["limit of 1000"][..]),
    deep_yaml: (manifest(format!("{CONFIG_MAP}data: {}", nested(100_000))), &["64"][..]),
    deep_json: (manifest(format!(r#"{{"kind": "ConfigMap", "data": {}}}"#, nested(100_000))), &["64"][..]),
    an_alias_bomb: (manifest(format!("{CONFIG_MAP}{}", alias_bomb())), &["alias", "100000 values"][..]),
    a_wide_alias_bomb: (manifest(format!("{CONFIG_MAP}{}", wide_alias_bomb())), &["alias", "4000000 bytes"][..]),
});

#[tokio::test]
async fn the_spec_itself_has_the_same_limits() -> Result<()> {
    let scenario = Scenario::new("spec-limits").await?;
    cli_refuses(&scenario, alias_bomb(), &["alias", "100000 values"]).await?;
    cli_refuses(&scenario, format!("Trigger: {}", nested(100_000)), &["64"]).await?;

    // Deeper than a JSON parser usually goes, and CloudFormation must still get its reply.
    let deep = (0..200).fold(json!([]), |inner, _| Value::Array(vec![inner]));
    let properties = json!({"Checks": [late_check(&scenario)], "Trigger": deep});
    function_refuses(&scenario, properties, &["64"]).await
}

#[tokio::test]
async fn five_hundred_checks_pass_in_that_memory() -> Result<()> {
    let scenario = Scenario::new("at-the-limit").await?;
    let check = |index| json!({"Type": "Resource", "ApiVersion": "v1", "Kind": "Namespace", "Name": format!("gone-{index}"), "Absent": true});
    let spec = json!({"Checks": (0..500).map(check).collect::<Value>(), "StableFor": 0});

    let cli = scenario.command("/bin/sh").args(CAPPED).arg(built("eks-gate")?);
    let output =
        cli.args(["wait", "-f", "-", "-o", "json"]).stdin(spec.to_string()).succeed().await?;

    assert_eq!(output.json()?["Checks"].as_array().unwrap().len(), 500);
    Ok(())
}
