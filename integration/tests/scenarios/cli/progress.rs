//! What a person sees during a wait.

use std::time::Duration;

use sandbox::support::programs::{built, tool};
use sandbox::{Command, Result, Scenario, eventually};

use super::{exits_with, wait_for_account};
use crate::common::{LATE, arrive, mentions};

const ERASE_LINE: &str = "\x1b[2K";

/// A wait that times out, on a real terminal.
fn on_a_terminal(scenario: &Scenario) -> Result<Command> {
    let line = r#"stty cols 200 rows 40; exec "$GATE" wait service-account namespace=default name=late --timeout 3s"#;
    let script = scenario.command(tool("script")?).args([
        "--quiet",
        "--return",
        "--command",
        line,
        "/dev/null",
    ]);
    Ok(script.env("GATE", built("eks-gate")?).env("TERM", "xterm-256color"))
}

fn has_colour(text: &str) -> bool {
    let is_parameter = |letter: char| letter.is_ascii_digit() || letter == ';';
    text.split("\x1b[").skip(1).any(|code| code.trim_start_matches(is_parameter).starts_with('m'))
}

#[tokio::test]
async fn a_terminal_gets_live_lines_in_colour_unless_told_otherwise() -> Result<()> {
    let scenario = Scenario::new("cli-terminal").await?;

    let (usual, no_colour, dumb) = tokio::try_join!(
        exits_with(1, on_a_terminal(&scenario)?),
        exits_with(1, on_a_terminal(&scenario)?.env("NO_COLOR", "1")),
        exits_with(1, on_a_terminal(&scenario)?.env("TERM", "dumb")),
    )?;

    for screen in [&usual.stdout, &no_colour.stdout] {
        assert!(screen.matches(ERASE_LINE).count() > 2, "nothing was redrawn: {screen:?}");
        mentions(screen.rsplit(ERASE_LINE).next().unwrap(), &[LATE, "Not ready after"])?;
    }
    assert!(has_colour(&usual.stdout), "{usual:?}");
    assert!(!has_colour(&no_colour.stdout), "{no_colour:?}");
    assert!(!dumb.stdout.contains('\x1b'), "{dumb:?}");
    Ok(())
}

#[tokio::test]
async fn many_checks_fit_a_narrow_screen_with_their_findings_whole() -> Result<()> {
    let scenario = Scenario::new("cli-crowd").await?;
    let check = |n| serde_json::json!({"Type": "ServiceAccount", "Namespace": "default", "Name": format!("late-{n}")});
    scenario.folder.write(
        "gate.json",
        serde_json::json!({"Checks": Vec::from_iter((0..500).map(check))}).to_string(),
    )?;
    let line = r#"stty cols 60 rows 24; echo "pid $$."; exec "$GATE" wait -f gate.json"#;
    let script = scenario.command(tool("script")?);
    let script = script.args(["--quiet", "--return", "--flush", "--command", line, "screen"]);
    let wait = script.env("GATE", built("eks-gate")?).env("TERM", "xterm").start()?;

    // The live summary ends no line, so it is read from the recording.
    let screen = eventually("the summary", || async {
        let screen = std::fs::read_to_string(scenario.folder.path().join("screen"))?;
        mentions(&screen, &["more; --output json"]).map(|()| screen)
    })
    .await?;
    let id = screen.rsplit("pid ").next().and_then(|it| it.split('.').next()).unwrap();
    let threads = std::fs::read_dir(format!("/proc/{id}/task"))?.count();
    scenario.command("sh").args(["-c", r#"kill -INT "$0""#, id]).succeed().await?;

    assert!(threads < 8, "{threads}");
    mentions(&screen, &["0 of 500 checks ready", &format!("before the gate. [{LATE}]")])?;
    let screen = wait.finish().await?.stdout;
    let rows = screen.rsplit(ERASE_LINE).next().unwrap().lines().map(|it| it.len().div_ceil(60));
    assert!(rows.sum::<usize>() <= 24, "{screen}");
    Ok(())
}

#[tokio::test]
async fn a_pipe_gets_one_plain_line_for_each_change() -> Result<()> {
    let scenario = Scenario::new("cli-pipe").await?;
    let wait = wait_for_account(&scenario, "late")?.env("TERM", "xterm-256color").start()?;
    wait.stderr.wait_for(LATE).await?;
    // Neither time nor another account changes the check's state.
    scenario.service_account("other", None).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    arrive(&scenario).await?;

    let output = wait.finish().await?;

    let lines: Vec<_> = output.stderr.lines().collect();
    assert!(
        matches!(lines[..], [first, last] if first.contains(LATE) && last.contains("proven")),
        "{lines:#?}"
    );
    assert!(!(output.stdout + &output.stderr).contains(['\x1b', '\r']));
    Ok(())
}

#[tokio::test]
async fn an_interrupt_prints_where_things_stood() -> Result<()> {
    let scenario = Scenario::new("cli-interrupt").await?;
    let interrupted = async |signal, format| {
        let wait = wait_for_account(&scenario, "late")?.args(["--output", format]).start()?;
        wait.stderr.wait_for(LATE).await?;
        wait.signal(signal).await?;
        wait.finish().await
    };

    let text = interrupted("INT", "text").await?;
    assert!(matches!(text.code, Some(1 | 130)), "{text:?}");
    mentions(&text.stdout, &["Interrupted", LATE])?;

    let report = interrupted("INT", "json").await?.json()?;
    assert!(report["Ready"] == false && report["Checks"][0]["Finding"] == LATE, "{report}");
    Ok(())
}
