//! Whether a ServiceAccount may register a webhook.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Subject};

const CONFIGURATIONS: [&str; 2] =
    ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];

/// All that is kept of a ClusterRoleBinding.
#[derive(PartialEq)]
pub struct Binding {
    pub role: String,
    subjects: Vec<Subject>,
}

impl From<ClusterRoleBinding> for Binding {
    fn from(binding: ClusterRoleBinding) -> Self {
        Self { role: binding.role_ref.name, subjects: binding.subjects.unwrap_or_default() }
    }
}

impl Binding {
    pub fn binds(&self, namespace: &str, account: &str) -> bool {
        self.subjects.iter().any(|Subject { kind, name, namespace: home, .. }| {
            match kind.as_str() {
                "ServiceAccount" => name == account && home.as_deref() == Some(namespace),
                "Group" => *name == format!("system:serviceaccounts:{namespace}"),
                _ => *name == format!("system:serviceaccount:{namespace}:{account}"),
            }
        })
    }
}

/// All that is kept of a ClusterRole.
#[derive(PartialEq)]
pub struct Role {
    pub writes_webhooks: bool,
    /// It names them, so it is meant to. An administrator's `*` says nothing of that.
    pub creates_webhooks: bool,
}

impl From<ClusterRole> for Role {
    fn from(role: ClusterRole) -> Self {
        let has = |list: Option<&Vec<String>>, wanted: &[&str]| {
            list.into_iter().flatten().any(|entry| entry == "*" || wanted.contains(&entry.as_str()))
        };
        let allows = |rule: &&PolicyRule, verbs: &[&str]| {
            has(rule.api_groups.as_ref(), &["admissionregistration.k8s.io"])
                && has(rule.resources.as_ref(), &CONFIGURATIONS)
                && has(Some(&rule.verbs), verbs)
        };
        let rules = || role.rules.iter().flatten();
        let mut creatable = rules()
            .filter(|it| allows(it, &["create"]))
            .flat_map(|it| it.resources.iter().flatten());
        Self {
            writes_webhooks: rules().any(|it| allows(&it, &["create", "update", "patch"])),
            creates_webhooks: creatable.any(|it| CONFIGURATIONS.contains(&it.as_str())),
        }
    }
}
