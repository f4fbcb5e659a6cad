//! Input that is too big is refused with the limit's number, within the smallest Lambda's memory.

use anyhow::ensure;
use sandbox::support::programs::built;
use sandbox::{Command, Lambda, Outcome, Result, Scenario};
use serde_json::{Value, json};

use crate::common::{late_check, mentions};
use crate::races::each;

/// Runs its arguments with 128 MB to allocate. A program that wants more is aborted.
const CAPPED: [&str; 3] = ["-c", r#"ulimit -d 131072 && exec "$@""#, "sh"];

/// What is accepted has to fit the function of the first release.
const CAPPED_AT_256: [&str; 3] = ["-c", r#"ulimit -d 262144 && exec "$@""#, "sh"];
const WHOLE_LIMIT: &str = "limit of 180 MB";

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

/// A manifest of 3 kB whose aliases stand for 18 MB.
fn swelling_check() -> Value {
    let (maps, aliases) = (["{a: b}"; 100].join(","), ["*maps"; 240].join(","));
    let text = format!("{CONFIG_MAP}maps: &maps [{maps}]\nmore: [{aliases}]\n");
    json!({"Type": "Manifest", "Manifest": text})
}

fn swelling(checks: usize) -> Value {
    json!({"ClusterName": "prod", "Checks": vec![swelling_check(); checks]})
}

/// Seven bytes of JSON and 700 of memory each.
fn small_maps(count: usize) -> Value {
    vec![json!({"a": 0}); count].into()
}

fn json_path(path: &str) -> Value {
    json!({"Checks": [{"Type": "Resource", "ApiVersion": "v1", "Kind": "Namespace", "Name": "default", "JsonPath": path}]})
}

fn cli(scenario: &Scenario, cap: [&str; 3]) -> Result<Command> {
    Ok(scenario.command("/bin/sh").args(cap).arg(built("eks-gate")?))
}

fn function(scenario: &Scenario, cap: [&str; 3]) -> Result<Lambda> {
    let bootstrap = built("bootstrap")?.display().to_string();
    scenario.lambda().program("/bin/sh", &[&cap[..], &[&bootstrap]].concat()).deploy()
}

async fn is_bad_input(command: Command, phrases: &[&str]) -> Result<()> {
    let output = command.output().await?;
    ensure!(output.code == Some(2), "{output:?}");
    mentions(&output.stderr, phrases)
}

async fn cli_refuses(scenario: &Scenario, spec: String, phrases: &[&str]) -> Result<()> {
    is_bad_input(cli(scenario, CAPPED)?.args(["wait", "-f", "-"]).stdin(spec), phrases).await
}

async fn function_refuses(scenario: &Scenario, properties: Value, phrases: &[&str]) -> Result<()> {
    let gate = scenario.gate([]).with_properties(properties).with("ClusterName", "prod");
    mentions(&gate.on(&function(scenario, CAPPED)?).start()?.fails().await?.reason, phrases)
}

async fn invocation_refuses(lambda: &Lambda, payload: Value, phrases: &[&str]) -> Result<()> {
    match lambda.invoke(payload).outcome().await? {
        Outcome::FunctionError(error) => mentions(&error.to_string(), phrases),
        other => anyhow::bail!("{other:?}"),
    }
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
    anchors_inside_anchors: (manifest(format!("{CONFIG_MAP}data: {}{}{}", "&a [".repeat(50), "0,".repeat(100_000), "]".repeat(50))), &["anchors", "limit of 250000"][..]),
    many_manifests_that_swell: (swelling(25), &["Checks[", "].Manifest", WHOLE_LIMIT][..]),
    both_lists_together: (json!({"Checks": vec![swelling_check(); 6], "DeleteChecks": vec![swelling_check(); 6]}), &["DeleteChecks[", WHOLE_LIMIT][..]),
    json_streams_in_manifests: (json!({"Checks": vec![json!({"Type": "Manifest", "Manifest": r#"{"a":0}"#.repeat(140_000)}); 2]}), &[WHOLE_LIMIT][..]),
    nested_descents: (json_path("[?$..*[?$..*[?$..*[?$..*.x]]]]"), &["Checks[0].JsonPath", "limit of 3"][..]),
    repeated_unions: (json_path(&"[*,*,*,*,*,*,*,*,*,*,*,*]".repeat(7)), &["Checks[0].JsonPath", "limit of 256"][..]),
    a_million_names: (json!({"Checks": [{"Type": "Webhook", "Configuration": "a", "ProbeResources": "a,".repeat(1_000_000)}]}), &["limit of 1000 names"][..]),
});

#[tokio::test]
async fn the_function_weighs_every_kind_of_event() -> Result<()> {
    let scenario = Scenario::new("whole-events").await?;
    let lambda = function(&scenario, CAPPED)?;
    let structured =
        json!({"Checks": vec![json!({"Type": "Manifest", "Manifest": small_maps(50_000)}); 6]});

    invocation_refuses(&lambda, swelling(25), &[WHOLE_LIMIT]).await?;
    invocation_refuses(&lambda, structured, &[WHOLE_LIMIT]).await?;
    function_refuses(&scenario, json!({"Trigger": small_maps(300_000)}), &[WHOLE_LIMIT]).await?;

    // Nothing may fail a Delete, so the refusal is only logged.
    let gate = scenario.gate([]).with("DeleteChecks", vec![swelling_check(); 25]);
    gate.delete("the-id").on(&lambda).start()?.opens().await?;
    lambda.idle().await?;
    mentions(&lambda.log().text(), &[WHOLE_LIMIT])
}

async fn every_command_refuses(input: String) -> Result<()> {
    let scenario = Scenario::new("whole-files").await?;
    for command in [&["validate", "-"][..], &["access", "--offline", "-f", "-"]] {
        is_bad_input(cli(&scenario, CAPPED)?.args(command).stdin(&*input), &[WHOLE_LIMIT]).await?;
    }
    Ok(())
}

fn template(gates: usize) -> Value {
    let gate =
        |n| (format!("Gate{n}"), json!({"Type": "Custom::EksGate", "Properties": swelling(1)}));
    json!({"Resources": (0..gates).map(gate).collect::<Value>()})
}

each!(a_file_is_weighed_whole, every_command_refuses, {
    many_gates: template(25).to_string(),
    many_documents: format!("{}\n---\n", swelling(1)).repeat(25),
    many_tags: format!("Trigger:\n{}", "- !Ref a\n".repeat(200_000)),
});

#[tokio::test]
async fn a_json_stream_has_the_same_limit() -> Result<()> {
    let scenario = Scenario::new("json-stream").await?;
    let stream = r#"{"a":0}"#.repeat(2_200_000);

    cli_refuses(&scenario, stream.clone(), &[WHOLE_LIMIT]).await?;
    let shorthand = cli(&scenario, CAPPED)?.args(["wait", "manifest", "manifest=@-"]);
    is_bad_input(shorthand.stdin(stream), &["1 MB"]).await
}

#[tokio::test]
async fn files_share_the_limit_only_where_all_are_kept() -> Result<()> {
    let scenario = Scenario::new("several-files").await?;
    std::fs::write(scenario.folder.path().join("a.json"), swelling(6).to_string())?;

    cli(&scenario, CAPPED_AT_256)?.args(["validate", "a.json", "a.json"]).succeed().await?;
    let access = ["access", "--offline", "-f", "a.json", "-f", "a.json"];
    is_bad_input(cli(&scenario, CAPPED_AT_256)?.args(access), &[WHOLE_LIMIT]).await
}

#[tokio::test]
async fn the_heaviest_spec_is_read_within_256_mb() -> Result<()> {
    let scenario = Scenario::new("heaviest").await?;
    let lambda = function(&scenario, CAPPED_AT_256)?;
    // This is judged once all the checks have been read.
    let mut spec = swelling(10);
    spec["StableFor"] = "1h".into();

    invocation_refuses(&lambda, spec, &["Invalid properties: StableFor"]).await?;
    invocation_refuses(&lambda, swelling(11), &["Checks[10].Manifest", WHOLE_LIMIT]).await?;
    let validate = cli(&scenario, CAPPED_AT_256)?.args(["validate", "-"]);
    validate.stdin(swelling(10).to_string()).succeed().await.map(drop)
}

#[tokio::test]
async fn endless_problems_are_cut_short() -> Result<()> {
    let scenario = Scenario::new("many-problems").await?;
    let validate = cli(&scenario, CAPPED)?.args(["validate", "-"]);
    is_bad_input(validate.stdin("{}".repeat(500_000)), &["only the first 1000 problems"]).await
}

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

    let cli = cli(&scenario, CAPPED)?;
    let output =
        cli.args(["wait", "-f", "-", "-o", "json"]).stdin(spec.to_string()).succeed().await?;

    assert_eq!(output.json()?["Checks"].as_array().unwrap().len(), 500);
    Ok(())
}
