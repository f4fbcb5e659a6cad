//! Sends a requirement's probes: how many, and to which API servers.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::history::History;
use client::kube::{Connection, DryRun, Reader, Server, Servers};
use model::rules::answer::Answer;
use model::{Cause, Finding};

/// Some webhooks fail one call in seven, so a hold takes 20 samples, in this many rounds.
pub const HOLD_ROUNDS: u32 = 4;
const PROBES_IN_HOLD_ROUND: usize = 5;
const LONG_RUN: usize = 30;
/// A call may land on any endpoint. This many for each miss a bad one a few times in 100,000.
const PROBES_FOR_EACH_ENDPOINT: usize = 10;
const MOST_PROBES: usize = 60;
const SPOT_CHECKS: usize = 3;
/// While one server keeps failing, the others are asked only this often, to say how many fail.
const TALLY_LIFETIME: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub enum Sampling {
    /// Every server, often enough for this many endpoints, and again during a hold.
    Thorough { endpoints: usize, needs_long_run: bool },
    /// Once on each of a few servers, for a backend that is proven by another path.
    Spot,
}

impl Sampling {
    pub fn of(endpoints: usize) -> Self {
        Self::Thorough { endpoints, needs_long_run: false }
    }
}

/// How thorough one evaluation's probes must be.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    /// How many of a hold's rounds it stands for.
    pub hold_rounds: u32,
    /// It must meet every endpoint by itself.
    pub covers_endpoints: bool,
}

/// What an evaluation says of the next one. Whatever a later variant calls for, it includes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recheck {
    /// It only read, so its answer stands until one of its sources changes.
    #[default]
    OnChange,
    /// It asked what no watch can foretell, so it is asked again after a delay.
    AfterDelay,
    /// It took a sample of servers and endpoints, so a hold takes further rounds of them.
    InRounds,
}

/// How a requirement's earlier rounds of probes went.
#[derive(Default)]
struct Rounds {
    passed_on: RefCell<HashSet<String>>,
    last_failure: RefCell<Option<FailedRound>>,
}

#[derive(Clone)]
struct FailedRound {
    server: String,
    cause: Cause,
    failed: usize,
    sent: usize,
    at: Instant,
}

pub struct Prober {
    pub reader: Reader,
    pub history: Rc<History>,
    effort: Effort,
    requests: Cell<u32>,
    recheck: Cell<Recheck>,
}

/// `count` of these at once, so that an API server opens as many connections to a webhook.
pub async fn repeat<T>(count: usize, probe: impl AsyncFn() -> T) -> Vec<T> {
    join_all((0..count).map(|_| probe())).await
}

impl Prober {
    pub fn new(reader: Reader, history: Rc<History>, effort: Effort) -> Self {
        Self { reader, history, effort, requests: Cell::default(), recheck: Cell::default() }
    }

