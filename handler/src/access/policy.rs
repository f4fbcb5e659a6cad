//! What the gate's two admission policies share.

use serde_json::{Value, json};

pub const IS_DRY_RUN: &str = "has(request.dryRun) && request.dryRun";

/// A ValidatingAdmissionPolicy that denies, and its binding.
pub fn policy(name: &str, mut spec: Value) -> [Value; 2] {
    let api_version = "admissionregistration.k8s.io/v1";
    spec["failurePolicy"] = "Fail".into();
    [
        json!({"apiVersion": api_version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}),
        json!({
            "apiVersion": api_version,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": name},
            "spec": {"policyName": name, "validationActions": ["Deny"]},
        }),
    ]
}

/// Text as a CEL string, whose escapes are JSON's.
pub fn cel_string(text: &str) -> String {
    Value::from(text).to_string()
}
