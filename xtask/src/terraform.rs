//! The access that the `function` module grants.

use checks::KINDS;
use engine::access::rbac;
use model::rules::grants::Grants;
use serde_json::{Map, json};

use crate::NOTICE;
use crate::json::layout;
use crate::needs::{permissions, rules, withheld};

/// The module has a switch for two kinds of check, and takes the others from `eks-gate access`.
pub fn access() -> String {
    let needs = |name| (KINDS.iter().find(|kind| kind.name == name).unwrap().needs)();
    // Each setting of the switches has its own list, because one kind's rule can cover another's.
    let settings: [&[&str]; 4] =
        [&[], &["Operator"], &["PodIdentity"], &["Operator", "PodIdentity"]];
    let fixed_rules = settings.map(|names| {
        let mut grants = Grants::default();
        names.iter().for_each(|&name| grants.fill(&needs(name), &[]));
        (names.join("+"), json!(rbac::cluster_rules(&grants)))
    });
    let probe = rules(needs("Operator")).find(|rule| rule.resource == Some("{ProbeResources}"));
    let data = json!({
        "//": NOTICE,
        "rules": Map::from_iter(fixed_rules),
        "probe_verbs": probe.unwrap().verbs,
        "withheld": withheld(),
        "confinement": rbac::confinement("{name}", "{name}"),
        "permissions": permissions(),
    });
    layout(&data, "") + "\n"
}
