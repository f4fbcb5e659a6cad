//! The part of a check's state that outlives an invocation. Times are on the gate's clock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Cause, Finding, Outputs, Proof};
use crate::requirements::Key;

/// Its field names are a stored format: a wait may be handed over across an upgrade.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clocks {
    pub(super) steady_since: Option<Duration>,
    /// What the hold was of. It goes on only for the same.
    pub(super) subject: Option<u64>,
    /// When each requirement's grace period began.
    pub(super) unproven_since: BTreeMap<Key, Duration>,
    /// The same in format version 1, which had one for each cause.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) doubted_since: BTreeMap<Cause, Duration>,
    /// The Jobs that each requirement has seen complete.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) completed: BTreeMap<Key, BTreeSet<u64>>,
    pub(super) blind_since: Option<Duration>,
    pub(super) finding: Option<Finding>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) outputs: Outputs,
}

impl Clocks {
    pub(super) fn grace_began(&self, key: Key, proof: &Proof) -> Option<Duration> {
        let by_cause =
            proof.unproven.iter().filter_map(|it| self.doubted_since.get(&it.finding.cause));
        self.unproven_since.get(&key).or(by_cause.max()).copied()
    }
}
