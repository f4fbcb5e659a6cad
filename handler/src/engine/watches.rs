//! Keeps a watch on what is being waited for, and on nothing else.

use std::collections::HashSet;
use std::rc::Rc;
use std::task::Poll;

use crate::kube::Source;

/// The gate cannot open before the first of them heal, and then the next are watched.
const MOST_WATCHES: usize = 48;

#[derive(Default)]
pub struct Watches(Vec<Rc<Source>>);

impl Watches {
    /// Takes the first of `wanted` that can be watched, and ends every other watch.
    pub fn choose<'a>(&mut self, wanted: impl Iterator<Item = &'a Rc<Source>>) {
        let mut seen = HashSet::new();
        let wanted =
            wanted.filter(|source| source.can_be_watched() && seen.insert(Rc::as_ptr(source)));
        let chosen: Vec<_> = wanted.take(MOST_WATCHES).cloned().collect();
        for source in std::mem::replace(&mut self.0, chosen) {
            if !seen.contains(&Rc::as_ptr(&source)) {
                source.stop_watching();
            }
        }
    }

    /// Runs the watches until a value changes or a watch ends.
    pub async fn changed(&self) {
        std::future::poll_fn(|context| {
            let changes = self.0.iter().filter(|source| source.poll_watch(context).is_ready());
            if changes.count() > 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
