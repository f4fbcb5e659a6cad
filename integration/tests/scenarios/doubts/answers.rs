//! Webhooks that dislike the gate's probe, and webhooks that fail for every object.

use anyhow::ensure;
use sandbox::operator::{CRASH, Call, patched};
use sandbox::{Answer, Link, Operator, Result, Scenario};
use serde_json::{Value, json};

use crate::checks::stage::*;
use crate::common::{mentions, side_by_side, start_by_default};
use crate::races::each;

type Respond = fn(&Call) -> Value;

const SECRET: &str = "only-the-user-knows";

/// It takes for granted that an object has annotations.
pub fn adds_team() -> Answer {
    Answer::with(|_| {
        patched(json!([{"op": "add", "path": "/metadata/annotations/team", "value": "shop"}]))
    })
}

/// Gives `failure` for an object that has nothing at `pointer`.
pub fn needs(pointer: &'static str, failure: Value) -> Answer {
    Answer::with(move |call| match call.request["object"].pointer(pointer) {
        Some(_) => json!({"allowed": true}),
        None => failure.clone(),
    })
}

/// Its Widgets have an optional `colour`, and `extras` that the schema leaves open.
async fn install<'a>(scenario: &'a Scenario, policy: &str) -> Result<Operator<'a>> {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let fields = json!({"size": {"type": "integer"}, "colour": {"type": "string"}, "extras": open});
    let spec = json!({"type": "object", "required": ["size"], "properties": fields});
    let operator = scenario.operator("widgets").mutating().webhook("failurePolicy", policy);
    let operator = operator
        .schema(json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}}));
    let real = json!({
        "metadata": {"name": "real", "annotations": {"owner": "shop"}},
        "spec": {"size": 1, "colour": "red", "extras": {"password": SECRET}},
    });
    operator.sample(real).answer(Answer::Allow).install().await
}

async fn is_proven_once_it_listens((answer, is_stored): (Answer, bool)) -> Result<()> {
    side_by_side(
        [("Fail", "connection-refused"), ("Ignore", "fails-open")],
        async |(policy, finding)| {
            let scenario = Scenario::new("disliked").await?;
            let operator = install(&scenario, policy).await?;
            if is_stored {
                scenario.kube.create(&operator.sample()).await?;
            }
            operator.backend.server.answer(answer.clone());
            operator.backend.set_link(Link::Refused);

            let gate = start_by_default(&scenario, [operator.operator_check()]).await?;
            gate.waits_with(finding).await?;
            operator.backend.set_link(Link::Open);

            gate.opens_with("proven").await?;
            operator.apply_on_every_replica().await
        },
    )
    .await
}

fn replaces_password() -> Answer {
    Answer::with(|_| {
        patched(json!([{"op": "replace", "path": "/spec/extras/password", "value": "x"}]))
    })
}

fn server_error_denial() -> Value {
    json!({"allowed": false, "status": {"code": 500, "message": "KeyError"}})
}

each!(a_sound_webhook, is_proven_once_it_listens, {
    whose_patch_needs_annotations: (adds_team(), false),
    whose_patch_fits_no_probe: (replaces_password(), false),
    that_answers_400: (needs("/spec/extras/password", json!(400)), false),
    that_answers_422: (needs("/spec/extras/password", json!(422)), false),
    that_answers_500_without_a_field: (needs("/spec/colour", json!(500)), false),
    that_crashes_without_annotations: (needs("/metadata/annotations", CRASH), false),
    that_answers_500_but_for_a_real_object: (needs("/spec/extras/password", json!(500)), true),
    that_crashes_but_for_a_real_object: (needs("/spec/extras/password", CRASH), true),
    that_denies_with_500_but_for_a_real_object: (needs("/spec/extras/password", server_error_denial()), true),
});

#[tokio::test]
async fn a_status_that_no_object_could_change_is_broken() -> Result<()> {
    side_by_side([401, 403, 404, 405], async |code| {
        let scenario = Scenario::new("wrong-listener").await?;
        let operator = install(&scenario, "Fail").await?;
        operator.backend.server.answer(Answer::with(move |_| json!(code)));

        let heal = async || {
            operator.backend.server.answer(Answer::Allow);
            Ok(())
        };
        explained_until(&scenario, operator.webhook_check(), ("webhook-error", &[]), heal)
            .await
            .map(drop)
    })
    .await
}

