//! The objects that the gate builds, held against the real API server's validation.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::ensure;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sandbox::{ApiError, Backend, Result, Scenario};
use serde_json::{Map, Value, json};

use crate::common::side_by_side;

const SEEDS: u64 = 200;
const SEEDS_IN_A_CRD: u64 = 25;

const PATTERNS: [&str; 9] = [
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
    r"^arn:aws[a-z-]*:iam::\d{12}:role/.+$",
    r"^([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+$",
    r"^https?://[^\s/]+(/.*)?$",
    r"^[A-Z]{2}-\w+$",
    r"^(\*\.)?[a-z]+(\.[a-z]+)+$",
    r"^sg-[0-9a-f]+",
    r"^[^a-z0-9]+$",
    r"(?i)^x[[:alpha:]]+$",
];
const FORMATS: [&str; 22] = [
    "date-time",
    "date",
    "duration",
    "uri",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "cidr",
    "mac",
    "uuid",
    "uuid3",
    "uuid5",
    "byte",
    "password",
    "bsonobjectid",
    "hexcolor",
    "rgbcolor",
    "ssn",
    "isbn",
    "isbn13",
    "creditcard",
];
const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE])?$";

/// A schema that some value fits.
fn any_schema(random: &mut StdRng, depth: u32) -> Value {
    match random.random_range(0..if depth == 0 { 1 } else { 4 }) {
        0 => scalar(random),
        1 => array(random, depth - 1),
        _ => object(random, depth - 1),
    }
}

fn scalar(random: &mut StdRng) -> Value {
    let low = random.random_range(-50..50);
    let length = random.random_range(1..40);
    match random.random_range(0..13) {
        0 => json!({"type": "boolean"}),
        1 => json!({"type": "string", "enum": ["Red", "Green"]}),
        2 => {
            json!({"type": "string", "minLength": length, "maxLength": length + random.random_range(0..3)})
        }
        3 => json!({"type": "string", "pattern": PATTERNS.choose(random)}),
        4 => {
            json!({"type": "string", "pattern": PATTERNS.choose(random), "minLength": 32 + length, "maxLength": 48 + length})
        }
        5 => json!({"type": "string", "format": FORMATS.choose(random)}),
        6 => {
            json!({"type": "integer", "minimum": low, "maximum": low + 2, "exclusiveMinimum": true, "exclusiveMaximum": true})
        }
        7 => {
            json!({"type": "integer", "format": "int32", "minimum": low, "maximum": low + length, "multipleOf": length})
        }
        8 => {
            json!({"type": "number", "minimum": f64::from(low) + 0.25, "maximum": f64::from(low) + 0.5, "exclusiveMinimum": true})
        }
        9 => {
            json!({"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}], "pattern": QUANTITY})
        }
        10 => json!({"type": "string", "pattern": "^Always$", "default": "Always"}),
        11 => {
            json!({"type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true})
        }
        _ => json!({"x-kubernetes-preserve-unknown-fields": true}),
    }
}

fn array(random: &mut StdRng, depth: u32) -> Value {
    let least = random.random_range(0..4);
    let mut schema = json!({"type": "array", "minItems": least, "maxItems": least + 1});
    let key = [
        json!({"type": "string"}),
        json!({"type": "integer", "maximum": 0}),
        json!({"type": "string", "pattern": PATTERNS[4]}),
    ];
    let key = key.choose(random).cloned();
    match random.random_range(0..3) {
        0 => schema["items"] = any_schema(random, depth),
        1 => {
            schema["x-kubernetes-list-type"] = "set".into();
            schema["items"] = json!(key);
        }
        _ => {
            schema["x-kubernetes-list-type"] = "map".into();
            schema["x-kubernetes-list-map-keys"] = json!(["key"]);
            schema["items"] = json!({"type": "object", "required": ["key"], "properties": {"key": key, "value": any_schema(random, depth)}});
        }
    }
    schema
}

fn object(random: &mut StdRng, depth: u32) -> Value {
    let mut fields: Map<String, Value> = ["a", "b", "c"]
        .map(|name| (name.to_owned(), any_schema(random, depth)))
        .into_iter()
        .collect();
    let required: Vec<_> =
        ["a", "b", "c"].into_iter().filter(|_| random.random_bool(0.6)).collect();
    let choice = random.random_range(0..7);
    if choice == 0 {
        return json!({"type": "object", "minProperties": 2, "additionalProperties": fields["a"]});
    }
    if choice < 5 {
        // A default would count as present, and could leave no way to choose just one field.
        fields
            .values_mut()
            .for_each(|field| _ = field.as_object_mut().map(|field| field.remove("default")));
    }
    let branches = json!([{"required": ["a"]}, {"required": ["b", "c"]}]);
    let (keyword, constraint) = match choice {
        1 => ("oneOf", branches),
        2 => ("anyOf", branches),
        3 => ("allOf", json!([{"minProperties": 1}, {"maxProperties": 1}])),
        4 => ("minProperties", json!(2)),
        _ => ("required", json!(required)),
    };
    json!({"type": "object", "properties": fields, keyword: constraint})
}

#[tokio::test]
async fn the_first_object_built_for_a_random_schema_is_valid() -> Result<()> {
    // On a busy machine, one CRD with them all takes the API server longer than it allows a request.
    let firsts = (0..SEEDS).step_by(SEEDS_IN_A_CRD as usize);
    side_by_side(firsts.map(|first| first..first + SEEDS_IN_A_CRD), builds_valid_objects).await
}

async fn builds_valid_objects(seeds: Range<u64>) -> Result<()> {
    let scenario = Scenario::new("schemas").await?;
    let group = format!("{}.example.com", scenario.namespace);
    // Each schema is an optional field of one CRD, which is far quicker than a CRD for each.
    let field = |seed| (format!("seed{seed}"), object(&mut StdRng::seed_from_u64(seed), 3));
    let fields: Map<String, Value> = seeds.clone().map(field).collect();
    let version = json!({
        "name": "v1", "served": true, "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
    });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("samples.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"plural": "samples", "kind": "Sample"}, "versions": [version]},
    });
    scenario.kube.create(&definition).await?;
    let sample = |name: &str, value: &Value| json!({"apiVersion": format!("{group}/v1"), "kind": "Sample", "metadata": {"name": "probe"}, name: value});
    let wrong = sample(&format!("seed{}", seeds.start), &json!("not an object"));
    scenario.kube.wait_for_kind(&wrong).await?;
    let refusal = scenario.kube.dry_run(&wrong).await.expect_err("the server validates");
    assert_eq!(refusal.downcast::<ApiError>()?.code, 422);

    for (name, spec) in &fields {
        let schema = json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}});
        let built = &::checks::probe::object::schema::objects(&schema)[0]["spec"];
        let refusal = scenario.kube.dry_run(&sample(name, built)).await.err();
        ensure!(refusal.is_none(), "{name}: {refusal:?}\n{built}\n{spec}");
    }
    Ok(())
}

