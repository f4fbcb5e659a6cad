//! What a case's script says that the gate may do, and must do.

use std::time::Duration;

use serde_json::Value;

use super::case::Case;
use super::world::{Fault, Reply};
use crate::limits::less_margin;
use simulation::State::*;
use simulation::{Operator, Outage, State};

/// A pass is a chain of reads and probes. None is longer than this many round trips.
const ROUND_TRIPS_IN_A_PASS: f64 = 40.0;
const GRACE: f64 = 120.0;
/// For the hold, and the retries that a flap calls for.
const TIME_TO_OPEN: f64 = 30.0;
/// For polling, or the periodic look, to come round to every source of a check.
const TIME_TO_NOTICE: f64 = 70.0;
/// A webhook may keep a dry run waiting for so long, so one that was lost is not known to be sooner.
const DRY_RUN_TIMEOUT: f64 = 36.0;
/// What no watch shows is sampled, in so many rounds of a hold and at most once a second.
const ROUNDS: f64 = 4.0;

impl Case {
    fn deadline(&self) -> f64 {
        self.timeout.min(less_margin(Duration::from_secs_f64(self.service_timeout)).as_secs_f64())
    }

    fn hold(&self) -> f64 {
        match self.properties["StableFor"].as_str() {
            Some("5s") => 5.0,
            Some("") if self.request_type != "Delete" => 2.0,
            _ => 0.0,
        }
    }

    fn pass(&self) -> f64 {
        let cluster = &self.world.cluster;
        // After a few 429s, requests go one at a time.
        let round_trips =
            ROUND_TRIPS_IN_A_PASS * if cluster.faults.throttled > 0.0 { 3.0 } else { 1.0 };
        round_trips * cluster.latency.as_secs_f64()
    }

    fn calm_from(&self) -> f64 {
        let cluster = &self.world.cluster;
        let endings = cluster.operators.iter().map(|operator| operator.script.last().0);
        let silences = cluster.outages.0.windows(2).filter(|it| it[0].1 == Some(Outage::Silent));
        let endings = endings.chain(silences.map(|it| it[1].0 + DRY_RUN_TIMEOUT));
        endings.fold(cluster.outages.last().0.max(cluster.servers.last().0), f64::max)
    }

    /// Everything healed long before the deadline, and nothing stands in the way of a hand-over.
    pub fn must_open(&self) -> bool {
        let (world, cluster) = (&self.world, &self.world.cluster);
        let faults = cluster.faults;
        self.is_valid
            && self.request_type == "Create"
            && cluster.operators.iter().all(|operator| operator.script.last().1 == Healthy)
            && cluster.outages.last().1.is_none()
            && self.calm_from() + TIME_TO_OPEN < self.deadline()
            && faults.stalled == 0.0
            && faults.throttled < 0.01
            && faults.dropped < 0.01
            && world.function_timeout >= 30
            && world.invoke_faults.borrow().iter().all(|fault| *fault == Fault::LateAnswer)
    }

    /// For one that must open.
    pub fn was_prompt(&self, reply: &Reply) -> bool {
        let cluster = &self.world.cluster;
        let is_watched = cluster.may_watch && cluster.faults.stale_watch == 0.0;
        let allowed = TIME_TO_OPEN + if is_watched { 0.0 } else { TIME_TO_NOTICE };
        reply.decided_at < self.calm_from() + allowed
    }

    /// Whether the script had it ready in the last pass, and for the first time a hold before.
    pub fn was_ready(&self, operator: &Operator, check: &Value, reply: &Reply) -> bool {
        let (cluster, end) = (&self.world.cluster, reply.decided_at);
        let start = cluster.start_of_pass(end, self.pass());
        let is_true = |spell: &(f64, State)| self.is_true(operator, check, *spell, reply, start);
        let is_broken = |spell: &(f64, State)| {
            matches!(spell.1, NoEndpoints | Refused | Blocked) && !is_true(spell)
        };
        let was_ever_ready =
            operator.fails_open || !operator.script.until(end - self.hold()).iter().all(is_broken);
        let states = operator.script.during(start, end);
        // A pass is not one instant. With no hold, it can read the status just before a fault
        // begins that only the status shows, and probe just after the one before it has ended.
        let straddles = |pair: &[(f64, State)]| {
            matches!(pair[0].1, Refused | RefusedFrom(_) | Blocked | Erroring)
                && matches!(pair[1].1, Rolling | DeadConverter | Unregistered)
        };
        was_ever_ready
            && (states.iter().any(is_true)
                || self.hold() == 0.0 && states.windows(2).any(straddles))
    }

