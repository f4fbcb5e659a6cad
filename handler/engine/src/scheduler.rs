//! Decides which requirements to evaluate, and whether their answers are fresh enough to open on.

use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture, LocalBoxFuture};
use tokio::time::{Instant, sleep_until};

use crate::budget::Budget;
use crate::clock::Clock;
use crate::evaluation::Outcome;
use crate::graph::Graph;
use crate::look;
use crate::node::{Answered, Node, Phase, SLOW};
use crate::options::WaitOptions;
use crate::retry::{self, BEFORE_HOLD, Countdown};
use crate::runner::{Job, Reason, Runner};
use crate::watches::Watches;
use checks::requirements::Key;
use client::kube::access::ClusterAccess;
use client::kube::{Api, Interest, Source};
use model::{Cause, Proof};

/// While a large pass is under way, the whole graph is looked over only this often.
const PLANNING_INTERVAL: Duration = Duration::from_millis(50);
/// This long before a hold could no longer end in time, each look is thorough and nothing is paused.
const LAST_STRETCH: Duration = Duration::from_secs(25);
/// Each retry that succeeds earns this many more, so a fault that all share is cleared at once.
const FOLLOW_UPS: usize = 4;

type Chore<T> = Fuse<LocalBoxFuture<'static, T>>;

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
    /// No hold that rests on samples begins before this.
    sampled_from: Duration,
    /// Until something has to be waited for, nothing is watched.
    has_waited: bool,
    look_at: Instant,
    census_renewal: Chore<()>,
    /// These two say whether a watch had missed something.
    look: Chore<bool>,
    final_reads: Chore<bool>,
}

