//! Every finding is broken or in doubt. Broken is the default, and this table has all the doubts.

use std::time::Duration;

/// Why a finding may be the gate's own trouble, and not the next step's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    Untestable,
    TrustUnread,
    NoAccess,
    Unjudged,
    MadeUpObject,
    Bystander,
    StillToCome,
    Unsettled,
    PartlyRolledOut,
    /// With the time that is left.
    Propagating(Duration),
    SlowDryRuns,
}

/// How long a doubt holds the gate shut, in the hope that proof turns up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GracePeriod {
    /// Waiting would change nothing.
    None,
    Short,
    Full,
    /// It runs from an event outside the gate, and this much of it is left.
    Remaining(Duration),
    UntilTimeout,
}

/// What a doubt comes to when its grace period is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Becomes {
    /// A note beside the evidence, which it does not lower.
    Remark,
    Observed,
    /// Observed in a check that has proven something else, and broken in any other.
    ObservedBesideProof,
}

pub struct Rule {
    /// Its row in docs/checks.md.
    pub case: &'static str,
    pub holds: GracePeriod,
    pub becomes: Becomes,
    /// For a finding that has no fix of its own.
    pub advice: &'static str,
}

impl Doubt {
    pub const ALL: [Self; 11] = [
        Self::Untestable,
        Self::TrustUnread,
        Self::NoAccess,
        Self::Unjudged,
        Self::MadeUpObject,
        Self::Bystander,
        Self::StillToCome,
        Self::Unsettled,
        Self::PartlyRolledOut,
        Self::Propagating(Duration::ZERO),
        Self::SlowDryRuns,
    ];

    pub fn rule(self) -> Rule {
        match self {
            Self::Untestable => Rule {
                case: "There is nothing to exercise, no probe reaches the webhook, or an object cannot be sent",
                holds: GracePeriod::None,
                becomes: Becomes::Observed,
                advice: "For proof, name a kind that it covers in ProbeResources, or use a Manifest check with a real object",
            },
            Self::TrustUnread => Rule {
                case: "A role's trust cannot be read",
                holds: GracePeriod::None,
                becomes: Becomes::Remark,
                advice: "Allow iam:GetRole, and give the gate a route to IAM",
            },
            Self::NoAccess => Rule {
                case: "RBAC or a policy refuses the probe, or `/metrics` is refused or failing",
                holds: GracePeriod::Short,
                becomes: Becomes::Observed,
                advice: "For proof, apply the RBAC that `eks-gate access` prints",
            },
            Self::Unjudged => Rule {
                case: "No rule can judge an object, or it is valid only until it is merged into the stored one",
                holds: GracePeriod::Short,
                becomes: Becomes::Observed,
                advice: "For proof, add a Resource check with a Condition or an Expression",
            },
            Self::MadeUpObject => Rule {
                case: "Only objects that the gate made up have failed, or their answer is unknown to it",
                holds: GracePeriod::Full,
                becomes: Becomes::Observed,
                advice: "Read the webhook's log, or for proof use a Manifest check with a real object",
            },
            Self::Bystander => Rule {
                case: "A webhook that you did not name fails open, blocks the probe, or meets only a workload's Pods",
                holds: GracePeriod::Full,
                becomes: Becomes::Observed,
                advice: "For proof, mend or remove the webhook that is in the way",
            },
            Self::StillToCome => Rule {
                case: "Something may be on its way: a release's workload or webhook, a node, or another object of the manifest",
                holds: GracePeriod::Full,
                becomes: Becomes::Observed,
                advice: "For proof, make the gate depend on the step that brings it",
            },
            Self::Unsettled => Rule {
                case: "A webhook answers while its rollout is unfinished, or a workload lacks only Pods whose node is not `Ready`",
                holds: GracePeriod::Full,
                becomes: Becomes::Observed,
                advice: "For proof, let the rollout finish",
            },
            Self::PartlyRolledOut => Rule {
                case: "Another workload of an operator has a ready Pod, and its rollout is unfinished",
                holds: GracePeriod::Full,
                becomes: Becomes::ObservedBesideProof,
                advice: "For proof, let the rollout finish",
            },
            Self::Propagating(left) => Rule {
                case: "`PodIdentity` has no account or node yet, or policy refuses its Pod",
                holds: GracePeriod::Remaining(left),
                becomes: Becomes::Observed,
                advice: "For proof, put the gate after the account and the nodes",
            },
            Self::SlowDryRuns => Rule {
                case: "Dry runs have passed, and are too slow to repeat",
                holds: GracePeriod::UntilTimeout,
                becomes: Becomes::Observed,
                advice: "For proof, mend the webhook that is slow or failing open, or raise Timeout",
            },
        }
    }
}
