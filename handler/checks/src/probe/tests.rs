//! Choosing a probe and reading its answer, with no API server.

use std::rc::Rc;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use serde_json::{Value, json};

use super::attempts::{Attempts, Next};
use super::choice::{Place, Probe, places_of, places_to_create};
use super::fail_open::{Sample, conclude, sample};
use super::reach::Reach;
use super::route::Route;
use model::rules::admission::{Configuration, Coverage, Hook, Operation, Request};
use model::rules::answer::{Answer, Refusal, Stage};
use model::rules::counters::Activity;
use model::rules::kinds::{GroupResource, Served};
use model::rules::labels::Metadata;
use model::{Cause, Doubt, Finding, GracePeriod};
use simulation::yaml;

const FAILS_OPEN: &str = "failurePolicy: Ignore";

/// It covers ConfigMaps, from a Service in the namespace of its name.
fn hook(name: &str, mutating: bool, fields: &str) -> Rc<Hook> {
    let configuration: MutatingWebhookConfiguration = yaml(&format!(
        "{{webhooks: [{{name: {name}, clientConfig: {{service: {{namespace: {name}, name: s}}}},
          rules: [{{operations: ['*'], apiGroups: [''], apiVersions: [v1], resources: [configmaps]}}], {fields}}}]}}"
    ));
    Rc::new(Hook { mutating, ..Hook::clone(&Configuration::from(configuration).hooks[0]) })
}

fn route(fields: &str) -> Route {
    Route::Admission(hook("ours", false, fields))
}

fn request(operation: Operation) -> Request {
    let served = Served {
        resource: GroupResource::named("configmaps"),
        version: "v1".into(),
        kind: "ConfigMap".into(),
        namespaced: true,
        has_status: false,
        verbs: Vec::new(),
    };
    let (other_versions, namespace_labels, labels, old_labels) = Default::default();
    Request { served, other_versions, operation, namespace_labels, labels, old_labels }
}

fn namespaces() -> Vec<Rc<Metadata>> {
    let all: Vec<Metadata> = yaml(
        "[{name: kube-system}, {name: apps, labels: {mesh: 'on'}}, {name: default}, {name: ours},
          {name: leaving, labels: {mesh: 'on'}, deletionTimestamp: '2026-01-01T00:00:00Z'}]",
    );
    all.into_iter().map(Rc::new).collect()
}

fn places(route: &Route) -> Vec<Place> {
    places_to_create(route, &request(Operation::Create), namespaces())
}

fn probe(route: &Route) -> Probe {
    Probe::new(&places(route)[0], &json!({}), None)
}

fn refusal(stage: Stage, message: &str) -> Refusal {
    Refusal { stage, message: message.into() }
}

#[test]
fn a_probe_goes_where_the_webhook_looks_and_access_is_likeliest() {
    for (selector, expected) in [
        ("{}", &["ours", "default", "apps"][..]),
        ("{matchLabels: {mesh: 'on'}}", &["apps"]),
        (
            "{matchExpressions: [{key: mesh, operator: DoesNotExist}]}",
            &["ours", "default", "kube-system"],
        ),
        ("{matchLabels: {mesh: 'off'}}", &[]),
    ] {
        let places = places(&route(&format!("namespaceSelector: {selector}")));
        let chosen: Vec<_> = places.iter().filter_map(|it| it.namespace.as_deref()).collect();
        assert_eq!(chosen, expected, "{selector}");
    }
}

#[test]
fn a_probe_bears_the_gates_label_unless_the_webhook_would_pass_it_by() {
    let ours = "app.kubernetes.io/managed-by";
    for (selector, expected) in [
        ("{}".to_owned(), json!({ours: "eks-gate"})),
        ("{matchLabels: {inject: 'yes'}}".to_owned(), json!({ours: "eks-gate", "inject": "yes"})),
        (format!("{{matchLabels: {{{ours}: Helm}}}}"), json!({ours: "Helm"})),
    ] {
        let created = probe(&route(&format!("objectSelector: {selector}"))).created.unwrap();
        assert_eq!(
            created["metadata"],
            json!({"labels": expected, "generateName": "eks-gate-probe-"})
        );
    }
}

