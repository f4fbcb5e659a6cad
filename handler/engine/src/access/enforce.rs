//! The policy that refuses an account's Pods until EKS injects them. The identity webhook fails
//! open, so this is the only thing that can speak for a Pod that starts after the gate.

use serde_json::Value;

use super::policy::{IS_DRY_RUN, Policy, cel_string};
use model::rules::injection::{IRSA_VARIABLE, NOT_INJECTED, POD_IDENTITY_VARIABLE};

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    PodIdentity,
    Irsa,
}

pub fn documents(namespace: &str, account: &str, mode: Mode) -> [Value; 2] {
    named(&format!("eks-gate-enforce.{namespace}.{account}"), namespace, account, mode)
}

pub fn named(name: &str, namespace: &str, account: &str, mode: Mode) -> [Value; 2] {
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
    let policy = Policy {
        name,
        namespace: Some(namespace),
        rule: ["", "v1", "CREATE", "pods"],
        // The gate has to see a Pod come back without credentials in order to keep waiting.
        conditions: vec![
            ("is-the-account", is_the_account),
            ("is-real", format!("!({IS_DRY_RUN})")),
        ],
        allows: is_injected,
        message: format!(
            "{NOT_INJECTED} {mechanism} credentials for {namespace}/{account}; the Pod would run as its node"
        ),
    };
    policy.documents()
}
