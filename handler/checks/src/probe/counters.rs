//! Reads an API server's webhook counters before and after the probes that it takes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::prober::Prober;
use client::kube::{Error, Indistinct, Server, Servers};
use model::rules::admission::Hook;
use model::rules::counters::{Activity, Counters};
use model::{Cause, Finding};

/// Rendering `/metrics` is costly, so one reading serves as the start of the next.
const READING_LIFETIME: Duration = Duration::from_secs(2);
/// A reading counts as one request for each of these that it takes, so retries ease off a busy server.
const TIME_OF_A_REQUEST: Duration = Duration::from_millis(40);

/// What a server counted while some probes were out.
pub struct CounterDelta {
    before: Rc<Counters>,
    after: Rc<Counters>,
}

impl CounterDelta {
    pub fn activity_of(&self, hook: &Hook) -> Activity {
        self.after.activity_since(&self.before, hook)
    }
}

/// The last reading of each server, and its time.
type Readings = RefCell<HashMap<String, (Instant, Rc<Counters>)>>;

/// The error says why there are no counters to be had.
pub type Counted = Result<CounterDelta, Finding>;

impl Prober {
    /// Runs `probes`, which go through `server`, whether or not its counters may be read.
    pub async fn counted<T>(
        &self,
        servers: &Servers,
        server: &Server,
        probes: impl Future<Output = T>,
    ) -> Result<(T, Counted), Finding> {
        let began = Instant::now();
        let known = self.memory::<Readings>().borrow_mut().remove(&server.id);
        let before = match (&servers.indistinct, known) {
            (Some(why), _) => Err(why.clone()),
            (_, Some((at, reading))) if at.elapsed() < READING_LIFETIME => Ok(reading),
            _ => self.read_counters(server).await,
        };
        let time_to_read = began.elapsed();
        let answers = probes.await;
        let after = match &before {
            Ok(_) => self.read_counters(server).await,
            Err(why) => Err(why.clone()),
        };
        let (before, after) = match before.and_then(|before| Ok((before, after?))) {
            Ok(readings) => readings,
            Err(why) => {
                self.history.latency.update(|latency| latency + time_to_read);
                return Ok((answers, Err(self.unreadable(server, why)?)));
            }
        };
        let reading = (Instant::now(), Rc::clone(&after));
        self.memory::<Readings>().borrow_mut().insert(server.id.clone(), reading);
        Ok((answers, Ok(CounterDelta { before, after })))
    }

    /// The next probes are counted from a new reading.
    pub(super) fn forget_counters(&self) {
        self.memory::<Readings>().take();
    }

    async fn read_counters(&self, server: &Server) -> Result<Rc<Counters>, Indistinct> {
        let began = Instant::now();
        let counters = server.connection.metrics("/metrics").await;
        let weight = began.elapsed().as_millis() / TIME_OF_A_REQUEST.as_millis();
        (0..weight.max(1)).for_each(|_| self.count_request());
        counters.map(Rc::new).map_err(Indistinct::Unreadable)
    }

    /// Only the gate needs the counters, so being without them lowers the evidence and no more.
    fn unreadable(&self, server: &Server, why: Indistinct) -> Result<Finding, Error> {
        // One reading that fails must not acquit a webhook that has just been seen to fail open.
        let may_be_spared = !server.connection.is_lost() && !self.has_just_failed();
        let (why, fix) = match why {
            Indistinct::Alike(_) => return Ok(why.into()),
            Indistinct::Unreadable(Error::Forbidden(why)) => {
                (why, "For proof, allow get on the non-resource URLs /metrics and /metrics/slis")
            }
            Indistinct::Unreadable(Error::Unavailable(why)) if may_be_spared => {
                (why, "For proof, set the webhook's failurePolicy to Fail")
            }
            Indistinct::Unreadable(error) => return Err(error),
        };
        let seen = format!("only the API server's counters could prove that it was called: {why}");
        Ok(Finding::new(Cause::ProbeForbidden, seen).with_fix(fix))
    }
}
