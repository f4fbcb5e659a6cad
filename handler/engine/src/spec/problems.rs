//! What is wrong with a spec.

use std::fmt;

const MAX_PROBLEMS: usize = 1_000;

/// Each is a path, a colon and what is wrong there.
#[derive(Debug, Default, PartialEq)]
pub struct Problems(pub Vec<String>);

impl Problems {
    /// Past the limit, one last line says that there are more.
    pub fn add(&mut self, problem: String) {
        match self.0.len() {
            ..MAX_PROBLEMS => self.0.push(problem),
            MAX_PROBLEMS => {
                self.0.push(format!("only the first {MAX_PROBLEMS} problems are shown"))
            }
            _ => {}
        }
    }

    /// Leads with what may have caused them all.
    #[must_use]
    pub fn after(self, causes: impl IntoIterator<Item = String>) -> Self {
        Self(causes.into_iter().chain(self.0).collect())
    }

    pub fn is_full(&self) -> bool {
        self.0.len() > MAX_PROBLEMS
    }

    pub fn or<T>(self, valid: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(valid) } else { Err(self) }
    }
}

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
