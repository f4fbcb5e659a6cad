//! Roles for the gate's group, and the policy that confines that group to dry runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::policy::{IS_DRY_RUN, cel_string, policy};
use crate::rules::grants::{GET, Grant, Grants};

const API_GROUP: &str = "rbac.authorization.k8s.io";

/// In the order to apply them: the confinement is in place before any right is.
pub fn documents(grants: &Grants, name: &str, group: &str) -> Vec<Value> {
    let document = |kind: &str, namespace: Option<&str>| {
        let mut metadata = json!({"name": name});
        namespace.into_iter().for_each(|namespace| metadata["namespace"] = namespace.into());
        json!({"apiVersion": format!("{API_GROUP}/v1"), "kind": kind, "metadata": metadata})
    };
    let secrets = grants.secrets.iter().map(|(namespace, names)| {
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": names, "verbs": GET});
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

pub(super) fn confinement(name: &str, group: &str) -> [Value; 2] {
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
pub(super) fn cluster_rules(grants: &Grants) -> Vec<Value> {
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
    let urls = json!({"nonResourceURLs": grants.urls, "verbs": GET});
    rules.chain((!grants.urls.is_empty()).then_some(urls)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{items, text, yaml};
    use crate::spec::{self, Source};

    /// Each rule of each role, as its verbs, resource and names.
    fn rules(check: &str) -> Vec<String> {
        let plan =
            spec::read(yaml(&format!("{{ClusterName: c, Checks: [{check}]}}")), Source::Invocation);
        let mut grants = Grants::default();
        plan.unwrap().checks[0].access(&mut grants);
        let line = |rule: &Value| {
            let fields = ["verbs", "resources", "resourceNames", "nonResourceURLs"];
            fields
                .iter()
                .flat_map(|field| items(&rule[field]))
                .map(text)
                .collect::<Vec<_>>()
                .join(" ")
        };
        documents(&grants, "a", "a")
            .iter()
            .flat_map(|role| items(&role["rules"]))
            .map(line)
            .collect()
    }

    #[test]
    fn what_is_waited_on_is_watched_and_a_secret_never_is() {
        let resource = |fields| format!("{{Type: Resource, ApiVersion: v1, {fields}}}");
        for (check, expected) in [
            (resource("Kind: Node, Name: a"), &["get list watch nodes a"][..]),
            (resource("Kind: Node, Selector: a"), &["list watch nodes"]),
            (resource("Kind: Secret, Name: a"), &["get secrets a"]),
            (
                "{Type: ServiceAccount, Namespace: a, Name: b}".into(),
                &["get list watch serviceaccounts b"],
            ),
            (
                "{Type: ServiceAccount, Namespace: a, Name: b, TokenSecret: c}".into(),
                &["get list watch serviceaccounts b", "get secrets c"],
            ),
            (
                "{Type: Irsa, Namespace: a, ServiceAccount: b}".into(),
                &["create pods", "get list watch serviceaccounts b", "get /metrics/slis"],
            ),
            (
                "{Type: Crd, Name: cats.a.io}".into(),
                &[
                    "list cats",
                    "get list watch customresourcedefinitions cats.a.io",
                    "get /metrics/slis",
                ],
            ),
        ] {
            assert_eq!(rules(&check), expected, "{check}");
        }
    }

    #[test]
    fn a_manifest_adds_to_a_webhooks_reads_only_the_dry_runs_that_can_be_confined() {
        let objects =
            ["v1, kind: ConfigMap", "v1, kind: Secret", "rbac.authorization.k8s.io/v1, kind: Role"];
        let objects = objects.map(|it| format!("{{apiVersion: {it}, metadata: {{name: a}}}}"));
        let list = format!("{{apiVersion: v1, kind: List, items: [{}]}}", objects.join(", "));
        let manifest = rules(&format!("{{Type: Manifest, Manifest: '{list}'}}"));
        let webhook = rules("{Type: Webhook, Configuration: a}");

        assert_eq!(manifest[..2], ["create configmaps", "get patch configmaps a"]);
        assert_eq!(manifest[2..], webhook);
        assert!(webhook.contains(&"list watch validatingwebhookconfigurations".into()));
    }

    #[test]
    fn a_manifests_own_crd_cannot_ask_for_a_wildcard_or_a_subresource() {
        let with_plural = |plural: &str| {
            let spec = json!({"group": "apps", "names": {"kind": "Cat", "plural": plural}});
            let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "a"}, "spec": spec});
            let cat = json!({"apiVersion": "apps/v1", "kind": "Cat", "metadata": {"name": "a"}});
            let list = json!({"apiVersion": "v1", "kind": "List", "items": [crd, cat]});
            rules(&format!("{{Type: Manifest, Manifest: '{list}'}}"))
                .contains(&format!("create {plural}"))
        };
        assert_eq!(["kittens", "*", "deployments/scale"].map(with_plural), [true, false, false]);
    }
}
