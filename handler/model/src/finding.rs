//! The words in which every layer says what it saw.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cause::Cause;
use crate::doubt::{Becomes, Doubt, GracePeriod};
use crate::redact;

/// Of the text that a cause and its symptom share.
const CAUSE_BYTES: usize = 680;

/// How far a requirement is proven, or what stands in its way.
pub type Evaluation = Result<Proof, Finding>;

/// Values that were read from objects for the deployment's later steps, by name.
pub type Outputs = BTreeMap<String, String>;

/// Where a check stands, once time has been taken into account.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Ready { evidence: Evidence, detail: String },
    Waiting(Finding),
    Failed(Finding),
}

/// How much the gate can vouch for, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Skipped,
    Observed,
    Proven,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skipped => "skipped",
            Self::Observed => "observed",
            Self::Proven => "proven",
        })
    }
}

/// Something that the gate saw, and what to do about it. Its text is safe to log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    observation: String,
    fix: Option<String>,
}

impl Finding {
    pub fn new(cause: Cause, observation: impl AsRef<str>) -> Self {
        Self { cause, observation: redact::for_display(observation.as_ref()), fix: None }
    }

    /// Replaces the cause's general advice with advice for this very case.
    #[must_use]
    pub fn with_fix(self, fix: impl AsRef<str>) -> Self {
        Self { fix: Some(redact::for_display(fix.as_ref())), ..self }
    }

    /// For when no advice is known to fit.
    #[must_use]
    pub fn without_fix(self) -> Self {
        self.with_fix("")
    }

    /// This symptom, led by its cause if one was found.
    #[must_use]
    pub fn because(self, why: Option<Self>) -> Self {
        let Some(why) = why.filter(|why| !self.observation.contains(&why.observation)) else {
            return self;
        };
        let cause = redact::shorten(why.observation.trim_end_matches('.'), CAUSE_BYTES);
        let room = redact::MAX_DISPLAY_BYTES - cause.len() - "; ".len();
        let observation = format!("{cause}; {}", redact::shorten(&self.observation, room));
        // These say what the gate will do, or what it is waiting for, whatever lies behind them.
        match self.cause.is_final() || self.cause == Cause::StillPresent {
            true => Self { observation, ..self },
            false => Self { observation, ..why },
        }
    }

    /// Puts the observation in a wider sentence.
    #[must_use]
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { observation: redact::for_display(&reword(&self.observation)), ..self }
    }

    #[must_use]
    pub fn with_cause(self, cause: Cause) -> Self {
        let fix = self.fix().to_owned();
        Self { cause, fix: Some(fix), ..self }
    }

    pub fn observation(&self) -> &str {
        &self.observation
    }

    pub fn fix(&self) -> &str {
        self.fix.as_deref().unwrap_or(self.cause.advice())
    }

    /// The one way to let a check pass in spite of a finding.
    pub fn tolerated(self, doubt: Doubt) -> Unproven {
        let finding = if self.fix().is_empty() { self.with_fix(doubt.rule().advice) } else { self };
        Unproven { finding, doubt }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seen = self.observation.trim_end_matches('.');
        match self.fix() {
            "" => write!(f, "{seen}. [{}]", self.cause),
            fix => write!(f, "{seen}. {fix}. [{}]", self.cause),
        }
    }
}

impl std::error::Error for Finding {}

/// An evaluation that found nothing in the way. It is full proof only if nothing is unproven.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proof {
    pub facts: Vec<String>,
    pub unproven: Vec<Unproven>,
    /// Why an extra was not looked at. That takes nothing from the evidence, and needs no hold.
    pub remark: Option<String>,
    /// Stands for the object that it is about, where a name may pass to another. A new one has a new hold.
    pub subject: u64,
}

impl Proof {
    pub fn of(fact: impl AsRef<str>) -> Self {
        Self { facts: vec![redact::for_display(fact.as_ref())], ..Self::default() }
    }
}

/// A finding that is in doubt.
#[derive(Clone, Debug, PartialEq)]
pub struct Unproven {
    pub finding: Finding,
    pub doubt: Doubt,
}

impl Unproven {
    pub fn grace(&self) -> GracePeriod {
        self.doubt.rule().holds
    }

    pub fn becomes(&self) -> Becomes {
        self.doubt.rule().becomes
    }
}

impl From<Unproven> for Proof {
    fn from(unproven: Unproven) -> Self {
        let remark = || unproven.finding.observation().trim_end_matches('.').to_owned();
        match unproven.becomes() {
            Becomes::Remark => Self { remark: Some(remark()), ..Self::default() },
            _ => Self { unproven: vec![unproven], ..Self::default() },
        }
    }
}
