//! The part of a check's state that outlives an invocation. Times are on the gate's clock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use checks::requirements::Key;
use model::{Finding, Outputs};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clocks {
    pub(crate) steady_since: Option<Duration>,
    /// What the hold was of. It goes on only for the same.
    pub(crate) subject: Option<u64>,
    /// When each requirement's grace period began.
    pub(crate) unproven_since: BTreeMap<Key, Duration>,
    /// The Jobs that each requirement has seen complete.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) completed: BTreeMap<Key, BTreeSet<u64>>,
    pub(crate) blind_since: Option<Duration>,
    pub(crate) finding: Option<Finding>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) outputs: Outputs,
}
