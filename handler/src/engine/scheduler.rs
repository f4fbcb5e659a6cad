//! Decides which requirements to evaluate, and whether their answers are fresh enough to open on.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture, LocalBoxFuture, join_all};
use tokio::time::{Instant, sleep_until};

use super::budget::Budget;
use super::clock::Clock;
use super::evaluation::Outcome;
use super::graph::Graph;
use super::node::{Answered, Node, SLOW};
use super::options::WaitOptions;
use super::retry;
use super::runner::{Job, Reason, Runner};
use super::watches::Watches;
use crate::kube::access::ClusterAccess;
use crate::kube::{Api, Interest, Source, Upkeep};
use crate::model::{Cause, Proof};
use crate::requirements::Key;

/// While a large pass is under way, the whole graph is looked over only this often.
const PLANNING_INTERVAL: Duration = Duration::from_millis(50);
/// One requirement is asked again this often whatever its watches say, which also renews the token.
const RESYNC_INTERVAL: Duration = Duration::from_secs(10);
/// A watch can stall in silence, so this close to the deadline each resync reads again.
const LAST_STRETCH: Duration = Duration::from_secs(25);
/// Each retry that succeeds earns this many more, so a fault that all share is cleared at once.
const FOLLOW_UPS: usize = 4;

type Chore = Fuse<LocalBoxFuture<'static, ()>>;

pub struct Scheduler {
    pub graph: Graph,
    runner: Runner,
    watches: Watches,
    budget: Budget,
    options: WaitOptions,
    clock: Clock,
    /// When the last pass began in which anything turned ready.
    progress_at: Instant,
    follow_ups: (usize, Instant),
    resync_at: Instant,
    census_renewal: Chore,
    final_reads: Chore,
}

impl Scheduler {
    pub fn new(
        access: Rc<dyn ClusterAccess>,
        graph: Graph,
        options: WaitOptions,
        clock: Clock,
    ) -> Self {
        let (mut runner, now) = (Runner::new(access), Instant::now());
        graph
            .checks()
            .flatten()
            .for_each(|node| runner.ask(node.required.key, Reason::Needed, now));
        Self {
            graph,
            runner,
            watches: Watches::default(),
            budget: Budget::new(clock),
            options,
            clock,
            progress_at: now,
            follow_ups: (0, now),
            resync_at: now + RESYNC_INTERVAL,
            census_renewal: Fuse::terminated(),
            final_reads: Fuse::terminated(),
        }
    }

    /// `None` until the cluster has been found.
    pub fn api(&self) -> Option<Rc<Api>> {
        self.runner.shared.api.borrow().clone()
    }

    pub fn is_evaluating(&self, node: &Node) -> bool {
        self.runner.job(node.required.key).is_some()
    }

    /// Something is new or has changed, and its answer is not yet late.
    pub fn is_judging_a_change(&self) -> bool {
        let mut nodes = self.graph.nodes.values();
        nodes.any(|node| !node.is_current() && !self.runner.is_slow(node.required.key))
    }

    /// Brings the graph, the jobs and the watches in line with the last answers.
    pub fn reconcile(&mut self) {
        let Self { graph, runner, watches, options, .. } = self;
        let now = self.clock.elapsed();
        // A healthy cluster is proven before any watch begins.
        let is_unsettled = |it: &Node| match it.last {
            Some(_) => !it.is_settled(now, options),
            None => runner.is_slow(it.required.key),
        };
        graph.reconcile(is_unsettled);

        let (unready, ready): (Vec<_>, Vec<_>) =
            graph.checks().partition(|check| check.clone().any(|it| !it.is_ready(now, options)));
        let waiting = unready.into_iter().chain(ready).flatten();
        let waiting = waiting.filter(|node| node.has_unsettled_part || is_unsettled(node));
        let indexes = graph.nodes.values().flat_map(Node::awaited_sources);
        let indexes = indexes.filter(|source| source.upkeep == Upkeep::Indexed);
        let clues = graph.nodes.values().flat_map(|node| node.sources(Interest::Explains));
        watches.choose(indexes.chain(waiting.flat_map(Node::awaited_sources)).chain(clues));

        runner.cancel_obsolete(graph);
        let changed_at = Instant::now();
        for node in graph.checks().flatten().filter(|node| node.is_outdated()) {
            runner.ask(node.required.key, Reason::Needed, changed_at);
        }
    }

