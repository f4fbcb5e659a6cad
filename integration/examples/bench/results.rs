//! What the sections found, kept in a file so that one can be run again alone.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::Section;

#[derive(Default, Serialize, Deserialize)]
pub struct Results(pub BTreeMap<Section, Run>);

impl Results {
    pub fn read(file: &Path) -> Result<Self> {
        match std::fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            text => serde_json::from_slice(&text?)
                .with_context(|| format!("reading {}; delete it to start afresh", file.display())),
        }
    }

    /// A section that failed loses its earlier run too, so that an old figure cannot pass for a new one.
    pub fn replace(file: &Path, section: Section, run: Option<Run>) -> Result<()> {
        let mut results = Self::read(file)?;
        results.0.remove(&section);
        results.0.extend(run.map(|run| (section, run)));
        Ok(std::fs::write(file, serde_json::to_vec_pretty(&results)?)?)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Findings> {
        self.0.values().map(|run| &run.findings)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub findings: Findings,
    pub seconds: u64,
    pub date: String,
    pub hardware: String,
    pub build: String,
    pub quick: bool,
    /// Something else was using the machine when the section began.
    pub busy: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub figures: Vec<Figure>,
    /// The detail behind the figures. The first row is the heading.
    pub table: Vec<Vec<String>>,
    pub bars: Option<Bars>,
    pub lanes: Vec<Lane>,
}

impl Findings {
    pub fn of(figures: impl IntoIterator<Item = Figure>) -> Self {
        Self { figures: figures.into_iter().collect(), ..Self::default() }
    }

    pub fn with_heading(heading: &[&str]) -> Self {
        Self { table: vec![heading.iter().map(ToString::to_string).collect()], ..Self::default() }
    }
}

/// A measurement beside its target.
#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub measure: String,
    pub value: String,
    pub target: String,
    pub met: bool,
}

impl Figure {
    pub fn at_most(measure: &str, value: f64, limit: f64, unit: &str, decimals: usize) -> Self {
        Self {
            measure: measure.to_owned(),
            value: format!("{value:.decimals$}{unit}"),
            target: if limit > 0.0 { format!("at most {limit}{unit}") } else { "0".into() },
            met: value <= limit,
        }
    }
}

/// Times to compare in the chart, in seconds.
#[derive(Serialize, Deserialize)]
pub struct Bars {
    pub title: String,
    pub gate: Vec<(String, f64)>,
    pub peer: (String, f64),
}

/// How one tool did in each race, by the race's number.
#[derive(Serialize, Deserialize)]
pub struct Lane {
    pub tool: String,
    pub outcomes: BTreeMap<u8, Outcome>,
}

impl Lane {
    pub fn score(&self) -> String {
        let count = |test: fn(&&Outcome) -> bool| self.outcomes.values().filter(test).count();
        let waited = count(|outcome| matches!(outcome, Outcome::Waited(_)));
        format!("{waited} of {}", count(|outcome| **outcome != Outcome::Absent))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// It opened this many seconds after healing began.
    Waited(f64),
    Early,
    /// The tool has nothing to wait on in this race.
    Absent,
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted: Vec<f64> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}