#[test]
fn an_update_is_tried_on_an_object_that_the_webhook_selects() {
    let existing = yaml(
        "[{name: plain, namespace: apps}, {name: doomed, namespace: leaving, labels: {a: b}},
          {name: chosen, namespace: apps, labels: {a: b}}]",
    );
    let route = route("objectSelector: {matchLabels: {a: b}}");
    let places = places_of(&route, &request(Operation::Update), &namespaces(), existing);
    assert_eq!(Vec::from_iter(places.iter().map(|it| it.name.as_deref())), [Some("chosen")]);
    assert!(Probe::new(&places[0], &Value::Null, None).created.is_none());
}

#[test]
fn an_answer_proves_a_webhook_only_if_it_could_not_have_been_skipped() {
    let passed = |coverage, is_marked| Reach::Passed { coverage, is_marked };
    for (mutating, fields, is_changed, expected) in [
        (false, "", false, Reach::Answered),
        (false, FAILS_OPEN, true, passed(Coverage::Certain, false)),
        (true, FAILS_OPEN, false, passed(Coverage::Certain, false)),
        (true, FAILS_OPEN, true, passed(Coverage::Certain, true)),
        (
            false,
            "matchConditions: [{name: a, expression: b}]",
            false,
            passed(Coverage::Unsure, false),
        ),
    ] {
        let hooks = [hook("ours", mutating, fields)];
        let route = Route::Admission(Rc::clone(&hooks[0]));
        let probe = probe(&route);
        let mut returned = probe.created.clone().unwrap();
        if is_changed {
            returned["metadata"]["labels"]["added"] = "yes".into();
        }
        assert_eq!(
            route.reach(&probe, Answer::Accepted(returned), &hooks),
            expected,
            "{mutating} {fields}"
        );
    }
}

#[test]
fn a_refusal_counts_by_where_in_admission_it_came() {
    let denied = |hook: &str| Stage::Denied { hook: hook.into(), is_error: false };
    let failed = |hook: &str| Stage::CallFailed { hook: hook.into() };
    let answered: fn(Refusal) -> Reach = |_| Reach::Answered;
    for (mutating, stage, expected) in [
        (false, denied("ours"), answered),
        (false, failed("ours"), Reach::Broken),
        (false, Stage::Quota, answered),
        (false, Stage::Schema, Reach::Short),
        (true, Stage::Schema, answered),
        (true, Stage::Rbac, Reach::Short),
        // Validating webhooks are called side by side, and after every mutating one.
        (false, denied("validator"), Reach::Blocked),
        (true, failed("validator"), answered),
        (true, failed("mutator"), Reach::Blocked),
        // The server does not say whose patch it was, but calls ours first.
        (true, Stage::BadPatch, answered),
        (false, Stage::BadPatch, Reach::Blocked),
        (false, Stage::Unknown, Reach::Blocked),
    ] {
        let hooks =
            [hook("ours", mutating, ""), hook("validator", false, ""), hook("mutator", true, "")];
        let (route, refusal) = (Route::Admission(Rc::clone(&hooks[0])), refusal(stage, ""));
        let reach = route.reach(&probe(&route), Answer::Refused(refusal.clone()), &hooks);
        assert_eq!(reach, expected(refusal), "mutating: {mutating}");
    }
}

#[test]
fn a_denial_proves_only_the_path_that_gave_it_and_not_if_it_is_a_server_error() {
    let passed: fn(Refusal) -> Reach =
        |_| Reach::Passed { coverage: Coverage::Certain, is_marked: false };
    for (mutating, sibling_mutates, denier, is_error, expected) in [
        (true, false, "sibling", false, passed),
        (false, false, "sibling", false, passed),
        (false, true, "sibling", false, Reach::Blocked),
        (true, true, "sibling", false, Reach::Blocked),
        (false, false, "ours", false, |_| Reach::Answered),
        (false, false, "ours", true, Reach::Errored),
    ] {
        let ours = hook("ours", mutating, FAILS_OPEN);
        let (name, path) = ("sibling".to_owned(), "/other".to_owned());
        let sibling = Rc::new(Hook { name, path, mutating: sibling_mutates, ..Hook::clone(&ours) });
        let route = Route::Admission(Rc::clone(&ours));
        let refusal = refusal(Stage::Denied { hook: denier.into(), is_error }, "");
        let reach = route.reach(&probe(&route), Answer::Refused(refusal.clone()), &[ours, sibling]);
        assert_eq!(reach, expected(refusal), "{mutating} {sibling_mutates} {denier}");
    }
}

