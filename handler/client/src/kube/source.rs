//! One thing that is read from the cluster, however many requirements rest on it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::stream::LocalBoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::api::Api;
use super::error::Error;

/// A failure stands this long, so that a crowd of readers does not meet it one after another.
const FAILURE_LIFETIME: Duration = Duration::from_millis(400);
/// How long a source is polled before its watch is tried again.
const AFTER_FAILED_WATCH: Duration = Duration::from_secs(2);
const AFTER_REFUSED_WATCH: Duration = Duration::from_secs(60);
/// How long a source is polled beside its watch, once that has been found to miss a change.
const AFTER_SILENT_WATCH: Duration = Duration::from_secs(10);
/// Polling keeps a server busy for one part in this many at most.
const POLLING_DUTY: u32 = 5;

/// How a source is kept up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    /// Watched while something rests on it, or polled where it cannot be.
    Watched,
    /// Nothing waits for it. It is read again when something that rests on it is.
    LookedUp,
    /// Its key names a revision.
    Immutable,
}

trait Snapshot: Any {
    fn equals(&self, other: &dyn Snapshot) -> bool;
}

impl<T: PartialEq + 'static> Snapshot for T {
    fn equals(&self, other: &dyn Snapshot) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

type Value = Result<Rc<dyn Snapshot>, Error>;
type Values = LocalBoxStream<'static, Value>;
type Open = Box<dyn Fn(&Rc<Api>) -> Values>;

pub struct Source {
    pub upkeep: Upkeep,
    open: Open,
    reading: Mutex<()>,
    value: RefCell<Option<Value>>,
    version: Cell<u64>,
    /// When the last read began and ended.
    last_read: Cell<Option<(Instant, Instant)>>,
    /// The rest of the stream that gave the value. It is a watch only once it is polled.
    updates: RefCell<Option<Values>>,
    is_watching: Cell<bool>,
    watch_after: Cell<Instant>,
    missed_change_at: Cell<Option<Instant>>,
    /// It could be watched, but too many others are.
    is_crowded_out: Cell<bool>,
}

impl Source {
    /// `open` gives a stream of the present value and then, if it can be watched, of each change.
    pub(super) fn new<T, S>(upkeep: Upkeep, open: impl Fn(&Rc<Api>) -> S + 'static) -> Self
    where
        T: PartialEq + 'static,
        S: Stream<Item = Result<T, Error>> + 'static,
    {
        let erase = |value: T| Rc::new(value) as Rc<dyn Snapshot>;
        Self {
            upkeep,
            open: Box::new(move |api| open(api).map_ok(erase).boxed_local()),
            reading: Mutex::default(),
            value: RefCell::default(),
            version: Cell::default(),
            last_read: Cell::default(),
            updates: RefCell::default(),
            is_watching: Cell::default(),
            watch_after: Cell::new(Instant::now()),
            missed_change_at: Cell::default(),
            is_crowded_out: Cell::default(),
        }
    }

    /// Changes whenever the value does.
    pub fn version(&self) -> u64 {
        self.version.get()
    }

    /// Whether the value is at least as new as `cutoff`.
    pub fn is_fresh(&self, cutoff: Instant) -> bool {
        self.read_at().is_some_and(|at| at >= cutoff || self.upkeep == Upkeep::Immutable)
    }

    /// When the server was last asked. A watch can fall silent, so its word does not count.
    pub fn read_at(&self) -> Option<Instant> {
        self.last_read.get().map(|(began, _)| began)
    }

    pub fn time_to_read(&self) -> Duration {
        self.last_read.get().map_or(Duration::ZERO, |(began, ended)| ended - began)
    }

    /// How long polling should leave it alone.
    pub fn polling_pause(&self) -> Duration {
        self.time_to_read() * POLLING_DUTY
    }

    /// Whether a retry should read it again, if it takes values that are `max_age` old.
    pub(super) fn needs_polling(&self, max_age: Duration) -> bool {
        self.upkeep != Upkeep::Immutable
            && (!self.is_watching.get() || self.has_missed_a_change())
            && self.read_at().is_some_and(|at| at.elapsed() >= max_age)
    }

    pub(super) fn was_refused_within(&self, period: Duration) -> bool {
        matches!(&*self.value.borrow(), Some(Err(Error::Forbidden(_))))
            && self.read_at().is_some_and(|at| at.elapsed() < period)
    }

    /// Reads, if there is no value or `is_stale`. Says whether that took a request.
    pub async fn refresh(&self, api: &Rc<Api>, is_stale: impl FnOnce(&Self) -> bool) -> bool {
        let _reading = self.reading.lock().await;
        let is_due = match (&*self.value.borrow(), self.last_read.get()) {
            (Some(Ok(_)), _) => is_stale(self),
            (Some(Err(_)), Some((_, ended))) => ended.elapsed() >= FAILURE_LIFETIME,
            _ => true,
        };
        if is_due {
            let (began, mut values) = (Instant::now(), (self.open)(api));
            let value = values.next().await.unwrap_or_else(|| Err(unread()));
            let is_watchable = value.is_ok() && values.size_hint().1 != Some(0);
            self.last_read.set(Some((began, Instant::now())));
            // A watch that agrees with the server has missed nothing, and may go on.
            if self.store(value) || !self.is_watching.get() {
                self.updates.replace(is_watchable.then_some(values));
                if self.is_watching.replace(false) && is_watchable {
                    self.missed_change_at.set(Some(Instant::now()));
                }
            }
        }
        is_due
    }

    pub(super) fn value<T: 'static>(&self) -> Result<Rc<T>, Error> {
        let value: Rc<dyn Any> = self.value.borrow().clone().ok_or_else(unread)??;
        value.downcast().map_err(|_| unread())
    }

