//! Holds a process to a share of one core, as Lambda's quota does, without needing root.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

/// An idle process saves up its share of this much time, and no more.
const PERIOD: Duration = Duration::from_millis(20);
const TICK: Duration = Duration::from_millis(1);

/// The limit ends when this is dropped.
pub(super) struct CpuLimit {
    _stop: Sender<()>,
}

impl CpuLimit {
    /// Counts the main thread alone, which does all of the function's work but for DNS.
    pub fn start(id: u32, share: f64) -> Result<Self> {
        let pid = Pid::from_raw(id.try_into()?).context("no such process")?;
        let (process, (stop, stopped)) = (pidfd_open(pid, PidfdFlags::empty())?, channel());
        let most = PERIOD.as_secs_f64() * share;
        std::thread::spawn(move || {
            let (mut credit, mut spent, mut then, mut is_paused) =
                (most, 0.0, Instant::now(), false);
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let (total, now) = (seconds_on_cpu(id)?, Instant::now());
                credit = most.min(credit + (now - then).as_secs_f64() * share - (total - spent));
                (spent, then) = (total, now);
                if is_paused != (credit < 0.0) {
                    is_paused = !is_paused;
                    pidfd_send_signal(
                        &process,
                        if is_paused { Signal::STOP } else { Signal::CONT },
                    )?;
                }
            }
            anyhow::Ok(())
        });
        Ok(Self { _stop: stop })
    }
}

fn seconds_on_cpu(id: u32) -> Result<f64> {
    let statistics = std::fs::read_to_string(format!("/proc/{id}/schedstat"))?;
    Ok(statistics.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Command;

    #[test]
    fn a_busy_process_gets_no_more_than_its_share() -> Result<()> {
        let began = Instant::now();
        let busy = Command::new("/bin/sh").args(["-c", "while :; do :; done"]).start()?;
        let id = busy.id().context("it ended")?;
        let _limit = CpuLimit::start(id, 0.05)?;
        while seconds_on_cpu(id)? < 0.1 {
            std::thread::sleep(PERIOD);
        }
        assert!(began.elapsed() > Duration::from_secs(1), "{:?}", began.elapsed());
        Ok(())
    }
}
