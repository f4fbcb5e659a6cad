//! Runs evaluations side by side, in the order in which they were asked for.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::Instant;

use crate::evaluation::{Outcome, Shared, Task};
use crate::graph::Graph;
use crate::node::{Node, SLOW};
use crate::retry::DURING_HOLD;
use checks::probe::{Effort, HOLD_ROUNDS};
use checks::requirements::Key;
use client::kube::Poll;
use client::kube::access::ClusterAccess;

const SIDE_BY_SIDE: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    New,
    /// It only reads, and what it read has changed.
    Changed,
    /// An endpoint has come or gone.
    Moved,
    /// Its timer ran out. Only this is paid for at the budget's rate from the start.
    Retry,
    /// Another retry succeeded, and what held that one back may have held this.
    FollowUp,
    /// These two are for the hold before the opening. A round is a larger sample.
    Sample,
    HoldRound,
    FinalPass,
}

#[derive(Clone, Copy)]
pub struct Job {
    pub reason: Reason,
    /// When its pass began.
    pub asked_at: Instant,
    /// These two are known once it has started.
    pub effort: Effort,
    pub endpoints: u64,
}

pub struct Runner {
    pub shared: Rc<Shared>,
    /// Those that are queued or running.
    jobs: BTreeMap<Key, (Job, Option<AbortHandle>)>,
    queue: VecDeque<Key>,
    /// While the budget is overdrawn, those that wait for it.
    held: Option<Vec<Key>>,
    running: FuturesUnordered<LocalBoxFuture<'static, Option<(Key, Outcome)>>>,
}

impl Runner {
    pub fn new(access: Rc<dyn ClusterAccess>) -> Self {
        let (cache, api, jobs, queue, held, running) = Default::default();
        Self { shared: Rc::new(Shared { access, cache, api }), jobs, queue, held, running }
    }

    /// Does nothing if the requirement is queued or running already.
    pub fn ask(&mut self, key: Key, reason: Reason, asked_at: Instant) {
        self.jobs.entry(key).or_insert_with(|| {
            let may_wait = !matches!(reason, Reason::Changed | Reason::Retry | Reason::Sample);
            match self.held.as_mut().filter(|_| may_wait) {
                Some(held) => held.push(key),
                None => self.queue.push_back(key),
            }
            (Job { reason, asked_at, effort: Effort::default(), endpoints: 0 }, None)
        });
    }

    /// While it is on, only retries, samples and the judging of changes begin.
    pub fn set_pause(&mut self, is_on: bool) {
        match is_on {
            true => _ = self.held.get_or_insert_default(),
            false => self.queue.extend(self.held.take().into_iter().flatten()),
        }
    }

    pub fn job(&self, key: Key) -> Option<&Job> {
        self.jobs.get(&key).map(|(job, _)| job)
    }

    pub fn is_slow(&self, key: Key) -> bool {
        self.job(key).is_some_and(|job| job.asked_at.elapsed() > SLOW)
    }

    pub fn has_backlog(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Retries that hang must leave room for what is needed.
    pub fn has_room_for_retry(&self) -> bool {
        self.queue.len() + self.running.len() < SIDE_BY_SIDE / 2
    }

    /// Drops the jobs of requirements that have left the graph.
    pub fn cancel_obsolete(&mut self, graph: &Graph) {
        let obsolete = self.jobs.extract_if(.., |key, _| !graph.nodes.contains_key(key));
        obsolete.filter_map(|(_, (_, running))| running).for_each(|running| running.abort());
        self.queue.retain(|key| self.jobs.contains_key(key));
        self.held.iter_mut().for_each(|held| held.retain(|key| self.jobs.contains_key(key)));
    }

    /// Drops the requirement's job if its answer would be too old anyway.
    pub fn cancel_if_asked_before(&mut self, key: Key, cutoff: Instant) {
        if let Some((job, Some(running))) = self.jobs.get(&key)
            && job.asked_at < cutoff
        {
            running.abort();
            self.jobs.remove(&key);
        }
    }

    /// The next evaluation to end. It may be dropped and called again.
    pub async fn next(&mut self, graph: &Graph) -> (Key, Job, Outcome) {
        loop {
            while self.running.len() < SIDE_BY_SIDE
                && let Some(key) = self.queue.pop_front()
            {
                self.start(key, graph);
            }
            let Some(ended) = self.running.next().await else {
                return std::future::pending().await;
            };
            if let Some((key, outcome)) = ended
                && let Some((job, _)) = self.jobs.remove(&key)
            {
                return (key, job, outcome);
            }
        }
    }

    fn start(&mut self, key: Key, graph: &Graph) {
        let (Some(node), Some((job, running))) = (graph.nodes.get(&key), self.jobs.get_mut(&key))
        else {
            return;
        };
        (job.effort, job.endpoints) = (effort(node, job.reason), node.required.endpoints);
        let polled = node.awaited_sources().filter(|it| node.only_reads() && it.is_polled());
        let longest_pause = match job.reason {
            Reason::Retry | Reason::FollowUp => Some(Duration::MAX),
            Reason::Sample if node.only_reads() => Some(DURING_HOLD),
            _ => None,
        };
        let sources = polled.cloned().collect();
        let task = Task {
            required: node.required.clone(),
            history: Rc::clone(&node.history),
            poll: longest_pause.map(|longest_pause| Poll { sources, longest_pause }),
            effort: job.effort,
        };
        let (work, handle) = abortable(task.run(Rc::clone(&self.shared)));
        *running = Some(handle);
        self.running.push(work.map(move |outcome| Some((key, outcome.ok()?))).boxed_local());
    }
}

fn effort(node: &Node, reason: Reason) -> Effort {
    let rounds_left = HOLD_ROUNDS.saturating_sub(node.hold_rounds).max(1);
    let hold_rounds = match reason {
        Reason::FinalPass if node.has_hold() => rounds_left,
        // One after another, slow ones could outlast the timeout.
        Reason::HoldRound if node.has_slow_dry_runs() => rounds_left,
        Reason::HoldRound => 1,
        _ => 0,
    };
    // The rounds of a hold cover the endpoints between them, if they all meet the same ones.
    let covers_endpoints = node.hold.is_zero() || (node.has_moved() && node.hold_rounds > 0);
    Effort { hold_rounds, covers_endpoints }
}
