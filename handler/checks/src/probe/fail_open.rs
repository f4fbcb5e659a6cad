//! An object that was admitted may have passed a webhook by. The API server's counters say whether
//! it did. Without them the webhook's mark on the object will do, and without that there is no proof.

use std::fmt::Display;

use model::rules::admission::{Coverage, Hook};
use model::rules::counters::Activity;
use model::rules::fault;
use model::{Cause, Doubt, Finding, Unproven};

/// What one probe that did not fail shows of the webhook.
#[derive(Clone, Debug, PartialEq)]
pub enum Sample {
    /// By its answer, or its mark on the object.
    Answered,
    /// By the server's counters.
    Counted,
    NotCalled(Unproven),
    /// It got past the webhook, and there is no telling how.
    Uncounted(Unproven),
}

/// `counted` is what the server counted meanwhile, or why that cannot be read.
pub fn sample(
    hook: &Hook,
    coverage: Coverage,
    counted: Result<Activity, &Finding>,
    is_marked: bool,
) -> Result<Sample, Finding> {
    match counted {
        Ok(activity) => by_counters(hook, coverage, activity),
        Err(_) if is_marked => Ok(Sample::Answered),
        Err(refused) => Ok(Sample::Uncounted(uncounted(hook, refused.clone()))),
    }
}

/// What the samples from every server come to.
pub fn conclude(callee: impl Display, samples: Vec<Sample>) -> Result<Option<Unproven>, Finding> {
    let has_answered = samples.contains(&Sample::Answered);
    match samples.into_iter().find(|sample| !matches!(sample, Sample::Answered | Sample::Counted)) {
        Some(Sample::Uncounted(_)) if has_answered => Err(uneven(callee)),
        Some(Sample::Uncounted(unproven) | Sample::NotCalled(unproven)) => Ok(Some(unproven)),
        _ => Ok(None),
    }
}

pub(super) fn uneven(callee: impl Display) -> Finding {
    Finding::new(
        Cause::FailsOpen,
        format!("{callee} left its mark on one probe and not on the next"),
    )
}

/// Failing open is an error; not being called is unproven.
fn by_counters(hook: &Hook, coverage: Coverage, activity: Activity) -> Result<Sample, Finding> {
    let callee = format!("webhook {}", hook.name);
    match (activity, coverage) {
        (Activity::Answered, _) => Ok(Sample::Counted),
        (activity, _) if activity > Activity::NotCalled && hook.backend.lacks_ca() => {
            Err(fault::ca_missing(&callee).reworded(|seen| format!("{seen}, so it fails open")))
        }
        (Activity::Rejected | Activity::Errored | Activity::FailedOpen, _) => {
            let seen = format!(
                "{callee} fails open: an API server could not call it, and admitted the dry run anyway"
            );
            Err(Finding::new(Cause::FailsOpen, seen))
        }
        (Activity::NotCalled, Coverage::Unsure) => {
            let why = if hook.has_conditions {
                "its matchConditions"
            } else {
                "labels that change during admission"
            };
            let seen = format!(
                "{callee} was not seen to be called, and {why} leave the gate unsure whether it should be"
            );
            Ok(Sample::NotCalled(
                Finding::new(Cause::MatchUnsure, seen).tolerated(Doubt::Untestable),
            ))
        }
        (Activity::NotCalled, _) => {
            let seen = format!(
                "an API server's counters show no answer from {callee}, which {}",
                doubt_about(hook)
            );
            Ok(Sample::NotCalled(
                Finding::new(Cause::FailsOpen, seen).tolerated(Doubt::StillToCome),
            ))
        }
    }
}

/// What is left unproven when the counters cannot be read.
fn uncounted(hook: &Hook, refused: Finding) -> Unproven {
    let name = &hook.name;
    if hook.fails_open && hook.backend.service().is_some() && hook.backend.lacks_ca() {
        return fault::ca_missing(&format!("webhook {name}")).tolerated(Doubt::StillToCome);
    }
    refused
        .reworded(|seen| format!("webhook {name} {}, and {seen}", doubt_about(hook)))
        .tolerated(Doubt::NoAccess)
}

/// Why a probe that got past the webhook does not prove it.
fn doubt_about(hook: &Hook) -> &'static str {
    match (hook.fails_open, hook.has_conditions) {
        (true, _) => "can fail open",
        (_, true) => "has matchConditions",
        _ => "is hidden by another webhook's denial",
    }
}
