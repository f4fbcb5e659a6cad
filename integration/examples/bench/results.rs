//! What the sections found, kept in a file so that one can be run again alone.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::Section;

pub const NO_RESULT: &str = "no result";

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

    pub fn write(&self, file: &Path) -> Result<()> {
        std::fs::create_dir_all(file.parent().unwrap_or(file))?;
        Ok(std::fs::write(file, serde_json::to_vec_pretty(self)?)?)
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
    /// It ran with smaller counts, or on something other than a zip.
    pub partial: bool,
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
    /// `None` if the measurement failed or timed out, which misses the target.
    pub value: Option<String>,
    pub target: String,
    pub met: bool,
}

impl Figure {
    pub fn at_most(
        measure: &str,
        value: impl Into<Option<f64>>,
        limit: f64,
        unit: &str,
        decimals: usize,
    ) -> Self {
        let value = value.into();
        Self {
            measure: measure.to_owned(),
            value: value.map(|value| format!("{value:.decimals$}{unit}")),
            target: if limit > 0.0 { format!("at most {limit}{unit}") } else { "0".into() },
            met: value.is_some_and(|value| value <= limit),
        }
    }

    pub fn unfinished(measure: &str) -> Self {
        Self { measure: measure.to_owned(), value: None, target: "finishes".into(), met: false }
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
    /// It failed or timed out, or the race could not be staged.
    Failed,
}

/// Says why a measurement has no result, so that the run can go on without it.
pub fn or_report<T>(what: &str, result: Result<T>) -> Option<T> {
    result.inspect_err(|error| eprintln!("{what} gave {NO_RESULT}: {error:#}")).ok()
}

/// The largest, unless one is missing: that could have been larger still.
pub fn worst(samples: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    samples.into_iter().collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::max)
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted: Vec<f64> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}
