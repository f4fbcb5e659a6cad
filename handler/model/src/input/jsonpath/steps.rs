//! The work that a path may do on one object.

use std::fmt;

use serde_json::Value;

/// In proportion to the object, so that a long list of small objects is bounded too.
const STEPS_PER_VALUE: usize = 100;
const MAX_STEPS: usize = 5_000_000;
const BYTES_PER_STEP: usize = 64;
/// More than an object of 1.5 MB has.
const MAX_FOUND: usize = 1_000_000;

#[derive(Debug, PartialEq)]
pub struct TooCostly;

impl fmt::Display for TooCostly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "takes more than the limit of {STEPS_PER_VALUE} steps for each value in the object, {MAX_STEPS} steps in all or {MAX_FOUND} results"
        )
    }
}

pub struct Steps(usize);

impl Steps {
    pub fn for_object(object: &Value) -> Self {
        Self(size(object).saturating_mul(STEPS_PER_VALUE).min(MAX_STEPS))
    }

    pub fn take(&mut self, steps: usize) -> Result<(), TooCostly> {
        self.0 = self.0.checked_sub(steps).ok_or(TooCostly)?;
        Ok(())
    }

    pub fn read(&mut self, text: &str) -> Result<(), TooCostly> {
        self.take(1 + text.len() / BYTES_PER_STEP)
    }

    pub fn compare(&mut self, left: &Value, right: &Value) -> Result<(), TooCostly> {
        match (left, right) {
            (Value::String(a), Value::String(b)) => {
                self.read(if a.len() < b.len() { a } else { b })
            }
            (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_)) => {
                self.take(size(left))
            }
            _ => self.take(1),
        }
    }

    pub fn keep<'a>(
        &mut self,
        value: &'a Value,
        found: &mut Vec<&'a Value>,
    ) -> Result<(), TooCostly> {
        if found.len() == MAX_FOUND {
            return Err(TooCostly);
        }
        found.push(value);
        self.take(1)
    }
}

/// The steps that it takes to read all of a value once.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_STEP,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| key.len() / BYTES_PER_STEP + size(field)).sum()
        }
        _ => 0,
    }
}