    /// For when every check is ready. Asks again whatever was last asked before the last
    /// requirement turned ready or the last hold ended, and says whether nothing was.
    pub fn is_confirmed(&mut self) -> bool {
        let Some((api, cutoff)) = self.api().zip(self.cutoff()) else { return false };
        self.runner.shared.cache.expire_reads(cutoff);
        if self.graph.nodes.values().any(|node| !node.hold.is_zero()) {
            self.runner.shared.cache.expire_census(cutoff);
        }

        let (mut is_confirmed, mut stale) = (true, Vec::new());
        for node in self.graph.checks().flatten() {
            if node.was_asked_since(cutoff) {
                stale.extend(node.awaited_sources().filter(|it| !it.is_fresh(cutoff)).cloned());
            } else {
                if node.has_slow_dry_runs() {
                    self.runner.cancel_if_asked_before(node.required.key, cutoff);
                }
                self.runner.ask(node.required.key, Reason::Needed, cutoff);
            }
            is_confirmed &=
                stale.is_empty() && !self.is_evaluating(node) && !node.owes_hold_round();
        }
        self.read_again(api, stale, cutoff);
        is_confirmed
    }

    /// For when the time is up. All else is confirmed, and those dry runs are no slower than when
    /// they last passed.
    pub fn awaits_only_slow_dry_runs(&self) -> bool {
        let is_confirmed = |node: &Node, cutoff| match self.runner.job(node.required.key) {
            None => node.was_asked_since(cutoff),
            Some(job) => {
                let is_usual = |last: &Outcome| job.asked_at.elapsed() < last.took + SLOW;
                node.has_slow_dry_runs() && node.outcome().is_some_and(is_usual)
            }
        };
        let mut nodes = self.graph.nodes.values();
        self.final_reads.is_terminated()
            && self.cutoff().is_some_and(|cutoff| nodes.all(|node| is_confirmed(node, cutoff)))
    }

    /// The opening rests on no answer from before this. `None` until every hold has ended.
    fn cutoff(&self) -> Option<Instant> {
        let held_at = self.graph.nodes.values().map(|node| node.held_at(&self.options)).max()?;
        (self.clock.elapsed() >= held_at).then(|| self.progress_at.max(self.clock.at(held_at)))
    }

    /// Works until there is something new to decide, and at most until `limit`.
    pub async fn advance(&mut self, limit: Instant) {
        let timer =
            limit.min(self.ask_retries()).min(self.next_hold_or_grace_end()).min(self.resync());
        let busy_until = Instant::now() + PLANNING_INTERVAL;
        loop {
            let (key, job, outcome) = tokio::select! {
                biased;
                ended = self.runner.next(&self.graph) => ended,
                () = self.watches.changed() => return,
                () = &mut self.final_reads, if !self.final_reads.is_terminated() => return,
                () = &mut self.census_renewal, if !self.census_renewal.is_terminated() => return,
                () = sleep_until(timer) => return,
            };
            self.record(key, job, outcome);
            // Whatever else needs no further answer from the cluster is taken in now.
            while let Some((key, job, outcome)) = self.runner.next(&self.graph).now_or_never() {
                self.record(key, job, outcome);
            }
            if !self.runner.has_backlog() || Instant::now() >= busy_until {
                return;
            }
        }
    }

    fn record(&mut self, key: Key, job: Job, mut outcome: Outcome) {
        if let Err(finding) = &outcome.evaluation
            && self.options.is_draining
            && finding.cause == Cause::KindNotServed
        {
            outcome.evaluation = Ok(Proof::of(finding.observation()));
        }
        if job.reason == Reason::Retry {
            self.budget.spend(outcome.requests.saturating_sub(1));
        }

        let Some(node) = self.graph.nodes.get(&key) else { return };
        let (hold, resumed) = (node.hold, node.resumed.clone());
        let sees_again = node.outcome().is_some_and(Outcome::is_blind) && !outcome.is_blind();
        let is_first = node.last.is_none();
        let turned_at = if outcome.took > SLOW { Instant::now() } else { job.asked_at };
        let parts = self.graph.add_parts(&outcome.required, hold, resumed.as_ref());

        let answered = Answered { outcome, asked_at: job.asked_at, at: self.clock.elapsed() };
        let node = self.graph.nodes.get_mut(&key);
        let has_progressed =
            node.is_some_and(|it| it.record(answered, job.hold_rounds, &self.options));
        if has_progressed {
            self.progress_at = self.progress_at.max(turned_at);
        }
        if (has_progressed || sees_again) && !is_first {
            self.follow_ups = (self.follow_ups.0 + FOLLOW_UPS, job.asked_at);
        }
        parts.into_iter().for_each(|part| self.runner.ask(part, Reason::Needed, job.asked_at));
    }

