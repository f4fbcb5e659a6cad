use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::*;
use checks::KINDS;
use model::input::duration::Span;
use simulation::yaml;

fn problems(properties: &str, source: Source) -> Vec<String> {
    read(yaml(properties), source).err().map(|problems| problems.0).unwrap_or_default()
}

fn check_problems(check: &str) -> Vec<String> {
    problems(&format!("{{Checks: [{check}]}}"), Source::Cli)
}

#[test]
fn spelling_case_and_quoting_do_not_matter() {
    let written = "{cluster_name: prod, stable-for: 0, TIMEOUT: PT90S, requireProof: 'TRUE', Region: '', checks: [
        {type: pod_identity, namespace: dns, service_account: 123, role_arn: null, release: null},
        {TYPE: operator, Namespace: ' eso ', workloads: serving, min_webhooks: '2.0', probe_resources: 'pods, services'}]}";
    let plan = read(yaml(written), Source::CloudFormation).unwrap();
    let labels: Vec<_> = plan.checks.iter().map(|check| check.label()).collect();
    assert_eq!(labels, ["PodIdentity dns/123", "Operator eso"]);
    let Properties { stable_for, require_proof, .. } = plan.properties;
    assert_eq!((stable_for, require_proof), (Some(Span(Duration::ZERO)), Some(true)));
    assert_eq!(plan.properties.timeout(), Duration::from_secs(90));
}

#[test]
fn all_problems_come_at_once_with_paths_and_the_nearest_names() {
    let written = "{ClusterNme: prod, Timeout: soon, Checks: [
        {Type: Webhok},
        {Type: Irsa, Namespace: A/B, ServiceAccount: C/D, Role: x},
        {Type: Operator, Workloads: Sum, MinWebhooks: -1, ProbeResources: [pods, 'a b']}]}";
    let expected = [
        "ClusterNme: unknown key; did you mean ClusterName?",
        "Timeout: \"soon\" is not a duration",
        "Checks[0].Type: unknown value \"Webhok\"; did you mean Webhook?",
        "Checks[1].Role: unknown key; did you mean RoleArn?",
        "Checks[1].Namespace: \"A/B\" is not a valid name",
        "Checks[1].ServiceAccount: \"C/D\" is not a valid name",
        "Checks[2].MinWebhooks: expected a whole number",
        "Checks[2].Workloads: unknown value \"Sum\"; the nearest is Serving, of All, Existing, Serving",
        "Checks[2].Namespace: missing",
        "Checks[2].ProbeResources[1]: \"a b\" is not a resource's plural",
        "ClusterName: missing",
    ];
    let found = problems(written, Source::Invocation);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn fields_that_contradict_each_other_are_refused() {
    let resource = "Type: Resource, ApiVersion: v1";
    for (check, words) in [
        ("{Type: Webhook, Namespace: ns}".to_owned(), "either Namespace and Service"),
        (
            "{Type: Webhook, Configuration: c, ProbeResources: [secrets]}".into(),
            "never writes secrets",
        ),
        ("{Type: Crd, Name: a.b, name: a.c}".into(), "given twice"),
        ("{Type: PodIdentity, Namespace: ns, ServiceAccount: a}".into(), "has to ask EKS"),
        (format!("{{{resource}, Kind: Pod}}"), "either Name or Selector"),
        (
            format!("{{{resource}, Kind: Pod, Name: p, Absent: true, Condition: Ready}}"),
            "at most one",
        ),
        (format!("{{{resource}, Kind: Pod, Name: p, Value: x}}"), "Value needs JsonPath"),
        (format!("{{{resource}, Kind: Pod, Name: p, Condition: Ready=Maybe}}"), "not a condition"),
        (format!("{{{resource}, Kind: Pod, Selector: 'a=b&watch=1'}}"), "not a label selector"),
        (format!("{{{resource}, Kind: secret, Name: s, JsonPath: .data}}"), "metadata alone"),
    ] {
        let found = check_problems(&check);
        assert!(found.len() == 1 && found[0].contains(words), "{check}: {found:?}");
    }
    let selector = "'app=web, tier in (a, b),!old,example.com/x != y,zone'";
    assert_eq!(
        check_problems(&format!("{{{resource}, Kind: Pod, Selector: {selector}}}")),
        [""; 0]
    );
}

