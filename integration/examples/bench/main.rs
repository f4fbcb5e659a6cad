//! Measures the function's zip beside its peers. docs/performance.md gives the method of each figure.

mod chart;
mod fleet;
mod function;
mod lag;
mod machine;
mod memory;
mod page;
mod peers;
mod races;
mod requests;
mod results;
mod scaling;
mod start;
mod trials;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use sandbox::support::programs::workspace_root;
use serde::{Deserialize, Serialize};

use crate::function::Function;
use crate::results::{Findings, Results, Run};

/// Measures the function's zip beside its peers, and keeps the results in target/bench.json.
#[derive(Parser)]
struct Arguments {
    /// The zip to measure
    #[arg(long, default_value = "dist/eks-gate-x86_64.zip")]
    zip: PathBuf,
    /// Run only these sections, and keep the others' results
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    only: Vec<Section>,
    /// Use small counts, to try the benchmark itself
    #[arg(long)]
    quick: bool,
    /// The seed of the heal times
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Measure nothing: write the kept results to docs/performance.md and its chart
    #[arg(long, exclusive = true)]
    write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Section {
    Races,
    Trials,
    Lag,
    Start,
    Requests,
    Memory,
    Scaling,
    Size,
}

impl Section {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    async fn measure(self, bench: &Bench) -> Result<Findings> {
        match self {
            Self::Races => races::measure(bench).await,
            Self::Trials => trials::measure(bench).await,
            Self::Lag => lag::measure(bench).await,
            Self::Start => start::measure(bench).await,
            Self::Requests => requests::measure(bench).await,
            Self::Memory => memory::measure(bench).await,
            Self::Scaling => scaling::measure(bench).await,
            Self::Size => Ok(bench.function.size()),
        }
    }
}

/// What every section is given.
struct Bench {
    function: Function,
    quick: bool,
    seed: u64,
}

impl Bench {
    fn pick<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { zip, only, quick, seed, write } = Arguments::parse();
    let file = workspace_root().join("target/bench.json");
    if write {
        return page::write(&Results::read(&file)?, &workspace_root().join("docs"));
    }

    let bench = Bench { function: Function::unzip(&zip).await?, quick, seed };
    let mut failed = Vec::new();
    for &section in if only.is_empty() { Section::value_variants() } else { &only } {
        println!("\n## {}\n", section.name());
        let run = run(section, &bench).await;
        match &run {
            Ok(run) => println!("{}", page::report(run)),
            Err(error) => {
                eprintln!("{error:#}");
                failed.push(section.name());
            }
        }
        Results::replace(&file, section, run.ok())?;
    }
    ensure!(failed.is_empty(), "these sections failed: {}", failed.join(", "));
    Ok(())
}

async fn run(section: Section, bench: &Bench) -> Result<Run> {
    let (busy, began) = (!machine::becomes_idle().await?, Instant::now());
    Ok(Run {
        findings: section.measure(bench).await?,
        seconds: began.elapsed().as_secs(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
        hardware: machine::describe()?,
        build: bench.function.digest.clone(),
        quick: bench.quick,
        busy,
    })
}
