//! Copies of stored objects, which tell a webhook that is broken from one that dislikes a probe.
//! Nothing that may quote one is ever shown.

use std::rc::Rc;

use kube_core::{ObjectMeta, Selector};
use serde::Deserialize;
use serde_json::{Value, json};

use super::candidates;
use super::choice::{self, Place, Probe};
use super::route::Route;
use client::kube::Error;
use client::kube::{Form, Path, Reader, Upkeep};
use model::rules::answer::{Refusal, Stage};
use model::rules::labels::Metadata;

pub const MOST_COPIES: usize = 3;
const OBJECTS_TO_CONSIDER: usize = 10;

/// A few objects of a collection, made fit to be created again.
pub async fn copies(reader: &Reader, collection: Path) -> Result<Rc<Vec<Value>>, Error> {
    let key = collection.to_string();
    reader
        .fetched(&key, Upkeep::LookedUp, move |api| {
            let path = collection.clone();
            async move {
                let some =
                    api.any_server.list(&path, Form::Whole, Some(OBJECTS_TO_CONSIDER)).await?;
                Ok(some.into_iter().filter_map(copy).collect())
            }
        })
        .await
}

/// Of objects that the route covers. `places` are where probes of their kind have gone.
pub async fn probes(reader: &Reader, route: &Route, places: &[Place]) -> Result<Vec<Probe>, Error> {
    let Some(Place { request, .. }) = places.first() else { return Ok(Vec::new()) };
    let served = &request.served;
    let selector = route.hook().and_then(|it| Selector::try_from(it.object_selector.clone()).ok());
    let selector = selector.unwrap_or_default().to_string();
    let namespaces = if served.namespaced { reader.namespaces().await? } else { Vec::new() };
    let definition = candidates::definition(reader, route, served).await?;

    let likeliest = places.iter().filter_map(|place| place.namespace.as_deref());
    for namespace in likeliest.map(Some).chain([None]) {
        let copies = copies(reader, Path::of(served, namespace).selecting(&selector)).await?;
        let probe = |copy: &Value| {
            let metadata = Metadata::from(ObjectMeta::deserialize(&copy["metadata"]).ok()?);
            let place = choice::places_of(route, request, &namespaces, vec![metadata]).pop()?;
            let mut copy = copy.clone();
            if route.hook().is_none() {
                // An object is converted only after its name has been found to be free.
                copy["metadata"]["name"] = Value::Null;
            }
            Some(Probe {
                is_stored: true,
                ..Probe::new(&Place { name: None, ..place }, &copy, definition.clone())
            })
        };
        let probes: Vec<Probe> = copies.iter().filter_map(probe).take(MOST_COPIES).collect();
        if !probes.is_empty() {
            return Ok(probes);
        }
    }
    Ok(Vec::new())
}

/// Keeps only the errors of the network, which the API server words itself.
pub fn without_quotes(refusal: Refusal) -> Refusal {
    let is_of_network = matches!(refusal.stage, Stage::CallFailed { .. } | Stage::Conversion);
    match refusal
        .message
        .rsplit("failed: ")
        .next()
        .filter(|it| is_of_network && it.starts_with("Post \""))
    {
        Some(error) => Refusal { message: error.to_owned(), ..refusal },
        None => Refusal {
            message: "its words are not shown, as they may quote a stored object".into(),
            ..refusal
        },
    }
}

fn copy(object: Value) -> Option<Value> {
    let ObjectMeta {
        name,
        namespace,
        labels,
        annotations,
        mut owner_references,
        deletion_timestamp,
        ..
    } = ObjectMeta::deserialize(&object["metadata"]).ok()?;
    // Setting that would take a right to the owner.
    owner_references.iter_mut().flatten().for_each(|owner| owner.block_owner_deletion = None);
    let metadata = ObjectMeta {
        name,
        namespace,
        labels,
        annotations,
        owner_references,
        ..ObjectMeta::default()
    };

    let Value::Object(mut fields) = object else { return None };
    fields.remove("status");
    fields.insert("metadata".into(), json!(metadata));
    if let Some(Value::Object(spec)) = fields.get_mut("spec") {
        // A Service's addresses are taken, and a Pod cannot be created with a debugging container.
        let taken = ["clusterIP", "clusterIPs", "healthCheckNodePort", "ephemeralContainers"];
        spec.retain(|field, value| !taken.contains(&field.as_str()) || value == "None");
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        ports.filter_map(Value::as_object_mut).for_each(|port| _ = port.remove("nodePort"));
    }
    deletion_timestamp.is_none().then_some(Value::Object(fields))
}
