//! What a spec says about the gate as a whole.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use model::input::duration::Span;
use model::input::names::{ClusterName, ExternalId, Region, RoleArn};

pub const MAX_CHECKS: usize = 500;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// The properties of a `Custom::EksGate`, which are also a spec for the CLI and the payload of a
/// direct invocation.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct Properties {
    /// The cluster's name or ARN; an ARN also gives the Region. Required in Lambda. Without it, the
    /// CLI uses the kubeconfig.
    pub cluster_name: Option<ClusterName>,
    /// From 1 to 500 checks, which must all be ready at the same time.
    checks: Option<Vec<Value>>,
    /// The whole wait: `10m` by default, and at most `55m`.
    pub(super) timeout: Option<Span>,
    /// How long a check must stay ready: `2s` by default, and `5s` for identity checks. `0s` is one
    /// clean pass. It must be below `Timeout`.
    pub stable_for: Option<Span>,
    /// Keep waiting where a check would pass as `observed`.
    pub require_proof: Option<bool>,
    /// Wait as usual, but never fail: a gate that does not open succeeds as `skipped`, with the cause
    /// in `Summary`. No check may then have `Outputs`.
    pub(super) best_effort: Option<bool>,
    /// A role to assume for EKS and the cluster, also in another account.
    pub assume_role_arn: Option<RoleArn>,
    /// The external id that the role asks for.
    pub external_id: Option<ExternalId>,
    /// The cluster's Region, if it is not the function's own.
    pub(super) region: Option<Region>,
    /// Any value. Changing it runs the gate again.
    trigger: Option<Value>,
    /// Checks to wait for on Delete, so that dependants drain before their operator goes. They never
    /// fail the Delete.
    delete_checks: Option<Vec<Value>>,
    /// How long `DeleteChecks` must stay ready: `StableFor` by default, or else `0s`.
    pub delete_stable_for: Option<Span>,
    /// CloudFormation's own: the function's ARN.
    service_token: Option<Value>,
    /// CloudFormation's own: the seconds that it waits for a reply. The gate answers before then.
    pub service_timeout: Option<Span>,
}

impl Properties {
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
    }

    pub fn is_best_effort(&self) -> bool {
        self.best_effort == Some(true)
    }

    pub fn region(&self) -> Option<&str> {
        self.cluster_name.as_ref().and_then(ClusterName::region).or(self.region.as_deref())
    }
}
