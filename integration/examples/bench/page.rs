//! The results as Markdown, for the terminal and for docs/performance.md.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::results::{Figure, NO_RESULT, Results, Run};
use crate::{Section, chart};

pub fn report(run: &Run) -> String {
    let (detail, figures) = (table(&run.findings.table), targets(&run.findings.figures));
    let busy = if run.busy { ", on a machine that was busy" } else { "" };
    format!("{detail}\n{figures}\nIt took {} s{busy}.", run.seconds)
}

/// Rewrites what stands between `<!-- NAME -->` and `<!-- /NAME -->`, and draws the chart.
pub fn write(results: &Results, docs: &Path) -> Result<()> {
    let missing = Section::value_variants().iter().filter(|it| !results.0.contains_key(it));
    let missing: Vec<_> = missing.map(|section| section.name()).collect();
    ensure!(missing.is_empty(), "some results are missing: run --only {}", missing.join(","));

    let file = docs.join("performance.md");
    let mut page = std::fs::read_to_string(&file)?;
    let figures = targets(results.findings().flat_map(|findings| &findings.figures));
    let picture =
        "![Which tool waited in which race, and how long the gate takes](performance.svg)";
    fill(&mut page, "summary", &format!("{picture}\n\n{figures}\n{}\n", provenance(results)))?;
    for (section, run) in &results.0 {
        let (name, table) = (section.name(), table(&run.findings.table));
        if !table.is_empty() {
            fill(&mut page, &name, &table)?;
        } else if page.contains(&format!("<!-- {name} -->")) {
            fill(&mut page, &name, "This section did not finish.\n")?;
        }
    }
    std::fs::write(docs.join("performance.svg"), chart::draw(results))?;
    std::fs::write(&file, page)?;
    println!("Wrote {} and its chart. {}", file.display(), provenance(results));
    Ok(())
}

fn provenance(results: &Results) -> String {
    let distinct = |part: fn(&Run) -> &str| {
        results.0.values().map(part).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    let (dates, hardware) = (distinct(|run| &run.date), distinct(|run| &run.hardware));
    let mut text = format!("Measured on {}, on {}.", dates.join(" and "), hardware.join(" and "));
    if let builds @ 2.. = distinct(|run| &run.build).len() {
        text += &format!(" The sections ran {builds} different builds.");
    }
    let doubtful = results.0.iter().filter(|(_, run)| run.partial || run.busy);
    let doubtful: Vec<_> = doubtful.map(|(section, _)| section.name()).collect();
    if !doubtful.is_empty() {
        text += &format!(
            " **Provisional**, from a partial run or a busy machine: {}.",
            doubtful.join(", ")
        );
    }
    text
}

fn fill(page: &mut String, name: &str, text: &str) -> Result<()> {
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let start = page.find(&open).with_context(|| format!("the page has no {open}"))? + open.len();
    let length = page[start..].find(&close).with_context(|| format!("the page has no {close}"))?;
    page.replace_range(start..start + length, &format!("\n\n{text}\n"));
    Ok(())
}

pub fn targets<'a>(figures: impl IntoIterator<Item = &'a Figure>) -> String {
    let mut rows = vec![["Measure", "Figure", "Target", ""].map(String::from).to_vec()];
    rows.extend(figures.into_iter().map(|Figure { measure, value, target, met }| {
        let verdict = if *met { "met" } else { "**missed**" };
        let value = value.as_deref().unwrap_or(NO_RESULT).to_owned();
        vec![measure.clone(), value, target.clone(), verdict.to_owned()]
    }));
    table(&rows)
}

/// Empty if there is only a heading.
fn table(rows: &[Vec<String>]) -> String {
    let [heading, body @ ..] = rows else { return String::new() };
    if body.is_empty() {
        return String::new();
    }
    let line = |row: &Vec<String>| format!("| {} |\n", row.join(" | "));
    let body: String = body.iter().map(line).collect();
    format!("{}{}|\n{body}", line(heading), "|---".repeat(heading.len()))
}