    pub fn can_be_watched(&self) -> bool {
        self.updates.borrow().is_some() && Instant::now() >= self.watch_after.get()
    }

    pub fn is_polled(&self) -> bool {
        !self.can_be_watched() || self.is_crowded_out.get() || self.has_missed_a_change()
    }

    /// A read has just shown what its watch had not.
    pub fn has_missed_a_change(&self) -> bool {
        self.missed_change_at.get().is_some_and(|at| at.elapsed() < AFTER_SILENT_WATCH)
    }

    pub fn set_crowded_out(&self, is_crowded_out: bool) {
        self.is_crowded_out.set(is_crowded_out);
        if is_crowded_out {
            self.stop_watching();
        }
    }

    pub fn is_watching(&self) -> bool {
        self.is_watching.get()
    }

    /// Runs the watch. It is ready when the value has changed or the watch has ended. Changes that
    /// arrive together count as one, unless `is_stepwise`.
    pub fn poll_watch(&self, context: &mut Context<'_>, is_stepwise: bool) -> Poll<()> {
        if !self.can_be_watched() {
            return Poll::Pending;
        }
        self.is_watching.set(true);
        let version = self.version();
        loop {
            let next = self.updates.borrow_mut().as_mut().map(|it| it.poll_next_unpin(context));
            let pause = match next {
                Some(Poll::Ready(Some(Ok(value)))) => {
                    if self.store(Ok(value)) && is_stepwise {
                        return Poll::Ready(());
                    }
                    continue;
                }
                Some(Poll::Pending) | None if self.version() == version => return Poll::Pending,
                Some(Poll::Pending) | None => return Poll::Ready(()),
                Some(Poll::Ready(Some(Err(Error::Forbidden(_))))) => AFTER_REFUSED_WATCH,
                Some(Poll::Ready(_)) => AFTER_FAILED_WATCH,
            };
            self.stop_watching();
            self.watch_after.set(Instant::now() + pause);
            return Poll::Ready(());
        }
    }

    pub fn stop_watching(&self) {
        if self.is_watching.replace(false) {
            self.updates.take();
        }
    }

    /// Says whether that was a change.
    fn store(&self, value: Value) -> bool {
        let is_same = match (&*self.value.borrow(), &value) {
            (Some(Ok(old)), Ok(new)) => (**old).equals(&**new),
            (Some(Err(old)), Err(new)) => old == new,
            _ => false,
        };
        self.version.set(self.version() + u64::from(!is_same));
        self.value.replace(Some(value));
        !is_same
    }
}

fn unread() -> Error {
    Error::NoAnswer("the API server had not answered".into())
}
