//! One random deployment: its request, its cluster, and what goes wrong on the way.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::world::{Fault, World};
use model::Cause;
use simulation::State::*;
use simulation::{Churn, Faults, Operator, Outage, Quirk, Script, Simulation, State};

const PASSING: [Fault; 4] = [Fault::Throttle, Fault::ServerError, Fault::Reset, Fault::Hang];
const TROUBLES: [State; 10] = [
    Healthy,
    Rolling,
    Unregistered,
    NoEndpoints,
    DeadConverter,
    Refused,
    RefusedFrom(1),
    RefusedFrom(2),
    Blocked,
    Erroring,
];
const QUIRKS: [Quirk; 4] =
    [Quirk::PatchDoesNotApply, Quirk::Status500, Quirk::Status400, Quirk::DropsConnection];
/// So many sound Deployments are checked ahead of the operators, in a few cases.
const CROWD: usize = 50;
const OUTAGES: [Outage; 5] = [
    Outage::Status(401),
    Outage::Status(429),
    Outage::Status(503),
    Outage::Silent,
    Outage::Lost(Cause::AwsUnavailable),
];

pub struct Case {
    pub world: World,
    pub request_type: &'static str,
    pub properties: Value,
    pub timeout: f64,
    pub service_timeout: f64,
    pub is_valid: bool,
}

struct Dice(StdRng);

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).unwrap().clone()
    }

    /// A few spells of trouble, and then `ending` for good.
    fn script<T: Clone>(&mut self, most: usize, troubles: &[T], ending: T) -> Script<T> {
        let (mut at, mut script) = (0.0, Vec::new());
        for _ in 0..self.0.random_range(0..=most) {
            script.push((at, self.pick(troubles)));
            at += 0.01 + self.pick(&[1.0, 3.0, 10.0, 30.0]) * self.0.random::<f64>();
        }
        script.push((at, ending));
        Script(script)
    }

    fn faults(&mut self, kinds: &[Fault], may_be_denied: bool) -> Vec<Fault> {
        let mut faults: Vec<_> = (0..self.pick(&[0, 0, 1, 2])).map(|_| self.pick(kinds)).collect();
        faults.extend((may_be_denied && self.0.random_bool(0.1)).then_some(Fault::Denied));
        faults
    }

    fn operators(&mut self) -> Vec<Operator> {
        let period = self.pick(&[None, None, None, Some(0.6), Some(3.0), Some(8.0)]);
        let mut operators = Vec::from_iter((0..self.pick(&[1, 2, 2, 3])).map(|index| {
            let ending = if self.0.random_bool(0.1) { self.pick(&TROUBLES) } else { Healthy };
            let quirk = self.0.random_bool(0.25).then(|| self.pick(&QUIRKS));
            Operator {
                fails_open: self.0.random_bool(0.2),
                has_stored_object: quirk == Some(Quirk::DropsConnection) || self.0.random_bool(0.5),
                quirk,
                has_crd: self.0.random_bool(0.3),
                // Of two, one is always moving.
                churn: period.map(|period| Churn { period, starts_moving: index % 2 == 1 }),
                ..Operator::new(format!("op{index}"), self.script(4, &TROUBLES, ending))
            }
        }));
        // One is sound for long, and breaks for a while just as another heals.
        if let [first, second, ..] = &mut operators[..]
            && self.0.random_bool(0.25)
        {
            let from = second.script.last().0 + self.0.random::<f64>();
            let until = from + 0.1 + 4.0 * self.0.random::<f64>();
            first.script =
                Script(vec![(0.0, Healthy), (from, self.pick(&TROUBLES)), (until, Healthy)]);
        }
        let crowd = if self.0.random_bool(0.02) { CROWD } else { 0 };
        let sound = |index| Operator::new(format!("crowd{index}"), Script::always(Healthy));
        (0..crowd).map(sound).chain(operators).collect()
    }

    fn cluster(&mut self) -> Simulation {
        let mut cluster = Simulation::new([]);
        cluster.operators = self.operators();
        let sets = [vec![0], vec![0, 1], vec![0, 1], vec![0, 2], vec![0, 1, 2]];
        let servers = self.pick(&sets);
        cluster.servers = self.script(1, &sets, servers);
        let ending = match self.0.random_range(0..40) {
            0 => Some(Outage::Panics),
            1 => Some(Outage::Lost(Cause::ClusterGone)),
            _ => None,
        };
        let most = self.pick(&[0, 3]);
        cluster.outages = self.script(most, &[&OUTAGES.map(Some)[..], &[None; 3]].concat(), ending);
        cluster.faults = Faults {
            throttled: self.pick(&[0.0, 0.0, 0.005, 0.05]),
            stalled: self.pick(&[0.0, 0.0, 0.002, 0.01]),
            dropped: self.pick(&[0.0, 0.0, 0.005, 0.02]),
            stale_watch: self.pick(&[0.0, 0.0, 0.0, 0.3, 1.0]),
        };
        cluster.latency = Duration::from_millis(self.pick(&[2, 20]));
        cluster.may_watch = self.0.random_bool(0.7);
        cluster.may_list_everywhere = self.0.random_bool(0.5);
        cluster
    }

    fn check(&mut self, operator: &Operator) -> Value {
        match self.0.random_range(0..5) {
            kind if kind == 3 || operator.name.starts_with("crowd") => operator.deployment_check(),
            4 if operator.has_crd => operator.crd_check(),
            0 => operator.operator_check(),
            1 => operator.manifest_check(self.pick(&[1, 3])),
            _ => operator.webhook_check(),
        }
    }
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut world = World::new(dice.cluster());
        world.cluster.seed(seed);
        world.function_timeout = dice.pick(&[10, 30, 60, 900]);
        world.queue_delay = Duration::from_millis(dice.pick(&[20, 1_000]));
        world.stack_status = dice.pick(&["UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"]);
        world.stack_faults.replace(dice.faults(&PASSING, true));
        world
            .invoke_faults
            .replace(dice.faults(&[&PASSING[..], &[Fault::LateAnswer; 2]].concat(), true));
        world.reply_faults.replace(dice.faults(&PASSING, false));

        let checks: Value = world.cluster.operators.iter().map(|it| dice.check(it)).collect();
        let timeout = dice.pick(&[15, 15, 45, 45, 90, 90, 90, 300]);
        let service_timeout = dice.pick(&[None, None, Some(20), Some(120), Some(660)]);
        let is_valid = dice.0.random_bool(0.95);
        let mut properties = json!({
            "Timeout": if is_valid { timeout.to_string() } else { "soon".into() },
            "StableFor": dice.pick(&["", "0", "5s"]),
            "RequireProof": dice.pick(&["", "false", "true"]),
            "ServiceTimeout": service_timeout.map(|seconds| seconds.to_string()),
            "DeleteChecks": dice.pick(&[json!([]), checks.clone()]),
            "Checks": checks,
        });
        let request_type = dice.pick(&["Create", "Create", "Update", "Update", "Delete"]);
        properties["BestEffort"] = dice.pick(&["", "", "", "false", "true"]).into();
        let service_timeout = service_timeout.unwrap_or(3_600).into();
        Self { world, request_type, properties, timeout: timeout.into(), service_timeout, is_valid }
    }
}
