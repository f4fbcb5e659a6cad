//! CloudFormation's event. Each field is decoded alone, so a bad one cannot cost the reply.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use engine::Clocks;
use engine::spec::{Problems, best_effort};
use model::input::duration::Span;
use model::input::text;

const HANDOVER_KEY: &str = "EksGateHandover";

pub struct Event<'a> {
    fields: BTreeMap<String, &'a RawValue>,
}

/// What one invocation tells the next. The deadline follows from the start, so it never moves.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Handover {
    pub started_at: Duration,
    pub hops: u32,
    /// Another version of the function may have written them. If they cannot be read, the holds begin again.
    #[serde(deserialize_with = "or_empty")]
    pub clocks: Vec<Clocks>,
}

fn or_empty<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Clocks>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(from)?).unwrap_or_default())
}

impl<'a> Event<'a> {
    /// `None` for anything that is not from CloudFormation.
    pub fn read(payload: &'a str) -> Option<Self> {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(payload).ok()?;
        fields.contains_key("RequestType").then_some(Self { fields })
    }

    pub fn text(&self, key: &str) -> String {
        self.field(key).unwrap_or_default()
    }

    pub fn properties(&self) -> Result<Value, Problems> {
        self.fields.get("ResourceProperties").map_or(Ok(Value::Null), |raw| properties(raw.get()))
    }

    pub fn asks_for_best_effort(&self) -> bool {
        self.fields.get("ResourceProperties").is_some_and(|raw| best_effort::is_asked(raw.get()))
    }

    /// It may be here, among the properties, or both.
    pub fn service_timeout(&self) -> Option<Duration> {
        let seconds =
            || self.field::<serde_json::Number>("ServiceTimeout").map(|it| it.to_string());
        let written: String = self.field("ServiceTimeout").or_else(seconds)?;
        written.parse().ok().map(|Span(timeout)| timeout)
    }

    /// When CloudFormation signed the reply's URL, as a Unix time. It is rounded up to the second.
    pub fn sent_at(&self) -> Option<Duration> {
        let url = url::Url::parse(&self.text("ResponseURL")).ok()?;
        let (_, date) = url.query_pairs().find(|(key, _)| key == "X-Amz-Date")?;
        let signed_at: jiff::Timestamp = date.parse().ok()?;
        Some(Duration::from_secs(u64::try_from(signed_at.as_second()).ok()? + 1))
    }

    pub fn handover(&self) -> Option<Handover> {
        self.field(HANDOVER_KEY)
    }

    /// The payload for the next invocation.
    pub fn with_handover(&self, handover: &Handover) -> serde_json::Result<String> {
        let handover = to_raw_value(handover)?;
        let mut fields: BTreeMap<String, &RawValue> = self.fields.clone();
        // Unused, and as large as the properties: an asynchronous payload has 1 MB in all.
        fields.remove("OldResourceProperties");
        fields.insert(HANDOVER_KEY.to_owned(), &handover);
        serde_json::to_string(&fields)
    }

    fn field<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.fields.get(key)?.get()).ok()
    }
}

pub fn properties(json: &str) -> Result<Value, Problems> {
    Ok(text::spec_json(json)?)
}
