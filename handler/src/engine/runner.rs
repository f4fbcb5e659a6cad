//! Runs evaluations side by side, in the order in which they were asked for.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::Instant;

use super::evaluation::{Outcome, Shared, Task};
use super::graph::Graph;
use super::node::SLOW;
use crate::kube::access::ClusterAccess;
use crate::requirements::Key;

const SIDE_BY_SIDE: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// It is new, what it read has changed, or the gate is about to open.
    Needed,
    /// Its timer ran out. Only this is paid for from the budget.
    Retry,
    /// Another retry succeeded, and what held that one back may have held this.
    FollowUp,
    HoldRound,
}

#[derive(Clone, Copy)]
pub struct Job {
    pub reason: Reason,
    /// When its pass began.
    pub asked_at: Instant,
    /// How many of a hold's rounds it stands for.
    pub hold_rounds: u32,
}

pub struct Runner {
    pub shared: Rc<Shared>,
    /// Those that are queued or running.
    jobs: BTreeMap<Key, (Job, Option<AbortHandle>)>,
    queue: VecDeque<Key>,
    running: FuturesUnordered<LocalBoxFuture<'static, Option<(Key, Outcome)>>>,
}

impl Runner {
    pub fn new(access: Rc<dyn ClusterAccess>) -> Self {
        let (cache, api, jobs, queue, running) = Default::default();
        Self { shared: Rc::new(Shared { access, cache, api }), jobs, queue, running }
    }

    /// Does nothing if the requirement is queued or running already.
    pub fn ask(&mut self, key: Key, reason: Reason, asked_at: Instant) {
        self.jobs.entry(key).or_insert_with(|| {
            self.queue.push_back(key);
            (Job { reason, asked_at, hold_rounds: 0 }, None)
        });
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
        self.jobs.len() < SIDE_BY_SIDE / 2
    }

    /// Drops the jobs of requirements that have left the graph.
    pub fn cancel_obsolete(&mut self, graph: &Graph) {
        let obsolete = self.jobs.extract_if(.., |key, _| !graph.nodes.contains_key(key));
        obsolete.filter_map(|(_, (_, running))| running).for_each(|running| running.abort());
        self.queue.retain(|key| self.jobs.contains_key(key));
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
        job.hold_rounds = node.hold_rounds_to_take();
        let only_reads = node.outcome().is_some_and(|outcome| !outcome.has_probed);
        let polled = node.awaited_sources().filter(|it| only_reads && !it.can_be_watched());
        let task = Task {
            required: node.required.clone(),
            history: Rc::clone(&node.history),
            polled: matches!(job.reason, Reason::Retry | Reason::FollowUp)
                .then(|| polled.cloned().collect()),
            hold_rounds: job.hold_rounds,
        };
        let (work, handle) = abortable(task.run(Rc::clone(&self.shared)));
        *running = Some(handle);
        self.running.push(work.map(move |outcome| Some((key, outcome.ok()?))).boxed_local());
    }
}