#[tokio::test]
async fn a_validating_webhook_on_any_usual_built_in_kind_is_reached() -> Result<()> {
    const KINDS: [(&str, &str); 12] = [
        (
            "",
            "configmaps serviceaccounts services pods namespaces persistentvolumeclaims persistentvolumes",
        ),
        ("", "replicationcontrollers podtemplates resourcequotas limitranges endpoints nodes"),
        ("apps", "deployments statefulsets daemonsets replicasets"),
        ("batch", "jobs cronjobs"),
        ("networking.k8s.io", "ingresses ingressclasses networkpolicies"),
        ("policy", "poddisruptionbudgets"),
        ("autoscaling", "horizontalpodautoscalers"),
        ("discovery.k8s.io", "endpointslices"),
        ("storage.k8s.io", "storageclasses"),
        ("scheduling.k8s.io", "priorityclasses"),
        ("node.k8s.io", "runtimeclasses"),
        ("apiextensions.k8s.io", "customresourcedefinitions"),
    ];
    let scenario = Scenario::new("built-in").await?;
    let namespace = &scenario.namespace;
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hooks"}, "spec": {"ports": [{"port": 443}]}});
    scenario.kube.apply(&service).await?;
    let backend = Backend::start(&scenario, namespace, "hooks", &[("", 9443)]).await?;
    let resources = || {
        KINDS
            .iter()
            .flat_map(|(group, plurals)| plurals.split(' ').map(move |plural| (group, plural)))
    };
    let hook = |(group, plural): (&&str, &str)| {
        json!({
            "name": format!("{plural}.example.com"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"caBundle": backend.ca.bundle(), "service": {"namespace": namespace, "name": "hooks", "path": format!("/{plural}")}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [plural]}],
            "objectSelector": {"matchLabels": {"scenario": namespace}},
        })
    };
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace}, "webhooks": resources().map(hook).collect::<Vec<_>>(),
    });
    scenario.kube.apply(&configuration).await?;

    scenario
        .gate([json!({"Type": "Webhook", "Configuration": namespace})])
        .start()?
        .opens_with("proven")
        .await?;

    let reached: BTreeSet<String> =
        backend.server.calls().into_iter().map(|call| call.path).collect();
    assert_eq!(reached, resources().map(|(_, plural)| format!("/{plural}")).collect());
    Ok(())
}
