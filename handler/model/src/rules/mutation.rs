//! Whether a created object shows a webhook's hand.
//!
//! Defaults and built-in admission change objects too, so only changes that neither makes count.
//! A mutating admission policy could still be mistaken for a webhook, so counters come first.

use serde_json::Value;

use super::crd::Definition;
use super::items;

/// `definition` is the object's CRD, if it has one.
pub fn is_visible(sent: &Value, returned: &Value, definition: Option<&Definition>) -> bool {
    // A conversion webhook may leave marks of its own.
    definition.is_none_or(|definition| definition.converter().is_none())
        && differs(sent, returned, definition.is_some())
}

fn differs(sent: &Value, returned: &Value, is_custom: bool) -> bool {
    // A Job or a ReplicationController without labels is given its template's.
    let was_sent = |field: &str, key: &str| {
        [sent, &sent["spec"]["template"]].iter().any(|part| !part["metadata"][field][key].is_null())
    };
    let gained_metadata = ["labels", "annotations"].into_iter().any(|field| {
        let keys = returned["metadata"][field].as_object().into_iter().flat_map(|map| map.keys());
        keys.filter(|key| !is_set_by_kubernetes(key)).any(|key| !was_sent(field, key))
    });
    let gained_container = ["containers", "initContainers"]
        .into_iter()
        .any(|list| items(&returned["spec"][list]).len() > items(&sent["spec"][list]).len());
    gained_metadata || if is_custom { has_unowned_field(returned) } else { gained_container }
}

fn is_set_by_kubernetes(key: &str) -> bool {
    let domain = key.split_once('/').map_or(key, |(domain, _)| domain);
    let is_reserved = domain.ends_with("kubernetes.io") || domain.ends_with("k8s.io");
    (is_reserved && domain != "app.kubernetes.io")
        || ["job-name", "controller-uid", "deprecated.daemonset.template.generation"].contains(&key)
}

/// Ownership is recorded after defaulting and before admission, so what has no owner was added.
fn has_unowned_field(object: &Value) -> bool {
    fn unowned(value: &Value, owned: &Value) -> bool {
        value.as_object().into_iter().flatten().any(|(key, field)| {
            match &owned[format!("f:{key}")] {
                Value::Null => true,
                // An empty set owns an atomic value whole.
                Value::Object(set) if set.is_empty() => false,
                owned => unowned(field, owned),
            }
        })
    }
    let owned = &object["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"];
    owned.as_object().is_some_and(|set| !set.is_empty()) && unowned(&object["spec"], owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    #[test]
    fn only_what_kubernetes_would_not_add_is_a_mutation() {
        let sent = yaml(
            "{metadata: {labels: {a: b}}, spec: {containers: [probe], template: {metadata: {labels: {app: x}}}}}",
        );
        let owner =
            "managedFields: [{fieldsV1: {'f:spec': {'.': {}, 'f:size': {}, 'f:atom': {}}}}]";
        for (returned, is_custom, expected) in [
            ("metadata: {labels: {a: b}}, spec: {dnsPolicy: Default}".to_owned(), false, false),
            (
                "metadata: {labels: {kubernetes.io/metadata.name: x, job-name: x, app: x}}".into(),
                false,
                false,
            ),
            ("metadata: {annotations: {example.com/seen: 'yes'}}".into(), false, true),
            ("spec: {containers: [probe, proxy]}".into(), false, true),
            (format!("metadata: {{{owner}}}, spec: {{size: 1, atom: {{a: b}}}}"), true, false),
            (format!("metadata: {{{owner}}}, spec: {{size: 1, added: 2}}"), true, true),
            ("spec: {nobody: recorded}".into(), true, false),
        ] {
            let seen = differs(&sent, &yaml(&format!("{{{returned}}}")), is_custom);
            assert_eq!(seen, expected, "{returned}");
        }
    }
}