#[tokio::test]
async fn a_webhook_that_fails_a_stored_object_too_is_broken_and_that_object_is_never_quoted()
-> Result<()> {
    let quoting = |call: &Call| json!({"allowed": false, "status": {"code": 500, "message": call.request["object"]["spec"].to_string()}});
    let rows: [(_, Respond, _); 4] = [
        ("Fail", |_| json!(500), "webhook-error"),
        ("Fail", |_| CRASH, "webhook-error"),
        ("Fail", quoting, "webhook-error"),
        ("Ignore", |_| json!(500), "fails-open"),
    ];
    side_by_side(rows, async |(policy, respond, finding)| {
        let scenario = Scenario::new("fails-all").await?;
        let operator = install(&scenario, policy).await?;
        let stored = scenario.kube.create(&operator.sample()).await?;
        operator.backend.server.answer(Answer::with(respond));

        let heal = async || {
            operator.backend.server.answer(Answer::Allow);
            Ok(())
        };
        let reason = explained_until(
            &scenario,
            operator.webhook_check(),
            (finding, &["a stored object fails"]),
            heal,
        )
        .await?;
        ensure!(!reason.contains(SECRET), "{reason}");
        ensure!(scenario.kube.read(&stored).await? == stored, "the object changed");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn with_nothing_stored_errors_hold_the_gate_for_the_grace_period() -> Result<()> {
    side_by_side(
        [("Fail", "webhook-error"), ("Ignore", "fails-open")],
        async |(policy, finding)| {
            let scenario = Scenario::new("nothing-stored").await?;
            let operator = install(&scenario, policy).await?;
            operator.backend.server.answer(Answer::with(|_| json!(500)));

            let heal = async || {
                operator.backend.server.answer(Answer::Allow);
                Ok(())
            };
            observed_until(&scenario, operator.webhook_check(), finding, heal).await.map(drop)
        },
    )
    .await
}

#[tokio::test]
async fn without_the_right_to_list_a_dislike_is_a_doubt() -> Result<()> {
    let scenario = Scenario::new("no-list").await?;
    let operator = install(&scenario, "Fail").await?;
    scenario.kube.create(&operator.sample()).await?;
    operator.backend.server.answer(needs("/spec/extras/password", json!(500)));
    let gate = scenario.gate([operator.webhook_check()]).with("Timeout", "48s");
    scenario.grant_printed_access(&gate.properties()).await?;
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1"});
    let mut role =
        scenario.kube.read(&with(core("ClusterRole", &scenario.namespace), role)).await?;
    let mut rules = role["rules"].as_array_mut().into_iter().flatten();
    rules.find(|rule| rule["resources"][0] == "widgets").unwrap()["verbs"] = json!(["create"]);
    role["metadata"] = json!({"name": scenario.namespace});
    configure(&scenario, &role).await?;

    mentions(
        gate.start()?.opens_with("observed").await?.summary(),
        &["[webhook-error]", "Manifest check"],
    )
}

#[tokio::test]
async fn another_webhooks_dislike_of_the_probe_is_got_past() -> Result<()> {
    side_by_side([true, false], async |patches| {
        let scenario = Scenario::new("neighbour").await?;
        let operator = scenario.operator("widgets").install().await?;
        let other = scenario.operator("other").mutating().rules(rules(
            "CREATE",
            &operator.group(),
            &["widgets"],
        ));
        let answer = if patches { adds_team() } else { needs("/metadata/labels/app", json!(500)) };
        let _other = other.answer(answer).install().await?;
        operator.backend.set_link(Link::Refused);

        let gate = start_by_default(&scenario, [operator.webhook_check()]).await?;
        gate.waits_with("connection-refused").await?;
        operator.backend.set_link(Link::Open);
        gate.opens_with("proven").await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_conversion_webhook_gets_fuller_objects_and_is_broken_if_it_fails_stored_ones()
-> Result<()> {
    let scenario = Scenario::new("conversion-errors").await?;
    let operator = scenario.operator("widgets").conversion().unregistered().install().await?;
    scenario
        .kube
        .create(&with(operator.sample(), json!({"metadata": {"annotations": {"a": "b"}}})))
        .await?;
    operator.backend.server.answer(Answer::FailConversions(|_| true));

    let heal = async || {
        let is_bare = |call: &Call| call.request["objects"][0]["metadata"]["annotations"].is_null();
        operator.backend.server.answer(Answer::FailConversions(is_bare));
        Ok(())
    };
    explained_until(&scenario, operator.operator_check(), ("webhook-error", &["stored"]), heal)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_patch_that_does_not_fit_a_manifests_object_is_a_real_failure() -> Result<()> {
    let scenario = Scenario::new("real-patch").await?;
    let operator = scenario.operator("widgets").mutating().install().await?;
    operator.backend.server.answer(adds_team());

    let heal = async || {
        operator.backend.server.answer(Answer::Mutate);
        Ok(())
    };
    let expected = ("webhook-error", &["patch does not fit", "/metadata/annotations/team"][..]);
    explained_until(&scenario, operator.manifest_check(), expected, heal).await.map(drop)
}
