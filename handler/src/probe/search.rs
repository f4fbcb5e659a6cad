//! Tries kinds, namespaces and shapes until a probe gets as far as the route's backend.

use std::rc::Rc;

use serde_json::Value;

use super::attempts::{Attempts, Next};
use super::candidates::{self, Kinds};
use super::choice::{Probe, ProbeOptions};
use super::prober::Prober;
use super::reach::Reach;
use super::route::Route;
use crate::kube::Reader;
use crate::model::{Cause, Finding, GracePeriod, Unproven};
use crate::rules::admission::Operation;
use crate::rules::endpoints::Endpoints;

/// So many of a kind's last shapes are its fullest.
const FULLEST: usize = 2;

pub enum Found {
    Probe(Rc<Probe>, Reach),
    Obstacle(Unproven),
}

pub async fn search(
    prober: &Prober,
    route: &Route,
    endpoints: Option<&Endpoints>,
    options: &ProbeOptions,
) -> Result<Found, Finding> {
    let reader = &prober.reader;
    let (kinds, hooks) =
        futures::try_join!(candidates::kinds(reader, route, options), reader.hooks())?;
    let mut attempts = Attempts::new(route, endpoints);
    for (served, operation) in &kinds.served {
        let is_update = *operation == Operation::Update;
        if is_update {
            prober.count_request();
        }
        let places = match candidates::places(reader, route, served, *operation).await {
            // Listing objects to update is part of the probe, not of the check's reading.
            Err(finding) if finding.cause == Cause::ReadForbidden && is_update => {
                attempts.forbidden(finding.observation());
                continue;
            }
            Ok(places) if places.is_empty() => continue,
            places => places?,
        };
        let (shapes, definition) = futures::try_join!(
            candidates::shapes(reader, served),
            reader.definition(&served.resource)
        )?;
        let shapes = shapes.as_deref().filter(|_| !is_update).unwrap_or(&[Value::Null]);
        'places: for place in &places {
            if !attempts.is_worth_trying(place) {
                continue;
            }
            let mut position = 0;
            while let Some(shape) = shapes.get(position) {
                let probe = Rc::new(Probe::new(place, shape, definition.clone()));
                let answer = prober.dry_run(&reader.api.any_server, &probe.write).await?;
                let reach = route.reach(&probe, answer, &hooks);
                match attempts.record(&probe, &reach, &hooks) {
                    Next::Keep => return Ok(Found::Probe(probe, reach)),
                    Next::GiveUp(finding) => return Err(finding),
                    Next::Place => continue 'places,
                    Next::Shape => position += 1,
                    Next::Fuller => {
                        position = shapes.len().saturating_sub(FULLEST).max(position + 1)
                    }
                }
            }
            // No shape would do, and they are the same in every namespace.
            if !is_update {
                break;
            }
        }
    }
    let untried = || why_nothing_was_tried(route, &kinds, options).tolerated(GracePeriod::None);
    Ok(Found::Obstacle(attempts.obstacle()?.unwrap_or_else(untried)))
}

/// Reads what a search will start from, so that it need not once there is someone to probe.
pub async fn prepare(
    reader: &Reader,
    route: &Route,
    options: &ProbeOptions,
) -> Result<(), Finding> {
    if let Some((served, Operation::Create)) =
        candidates::kinds(reader, route, options).await?.served.first()
    {
        futures::try_join!(
            candidates::places(reader, route, served, Operation::Create),
            candidates::shapes(reader, served),
            reader.definition(&served.resource),
        )?;
    }
    Ok(())
}

fn why_nothing_was_tried(route: &Route, kinds: &Kinds, options: &ProbeOptions) -> Finding {
    let (cause, what) = match (kinds.served.first(), kinds.missing.first()) {
        (Some(_), _) => (Cause::NoProbe, "no namespace or object that exists".into()),
        (None, Some(kind)) => (Cause::KindNotServed, format!("{kind}, which is not served")),
        _ if options.strict => (Cause::NoProbe, "none of ProbeResources".into()),
        _ => (Cause::NoProbe, "no create or update that the gate may dry-run".into()),
    };
    Finding::new(cause, format!("{route} covers {what}"))
}
