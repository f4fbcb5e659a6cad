//! The reply that CloudFormation reads. One byte over its limit, and the whole of it is lost.

use serde_json::{Value, json};

use crate::event::Event;
use model::redact::truncate;
use model::{Evidence, Outputs};

pub const MAX_BYTES: usize = 4_096;

pub enum Answer {
    Success {
        evidence: Evidence,
        waited_seconds: u64,
        summary: String,
        /// These are never cut.
        outputs: Outputs,
    },
    /// `footer` stays whole however much of `cause` has to go.
    Failed { cause: String, footer: String },
}

pub fn build(event: &Event<'_>, answer: &Answer) -> Value {
    let envelope = json!({
        "StackId": event.text("StackId"),
        "RequestId": event.text("RequestId"),
        "LogicalResourceId": event.text("LogicalResourceId"),
        "PhysicalResourceId": physical_id(event),
    });
    let within = |room: usize| {
        let mut reply = envelope.clone();
        match answer {
            Answer::Success { evidence, waited_seconds, summary, outputs } => {
                reply["Status"] = "SUCCESS".into();
                reply["Data"] = json!({
                    "Evidence": evidence,
                    "WaitedSeconds": waited_seconds.to_string(),
                    "Summary": truncate(summary, room),
                });
                for (name, value) in outputs {
                    reply["Data"][name] = value.as_str().into();
                }
            }
            Answer::Failed { cause, footer } => {
                reply["Status"] = "FAILED".into();
                reply["Reason"] =
                    format!("{} {}", truncate(cause, room), truncate(footer, room)).into();
            }
        }
        reply
    };
    // The limit applies after escaping, which can make one byte six.
    let rooms: Vec<usize> = (0..=MAX_BYTES).collect();
    let fitting = rooms.partition_point(|&room| within(room).to_string().len() <= MAX_BYTES);
    within(fitting.saturating_sub(1))
}

/// The name of the largest output, if they leave the reply too large even with no summary.
pub fn excess(event: &Event<'_>, answer: &Answer) -> Option<String> {
    let Answer::Success { outputs, .. } = answer else { return None };
    let filled = outputs.iter().filter(|(_, value)| !value.is_empty());
    let (largest, _) = filled.max_by_key(|(_, value)| json!(value).to_string().len())?;
    (build(event, answer).to_string().len() > MAX_BYTES).then(|| largest.clone())
}

/// A new id on Update would make CloudFormation delete the old one, so whatever it has is kept.
/// On Create it follows from the event, so that duplicates agree.
fn physical_id(event: &Event<'_>) -> String {
    match event.text("PhysicalResourceId") {
        known if known.is_empty() => format!("eks-gate-{}", event.text("LogicalResourceId")),
        known => known,
    }
}
