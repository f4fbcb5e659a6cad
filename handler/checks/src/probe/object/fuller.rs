//! Gives a probe what real objects have, and what a webhook may therefore take for granted.

use serde_json::{Value, json};

use super::builtin::NAME_PREFIX;
use model::rules::kinds::GroupResource;

pub const ANNOTATION: &str = "eks-gate/probe";
pub const USUAL_LABELS: [(&str, &str); 2] =
    [("app", "eks-gate-probe"), ("app.kubernetes.io/name", "eks-gate-probe")];

const TEMPLATES: [&str; 3] = ["/spec/template", "/spec/jobTemplate/spec/template", "/template"];

/// With a name and an annotation.
pub fn with_usual_metadata(mut object: Value) -> Value {
    let metadata = json!({"name": format!("{NAME_PREFIX}0"), "annotations": {ANNOTATION: "true"}});
    fill(&mut object, json!({"metadata": metadata}));
    object
}

/// With that metadata and, for a built-in kind, its usual optional fields.
pub fn fuller(resource: &GroupResource, shape: &Value) -> Value {
    let mut object = with_usual_metadata(shape.clone());
    match (resource.group.as_str(), resource.plural.as_str()) {
        ("", "pods") => fill_pod(&mut object),
        ("", "services") => {
            fill(&mut object["spec"], json!({"selector": {"app": "eks-gate-probe"}}));
            fill(&mut object["spec"]["ports"][0], json!({"name": "https"}));
        }
        ("networking.k8s.io", "ingresses") => {
            let backend = json!({"service": {"name": "eks-gate-probe", "port": {"number": 443}}});
            let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
            fill(&mut object["spec"]["rules"][0], json!({"http": {"paths": paths}}));
        }
        ("" | "apps" | "batch", _) => {
            for place in TEMPLATES {
                object.pointer_mut(place).into_iter().for_each(fill_pod);
            }
        }
        _ => {}
    }
    object
}

fn fill_pod(pod: &mut Value) {
    let spec = json!({
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    });
    fill(pod, json!({"metadata": {"annotations": {ANNOTATION: "true"}}, "spec": spec}));
    let container = json!({
        "command": ["probe"],
        "args": ["--dry-run"],
        "env": [{"name": "PROBE", "value": "true"}],
        "ports": [{"name": "http", "containerPort": 8080}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        "readinessProbe": {"tcpSocket": {"port": 8080}},
        "livenessProbe": {"tcpSocket": {"port": 8080}},
    });
    fill(&mut pod["spec"]["containers"][0], container);
}

/// Adds what `object` lacks, at any depth.
fn fill(object: &mut Value, defaults: Value) {
    match (object, defaults) {
        (Value::Object(fields), Value::Object(defaults)) => {
            for (name, default) in defaults {
                fill(fields.entry(name).or_insert(Value::Null), default);
            }
        }
        (missing @ Value::Null, default) => *missing = default,
        _ => {}
    }
}
