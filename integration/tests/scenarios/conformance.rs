//! `make conformance` itself, on a chart of the project's own.

use sandbox::{Command, Result};

#[tokio::test]
async fn each_service_of_a_chart_holds_the_gate_in_turn() -> Result<()> {
    let charts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts");
    let printed = Command::example("conformance")?.arg(charts).succeed().await?.stdout;
    for line in [
        "lighthouse-admission: shut with fails-open, then proven",
        "lighthouse-conversion: shut with connection-refused, then proven",
        "as a base chart, whose Services come later: open",
        "registering at start-up: shut, then proven",
        "1 of 1 operators",
        "lighthouse-conversion: named alone",
    ] {
        assert!(printed.contains(line), "{printed}");
    }
    Ok(())
}