#[test]
fn a_search_moves_on_to_whatever_could_cure_the_refusal() {
    let route = route("");
    let blocked = Stage::CallFailed { hook: "other".into() };
    for (reach, next, obstacle) in [
        (
            Reach::Short(refusal(Stage::Schema, "")),
            Next::Shape,
            (Cause::NoProbe, GracePeriod::None),
        ),
        (
            Reach::Short(refusal(Stage::Policy, "")),
            Next::Place,
            (Cause::NoProbe, GracePeriod::None),
        ),
        (
            Reach::Short(refusal(Stage::Rbac, "")),
            Next::Place,
            (Cause::ProbeForbidden, GracePeriod::Short),
        ),
        (
            Reach::Blocked(refusal(blocked, "")),
            Next::Place,
            (Cause::ProbeBlocked, GracePeriod::Full),
        ),
    ] {
        let (mut attempts, others) = (Attempts::new(&route), [hook("other", true, "")]);
        assert_eq!(attempts.record(&probe(&route), &reach, &others), next);
        assert_eq!(attempts.is_worth_trying(&places(&route)[1]), obstacle.0 != Cause::ProbeBlocked);
        // A lesser obstacle does not hide it.
        attempts.record(&probe(&route), &Reach::Short(refusal(Stage::Malformed, "")), &others);
        let met = attempts.obstacle().unwrap().unwrap();
        assert_eq!((met.finding.cause, met.grace()), obstacle);
    }
}

#[test]
fn errors_are_a_doubt_until_a_stored_object_meets_one_and_that_is_never_quoted() {
    let hooks = [hook("ours", false, "")];
    let route = Route::Admission(Rc::clone(&hooks[0]));
    let after = |stored: &[bool]| {
        let mut attempts = Attempts::new(&route);
        for &is_stored in stored {
            let probe = Probe { is_stored, ..probe(&route) };
            let error = r#"an error on the server ("hunter2") has prevented the request"#;
            let answer = Answer::Refused(refusal(Stage::CallFailed { hook: "ours".into() }, error));
            let reach = route.reach(&probe, answer, &hooks);
            assert_eq!(attempts.record(&probe, &reach, &hooks), Next::Fuller);
        }
        attempts.obstacle()
    };
    assert_eq!(after(&[false; 9]).unwrap().unwrap().doubt, Doubt::MadeUpObject);
    assert_eq!(after(&[false, true]).unwrap_err().cause, Cause::WebhookError);
    assert!(!after(&[true]).unwrap_err().to_string().contains("hunter2"));
}

#[test]
fn counters_prove_a_call_and_expose_failing_open() {
    let mut hook = Hook::clone(&hook("ours", false, FAILS_OPEN));
    hook.backend.ca_bundle = "BEGIN CERTIFICATE".into();
    for (coverage, activity, expected) in [
        (Coverage::Unsure, Activity::Answered, Ok(None)),
        (Coverage::Certain, Activity::FailedOpen, Err(Cause::FailsOpen)),
        (Coverage::Certain, Activity::NotCalled, Ok(Some(GracePeriod::Full))),
        (Coverage::Unsure, Activity::NotCalled, Ok(Some(GracePeriod::None))),
    ] {
        let judged = sample(&hook, coverage, Ok(activity), false)
            .and_then(|one| conclude("it", vec![one]))
            .map_err(|finding| finding.cause);
        assert_eq!(judged.map(|unproven| unproven.map(|it| it.grace())), expected);
    }
}

#[test]
fn one_sample_without_proof_outweighs_the_rest() {
    let unproven = Finding::new(Cause::ProbeForbidden, "no counters").tolerated(Doubt::NoAccess);
    let (uncounted, not_called) =
        (Sample::Uncounted(unproven.clone()), Sample::NotCalled(unproven.clone()));
    for (samples, expected) in [
        (vec![Sample::Answered; 2], Ok(None)),
        (vec![Sample::Answered, not_called], Ok(Some(unproven.clone()))),
        (vec![uncounted.clone(); 2], Ok(Some(unproven.clone()))),
        (vec![Sample::Counted, uncounted.clone()], Ok(Some(unproven.clone()))),
        // A webhook that marks one probe and not the next has failed open.
        (vec![Sample::Answered, uncounted], Err(Cause::FailsOpen)),
    ] {
        assert_eq!(conclude(route(FAILS_OPEN), samples).map_err(|it| it.cause), expected);
    }
}
