//! Reads the cluster through the cache for one evaluation, and notes what that rests on.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures::stream;
use tokio::time::Instant;

use super::api::Api;
use super::cache::Cache;
use super::census::Servers;
use super::error::Error;
use super::source::{Source, Upkeep};

/// What a retry is not waiting for is read again only when it is this old.
const BACKGROUND_AGE: Duration = Duration::from_secs(3);
const REFUSAL_LIFETIME: Duration = Duration::from_secs(30);

pub struct Reader {
    pub api: Rc<Api>,
    pub(super) cache: Rc<Cache>,
    poll: Option<Poll>,
    dependencies: RefCell<Vec<Dependency>>,
    requests: Cell<u32>,
    is_explaining: Cell<bool>,
}

/// What a retry or a sample reads again, unless it is watched.
pub struct Poll {
    /// Those that it is waiting for.
    pub sources: Vec<Rc<Source>>,
    /// However slow they are to read, they are left alone for no longer than this.
    pub longest_pause: Duration,
}

impl Poll {
    fn max_age(&self, source: &Source) -> Duration {
        match self.sources.iter().any(|it| std::ptr::eq(&**it, source)) {
            true => source.polling_pause().min(self.longest_pause),
            false => source.polling_pause().max(BACKGROUND_AGE),
        }
    }
}

/// A source, as an evaluation saw it.
pub struct Dependency {
    pub source: Rc<Source>,
    pub interest: Interest,
    version: u64,
    read_at: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    LookedUp,
    /// A change to it could change the words of a finding. It is watched, and never polled.
    Explains,
    /// A change to it could change the outcome soon, so it is watched or polled.
    Awaited,
}

impl Dependency {
    pub fn has_changed(&self) -> bool {
        self.source.version() != self.version
    }

    pub fn was_read_before(&self, cutoff: Instant) -> bool {
        self.read_at.is_none_or(|at| at < cutoff)
    }
}

impl Reader {
    pub fn new(api: Rc<Api>, cache: Rc<Cache>, poll: Option<Poll>) -> Self {
        let (dependencies, requests, is_explaining) = Default::default();
        Self { api, cache, poll, dependencies, requests, is_explaining }
    }

    /// For a command that reads once, and shares nothing.
    pub fn alone(api: Rc<Api>) -> Self {
        Self::new(api, Rc::default(), None)
    }

    /// What was read, and how many requests that took.
    pub fn finish(&self) -> (Vec<Dependency>, u32) {
        (self.dependencies.take(), self.requests.get())
    }

    /// For reads that were made ahead of need, and decide nothing.
    pub fn forget_dependencies(&self) {
        self.dependencies.take();
    }

    /// Runs a search for a cause, whose reads are not worth polling for, or soon repeating if refused.
    pub async fn explaining<T>(&self, search: impl Future<Output = T>) -> T {
        let mut search = Box::pin(search);
        // Other reads may go on side by side with it.
        std::future::poll_fn(|context| {
            let was_explaining = self.is_explaining.replace(true);
            let progress = search.as_mut().poll(context);
            self.is_explaining.set(was_explaining);
            progress
        })
        .await
    }

    pub async fn servers(&self) -> Result<Rc<Servers>, Error> {
        self.api.census.servers(self.cache.census_since.get()).await
    }

    /// As `servers`, with one more try to tell them apart if RBAC had refused that.
    pub async fn distinct_servers(&self) -> Result<Rc<Servers>, Error> {
        self.api.census.distinct_servers(self.cache.census_since.get()).await
    }

    /// What is remembered under `key` for the whole wait, beside the values of sources.
    pub fn notes<T: Default + 'static>(&self, key: &str) -> Rc<T> {
        self.cache.notes.under(key)
    }

    /// What `fetch` gives, shared under `key`. With `Upkeep::Watched`, it is polled.
    pub async fn fetched<T, F>(
        &self,
        key: &str,
        upkeep: Upkeep,
        fetch: impl Fn(Rc<Api>) -> F + 'static,
    ) -> Result<Rc<T>, Error>
    where
        T: PartialEq + 'static,
        F: Future<Output = Result<T, Error>> + 'static,
    {
        let new = || Source::new(upkeep, move |api| stream::once(fetch(Rc::clone(api))));
        self.read(self.cache.source::<T>(key, new)).await
    }

    pub(super) async fn read<T: 'static>(&self, source: Rc<Source>) -> Result<Rc<T>, Error> {
        if !(self.is_explaining.get() && source.was_refused_within(REFUSAL_LIFETIME)) {
            self.refresh(&source).await;
        }
        self.depend_on(&source, source.upkeep == Upkeep::Watched);
        source.value()
    }

    /// `None` if RBAC refuses a read that the caller can do without.
    pub(super) async fn read_if_allowed<T: 'static>(
        &self,
        source: Rc<Source>,
    ) -> Option<Result<Rc<T>, Error>> {
        if !source.was_refused_within(REFUSAL_LIFETIME) {
            self.refresh(&source).await;
        }
        match source.value() {
            Err(Error::Forbidden(_)) => None,
            value => {
                self.depend_on(&source, source.upkeep != Upkeep::LookedUp);
                Some(value)
            }
        }
    }

    /// Marks a looked-up value as something that is waited for after all.
    pub(super) fn await_change(&self, source: &Rc<Source>) {
        self.depend_on(source, true);
    }

    async fn refresh(&self, source: &Rc<Source>) {
        let asked_at = Instant::now();
        let is_stale = |source: &Source| {
            self.cache.reads_since.get().is_some_and(|cutoff| !source.is_fresh(cutoff))
                || (self
                    .poll
                    .as_ref()
                    .is_some_and(|poll| source.needs_polling(poll.max_age(source)))
                    && source.read_at().is_none_or(|at| at < asked_at)
                    && !self.has_read(source))
        };
        let has_sent = source.refresh(&self.api, is_stale).await;
        self.count_requests(u32::from(has_sent));
    }

    pub(super) fn count_requests(&self, sent: u32) {
        self.requests.set(self.requests.get() + sent);
    }

    fn has_read(&self, source: &Source) -> bool {
        self.dependencies.borrow().iter().any(|known| std::ptr::eq(&*known.source, source))
    }

    fn depend_on(&self, source: &Rc<Source>, is_awaited: bool) {
        let interest = match (is_awaited, self.is_explaining.get()) {
            (false, _) => Interest::LookedUp,
            (true, true) => Interest::Explains,
            (true, false) => Interest::Awaited,
        };
        let mut dependencies = self.dependencies.borrow_mut();
        match dependencies.iter_mut().find(|known| Rc::ptr_eq(&known.source, source)) {
            Some(known) => known.interest = known.interest.max(interest),
            None => dependencies.push(Dependency {
                source: Rc::clone(source),
                interest,
                version: source.version(),
                read_at: source.read_at(),
            }),
        }
    }
}
