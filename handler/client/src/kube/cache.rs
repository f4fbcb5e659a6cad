//! Every source that a wait has read, and how old an answer may be.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tokio::time::Instant;

use super::memory::Memory;
use super::source::Source;

/// A type, and which value of it.
type Key = (TypeId, String);

#[derive(Default)]
pub struct Cache {
    sources: RefCell<HashMap<Key, Rc<Source>>>,
    /// For each scope, the parts of it that have been asked for.
    parts: RefCell<HashMap<Key, HashSet<String>>>,
    pub(super) notes: Memory,
    pub(super) reads_since: Cell<Option<Instant>>,
    pub(super) census_since: Cell<Option<Instant>>,
}

impl Cache {
    /// From now on, nothing that was read before `cutoff` is used.
    pub fn expire_reads(&self, cutoff: Instant) {
        self.reads_since.set(Some(cutoff));
    }

    pub fn expire_census(&self, cutoff: Instant) {
        self.census_since.set(Some(cutoff));
    }

    pub(super) fn source<T: 'static>(&self, key: &str, new: impl FnOnce() -> Source) -> Rc<Source> {
        let mut sources = self.sources.borrow_mut();
        Rc::clone(sources.entry((TypeId::of::<T>(), key.into())).or_insert_with(|| Rc::new(new())))
    }

    pub(super) fn has<T: 'static>(&self, key: &str) -> bool {
        self.sources.borrow().contains_key(&(TypeId::of::<T>(), key.into()))
    }

    /// Notes that `part` of `scope` is wanted, and gives the number of parts that are.
    pub(super) fn count_part<T: 'static>(&self, scope: &str, part: &str) -> usize {
        let mut parts = self.parts.borrow_mut();
        let parts = parts.entry((TypeId::of::<T>(), scope.into())).or_default();
        parts.insert(part.to_owned());
        parts.len()
    }
}
