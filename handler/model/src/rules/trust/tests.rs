use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use simulation::yaml;

const ISSUER: &str = "oidc.eks.eu-west-1.amazonaws.com/id/A1";
const TOKEN: WebIdentity<'_> = WebIdentity {
    issuer: ISSUER,
    subject: "system:serviceaccount:dns:external-dns",
    audience: "sts.amazonaws.com",
};

fn policy(statements: &str) -> String {
    json!({"Statement": yaml::<Value>(&statements.replace("ISSUER", ISSUER))}).to_string()
}

fn said(trust: Trust) -> String {
    match trust {
        Trust::Admits => "admits".to_owned(),
        Trust::Refuses(finding) => finding.observation().to_owned(),
        Trust::Unknown(_) => "unknown".to_owned(),
    }
}

#[test]
fn pod_identity_needs_its_service_and_both_actions() {
    let pods = "Effect: Allow, Principal: {Service: pods.eks.amazonaws.com}";
    for (statements, tags_session, expected) in [
        (format!("{{{pods}, Action: ['sts:AssumeRole', 'sts:TagSession']}}"), true, "admits"),
        (
            format!("[{{{pods}, Action: 'sts:assume*'}}, {{{pods}, Action: 'sts:Tag*'}}]"),
            true,
            "admits",
        ),
        (format!("{{{pods}, Action: 'sts:AssumeRole'}}"), false, "admits"),
        (format!("{{{pods}, Action: 'sts:AssumeRole'}}"), true, "call sts:TagSession"),
        (
            "{Effect: Allow, Principal: {Service: eks.amazonaws.com}, Action: '*'}".into(),
            true,
            "does not name pods.eks",
        ),
        (
            format!(
                "[{{{pods}, Action: '*'}}, {{{}, Action: 'sts:TagSession'}}]",
                pods.replace("Allow", "Deny")
            ),
            true,
            "denies sts:TagSession",
        ),
        (
            format!("{{{pods}, Action: '*', Condition: {{ArnEquals: {{'aws:SourceArn': a}}}}}}"),
            true,
            "unknown",
        ),
        (format!("{{{pods}, NotAction: 'sts:GetSessionToken'}}"), true, "unknown"),
        ("{Effect: Allow, Principal: {AWS: '*'}, Action: '*'}".into(), true, "unknown"),
    ] {
        let said = said(of_pod_identity(&policy(&statements), tags_session));
        assert!(said.contains(expected), "{statements}: {said}");
    }
}

#[test]
fn irsa_needs_its_provider_and_claims_that_fit() {
    for (provider, condition, expected) in [
        ("ISSUER", "{}", "admits"),
        ("ISSUER", "{StringLike: {'ISSUER:sub': 'system:serviceaccount:dns:*'}}", "admits"),
        (
            "ISSUER",
            "{StringEquals: {'ISSUER:sub': 'system:serviceaccount:dns:*'}}",
            "wants StringEquals",
        ),
        (
            "ISSUER",
            "{StringEquals: {'ISSUER:sub': 'system:serviceaccount:default:external-dns'}}",
            "has system:serviceaccount:dns:",
        ),
        (
            "ISSUER",
            "{StringEquals: {'ISSUER:aud': sts.amazon.com}}",
            ":aud, and the Pod has sts.amazonaws.com",
        ),
        ("ISSUER", "{StringEquals: {'https://ISSUER:aud': sts.amazonaws.com}}", "no such claim"),
        ("ISSUER", "{StringNotLike: {'ISSUER:sub': '*:dns:*'}}", "wants StringNotLike"),
        ("ISSUER", "{StringEquals: {'ISSUER:sub': '${aws:PrincipalTag/a}'}}", "unknown"),
        ("ISSUER", "{IpAddress: {'aws:SourceIp': 192.0.2.0/24}}", "unknown"),
        ("oidc.eks.eu-west-1.amazonaws.com/id/B2", "{}", "does not name the OIDC provider"),
    ] {
        let statement = format!(
            "{{Effect: Allow, Action: 'sts:AssumeRoleWithWebIdentity', Condition: {condition},
              Principal: {{Federated: 'arn:aws:iam::111122223333:oidc-provider/{provider}'}}}}"
        );
        let said = said(of_web_identity(&policy(&statement), &TOKEN));
        assert!(said.contains(expected), "{condition}: {said}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = select(
        &[
            "Statement",
            "Effect",
            "Allow",
            "Principal",
            "Service",
            "Action",
            "*",
            "Condition",
            "StringLike",
        ][..],
    );
    let leaf = prop_oneof![
        words.clone().prop_map(Value::from),
        "\\PC{0,8}".prop_map(Value::from),
        any::<i8>().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 30, 4, move |inner| {
        let fields = prop::collection::vec((words.clone(), inner.clone()), 0..4);
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
            fields.prop_map(Value::from_iter)
        ]
    })
}

