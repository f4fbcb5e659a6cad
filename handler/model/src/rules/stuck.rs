//! Where to look for the reason that an object is not ready.

use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::rollout::Workload;
use super::{conditions, labels, pods, text};
use crate::redact::shorten;
use crate::{Cause, Finding};

const MAX_EVENT_BYTES: usize = 600;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stuck {
    /// What its own status gives as the reason.
    pub complaint: Option<Finding>,
    pub namespace: String,
    /// Selects its Pods, if it has any.
    pub pods: String,
    /// Its uid, unless its events can only be about the past.
    pub events: Option<String>,
    /// For a workload: how many Pods it is short by, if that is all, and how many it wants.
    pub short_by: Option<usize>,
    pub size: usize,
}

impl Stuck {
    pub fn of(group: &str, kind: &str, object: &Value) -> Self {
        if let Some(workload) = Workload::of(group, kind, object) {
            return Self::from(&workload);
        }
        let (complaint, pods) = match (group, kind) {
            ("", "Pod") => {
                (Pod::deserialize(object).ok().and_then(|pod| pods::diagnose(&pod)), None)
            }
            ("batch", "Job") => {
                (None, LabelSelector::deserialize(&object["spec"]["selector"]).ok())
            }
            _ => (conditions::complaint(object), None),
        };
        Self {
            complaint,
            pods: pods.map(labels::selector_query).unwrap_or_default(),
            ..Self::by_events(object)
        }
    }

    pub fn by_events(object: &Value) -> Self {
        // That is where the events of a cluster-scoped object go.
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default").to_owned();
        Self {
            namespace,
            events: Some(text(&object["metadata"]["uid"]).to_owned()),
            ..Self::default()
        }
    }
}

impl From<&Workload> for Stuck {
    fn from(workload: &Workload) -> Self {
        Self {
            complaint: workload.refusal.as_deref().map(pods::refused),
            namespace: workload.namespace.clone(),
            pods: workload.selector.clone(),
            events: workload.lacks_pods.then(|| workload.uid.clone()),
            short_by: workload.short_by,
            size: workload.size(),
        }
    }
}

/// A Warning event. The later of two is the greater.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    at: Option<jiff::Timestamp>,
    reason: String,
    message: String,
}

impl From<Event> for Warning {
    fn from(event: Event) -> Self {
        let precise = [event.series.and_then(|series| series.last_observed_time), event.event_time];
        let rough = [event.last_timestamp, event.metadata.creation_timestamp];
        let times = precise
            .into_iter()
            .flatten()
            .map(|it| it.0)
            .chain(rough.into_iter().flatten().map(|it| it.0));
        let message = shorten(&event.message.unwrap_or_default(), MAX_EVENT_BYTES);
        Self { at: times.max(), reason: event.reason.unwrap_or_default(), message }
    }
}

impl Warning {
    /// A Pod's own condition says this for as long as it is true, and the event for an hour.
    pub fn is_superseded(&self) -> bool {
        self.reason == "FailedScheduling"
    }

    /// `whose` reads like "its" or "Pod web's". The gate knows no fix for words that it does not know.
    pub fn finding(&self, whose: &str, cause: Cause) -> Finding {
        let Self { reason, message, .. } = self;
        match reason.as_str() {
            "FailedCreate" => pods::refused(message),
            _ => {
                Finding::new(cause, format!("{whose} latest Warning event is {reason}: {message}"))
                    .without_fix()
            }
        }
    }
}