    /// Asks those whose pause is over, the longest waiting first. Gives the time of the next.
    fn ask_retries(&mut self) -> Instant {
        let now = self.clock.elapsed();
        let (mut follow_ups, pass) = std::mem::replace(&mut self.follow_ups, (0, Instant::now()));
        let idle = self.graph.nodes.values().filter(|node| !self.is_evaluating(node));
        let timers = idle.filter_map(|node| {
            let (last, (pause, reason)) =
                (node.last.as_ref()?, retry::pause(node, now, &self.options)?);
            let may_follow = last.asked_at < pass && !node.is_ready(now, &self.options);
            Some((self.clock.at(last.at + pause), node.required.key, reason, may_follow))
        });
        let mut timers: Vec<_> = timers.collect();
        timers.sort_by_key(|(due, ..)| *due);

        let mut next = self.resync_at;
        for (due, key, reason, may_follow) in timers {
            if may_follow && follow_ups > 0 {
                follow_ups -= 1;
                self.runner.ask(key, Reason::FollowUp, pass);
                continue;
            }
            let due = match reason {
                Reason::Retry if !self.runner.has_room_for_retry() => continue,
                Reason::Retry => due.max(self.budget.available_at()),
                _ => due,
            };
            if due > Instant::now() {
                next = next.min(due);
                continue;
            }
            self.budget.spend(u32::from(reason == Reason::Retry));
            self.runner.ask(key, reason, Instant::now());
        }
        next
    }

    fn next_hold_or_grace_end(&self) -> Instant {
        let (now, options) = (self.clock.elapsed(), &self.options);
        let ends =
            self.graph.nodes.values().flat_map(|it| [it.ready_at(options), it.held_at(options)]);
        // No event says that an evaluation has become slow.
        let next = ends.filter(|end| *end > now).fold(now + SLOW, Duration::min);
        self.clock.at(next)
    }

    /// Gives the time of the next.
    fn resync(&mut self) -> Instant {
        if Instant::now() < self.resync_at {
            return self.resync_at;
        }
        self.resync_at = Instant::now() + RESYNC_INTERVAL;
        let now = self.clock.elapsed();
        if now + LAST_STRETCH >= self.options.timeout {
            self.distrust_watches(now);
        }
        let unsettled = self.graph.nodes.values().filter(|it| !it.is_settled(now, &self.options));
        let idle = unsettled.filter(|node| !self.is_evaluating(node));
        if let Some(node) = idle.min_by_key(|node| node.last.as_ref().map(|last| last.at)) {
            self.budget.spend(1);
            self.runner.ask(node.required.key, Reason::Retry, Instant::now());
        }
        if let Some(api) = self.api().filter(|_| self.census_renewal.is_terminated()) {
            self.census_renewal = async move { api.renew_census().await }.boxed_local().fuse();
        }
        self.resync_at
    }

    /// Reads again what is watched for a requirement that only a watch can wake, and for those above it.
    fn distrust_watches(&mut self, now: Duration) {
        let needs_a_watch = |node: &Node| {
            !node.is_ready(now, &self.options) && node.outcome().is_some_and(|it| !it.has_probed)
        };
        let checks = self.graph.checks().filter(|check| check.clone().any(needs_a_watch));
        let waiting = checks.flatten().filter(|it| it.has_unsettled_part || needs_a_watch(it));
        let watched = waiting.flat_map(Node::awaited_sources).filter(|it| it.is_watching());
        let watched = watched.cloned().collect();
        if let Some(api) = self.api() {
            self.read_again(api, watched, Instant::now());
        }
    }

    /// Reads those of `sources` that are older than `cutoff`, unless such reads are under way.
    fn read_again(&mut self, api: Rc<Api>, mut sources: Vec<Rc<Source>>, cutoff: Instant) {
        if sources.is_empty() || !self.final_reads.is_terminated() {
            return;
        }
        let mut seen = HashSet::new();
        sources.retain(|source| seen.insert(Rc::as_ptr(source)));
        let reads = async move {
            join_all(sources.iter().map(|it| it.refresh(&api, |it| !it.is_fresh(cutoff)))).await;
        };
        self.final_reads = reads.boxed_local().fuse();
    }
}
