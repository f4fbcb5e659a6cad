//! What the API servers were asked, from their own audit logs.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::support::log::records;
use crate::support::server::form;

#[derive(Clone, Debug)]
pub struct AuditEvent {
    pub replica: usize,
    pub user: String,
    pub user_agent: String,
    /// RBAC's verb: `get`, `list`, `create`, `patch` and so on.
    pub verb: String,
    /// The path and the query.
    pub uri: String,
    /// Empty for a path that names no resource.
    pub resource: String,
    pub code: u64,
    pub received: jiff::Timestamp,
}

impl AuditEvent {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch" | "head")
    }

    pub fn is_dry_run(&self) -> bool {
        let query = self.uri.split_once('?').unwrap_or_default().1;
        form(query.as_bytes()).get("dryRun").is_some_and(|value| value == "All")
    }
}

/// Records every request but those of the control plane and the sandbox.
pub(super) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
    })
}

/// Skips the first `offset` bytes, which earlier scenarios wrote.
pub(super) fn read(
    file: &Path,
    offset: u64,
    replica: usize,
    user: &str,
) -> Result<Vec<AuditEvent>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut file = File::open(file)?;
    file.seek(SeekFrom::Start(offset))?;
    let log = std::io::read_to_string(file)?;
    // Parsing is the slow part, so other users' lines are dropped first.
    let lines = log.lines().filter(|line| line.contains(user)).flat_map(records);
    // A watch is logged when it starts and again when it ends.
    let mut seen = HashSet::new();
    lines
        .filter(|event| text(&event["user"]["username"]).contains(user))
        .filter(|event| seen.insert(text(&event["auditID"])))
        .map(|event| {
            Ok(AuditEvent {
                replica,
                user: text(&event["user"]["username"]),
                user_agent: text(&event["userAgent"]),
                verb: text(&event["verb"]),
                uri: text(&event["requestURI"]),
                resource: text(&event["objectRef"]["resource"]),
                code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
                received: text(&event["requestReceivedTimestamp"]).parse()?,
            })
        })
        .collect()
}