    /// Whether it was true for the whole hold, but for what the gate had no way to see.
    pub fn has_held(&self, operator: &Operator, check: &Value, reply: &Reply) -> bool {
        let (cluster, pass) = (&self.world.cluster, self.pass());
        let (start, end) = (reply.decided_at - self.hold(), reply.decided_at - pass);
        let was_blind = cluster.was_delayed(start - pass, reply.decided_at)
            || self.world.resumed_at.get() > start - pass;
        if was_blind || start >= end {
            return true;
        }
        let spells = operator.script.during(start, end);
        let ends = spells.iter().skip(1).map(|(from, _)| *from).chain([end]);
        spells.iter().zip(ends).all(|(&(since, state), until)| {
            let between_samples = (self.hold() / ROUNDS).max(1.0) + pass;
            let may_be_missed = match state {
                // A server that has joined is found at the end of the hold.
                RefusedFrom(_) if cluster.servers.0.len() > 1 => f64::MAX,
                Refused | RefusedFrom(_) | Blocked | Erroring => between_samples,
                _ if !cluster.may_watch => between_samples,
                _ if cluster.faults.stale_watch > 0.0 => f64::MAX,
                _ => pass / 2.0,
            };
            until - since.max(start) <= may_be_missed
                // For all the gate knew, it lasted until the gate could open in spite of it.
                || (self.doubt_began(operator, check, (since, state)))
                    .is_some_and(|began| self.is_outlasted(began, until + may_be_missed))
                || self.is_true(operator, check, (since, state), reply, start)
        })
    }

    /// The earliest that its grace period can have begun, if this state is no more than a doubt.
    fn doubt_began(&self, operator: &Operator, check: &Value, spell: (f64, State)) -> Option<f64> {
        let (since, state) = spell;
        let is_doubt = |state| match state {
            Healthy | Rolling | DeadConverter | Unregistered => false,
            _ if check["Type"] == "Manifest" => operator.fails_open,
            state => state == Erroring && !operator.has_stored_object,
        };
        let earlier = operator.script.0.iter().rev().skip_while(|(from, _)| *from > since);
        let first = earlier.take_while(|(_, state)| is_doubt(*state)).last();
        if state == Rolling { Some(since) } else { first.map(|(from, _)| *from) }
    }

    fn is_outlasted(&self, since: f64, now: f64) -> bool {
        now >= since + GRACE.min((self.deadline() - since) / 2.0)
    }

    /// Whether the gate may give `reply` while the operator is in this state, from `start` on.
    fn is_true(
        &self,
        operator: &Operator,
        check: &Value,
        (since, state): (f64, State),
        reply: &Reply,
        start: f64,
    ) -> bool {
        let (end, is_observed) = (reply.decided_at, reply.body["Data"]["Evidence"] == "observed");
        let summary = model::rules::text(&reply.body["Data"]["Summary"]);
        let has_no_counters = self.world.cluster.faults.dropped > 0.01
            && summary.contains("does not stay with one API server");
        // Only without a hold may a server be missed, and only one that has joined.
        let servers =
            self.world.cluster.servers.during(if self.hold() > 0.0 { start } else { 0.0 }, end);
        match (model::rules::text(&check["Type"]), state) {
            ("Resource", _) => !matches!(state, Rolling | NoEndpoints),
            // On a Delete, a kind that is gone has nothing left to wait for.
            ("Crd", _) => state != Unregistered || self.request_type == "Delete",
            (_, Healthy) => true,
            (kind, DeadConverter) => kind != "Operator",
            (kind, Unregistered) => kind == "Manifest",
            (_, Rolling) => is_observed && self.is_outlasted(since, end),
            (_, RefusedFrom(server)) if servers.iter().any(|(_, all)| !all.contains(&server)) => {
                true
            }
            // The next step would succeed without it, and the user did not name it.
            ("Manifest", _) => operator.fails_open && is_observed,
            // Connections were lost so often that no server's counters could be followed.
            (_, Refused | RefusedFrom(_) | Blocked | Erroring)
                if operator.fails_open && has_no_counters =>
            {
                true
            }
            // It may fail for made-up objects alone.
            (_, Erroring) => !operator.has_stored_object && is_observed,
            _ => false,
        }
    }
}
