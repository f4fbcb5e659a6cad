//! The manual's specs and command lines, given to the real CLI.

use std::path::Path;

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use sandbox::support::programs::{built, workspace_root};
use sandbox::{Result, Scenario};

fn blocks_of(page: &Path, language: &str) -> Result<Vec<String>> {
    let (text, opening) = (std::fs::read_to_string(page)?, format!("{language}\n"));
    let fenced = text.split("```").skip(1).step_by(2);
    Ok(fenced.filter_map(|it| it.strip_prefix(&opening)).map(str::to_owned).collect())
}

/// The text of every block in this language, in the README and in docs/.
fn blocks(language: &str) -> Result<Vec<String>> {
    let mut pages = vec![workspace_root().join("README.md")];
    for entry in std::fs::read_dir(workspace_root().join("docs"))? {
        pages.push(entry?.path());
    }
    let mut blocks = Vec::new();
    for page in pages.iter().filter(|page| page.extension().is_some_and(|it| it == "md")) {
        blocks.extend(blocks_of(page, language)?);
    }
    Ok(blocks)
}

/// The commands that a page of the manual opens with.
pub fn first_commands(page: &str) -> Result<String> {
    let blocks = blocks_of(&workspace_root().join("docs").join(page), "sh")?;
    blocks.into_iter().next().with_context(|| format!("{page} has no commands"))
}

/// The commands of a page that hold these words.
pub fn commands_with(page: &str, words: &str) -> Result<String> {
    let blocks = blocks_of(&workspace_root().join("docs").join(page), "sh")?;
    blocks.into_iter().find(|it| it.contains(words)).with_context(|| format!("{page}: no {words}"))
}

/// A block may leave out what the text around it has shown.
fn completed(block: &str) -> String {
    let indented = block.replace('\n', "\n    ");
    let any_check = "Checks: [{Type: Crd, Name: widgets.example.com}]";
    match block.split_once(':').map(|(key, _)| key) {
        _ if block.contains("Custom::EksGate") => format!("Resources:\n    {indented}"),
        Some("Checks") => format!("ClusterName: prod\n{block}"),
        Some("DeleteChecks") => format!("{any_check}\n{block}"),
        Some("Expression") => format!(
            "Checks:\n  - Type: Resource\n    ApiVersion: v1\n    Kind: Pod\n    Name: a\n    {indented}"
        ),
        _ => block.to_owned(),
    }
}

#[tokio::test]
async fn every_spec_is_valid() -> Result<()> {
    let (scenario, specs) = (Scenario::new("doc-specs").await?, blocks("yaml")?);
    assert!(specs.len() > 10);
    for spec in specs {
        let output = scenario.cli(&["validate", "-"])?.stdin(completed(&spec)).output().await?;
        assert!(output.code == Some(0) && output.stderr.is_empty(), "{spec}{output:#?}");
    }
    Ok(())
}

/// What they name is not in the cluster, so they may end as not ready, but never as bad input.
#[tokio::test]
async fn every_command_line_is_understood() -> Result<()> {
    let scenario = Scenario::new("doc-commands").await?;
    for file in ["gate.yaml", "app.yaml", "checks.yaml"] {
        scenario.folder.write(file, "Checks: [{Type: Crd, Name: widgets.example.com}]")?;
    }
    let blocks = blocks("sh")?;
    let lines = blocks.iter().flat_map(|block| block.lines());
    let commands = lines.flat_map(|line| line.split(" #").next().unwrap_or_default().split(" | "));
    let commands = Vec::from_iter(commands.filter_map(|it| it.trim().strip_prefix("eks-gate ")));
    assert!(commands.len() > 10);

    let run = async |command: &str| {
        let command = command.replace(" --timeout 5m", "");
        let limit = if command.starts_with("wait") { "--timeout 1s" } else { "" };
        let shell = scenario.command("sh").args(["-c", &format!(r#""$0" {command} {limit}"#)]);
        let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        let output = shell.arg(built("eks-gate")?).stdin(manifest).output().await?;
        assert!(matches!(output.code, Some(0 | 1)), "{command}: {output:#?}");
        Ok(())
    };
    stream::iter(commands).map(run).buffered(4).try_collect().await
}