#[test]
fn limits_are_refused_with_their_number() {
    let check = json!({"Type": "Crd", "Name": "a.b"});
    let deep = (0..64).fold(json!(0), |inner, _| json!([inner]));
    for (properties, words) in [
        (json!({"Checks": vec![&check; 501]}), "limit of 500"),
        (json!({"Checks": []}), "from 1 to 500"),
        (json!({"Checks": [check], "Timeout": "56m"}), "55m"),
        (json!({"Checks": [check], "Timeout": 30, "StableFor": 30}), "below Timeout, which is 30s"),
        (json!({"Checks": [check], "Trigger": deep}), "limit of 64"),
    ] {
        let found = read(properties, Source::Cli).err().unwrap().to_string();
        assert!(found.contains(words), "{found}");
    }
    assert_eq!(read(json!({"Checks": vec![&check; 500]}), Source::Cli).unwrap().checks.len(), 500);
}

#[test]
fn a_manifest_must_be_text_only_where_its_types_would_be_lost() {
    let written = "{ClusterName: c, Checks: [{Type: Manifest, Manifest: {apiVersion: v1, kind: Pod, metadata: {name: p}}}]}";
    assert!(
        problems(written, Source::CloudFormation)[0]
            .contains("turns nested numbers and booleans into strings")
    );
    assert_eq!(problems(written, Source::Invocation), [""; 0]);
}

#[test]
fn a_template_is_checked_around_what_cloudformation_resolves() {
    let written = "{ClusterName: {Ref: C}, Timeout: {Ref: T}, StableFor: 20m, Checks: [
        {'Fn::If': [C, a, b]},
        {Type: Webhook, Namespace: {Ref: Ns}, Service: s},
        {Type: Irsa, Namespace: '{{resolve:ssm:x}}', ServiceAccount: a, Typo: 1}]}";
    let found = problems(written, Source::Template);
    assert!(found.len() == 1 && found[0].starts_with("Checks[2].Typo: unknown key"), "{found:?}");
    assert_eq!(
        read(yaml(&written.replace(", Typo: 1", "")), Source::Template).unwrap().unresolved,
        2
    );
}

#[test]
fn a_delete_reads_its_own_checks_and_ignores_the_rest() {
    let old =
        "{ClusterName: c, Retired: 1, Checks: broken, delete_checks: [{Type: Crd, Name: a.b}]}";
    assert_eq!(read_for_delete(yaml(old)).unwrap().unwrap().checks[0].label(), "Crd a.b");
    assert!(read_for_delete(yaml("{ClusterName: c, DeleteChecks: []}")).is_none());
}

