//! The policy that refuses an account's Pods until EKS injects them. The identity webhook fails
//! open, so this is the only thing that can speak for a Pod that starts after the gate.

use serde_json::{Value, json};

use super::policy::{IS_DRY_RUN, cel_string, policy};
use crate::rules::injection::{IRSA_VARIABLE, POD_IDENTITY_VARIABLE};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Mode {
    PodIdentity,
    Irsa,
}

pub fn documents(namespace: &str, account: &str, mode: Mode) -> [Value; 2] {
    named(&format!("eks-gate-enforce.{namespace}.{account}"), namespace, account, mode)
}

pub(super) fn named(name: &str, namespace: &str, account: &str, mode: Mode) -> [Value; 2] {
    let (variable, mechanism) = match mode {
        Mode::PodIdentity => (POD_IDENTITY_VARIABLE, "Pod Identity"),
        Mode::Irsa => (IRSA_VARIABLE, "IRSA"),
    };
    let is_the_account = format!(
        "has(object.spec.serviceAccountName) && object.spec.serviceAccountName == {}",
        cel_string(account)
    );
    // One container is enough: a sidecar that is added later, or skipped on purpose, has none.
    let is_injected = format!(
        "object.spec.containers.exists(c, has(c.env) && c.env.exists(e, e.name == {}))",
        cel_string(variable)
    );
    policy(
        name,
        json!({
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            },
            "matchConditions": [
                {"name": "is-the-account", "expression": is_the_account},
                // The gate has to see a Pod come back without credentials in order to keep waiting.
                {"name": "is-real", "expression": format!("!({IS_DRY_RUN})")},
            ],
            "validations": [{
                "expression": is_injected,
                "reason": "Forbidden",
                "message": format!("EKS did not inject {mechanism} credentials for {namespace}/{account}; the Pod would run as its node"),
            }],
        }),
    )
}
