//! Roles for the gate's group, and the policy that confines that group to dry runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{IS_DRY_RUN, cel_string, policy};
use crate::rules::grants::{Grant, Grants};

const API_GROUP: &str = "rbac.authorization.k8s.io";

/// In the order to apply them: the confinement is in place before any right is.
pub fn documents(grants: &Grants, name: &str, group: &str) -> Vec<Value> {
    let document = |kind: &str, namespace: Option<&str>| {
        let mut metadata = json!({"name": name});
        namespace.into_iter().for_each(|namespace| metadata["namespace"] = namespace.into());
        json!({"apiVersion": format!("{API_GROUP}/v1"), "kind": kind, "metadata": metadata})
    };
    let secrets = grants.secrets.iter().map(|(namespace, names)| {
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": names, "verbs": ["get"]});
        ("Role", Some(namespace.as_str()), vec![rule])
    });
    let (mut roles, mut bindings) = (Vec::new(), Vec::new());
    for (kind, namespace, rules) in
        [("ClusterRole", None, cluster_rules(grants))].into_iter().chain(secrets)
    {
        let mut role = document(kind, namespace);
        role["rules"] = rules.into();
        roles.push(role);
        let mut binding = document(&format!("{kind}Binding"), namespace);
        binding["roleRef"] = json!({"apiGroup": API_GROUP, "kind": kind, "name": name});
        binding["subjects"] = json!([{"apiGroup": API_GROUP, "kind": "Group", "name": group}]);
        bindings.push(binding);
    }
    confinement(name, group).into_iter().chain(roles).chain(bindings).collect()
}

fn confinement(name: &str, group: &str) -> [Value; 2] {
    let everything = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]});
    let is_member =
        format!("has(request.userInfo.groups) && {} in request.userInfo.groups", cel_string(group));
    policy(
        &format!("{name}-dry-run-only"),
        json!({
            "matchConstraints": {"resourceRules": [everything]},
            "matchConditions": [{"name": "is-the-gate", "expression": is_member}],
            "validations": [{"expression": IS_DRY_RUN, "reason": "Forbidden", "message": "eks-gate may only make dry runs"}],
        }),
    )
}

/// One rule for each resource and set of names.
fn cluster_rules(grants: &Grants) -> Vec<Value> {
    let mut names_by_verb = BTreeMap::<_, BTreeSet<&str>>::new();
    for Grant { resource, verb, name } in &grants.cluster {
        let names = names_by_verb.entry((resource, *verb)).or_default();
        if !grants.cluster.contains(&Grant { resource: resource.clone(), verb, name: None }) {
            names.extend(name.as_deref());
        }
    }
    let mut verbs_by_names = BTreeMap::<_, Vec<&str>>::new();
    for ((resource, verb), names) in names_by_verb {
        verbs_by_names.entry((resource, names)).or_default().push(verb);
    }
    let rules = verbs_by_names.into_iter().map(|((resource, names), verbs)| {
        let mut rule =
            json!({"apiGroups": [resource.group], "resources": [resource.plural], "verbs": verbs});
        if !names.is_empty() {
            rule["resourceNames"] = json!(names);
        }
        rule
    });
    let metrics = grants
        .metrics
        .then(|| json!({"nonResourceURLs": ["/metrics", "/metrics/slis"], "verbs": ["get"]}));
    rules.chain(metrics).collect()
}
