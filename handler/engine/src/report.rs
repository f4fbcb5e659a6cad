//! How a wait ended, for people and for programs.

use std::time::Duration;

use serde::Serialize;

use model::input::duration::Span;
use model::redact::shorten;
use model::{Cause, Evidence, Outputs, Verdict, count};

const CHECKS_IN_SUMMARY: usize = 5;
/// A reply has 4,096 bytes for all that it says, and a sentence that is cut may lose its cause.
const SUMMARY_BYTES: usize = 2_400;
const LABEL_BYTES: usize = 400;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    pub ready: bool,
    /// The weakest of the checks', or `skipped` if the gate did not open.
    pub evidence: Evidence,
    pub waited_seconds: u64,
    /// Leads with whatever most needs reading.
    pub summary: String,
    pub checks: Vec<CheckReport>,
    /// Those that were found, which is all of them if the gate opened.
    #[serde(skip_serializing_if = "Outputs::is_empty")]
    pub outputs: Outputs,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct CheckReport {
    pub check: String,
    pub state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Cause>,
    pub detail: String,
}

impl CheckReport {
    pub fn new(label: &str, verdict: &Verdict) -> Self {
        let (state, evidence, finding, detail) = match verdict {
            Verdict::Ready { evidence, detail } => ("ready", Some(*evidence), None, detail.clone()),
            Verdict::Waiting(finding) => {
                ("waiting", None, Some(finding.cause), finding.to_string())
            }
            Verdict::Failed(finding) => ("failed", None, Some(finding.cause), finding.to_string()),
        };
        Self { check: label.to_owned(), state, evidence, finding, detail }
    }

    /// Lower comes first: failures, real observations, then the gate's own impatience.
    fn urgency(&self) -> (bool, bool, Option<Evidence>) {
        (
            self.state != "failed",
            matches!(self.finding, None | Some(Cause::NoAnswer | Cause::NotStable)),
            self.evidence,
        )
    }
}

impl Report {
    pub(super) fn new(
        checks: Vec<CheckReport>,
        outputs: Outputs,
        ready: bool,
        waited: Duration,
    ) -> Self {
        let weakest = checks.iter().map(|check| check.evidence).min().flatten();
        Self {
            ready,
            evidence: weakest.filter(|_| ready).unwrap_or(Evidence::Skipped),
            waited_seconds: waited.as_secs_f64().round() as u64,
            summary: summarize(&checks, ready, Span(waited)),
            checks,
            outputs,
        }
    }
}

fn summarize(checks: &[CheckReport], ready: bool, waited: Span) -> String {
    let mut notable: Vec<_> =
        checks.iter().filter(|check| ready || check.evidence.is_none()).collect();
    notable.sort_by_key(|check| check.urgency());
    let sentence = |check: &&CheckReport| {
        let (label, detail) = (shorten(&check.check, LABEL_BYTES), &check.detail);
        match check.evidence {
            Some(Evidence::Proven) => format!("{label} proven: {detail}."),
            Some(evidence) => format!("{label} {evidence}: {detail}"),
            None if check.state == "failed" => format!("{label} failed: {detail}"),
            None => format!("{label} not ready after {waited}: {detail}"),
        }
    };
    let mut sentences: Vec<String> = notable.iter().take(CHECKS_IN_SUMMARY).map(sentence).collect();
    while sentences.len() > 1 && sentences.concat().len() > SUMMARY_BYTES {
        sentences.pop();
    }
    if notable.len() > sentences.len() {
        sentences.push(format!("And {}.", count(notable.len() - sentences.len(), "more check")));
    }
    sentences.join(" ")
}