/// The text itself, or a pattern or a list that takes it in.
fn covering(text: &'static str, has_wildcards: bool) -> impl Strategy<Value = Value> {
    (0..text.len(), 0..4, any::<bool>()).prop_map(move |(at, form, is_listed)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let value = match form {
            1 if has_wildcards => format!("{before}*"),
            2 if has_wildcards => format!("{before}?{after}"),
            3 if has_wildcards => format!("*{after}"),
            _ => text.to_owned(),
        };
        if is_listed { json!(["other", value]) } else { json!(value) }
    })
}

/// Conditions that IAM would find true of `TOKEN`.
fn true_conditions() -> impl Strategy<Value = Value> {
    let claim =
        select(vec![("sub", TOKEN.subject), ("SUB", TOKEN.subject), ("aud", TOKEN.audience)]);
    let about_claim = claim.prop_flat_map(|(name, value)| {
        let test = prop_oneof![
            (Just("StringEquals"), covering(value, false)),
            (Just("StringLike"), covering(value, true)),
            Just(("StringEqualsIgnoreCase", json!(value.to_uppercase()))),
            Just(("StringNotEquals", json!(["other", "*"]))),
            Just(("StringNotLike", json!("other*"))),
        ];
        let (set, exists) =
            (select(&["", "ForAnyValue:", "ForAllValues:"][..]), select(&["", "IfExists"][..]));
        (set, test, exists).prop_map(move |(set, (operator, values), exists)| {
            (format!("{set}{operator}{exists}"), json!({format!("{ISSUER}:{name}"): values}))
        })
    });
    let other = select(vec![
        ("Bool".to_owned(), json!({"aws:SecureTransport": true})),
        ("Null".to_owned(), json!({format!("{ISSUER}:sub"): "false"})),
        ("StringEqualsIfExists".to_owned(), json!({"other/id/B2:sub": "a"})),
        ("ForAllValues:StringEquals".to_owned(), json!({"other/id/B2:sub": "a"})),
        ("StringNotEquals".to_owned(), json!({"other/id/B2:aud": "a"})),
        ("StringLike".to_owned(), json!({format!("{ISSUER}:sub"): format!("${{{ISSUER}:sub}}")})),
    ]);
    prop::collection::vec(prop_oneof![3 => about_claim, 1 => other], 0..4)
        .prop_map(Value::from_iter)
}

/// Statements that take nothing away: any Allow, and a Deny of something else.
fn bystanders() -> impl Strategy<Value = Vec<Value>> {
    let allow = (any_json(), any_json(), any_json()).prop_map(|(principal, action, condition)| {
        json!({"Effect": "Allow", "Principal": principal, "Action": action, "Condition": condition})
    });
    let deny = select(vec![
        json!({"Effect": "Deny", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "*"}),
        json!({"Effect": "Deny", "Principal": "*", "Action": "sts:AssumeRoleWithSAML"}),
        json!({"Effect": "Deny", "Principal": "*", "NotAction": "sts:*"}),
        json!({"Effect": "Deny", "Principal": {"Service": POD_IDENTITY, "Federated": provider()},
               "Action": "*", "Condition": {"Bool": {"aws:SecureTransport": "false"}}}),
    ]);
    prop::collection::vec(prop_oneof![allow, deny], 0..3)
}

fn provider() -> String {
    format!("arn:aws:iam::111122223333:oidc-provider/{ISSUER}")
}

fn among(mut statements: Vec<Value>, admitting: impl IntoIterator<Item = Value>) -> String {
    statements.extend(admitting);
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_policy_that_admits_a_web_identity_is_held(
        others in bystanders(), action in covering(WEB_IDENTITY, true), condition in true_conditions(),
    ) {
        let principal = json!({"Federated": ["accounts.google.com", provider()]});
        let allow = json!({"Effect": "Allow", "Principal": principal, "Action": action, "Condition": condition});
        let trust = of_web_identity(&among(others, [allow]), &TOKEN);
        prop_assert!(!matches!(trust, Trust::Refuses(_)), "{:?}", trust);
    }

    #[test]
    fn no_policy_that_admits_pod_identity_is_held(
        others in bystanders(),
        service in covering(POD_IDENTITY, false),
        actions in [covering("sts:AssumeRole", true), covering("sts:TagSession", true)],
    ) {
        let allow = |action| json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": action});
        let trust = of_pod_identity(&among(others, actions.map(allow)), true);
        prop_assert!(!matches!(trust, Trust::Refuses(_)), "{:?}", trust);
    }

    #[test]
    fn text_that_names_no_caller_never_admits(statements in any_json(), text in "\\PC{0,40}") {
        for policy in [json!({"Statement": statements}).to_string(), text] {
            prop_assert_ne!(of_pod_identity(&policy, true), Trust::Admits);
            prop_assert_ne!(of_web_identity(&policy, &TOKEN), Trust::Admits);
        }
    }
}
