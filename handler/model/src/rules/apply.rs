//! What the tool that applies a manifest will send for an object that exists.

use serde_json::Value;

use super::text;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Helm deletes a hook's earlier twin before it creates the new one, unless told otherwise.
pub fn is_recreated(object: &Value) -> bool {
    let annotations = &object["metadata"]["annotations"];
    let policy = annotations["helm.sh/hook-delete-policy"].as_str();
    annotations["helm.sh/hook"].is_string()
        && policy.is_none_or(|it| it.contains("before-hook-creation"))
}

/// Whether `kubectl apply` would send nothing. It merges the lists of a built-in kind item by
/// item, and replaces those of a custom one.
pub fn is_unchanged(wanted: &Value, stored: &Value, is_custom: bool) -> bool {
    let last = serde_json::from_str(text(&stored["metadata"]["annotations"][LAST_APPLIED]));
    let wanted = as_written(wanted.clone());
    last.is_ok_and(|last| as_written(last) == wanted) && is_within(&wanted, stored, is_custom)
}

/// Without what kubectl adds to its record.
fn as_written(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.remove(LAST_APPLIED);
        }
        metadata.retain(|key, value| {
            key != "annotations" || value.as_object().is_some_and(|it| !it.is_empty())
        });
    }
    object
}

fn is_within(wanted: &Value, stored: &Value, is_custom: bool) -> bool {
    match (wanted, stored) {
        (Value::Object(wanted), Value::Object(stored)) => wanted
            .iter()
            .all(|(key, field)| stored.get(key).is_some_and(|it| is_within(field, it, is_custom))),
        (Value::Array(wanted), Value::Array(stored)) if !is_custom => {
            wanted.len() == stored.len()
                && wanted.iter().zip(stored).all(|(a, b)| is_within(a, b, is_custom))
        }
        _ => wanted == stored,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use simulation::yaml;

    #[test]
    fn both_the_record_and_the_live_fields_must_match() {
        let (spec, defaulted) =
            ("{size: 1, ports: [{port: 80}]}", "{size: 1, ports: [{port: 80, protocol: TCP}]}");
        for (last, live, is_custom, expected) in [
            (Some(spec), spec, true, true),
            (Some(spec), "{size: 1, ports: [{port: 80}], paused: false}", true, true),
            (Some(spec), defaulted, false, true),
            (Some(spec), defaulted, true, false),
            (Some(spec), "{size: 2, ports: [{port: 80}]}", true, false),
            (Some("{size: 1, ports: [{port: 80}], dropped: a}"), spec, true, false),
            (None, spec, true, false),
        ] {
            let object =
                |metadata: Value, spec| json!({"metadata": metadata, "spec": yaml::<Value>(spec)});
            let record = last.map(|last| {
                object(json!({"name": "a", "namespace": "b", "annotations": {}}), last).to_string()
            });
            let stored = object(json!({"name": "a", "annotations": {LAST_APPLIED: record}}), live);
            assert_eq!(
                is_unchanged(&object(json!({"name": "a"}), spec), &stored, is_custom),
                expected,
                "{last:?} {live}"
            );
        }
    }

    #[test]
    fn a_hook_is_recreated_unless_its_policy_keeps_it() {
        for (annotations, expected) in [
            ("helm.sh/hook: pre-upgrade", true),
            (
                "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: 'hook-succeeded,before-hook-creation'",
                true,
            ),
            ("helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded", false),
            ("helm.sh/resource-policy: keep", false),
        ] {
            assert_eq!(
                is_recreated(&yaml(&format!("{{metadata: {{annotations: {{{annotations}}}}}}}"))),
                expected
            );
        }
    }
}
