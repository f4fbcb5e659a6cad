//! Proves that a set of webhooks answer: a sweep for each backend, and one probe for each other path.

use std::collections::{BTreeMap, BTreeSet};

use super::backing::{self, Backing};
use super::candidates::{self, Brief};
use super::route::{Reach, Route};
use super::search::{Found, Probe, Search};
use super::{Memory, Sign, Subject};
use crate::cluster::{Connection, View};
use crate::model::{Cause, Doubt, Finding, Look, Patience, Proof, count};
use crate::rules::admission::{Backend, Coverage, Hook, Operation};
use crate::rules::answer::Refusal;
use crate::rules::counters::Activity;
use crate::rules::fault;
use crate::rules::kinds::GroupResource;

pub async fn exercise(view: &View, memory: &Memory, routes: Vec<Route>, brief: &Brief) -> Look {
    let mut proof = Proof::default();
    for (backend, routes) in by_backend(routes) {
        let can_be_skipped = |route: &Route| matches!(route, Route::Admission(hook) if hook.fails_open || hook.has_conditions);
        let is_optional = brief.unnamed && routes.iter().all(can_be_skipped);
        match prove(view, memory, &backend, routes, brief).await {
            Err(finding) if is_optional && !finding.cause.is_blindness() => {
                proof.doubt(finding.tolerated(Patience::Grace));
            }
            look => proof.absorb(look?),
        }
    }
    Ok(proof)
}

/// The resources that `exercise` may write to, for deriving RBAC.
pub async fn probe_rights(
    view: &View,
    routes: &[Route],
    brief: &Brief,
) -> Result<Vec<(GroupResource, Operation)>, Finding> {
    let mut rights = Vec::new();
    for route in routes {
        let kinds = candidates::kinds(view, route, brief).await?;
        let covers_everything = matches!(route, Route::Admission(hook)
            if hook.rules.iter().any(|rule| rule.api_groups.iter().flatten().any(|group| group == "*")));
        let needed = if covers_everything && !brief.strict { 1 } else { usize::MAX };
        let served = kinds.served.into_iter().take(needed);
        rights.extend(served.map(|(served, operation)| (served.resource, operation)));
    }
    Ok(rights)
}

fn by_backend(routes: Vec<Route>) -> BTreeMap<Backend, Vec<Route>> {
    let mut backends: BTreeMap<Backend, Vec<Route>> = BTreeMap::new();
    for route in routes {
        backends.entry(route.backend().clone()).or_default().push(route);
    }
    backends
}

async fn prove(
    view: &View,
    memory: &Memory,
    backend: &Backend,
    mut routes: Vec<Route>,
    brief: &Brief,
) -> Look {
    let backing = Backing::inspect(view, backend).await.inspect_err(|_| {
        backend
            .service()
            .into_iter()
            .for_each(|service| memory.note(Sign::NoEndpoints(backing::slices_of(service))));
    })?;
    routes.sort_by_key(|route| {
        (!memory.probes.borrow().contains_key(&route.revision()), route.difficulty())
    });

    let mut swept: Option<&Route> = None;
    let mut answered = BTreeSet::new();
    let mut obstacles: Vec<Doubt> = Vec::new();
    for route in &routes {
        let search = Search { view, memory, route, backing: &backing, brief };
        let subject = |role: &str| Subject {
            name: format!("{role} {}", route.revision()),
            state: backing.state(),
        };
        if swept.is_none() {
            match call(&search, Some(&subject("swept"))).await? {
                None => swept = Some(route),
                Some(obstacle) => {
                    obstacles.push(obstacle);
                    continue;
                }
            }
        } else if !answered.contains(route.path()) {
            // The backend is proven, so a path that cannot be probed takes nothing away.
            let is_done = memory.sweeps.has_passed(&subject("probed"));
            let obstacle = if is_done { None } else { call(&search, None).await? };
            memory.sweeps.pass(&subject("probed"));
            if obstacle.is_some() {
                continue;
            }
        }
        answered.insert(route.path());
    }

    if let Some(route) = swept {
        let others = routes.len() - 1;
        let beside = if others == 0 {
            String::new()
        } else {
            format!(", for itself and {} on its backend", count(others, "other"))
        };
        let mut proof = Proof::of(format!("{route} answered a sweep of dry runs{beside}"));
        proof.doubts.extend(backing.unsettled.map(|finding| finding.tolerated(Patience::Grace)));
        return Ok(proof);
    }

    let nothing_served = obstacles.iter().all(|doubt| doubt.finding.cause == Cause::KindNotServed);
    let obstacle = obstacles.into_iter().rev().max_by_key(|doubt| doubt.patience);
    let (Some(route), Some(obstacle)) = (routes.first(), obstacle) else {
        return Ok(Proof::default());
    };
    backing.without_proof(&route.to_string(), backend)?;
    if nothing_served && !brief.unnamed { Err(obstacle.finding) } else { Ok(obstacle.into()) }
}

