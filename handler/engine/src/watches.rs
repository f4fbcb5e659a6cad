//! Keeps a watch on what the gate's verdict rests on, and on nothing else.

use std::collections::HashSet;
use std::rc::Rc;
use std::task::Poll;

use client::kube::Source;

/// Only RBAC that is given name by name leads to so many. The rest are polled.
const MOST_WATCHES: usize = 240;

#[derive(Default)]
pub struct Watches(Vec<Rc<Source>>);

impl Watches {
    /// Takes the first of `wanted` that can be watched, and ends every other watch.
    pub fn choose<'a>(&mut self, wanted: impl Iterator<Item = &'a Rc<Source>>) {
        let mut seen = HashSet::new();
        let wanted = wanted.filter(|it| it.can_be_watched() && seen.insert(Rc::as_ptr(it)));
        let mut chosen: Vec<_> = wanted.cloned().collect();
        for (position, source) in chosen.iter().enumerate() {
            source.set_crowded_out(position >= MOST_WATCHES);
        }
        chosen.truncate(MOST_WATCHES);
        for source in std::mem::replace(&mut self.0, chosen) {
            if !seen.contains(&Rc::as_ptr(&source)) {
                source.stop_watching();
            }
        }
    }

    pub fn all(&self) -> Vec<Rc<Source>> {
        self.0.clone()
    }

    /// Runs the watches until a value changes or a watch ends.
    pub async fn changed(&self, is_stepwise: bool) {
        std::future::poll_fn(|context| {
            let changes = self.0.iter().filter(|it| it.poll_watch(context, is_stepwise).is_ready());
            if changes.count() > 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
