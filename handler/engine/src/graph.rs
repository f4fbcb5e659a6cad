//! Every requirement that a check has just now, each once.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use crate::handover::Clocks;
use crate::node::Node;
use checks::requirements::{Key, Required};

#[derive(Default)]
pub struct Graph {
    pub nodes: BTreeMap<Key, Node>,
    roots: Vec<(Required, Duration)>,
    /// For each check, its requirements in the order in which they were required.
    members: Vec<Vec<Key>>,
}

impl Graph {
    pub fn add_check(&mut self, root: Required, hold: Duration, resumed: Option<Rc<Clocks>>) {
        self.members.push(vec![root.key]);
        self.nodes.insert(root.key, Node::new(root.clone(), hold, resumed));
        self.roots.push((root, hold));
    }

    /// Adds those of `parts` that no check had required yet, and gives their keys.
    pub fn add_parts(
        &mut self,
        parts: &[Required],
        hold: Duration,
        resumed: Option<&Rc<Clocks>>,
    ) -> Vec<Key> {
        let mut added = Vec::new();
        for part in parts {
            self.nodes.entry(part.key).or_insert_with(|| {
                added.push(part.key);
                Node::new(part.clone(), hold, resumed.cloned())
            });
        }
        added
    }

    pub fn check(&self, position: usize) -> impl Iterator<Item = &Node> + Clone {
        self.members[position].iter().filter_map(|key| self.nodes.get(key))
    }

    /// The check's hold began this early, in another invocation.
    pub fn backdate(&mut self, position: usize, since: Duration) {
        for key in &self.members[position] {
            self.nodes.entry(*key).and_modify(|node| node.backdate(since));
        }
    }

    pub fn checks(&self) -> impl Iterator<Item = impl Iterator<Item = &Node> + Clone> {
        (0..self.members.len()).map(|position| self.check(position))
    }

    /// Finds each check's requirements again, and forgets those that no check has any more.
    pub fn reconcile(&mut self, is_unsettled: impl Fn(&Node) -> bool) {
        let mut walk = Walk {
            nodes: &mut self.nodes,
            is_unsettled,
            all: BTreeSet::new(),
            seen: BTreeSet::new(),
            members: Vec::new(),
        };
        for ((root, hold), members) in self.roots.iter().zip(&mut self.members) {
            walk.seen.clear();
            walk.visit(root, *hold);
            *members = std::mem::take(&mut walk.members);
        }
        let required = walk.all;
        self.nodes.retain(|key, _| required.contains(key));
    }
}

struct Walk<'a, F> {
    nodes: &'a mut BTreeMap<Key, Node>,
    is_unsettled: F,
    all: BTreeSet<Key>,
    /// These two are for one check.
    seen: BTreeSet<Key>,
    members: Vec<Key>,
}

impl<F: Fn(&Node) -> bool> Walk<'_, F> {
    /// Says whether it, or anything that it requires, is unsettled.
    fn visit(&mut self, required: &Required, hold: Duration) -> bool {
        let Some(node) = self.nodes.get_mut(&required.key) else { return false };
        let is_unsettled = (self.is_unsettled)(node);
        if !self.seen.insert(required.key) {
            return is_unsettled || node.has_unsettled_part;
        }
        self.members.push(required.key);
        if self.all.insert(required.key) {
            // Its key may leave out a detail, such as its endpoints.
            (node.required, node.hold) = (required.clone(), hold);
        }
        node.hold = node.hold.max(hold);

        let mut has_unsettled_part = false;
        for part in node.parts().to_vec() {
            has_unsettled_part |= self.visit(&part, hold);
        }
        self.nodes.entry(required.key).and_modify(|it| it.has_unsettled_part = has_unsettled_part);
        is_unsettled || has_unsettled_part
    }
}