#[test]
fn fields_that_cannot_work_are_refused_with_their_path() {
    let (service, secret) = ("Kind: Service, Name: a", "Kind: Secret, Name: a");
    for (target, fields, expected) in [
        (service, "Expression: 'a =='", "Checks[0].Expression: \"a ==\" is not CEL"),
        (service, "FailWhen: '('", "Checks[0].FailWhen: "),
        (service, "Expression: a, Condition: Ready", "Checks[0]: give at most one of"),
        (service, "All: true", "Checks[0]: give either Name or Selector, or set All"),
        (service, "MinCount: 1", "Checks[0]: MinCount goes with neither"),
        ("Kind: Node, All: true", "MinCount: 0", "Checks[0]: MinCount must be 1 or more"),
        ("Kind: Node, All: true", "Outputs: {A: .a}", "Checks[0]: Outputs needs Name"),
        (service, "Outputs: [a]", "Checks[0].Outputs: expected names"),
        (service, "Outputs: {host-name: .a}", "Checks[0].Outputs.host-name: \"host-name\" is not"),
        (service, "Outputs: {A: '.a['}", "Checks[0].Outputs.A: "),
        (service, "Outputs: {Summary: .a}", "Checks[0].Outputs.Summary: the gate itself"),
        (secret, "Expression: has(data.a)", "Checks[0]: Expression may read only"),
        (secret, "FailWhen: \"self['data'] != {}\"", "Checks[0]: FailWhen may read only"),
        (secret, "Where: 'size(metadata.annotations) > 0'", "Checks[0]: Where may read only"),
        (secret, "Where: '[metadata].all(m, m != {})'", "Checks[0]: Where may read only"),
        (secret, "Outputs: {A: .data.a}", "Checks[0]: Outputs.A may read only"),
        (secret, "Outputs: {A: .metadata.*}", "Checks[0]: Outputs.A may read only"),
        (secret, "Outputs: {A: ..a}", "Checks[0]: Outputs.A may read only"),
        ("Kind: Secret", "All: true", "Checks[0]: a Secret is read by Name"),
    ] {
        let found =
            check_problems(&format!("{{Type: Resource, ApiVersion: v1, {target}, {fields}}}"));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{fields}: {found:?}");
    }
}

#[test]
fn outputs_are_unique_and_few_and_none_is_for_a_delete() {
    let check = |names: std::ops::Range<u8>| {
        let outputs = Vec::from_iter(names.map(|n| format!("A{n}: .a"))).join(", ");
        format!("{{Type: Resource, ApiVersion: v1, Kind: Pod, Name: a, Outputs: {{{outputs}}}}}")
    };
    assert_eq!(check_problems(&check(0..32)), [""; 0]);
    assert!(check_problems(&check(0..33))[0].ends_with("32 outputs at most"));
    let twice = check_problems(&format!("{}, {}", check(0..2), check(1..3)));
    assert_eq!(twice, ["Checks[1].Outputs.A1: an earlier check has an output of that name"]);
    let both = format!("{{Checks: [{0}], DeleteChecks: [{0}]}}", check(0..1));
    assert!(problems(&both, Source::Cli)[0].starts_with("DeleteChecks[0].Outputs.A0: a Delete"));
}

/// Any JSON, leaning toward the spec's own words so that it gets past the first check.
fn any_json() -> impl Strategy<Value = Value> {
    let key = "Checks|DeleteChecks|Type|Timeout|StableFor|Namespace|Name|Kind|ApiVersion|Manifest|JsonPath|Value|\
               Selector|Condition|ProbeResources|Workloads|MinWebhooks|Ref|kind|apiVersion|metadata|items|name|(?s).{0,6}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "v1|List|Y|a\\.b|(?s).{0,20}|[-\\[\\]{}().@?*&!'\":=,$\\\\ a0\n]{0,30}"
            .prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 48, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..6)
                .prop_map(|fields| Value::Object(fields.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(500))]

    #[test]
    fn no_json_makes_the_parser_panic(value in any_json(), field in any_json(), kind in 0..KINDS.len()) {
        let names = schema::of_kind(kind)["properties"].as_object().unwrap().keys();
        let mut check: Value = names.map(|name| (name.clone(), field.clone())).collect::<Map<_, _>>().into();
        check["Type"] = KINDS[kind].name.into();
        for properties in [json!({"ClusterName": "c", "Checks": [check, value]}), value] {
            for source in [Source::CloudFormation, Source::Template, Source::Cli] {
                match read(properties.clone(), source) {
                    Ok(plan) => prop_assert!(!plan.checks.is_empty() || source == Source::Template),
                    Err(problems) => prop_assert!(!problems.0.is_empty()),
                }
            }
            read_for_delete(properties);
        }
    }
}
