//! A watch can fall silent, so now and then the server is asked for what the gate is waiting on.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use crate::graph::Graph;
use crate::node::Node;
use client::kube::{Api, Source};

pub const INTERVAL: Duration = Duration::from_secs(10);
/// Of the sources that hold the gate.
const MOST_AT_ONCE: usize = 3;
/// A long list is read for one part in this many of the time.
const DUTY: u32 = 25;
/// For those lists at most, and for the sources above.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

/// The watched sources of what holds the gate, which during a hold is everything. Unless
/// `is_thorough`, only the few that were read longest ago, and now and then those from which one
/// check found them: the gate cannot open before that check does.
pub fn sources(
    graph: &Graph,
    is_ready: impl Fn(&Node) -> bool,
    is_thorough: bool,
) -> Vec<Rc<Source>> {
    let is_holding = graph.nodes.values().all(&is_ready);
    let is_awaited = |node: &Node| is_holding || !is_ready(node);
    let waiting =
        |most| graph.checks().filter(|check| check.clone().any(is_awaited)).take(most).flatten();
    let (most_sources, most_checks) =
        if is_thorough { (usize::MAX, usize::MAX) } else { (MOST_AT_ONCE, 1) };
    let mut seen = HashSet::new();
    let mut due = |nodes: Vec<&Node>, interval: Duration| {
        let is_due = |source: &Source| {
            let interval = interval.max(LONGEST_INTERVAL.min(source.time_to_read() * DUTY));
            is_thorough || source.read_at().is_none_or(|at| at.elapsed() >= interval)
        };
        let mut sources: Vec<_> =
            nodes.into_iter().flat_map(Node::awaited_sources).cloned().collect();
        sources.retain(|it| it.is_watching() && is_due(it) && seen.insert(Rc::as_ptr(it)));
        sources.sort_by_key(|source| source.read_at());
        sources
    };
    // A probe asks the server by itself.
    let own =
        waiting(usize::MAX).filter(|node| is_awaited(node) && (is_thorough || node.only_reads()));
    let own = due(own.collect(), INTERVAL / 2);
    let above = waiting(most_checks).filter(|node| node.has_unsettled_part && is_ready(node));
    own.into_iter().take(most_sources).chain(due(above.collect(), LONGEST_INTERVAL)).collect()
}

/// Reads those that are older than `cutoff`, and says whether any watch had missed something.
pub async fn read_again(api: Rc<Api>, sources: Vec<Rc<Source>>, cutoff: Instant) -> bool {
    join_all(sources.iter().map(|it| it.refresh(&api, |it| !it.is_fresh(cutoff)))).await;
    sources.iter().any(|source| source.has_missed_a_change())
}