impl Scheduler {
    pub fn new(
        access: Rc<dyn ClusterAccess>,
        graph: Graph,
        options: WaitOptions,
        clock: Clock,
    ) -> Self {
        let (mut runner, now) = (Runner::new(access), Instant::now());
        graph.checks().flatten().for_each(|node| runner.ask(node.required.key, Reason::New, now));
        Self {
            graph,
            runner,
            watches: Watches::default(),
            budget: Budget::new(clock),
            options,
            clock,
            progress_at: now,
            follow_ups: (0, now),
            sampled_from: Duration::ZERO,
            has_waited: false,
            look_at: now + look::INTERVAL,
            look: Fuse::terminated(),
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
        let is_in_final_pass = self.cutoff().is_some();
        // Otherwise the next sample, or the end of the pause, finds the new endpoints.
        let follows_moves = is_in_final_pass || !self.is_overdrawn();
        let Self { graph, runner, watches, options, .. } = self;
        let now = self.clock.elapsed();
        let is_unsettled = |node: &Node| match node.phase(now, options) {
            Phase::Unanswered => runner.is_slow(node.required.key),
            phase => phase != Phase::Settled,
        };
        graph.reconcile(is_unsettled);
        self.has_waited |= graph.nodes.values().any(is_unsettled);

        if self.has_waited {
            let is_ready = |node: &Node| node.is_ready(now, options);
            let (ready, unready): (Vec<_>, Vec<_>) =
                graph.checks().partition(|check| check.clone().all(is_ready));
            // A probe that has passed is repeated by the clock, whatever becomes of what it read.
            let nodes = unready
                .into_iter()
                .chain(ready)
                .flatten()
                .filter(|it| it.only_reads() || !is_ready(it));
            let clues = graph.nodes.values().flat_map(|node| node.sources(Interest::Explains));
            watches.choose(nodes.flat_map(Node::awaited_sources).chain(clues));
        }

        runner.cancel_obsolete(graph);
        let changed_at = Instant::now();
        for node in graph.checks().flatten() {
            // That pass probes the new endpoints too, and must not be crowded out by their moves.
            if node.has_moved() && follows_moves && !(is_in_final_pass && node.owes_hold_round()) {
                runner.ask(node.required.key, Reason::Moved, changed_at);
            } else if node.is_outdated() {
                runner.ask(node.required.key, Reason::Changed, changed_at);
            }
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
            let key = node.required.key;
            if node.was_asked_since(cutoff) && !node.owes_hold_round() {
                stale.extend(node.awaited_sources().filter(|it| !it.is_fresh(cutoff)).cloned());
            } else {
                if node.has_slow_dry_runs() {
                    self.runner.cancel_if_asked_before(key, cutoff);
                }
                self.runner.ask(key, Reason::FinalPass, cutoff);
            }
            is_confirmed &= self.awaited_job(node, cutoff).is_none();
        }
        is_confirmed &= stale.is_empty();
        if !stale.is_empty() && self.final_reads.is_terminated() {
            self.final_reads = look::read_again(api, stale, cutoff).boxed_local().fuse();
        }
        is_confirmed
    }

    /// Endpoints may never stand still, so the opening waits for one move of each requirement's at most.
    fn awaited_job(&self, node: &Node, cutoff: Instant) -> Option<&Job> {
        let has_followed_a_move = node.was_asked_twice_since(cutoff) && !node.owes_hold_round();
        self.runner
            .job(node.required.key)
            .filter(|job| job.reason != Reason::Moved || !has_followed_a_move)
    }

    /// For when the time is up. All else is confirmed, and those dry runs are no slower than when
    /// they last passed.
    pub fn awaits_only_slow_dry_runs(&self) -> bool {
        let is_confirmed = |node: &Node, cutoff| match self.awaited_job(node, cutoff) {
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
        let ends = self.countdown()?.ends;
        (self.clock.elapsed() >= ends).then(|| self.progress_at.max(self.clock.at(ends)))
    }

    /// `None` while anything is broken or has yet to answer.
    fn countdown(&self) -> Option<Countdown> {
        let held_at = |node: &Node| match node.is_sampled() {
            true => node.held_at(&self.options).max(self.sampled_from + node.hold),
            false => node.held_at(&self.options),
        };
        let ends = self.graph.nodes.values().map(held_at).max()?;
        let began = self.graph.nodes.values().filter_map(Node::steady_since).max()?;
        (ends < Duration::MAX).then_some(Countdown { began, ends })
    }

    fn is_in_last_stretch(&self) -> bool {
        let hold = self.graph.nodes.values().map(|node| node.hold).max().unwrap_or_default();
        self.clock.elapsed() + LAST_STRETCH + hold >= self.options.timeout
    }

    fn is_overdrawn(&self) -> bool {
        self.budget.is_overdrawn() && !self.is_in_last_stretch()
    }

    /// Works until there is something new to decide, and at most until `limit`.
    pub async fn advance(&mut self, limit: Instant) {
        let timers = [self.pace(), self.ask_retries(), self.next_hold_or_grace_end(), self.look()];
        let timer = timers.into_iter().fold(limit, Instant::min);
        // A fault that came and went must restart the hold, even if its events arrive together.
        let is_stepwise = self.countdown().is_some();
        let busy_until = Instant::now() + PLANNING_INTERVAL;
        loop {
            let (key, job, outcome) = tokio::select! {
                biased;
                ended = self.runner.next(&self.graph) => ended,
                _ = &mut self.final_reads, if !self.final_reads.is_terminated() => return,
                has_missed = &mut self.look, if !self.look.is_terminated() => {
                    // What has silenced one watch has usually silenced the others.
                    if has_missed {
                        self.read_again(self.watches.all());
                    }
                    return;
                }
                () = &mut self.census_renewal, if !self.census_renewal.is_terminated() => return,
                () = self.watches.changed(is_stepwise) => return,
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
        let at = self.clock.elapsed();
        let is_only_judged = job.reason == Reason::Changed && outcome.evaluation.is_ok();
        let sampled_at =
            node.last.as_ref().filter(|_| is_only_judged).map_or(at, |last| last.sampled_at);
        let parts = self.graph.add_parts(&outcome.required, hold, resumed.as_ref());

        let Job { asked_at, endpoints, .. } = job;
        let answered = Answered { outcome, asked_at, at, sampled_at, endpoints };
        let node = self.graph.nodes.get_mut(&key);
        let has_progressed =
            node.is_some_and(|it| it.record(answered, job.effort.hold_rounds, &self.options));
        if has_progressed {
            self.progress_at = self.progress_at.max(turned_at);
        }
        if (has_progressed || sees_again) && !is_first {
            self.follow_ups = (self.follow_ups.0 + FOLLOW_UPS, job.asked_at);
        }
        parts.into_iter().for_each(|part| self.runner.ask(part, Reason::New, job.asked_at));
    }

    /// Has the budget count what was sent. Pauses while it is overdrawn, and puts the hold off once
    /// it is spent. Gives the time at which either ends.
    fn pace(&mut self) -> Instant {
        // A first look adds to the reserve only once it is over.
        let is_looking =
            |node: &Node| node.last.is_none() && !self.runner.is_slow(node.required.key);
        if let Some(api) = self.api().filter(|_| !self.graph.nodes.values().any(is_looking)) {
            self.budget
                .count(api.requests(), self.graph.nodes.values().map(|node| node.cost).sum());
        }
        let steady_at = self.countdown().map(|countdown| countdown.began + BEFORE_HOLD);
        let is_steady = steady_at.is_some_and(|at| self.clock.elapsed() >= at);
        self.runner.set_pause(self.is_overdrawn() && !is_steady);

        let mut next = Instant::now() + look::INTERVAL;
        if self.is_overdrawn() {
            next = self.budget.available_at();
        }
        if let Some(at) = steady_at.filter(|_| !is_steady)
            && self.budget.is_spent()
            && !self.is_in_last_stretch()
        {
            self.sampled_from = at;
            next = next.min(self.clock.at(at));
        }
        next
    }

    /// Asks those whose pause is over, the longest waiting first. Gives the time of the next.
    fn ask_retries(&mut self) -> Instant {
        let (now, options) = (self.clock.elapsed(), &self.options);
        let countdown = self.countdown().filter(|countdown| now < countdown.ends);
        let (mut follow_ups, pass) = std::mem::replace(&mut self.follow_ups, (0, Instant::now()));
        let idle = self.graph.nodes.values().filter(|node| !self.is_evaluating(node));
        let timers = idle.flat_map(|node| {
            let may_follow = node.last.as_ref().is_some_and(|last| last.asked_at < pass)
                && !node.is_ready(now, options);
            let samples =
                countdown.into_iter().flat_map(|countdown| retry::during_hold(node, countdown));
            let clock = self.clock;
            (samples.chain(retry::while_waiting(node, now, options)))
                .chain(retry::before_hold(node, now).filter(|_| now < self.sampled_from))
                .map(move |(due, reason)| (clock.at(due), node.required.key, reason, may_follow))
        });
        let mut timers: Vec<_> = timers.collect();
        timers.sort_by_key(|(due, ..)| *due);

        let mut next = Instant::now() + look::INTERVAL;
        for (due, key, reason, may_follow) in timers {
            if self.runner.job(key).is_some() {
                continue;
            }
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
        let ends = ends.chain(self.countdown().map(|countdown| countdown.ends));
        // No event says that an evaluation has become slow.
        let next = ends.filter(|end| *end > now).fold(now + SLOW, Duration::min);
        self.clock.at(next)
    }

    /// The periodic look. Gives the time of the next.
    fn look(&mut self) -> Instant {
        if Instant::now() < self.look_at {
            return self.look_at;
        }
        self.look_at = Instant::now() + look::INTERVAL;
        let now = self.clock.elapsed();
        let is_ready = |node: &Node| node.is_ready(now, &self.options);
        self.read_again(look::sources(&self.graph, is_ready, self.is_in_last_stretch()));

        // One evaluation renews the token, and whatever it had looked up.
        let unsettled = self
            .graph
            .nodes
            .values()
            .filter(|node| node.phase(now, &self.options) != Phase::Settled);
        let idle = unsettled.filter(|node| !self.is_evaluating(node));
        if let Some(node) = idle.min_by_key(|node| node.last.as_ref().map(|last| last.at)) {
            self.budget.spend(1);
            self.runner.ask(node.required.key, Reason::Retry, Instant::now());
        }
        if let Some(api) = self.api().filter(|_| self.census_renewal.is_terminated()) {
            self.census_renewal = async move { api.renew_census().await }.boxed_local().fuse();
        }
        self.look_at
    }

    fn read_again(&mut self, mut sources: Vec<Rc<Source>>) {
        let Some(api) = self.api().filter(|_| self.look.is_terminated()) else { return };
        // Nothing is read twice in one look.
        let cutoff = self.look_at - look::INTERVAL;
        sources.retain(|source| !source.is_fresh(cutoff));
        self.budget.spend(u32::try_from(sources.len()).unwrap_or_default());
        self.look = look::read_again(api, sources, cutoff).boxed_local().fuse();
    }
}
