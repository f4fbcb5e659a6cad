//! Admission webhooks, and which requests the API server sends to them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::kinds::{GroupResource, Served};
use super::labels::{self, Labels, Metadata};

/// A mutating or a validating webhook configuration.
#[derive(PartialEq)]
pub struct Configuration {
    pub hooks: Vec<Rc<Hook>>,
}

/// The two kinds have the same fields, and no type in common.
macro_rules! configuration_from {
    ($kind:ty, mutating: $mutating:literal) => {
        impl From<$kind> for Configuration {
            fn from(object: $kind) -> Self {
                let configuration = Metadata::from(object.metadata);
                let hooks = object.webhooks.into_iter().flatten().map(|entry| {
                    let (backend, path) = Backend::of(entry.client_config);
                    Rc::new(Hook {
                        name: entry.name,
                        configuration: configuration.clone(),
                        mutating: $mutating,
                        backend,
                        path,
                        rules: entry.rules.unwrap_or_default(),
                        fails_open: entry.failure_policy.as_deref() == Some("Ignore"),
                        matches_other_versions: entry.match_policy.as_deref() != Some("Exact"),
                        namespace_selector: entry.namespace_selector.unwrap_or_default(),
                        object_selector: entry.object_selector.unwrap_or_default(),
                        has_conditions: entry.match_conditions.is_some_and(|it| !it.is_empty()),
                    })
                });
                Self { hooks: hooks.collect() }
            }
        }
    };
}

configuration_from!(MutatingWebhookConfiguration, mutating: true);
configuration_from!(ValidatingWebhookConfiguration, mutating: false);

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub name: String,
    pub configuration: Metadata,
    pub mutating: bool,
    pub backend: Backend,
    pub path: String,
    pub rules: Vec<RuleWithOperations>,
    pub fails_open: bool,
    pub matches_other_versions: bool,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    pub has_conditions: bool,
}

/// Where the API server connects and whom it trusts there. Paths on one backend share their fate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Backend {
    pub address: Address,
    pub ca_bundle: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Service(ServicePort),
    Origin(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServicePort {
    pub namespace: String,
    pub name: String,
    pub port: i32,
}

impl fmt::Display for ServicePort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Service {}/{}", self.namespace, self.name)
    }
}

impl Backend {
    /// The backend, and the path on it.
    pub fn of(config: WebhookClientConfig) -> (Self, String) {
        let (address, path) = if let Some(service) = config.service {
            let port = service.port.unwrap_or(443);
            let target = ServicePort { namespace: service.namespace, name: service.name, port };
            (Address::Service(target), service.path.unwrap_or_default())
        } else {
            let url = config.url.unwrap_or_default();
            let origin = url::Url::parse(&url).map(|url| url.origin().ascii_serialization());
            (Address::Origin(origin.unwrap_or_default()), url)
        };
        (Self { address, ca_bundle: config.ca_bundle.unwrap_or_default().0 }, path)
    }

    pub fn service(&self) -> Option<&ServicePort> {
        match &self.address {
            Address::Service(service) => Some(service),
            Address::Origin(_) => None,
        }
    }

    /// Charts fill the field with a newline or a placeholder until a controller injects the CA.
    pub fn lacks_ca(&self) -> bool {
        !String::from_utf8_lossy(&self.ca_bundle).contains("BEGIN CERTIFICATE")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
}

impl Operation {
    pub fn is_in(self, rule: &RuleWithOperations) -> bool {
        lists(rule.operations.as_deref(), if self == Self::Create { "CREATE" } else { "UPDATE" })
    }
}

/// A write, as far as matching webhooks goes.
#[derive(Clone, Debug)]
pub struct Request {
    pub served: Served,
    /// Other versions of the resource that are served and that some webhook names.
    pub other_versions: Vec<String>,
    pub operation: Operation,
    /// The labels of the object's namespace, or its own if it is one. `None` for cluster scope.
    pub namespace_labels: Option<Labels>,
    pub labels: Labels,
    pub old_labels: Option<Labels>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coverage {
    No,
    /// The rules and selectors match, but something that the gate cannot evaluate has a say.
    Unsure,
    Certain,
}

/// Changes whenever the configuration does, so that old proof does not outlive it.
impl Hash for Hook {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.configuration.revision, &self.name).hash(state);
    }
}

impl Hook {
    /// A request can succeed although the webhook covers it and did not answer.
    pub fn can_be_skipped(&self) -> bool {
        self.fails_open || self.has_conditions
    }

    pub fn covers(&self, request: &Request) -> Coverage {
        // The API server keeps webhooks away from their own configuration.
        let matched = request.served.resource.group != "admissionregistration.k8s.io"
            && self.rules.iter().any(|rule| self.rule_matches(rule, request))
            && request
                .namespace_labels
                .iter()
                .all(|l| labels::selects(&self.namespace_selector, l))
            && (request.old_labels.iter().chain([&request.labels]))
                .any(|labels| labels::selects(&self.object_selector, labels));
        match (matched, self.has_conditions) {
            (false, _) => Coverage::No,
            (true, true) => Coverage::Unsure,
            (true, false) => Coverage::Certain,
        }
    }

