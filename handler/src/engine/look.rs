//! A watch can fall silent, so now and then the server is asked for what the gate is waiting on.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::graph::Graph;
use super::node::Node;
use crate::kube::{Api, Source};

pub const INTERVAL: Duration = Duration::from_secs(10);
/// Of the sources that hold the gate, and of those from which they were found.
const MOST_OWN: usize = 3;
const MOST_IN_ALL: usize = 4;
/// A long list is read for one part in this many of the time.
const DUTY: u32 = 25;
/// For those lists at most, and for the sources above.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

/// The watched sources of each requirement that is not ready, and of those above it. During a hold,
/// those of all. Unless `is_thorough`, only the few that were read longest ago.
pub fn sources(
    graph: &Graph,
    is_ready: impl Fn(&Node) -> bool,
    is_thorough: bool,
) -> Vec<Rc<Source>> {
    let is_holding = graph.nodes.values().all(&is_ready);
    let is_awaited = |node: &Node| is_holding || !is_ready(node);
    let waiting = || graph.checks().filter(|check| check.clone().any(is_awaited)).flatten();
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
    let own = waiting().filter(|node| is_awaited(node) && (is_thorough || node.only_reads()));
    let own = due(own.collect(), INTERVAL / 2);
    let above = due(waiting().filter(|node| node.has_unsettled_part).collect(), LONGEST_INTERVAL);
    match is_thorough {
        true => [own, above].concat(),
        false => own.into_iter().take(MOST_OWN).chain(above).take(MOST_IN_ALL).collect(),
    }
}

/// Reads those that are older than `cutoff`, and says whether any watch had missed something.
pub async fn read_again(api: Rc<Api>, sources: Vec<Rc<Source>>, cutoff: Instant) -> bool {
    join_all(sources.iter().map(|it| it.refresh(&api, |it| !it.is_fresh(cutoff)))).await;
    sources.iter().any(|source| source.has_missed_a_change())
}