    /// What this requirement remembers as a `T`, between its evaluations.
    pub fn memory<T: Default + 'static>(&self) -> Rc<T> {
        self.history.memory.of()
    }

    /// The requests whose answers no watch can foretell.
    pub fn requests(&self) -> u32 {
        self.requests.get()
    }

    pub fn recheck(&self) -> Recheck {
        self.recheck.get()
    }

    /// For each request that goes past the reader.
    pub fn count_request(&self) {
        self.requests.update(|requests| requests + 1);
        self.recheck.update(|recheck| recheck.max(Recheck::AfterDelay));
    }

    pub async fn dry_run(&self, through: &Connection, write: &DryRun) -> Result<Answer, Finding> {
        self.count_request();
        let sent_at = Instant::now();
        let answer = through.dry_run(write).await?;
        self.history.latency.set(sent_at.elapsed());
        Ok(answer)
    }

    /// Demands that every probe succeeds. `probe` sends so many through one of the servers.
    pub async fn on_every_server<T>(
        &self,
        sampling: Sampling,
        probe: impl AsyncFn(&Servers, &Server, usize) -> Vec<Result<T, Finding>>,
    ) -> Result<Vec<T>, Finding> {
        let servers = self.reader.servers().await?;
        match self.round(&servers, sampling, &probe).await {
            // A server that has left says nothing of the backend, and the next census finds its heir.
            Err(finding) if finding.cause.is_blindness() && servers.has_lost_one() => {
                self.round(&*self.reader.servers().await?, sampling, &probe).await
            }
            outcome => outcome,
        }
    }

    async fn round<T>(
        &self,
        servers: &Servers,
        sampling: Sampling,
        probe: &impl AsyncFn(&Servers, &Server, usize) -> Vec<Result<T, Finding>>,
    ) -> Result<Vec<T>, Finding> {
        let (history, rounds) = (&self.history, self.memory::<Rounds>());
        if let Some(last) = self.recent_failure()
            && let Some(server) = servers.all.iter().find(|server| server.id == last.server)
            && let Some(Err(finding)) = probe(servers, server, 1).await.pop()
        {
            return Err(last.describe(finding));
        }

        let (chosen, total) = match sampling {
            Sampling::Spot => (&servers.all[..servers.all.len().min(SPOT_CHECKS)], 0),
            Sampling::Thorough { endpoints, needs_long_run } => {
                self.recheck.set(Recheck::InRounds);
                let is_unproven = needs_long_run && rounds.passed_on.borrow().is_empty();
                history.has_flapped.set(history.has_flapped.get() || is_unproven);
                (&servers.all[..], self.probes_for(endpoints))
            }
        };
        let share = |position: usize| total.saturating_sub(position).div_ceil(chosen.len()).max(1);
        let each = chosen
            .iter()
            .enumerate()
            .map(|(position, server)| probe(servers, server, share(position)));
        let answers = join_all(each).await;

        let (mut passed, mut failed) = (Vec::new(), Vec::new());
        for (server, answers) in chosen.iter().zip(answers) {
            for answer in answers {
                match answer {
                    Ok(answer) => {
                        rounds.passed_on.borrow_mut().insert(server.id.clone());
                        passed.push(answer);
                    }
                    Err(finding) => failed.push((server, finding)),
                }
            }
        }
        rounds.last_failure.take();
        let had_flapped = history.has_flapped.take();
        let Some((_, any)) = failed.first().cloned() else { return Ok(passed) };

        failed.retain(|(_, finding)| !finding.cause.is_blindness());
        let had_passed =
            |(server, _): &(&Server, _)| rounds.passed_on.borrow().contains(&server.id);
        history.has_flapped.set(had_flapped || failed.iter().any(had_passed));
        let (server, finding) = failed.first().ok_or(any)?;
        let round = FailedRound {
            server: server.id.clone(),
            cause: finding.cause,
            failed: failed.len(),
            sent: failed.len() + passed.len(),
            at: Instant::now(),
        };
        rounds.last_failure.replace(Some(round.clone()));
        Err(round.describe(finding.clone()))
    }

    fn recent_failure(&self) -> Option<FailedRound> {
        self.memory::<Rounds>()
            .last_failure
            .borrow()
            .clone()
            .filter(|it| it.at.elapsed() < TALLY_LIFETIME)
    }

    pub(super) fn has_just_failed(&self) -> bool {
        self.recent_failure().is_some()
    }

    fn probes_for(&self, endpoints: usize) -> usize {
        let Effort { hold_rounds, covers_endpoints } = self.effort;
        let for_endpoints =
            if endpoints > 1 { MOST_PROBES.min(endpoints * PROBES_FOR_EACH_ENDPOINT) } else { 0 };
        let in_a_round = PROBES_IN_HOLD_ROUND.max(for_endpoints.div_ceil(HOLD_ROUNDS as usize));
        (in_a_round * hold_rounds as usize)
            .max(if covers_endpoints { for_endpoints } else { 0 })
            .max(if self.history.has_flapped.get() { LONG_RUN } else { 0 })
    }
}

impl FailedRound {
    fn describe(&self, finding: Finding) -> Finding {
        let Self { failed, sent, .. } = self;
        if finding.cause != self.cause || failed == sent {
            return finding;
        }
        let finding = finding.reworded(|seen| {
            format!("{seen}; {failed} of {sent} probes failed, so only some API servers or Pods are affected")
        });
        match finding.cause {
            Cause::ConnectionRefused | Cause::PortBlocked => finding.with_fix(
                "Check that every API server's subnet can reach the pods, and that each ready Pod is listening",
            ),
            _ => finding,
        }
    }
}
