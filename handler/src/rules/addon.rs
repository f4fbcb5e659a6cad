//! What EKS says of an add-on.

use crate::model::{Cause, Finding};

pub struct Addon {
    pub status: String,
    pub version: String,
    /// Each as its code and its message.
    pub issues: Vec<(String, String)>,
}

impl Addon {
    pub fn is_active(&self, wanted: Option<&str>) -> Result<(), Finding> {
        let Self { status, version, issues } = self;
        let is_other =
            |wanted: &&str| wanted.trim_start_matches('v') != version.trim_start_matches('v');
        let state = match wanted.filter(is_other) {
            Some(wanted) => format!("it is {status} at {version}, and {wanted} is wanted"),
            None if status == "ACTIVE" && issues.is_empty() => return Ok(()),
            None => format!("it is {status}"),
        };
        let cause =
            if status == "CREATE_FAILED" { Cause::AddonFailed } else { Cause::AddonNotReady };
        let words = issues.iter().map(|(code, it)| format!("{code}: {}", it.trim_end_matches('.')));
        let finding = Finding::new(cause, Vec::from_iter(words.chain([state])).join("; "));
        let lacks_nodes = |(code, words): &(String, String)| {
            code == "InsufficientNumberOfReplicas" && words.contains("nodes")
        };
        Err(match issues.iter().any(lacks_nodes) {
            true => {
                finding.with_fix("Add nodes that its Pods fit, and make the gate depend on them")
            }
            false => finding,
        })
    }
}