    /// As `covers`, knowing the labels that came out: an earlier webhook may have changed them.
    pub fn covered(&self, request: &Request, labels_after: &Labels) -> Coverage {
        let after = self.covers(&Request { labels: labels_after.clone(), ..request.clone() });
        let before = self.covers(request);
        if before == after || !self.mutating { after } else { Coverage::Unsure }
    }

    fn rule_matches(&self, rule: &RuleWithOperations, request: &Request) -> bool {
        let others = request.other_versions.iter().filter(|_| self.matches_other_versions);
        let mut versions = others.chain([&request.served.version]);
        let in_scope = match rule.scope.as_deref() {
            Some("Cluster") => !request.served.namespaced,
            Some("Namespaced") => request.served.namespaced,
            _ => true,
        };
        in_scope
            && request.operation.is_in(rule)
            && names_resource(rule, &request.served.resource)
            && versions.any(|version| lists(rule.api_versions.as_deref(), version))
    }
}

/// The resources that a rule names, without those that it names only for a subresource.
pub fn plurals(rule: &RuleWithOperations) -> impl Iterator<Item = &str> {
    rule.resources.iter().flatten().filter_map(|entry| match entry.split_once('/') {
        None => Some(entry.as_str()),
        Some((plural, "*")) => Some(plural),
        Some(_) => None,
    })
}

pub fn names_resource(rule: &RuleWithOperations, resource: &GroupResource) -> bool {
    lists(rule.api_groups.as_deref(), &resource.group)
        && plurals(rule).any(|plural| plural == "*" || plural == resource.plural)
}

fn lists(list: Option<&[String]>, wanted: &str) -> bool {
    list.unwrap_or_default().iter().any(|entry| entry == "*" || entry == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    fn hook(fields: &str) -> Hook {
        let configuration: MutatingWebhookConfiguration = yaml(&format!(
            "{{webhooks: [{{name: h, clientConfig: {{url: 'https://h/x'}}, {fields}}}]}}"
        ));
        Hook::clone(&Configuration::from(configuration).hooks[0])
    }

    fn rule(groups: &str, versions: &str, resources: &str) -> String {
        format!(
            "rules: [{{operations: [CREATE], apiGroups: [{groups}], apiVersions: [{versions}], resources: [{resources}]}}]"
        )
    }

    fn widget() -> Request {
        Request {
            served: Served {
                resource: GroupResource::named("widgets.x.io"),
                version: "v2".into(),
                kind: "Widget".into(),
                namespaced: true,
                has_status: false,
                verbs: vec![],
            },
            other_versions: vec!["v1".into()],
            operation: Operation::Create,
            namespace_labels: Some(yaml("{team: a}")),
            labels: yaml("{app: web}"),
            old_labels: None,
        }
    }

    #[test]
    fn coverage_follows_the_api_server() {
        use Coverage::{Certain, No, Unsure};
        let exact = rule("x.io", "v2", "widgets");
        for (fields, expected) in [
            (exact.clone(), Certain),
            (rule("'*'", "'*'", "'*'"), Certain),
            (rule("x.io", "v2", "'*/*'"), Certain),
            (rule("x.io", "v2", "'widgets/*'"), Certain),
            (rule("x.io", "v2", "widgets/status, '*/scale'"), No),
            (rule("''", "v2", "widgets"), No),
            (rule("x.io", "v1", "widgets"), Certain),
            (rule("x.io", "v0", "widgets"), No),
            (rule("x.io", "v1", "widgets") + ", matchPolicy: Exact", No),
            (exact.replace("CREATE", "UPDATE"), No),
            (exact.replace("[CREATE]", "['*'], scope: Cluster"), No),
            (format!("{exact}, namespaceSelector: {{matchLabels: {{team: b}}}}"), No),
            (format!("{exact}, objectSelector: {{matchLabels: {{app: web}}}}"), Certain),
            (format!("{exact}, objectSelector: {{matchLabels: {{app: db}}}}"), No),
            (format!("{exact}, matchConditions: [{{name: c, expression: 'true'}}]"), Unsure),
        ] {
            assert_eq!(hook(&fields).covers(&widget()), expected, "{fields}");
        }
    }

    #[test]
    fn a_namespace_selector_does_not_apply_to_cluster_scope() {
        let fields = rule("x.io", "v2", "widgets") + ", namespaceSelector: {matchLabels: {a: b}}";
        let request = Request { namespace_labels: None, ..widget() };
        assert_eq!(hook(&fields).covers(&request), Coverage::Certain);
    }

    #[test]
    fn a_label_changed_on_the_way_takes_certainty_away() {
        let fields = rule("x.io", "v2", "widgets") + ", objectSelector: {matchLabels: {app: web}}";
        let mutating = hook(&fields);
        let validating = Hook { mutating: false, ..mutating.clone() };
        assert_eq!(mutating.covered(&widget(), &Labels::new()), Coverage::Unsure);
        assert_eq!(validating.covered(&widget(), &Labels::new()), Coverage::No);
    }
}
