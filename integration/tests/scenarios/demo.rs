//! `make demo`.

use sandbox::{Command, Result};

#[tokio::test]
async fn the_demo_plays_each_race_without_the_gate_and_with_it() -> Result<()> {
    let played = Command::example("demo")?.succeed().await?.stdout;

    let unwrapped = played.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = unwrapped.as_str();
    for beat in [
        "no endpoints available for service",
        "[no-endpoints]",
        "SUCCESS, proven",
        "Widget is created",
        "no credentials",
        "[not-injected]",
        "SUCCESS, proven",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ] {
        rest = rest
            .split_once(beat)
            .unwrap_or_else(|| panic!("{beat:?} is missing or out of order:\n{played}"))
            .1;
    }
    Ok(())
}
