//! What Linux says of this machine and of a process.

use std::fs::read_to_string;
use std::time::Duration;

use anyhow::{Context, Result};

pub fn describe() -> Result<String> {
    let model = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let memory = mebibytes("/proc/meminfo", "MemTotal")? / 1024.0;
    Ok(format!("{} cores of {model}, {memory:.0} GiB", std::thread::available_parallelism()?))
}

/// The most that a process has held in memory, in MiB.
pub fn peak_memory(process: u32) -> Result<f64> {
    mebibytes(&format!("/proc/{process}/status"), "VmHWM")
}

/// Gives the last section's servers a few seconds to end, and says whether the machine fell idle.
pub async fn becomes_idle() -> Result<bool> {
    for _ in 0..20 {
        let before = ticks()?;
        tokio::time::sleep(Duration::from_millis(500)).await;
        let after = ticks()?;
        if after.idle - before.idle >= 0.8 * (after.all - before.all) {
            return Ok(true);
        }
    }
    Ok(false)
}

struct Ticks {
    idle: f64,
    all: f64,
}

fn ticks() -> Result<Ticks> {
    let stat = read_to_string("/proc/stat")?;
    let ticks: Vec<f64> =
        stat.split_whitespace().skip(1).map_while(|word| word.parse().ok()).collect();
    Ok(Ticks {
        idle: *ticks.get(3).context("no idle time in /proc/stat")?,
        all: ticks.iter().sum(),
    })
}

fn mebibytes(file: &str, name: &str) -> Result<f64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = read_to_string(file).with_context(|| format!("reading {file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
    Ok(value.with_context(|| format!("{file} has no {name}"))?.1.trim().to_owned())
}
