//! JSONPath in kubectl's dialect, at a cost that no expression can raise past a limit.

mod dialect;
mod steps;
#[cfg(test)]
mod tests;
mod walk;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use jsonpath_rust::parser::model::{JpQuery, Segment, Selector};
use jsonpath_rust::parser::parse_json_path;
use serde_json::Value;

use self::dialect::{Refusal, translate};
pub use self::steps::TooCostly;
use super::{quote, written_as_text};

pub const MAX_LEN: usize = 1024;

#[derive(Clone)]
pub struct JsonPath {
    written: String,
    query: JpQuery,
}

written_as_text!(JsonPath, {"type": "string", "maxLength": MAX_LEN});

impl JsonPath {
    pub fn select<'a>(&self, object: &'a Value) -> Result<Vec<&'a Value>, TooCostly> {
        walk::select(&self.query, object)
    }

    /// The plain field names that it begins with.
    pub fn leading_fields(&self) -> Vec<String> {
        let name = |segment: &Segment| match segment {
            Segment::Selector(Selector::Name(name)) => Some(name.clone()),
            _ => None,
        };
        self.query.segments.iter().map_while(name).collect()
    }
}

impl Hash for JsonPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.written.hash(state);
    }
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LEN {
            return Err(format!("it is longer than the limit of {MAX_LEN} characters"));
        }
        let query = translate(text)
            .and_then(|standard| parse_json_path(&standard).map_err(|_| Refusal::Malformed))
            .map_err(|refusal| format!("{} {refusal}", quote(text)))?;
        Ok(Self { written: text.trim().to_owned(), query })
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
