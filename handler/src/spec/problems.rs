//! What is wrong with a spec.

use std::fmt;

/// Each is a path, a colon and what is wrong there.
#[derive(Debug, Default, PartialEq)]
pub struct Problems(pub Vec<String>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Invalid properties: {}", self.0.join("; "))
    }
}

impl From<String> for Problems {
    fn from(problem: String) -> Self {
        Self(vec![problem])
    }
}
