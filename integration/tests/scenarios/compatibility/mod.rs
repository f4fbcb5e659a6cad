//! What earlier releases left behind still works. `tests/fixtures/README.md` says where the files come from.

mod hand_over;
pub mod rbac;

use anyhow::Context;
use sandbox::{Result, Scenario};

/// A fixture's text, for this scenario's namespace.
pub fn fixture(scenario: &Scenario, name: &str) -> Result<String> {
    let file = format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(&file).with_context(|| format!("reading {file}"))?;
    Ok(text.replace("SCENARIO", &scenario.namespace))
}