/// Calls one route: once, or with a `subject` in a whole sweep. Gives what kept it from being proven.
async fn call(search: &Search<'_>, subject: Option<&Subject>) -> Result<Option<Doubt>, Finding> {
    let Search { view, memory, route, .. } = *search;
    let (probe, first) = match search.run().await? {
        Found::Reached(probe, reach) => (probe, reach),
        Found::Obstacle(obstacle) => return Ok(Some(obstacle)),
    };
    let hooks = view.hooks().await?;
    let again = async |connection: &mut Connection<'_>, needs_trace: bool| match route.reach(
        &probe,
        connection.dry_run(&probe.write).await?,
        &hooks,
    ) {
        Reach::Passed { is_marked: false, .. } if needs_trace => {
            let seen = format!("{route} left its mark on one probe and not on the next");
            Err(Finding::new(Cause::FailsOpen, seen))
        }
        Reach::Answered | Reach::Passed { .. } => Ok(()),
        Reach::Broken(refusal) => Err(search.diagnose(&refusal.message)),
        Reach::Blocked(refusal) | Reach::Short(refusal) => {
            Err(inconsistent(route, &probe, &refusal))
        }
    };

    if let (Reach::Passed { coverage, is_marked }, Route::Admission(hook)) = (first, route) {
        let counted = [(&**hook, coverage)];
        match memory
            .sweeps
            .run_counting(&view.api, subject, &counted, async |c| again(c, false).await)
            .await
        {
            Ok(activities) => {
                return activities
                    .into_iter()
                    .max()
                    .map_or(Ok(None), |worst| judge(hook, coverage, worst));
            }
            Err(finding) if finding.cause != Cause::ProbeForbidden => return Err(finding),
            Err(finding) if !is_marked => return Ok(Some(uncounted(hook, finding))),
            Err(_) => {}
        }
    }
    if let Some(subject) = subject {
        memory.sweeps.run(&view.api, subject, async |c| again(c, true).await).await?;
    }
    Ok(None)
}

/// What the counters mean for a webhook. Failing open is an error; not being called is a doubt.
pub fn judge(
    hook: &Hook,
    coverage: Coverage,
    activity: Activity,
) -> Result<Option<Doubt>, Finding> {
    let callee = format!("webhook {}", hook.name);
    match (activity, coverage) {
        (Activity::Answered, _) => Ok(None),
        (Activity::FailedOpen, _) if hook.backend.lacks_ca() => {
            Err(fault::ca_missing(&callee).reworded(|seen| format!("{seen}, so it fails open")))
        }
        (Activity::FailedOpen, _) => {
            let seen = format!(
                "{callee} fails open: an API server could not call it, and admitted the dry run anyway"
            );
            Err(Finding::new(Cause::FailsOpen, seen))
        }
        (Activity::NotCalled, Coverage::Unsure) => {
            let why = if hook.has_conditions {
                "its matchConditions"
            } else {
                "labels that change during admission"
            };
            let seen = format!(
                "{callee} was not seen to be called, and {why} leave the gate unsure whether it should be"
            );
            Ok(Some(Finding::new(Cause::MatchUnsure, seen).tolerated(Patience::None)))
        }
        (Activity::NotCalled, _) => {
            let seen =
                format!("an API server's counters show no call to {callee}, which can fail open");
            Ok(Some(Finding::new(Cause::FailsOpen, seen).tolerated(Patience::Grace)))
        }
    }
}

/// The doubt that is left when the counters cannot be read.
pub fn uncounted(hook: &Hook, refused: Finding) -> Doubt {
    let name = &hook.name;
    if hook.fails_open && hook.backend.service().is_some() && hook.backend.lacks_ca() {
        return fault::ca_missing(&format!("webhook {name}")).tolerated(Patience::Grace);
    }
    let why = if hook.fails_open { "can fail open" } else { "has matchConditions" };
    refused.reworded(|seen| format!("webhook {name} {why}, and {seen}")).tolerated(Patience::Access)
}

fn inconsistent(route: &Route, probe: &Probe, refusal: &Refusal) -> Finding {
    let kind = &probe.request.served.resource;
    let seen = format!("a probe of {kind} reached {route} once, and then got: {}", refusal.message);
    Finding::new(Cause::NotStable, seen).with_fix("The API servers do not agree yet: raise Timeout")
}
