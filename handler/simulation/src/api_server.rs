//! One API server's answers: discovery, gets, lists and watches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};

use crate::cluster::Simulation;
use crate::operator::Operator;
use client::kube::transport::Body;
use model::rules::text;

#[derive(Clone)]
pub struct ApiServer {
    pub simulation: Arc<Simulation>,
    pub id: usize,
}

#[derive(Clone)]
struct Query {
    plural: String,
    namespace: Option<String>,
    name: Option<String>,
}

impl ApiServer {
    pub fn is_in_service(&self) -> bool {
        self.simulation.servers.at(self.simulation.now()).contains(&self.id)
    }

    pub async fn answer(&self, request: &Request<Bytes>) -> Response<Body> {
        let query =
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let parameters: HashMap<String, String> = query.into_owned().collect();
        let path: Vec<&str> = request.uri().path().split('/').skip(1).collect();
        let rest = match path[..] {
            ["metrics", "slis"] => return ok(format!("process_start_time_seconds {}\n", self.id)),
            ["metrics"] => return ok(self.counters()),
            ["api", "v1"] => return discovery("v1", "configmaps", "ConfigMap"),
            ["apis", "batch", "v1"] => return discovery("batch/v1", "jobs", "Job"),
            ["apis", "apps", "v1"] => return discovery("apps/v1", "deployments", "Deployment"),
            ["apis", group, version] if group.ends_with(".example") => {
                return discovery(&format!("{group}/{version}"), "widgets", "Widget");
            }
            ["api", _, ref rest @ ..] | ["apis", _, _, ref rest @ ..] => rest,
            _ => &[],
        };
        let (namespace, plural, name) = match *rest {
            ["namespaces", namespace, plural, ref name @ ..] => {
                (Some(namespace), plural, name.first())
            }
            [plural, ref name @ ..] => (None, plural, name.first()),
            [] => return status(404, "the server could not find the requested resource"),
        };
        if request.method() != Method::GET {
            assert_eq!(parameters["dryRun"], "All");
            let object = serde_json::from_slice(request.body()).unwrap();
            return self.admit(namespace.unwrap(), object).await;
        }
        if namespace.is_none() && plural == "deployments" && !self.simulation.may_list_everywhere {
            return status(403, r#"deployments is forbidden: User "gate" cannot list resource"#);
        }

        let selected =
            parameters.get("fieldSelector").and_then(|it| it.strip_prefix("metadata.name="));
        let query = Query {
            plural: plural.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.copied().or(selected).map(str::to_owned),
        };
        if parameters.contains_key("watch") {
            return self.watch(query, &parameters);
        }
        // A resource version is the time that it stands for.
        let now = self.simulation.now();
        let mut items: Vec<Value> = self.select(&query, now).into_values().collect();
        match name {
            Some(_) => items.pop().map_or(status(404, "not found"), ok),
            None => ok(json!({"metadata": {"resourceVersion": now.to_string()}, "items": items})),
        }
    }

    fn operators(&self, query: &Query) -> impl Iterator<Item = &Operator> {
        let operators = self.simulation.operators.iter();
        operators.filter(|it| query.namespace.as_ref().is_none_or(|name| *name == it.name))
    }

    fn select(&self, query: &Query, now: f64) -> BTreeMap<String, Value> {
        let objects = self.operators(query).filter_map(|it| it.object(&query.plural, now));
        let objects = objects
            .filter(|it| query.name.as_ref().is_none_or(|name| it["metadata"]["name"] == **name));
        objects.map(|object| (text(&object["metadata"]["uid"]).to_owned(), object)).collect()
    }

    fn watch(&self, query: Query, parameters: &HashMap<String, String>) -> Response<Body> {
        let simulation = &self.simulation;
        if !simulation.may_watch {
            return status(403, r#"it is forbidden: User "gate" cannot watch resource"#);
        }
        let (server, is_stale) = (self.clone(), simulation.befalls(simulation.faults.stale_watch));
        let events = stream::unfold(parameters["resourceVersion"].parse().unwrap(), move |since| {
            let (server, query) = (server.clone(), query.clone());
            async move {
                let Simulation { servers, origin, .. } = &*server.simulation;
                let changes = server.operators(&query).filter_map(|it| it.next_change(since));
                let Some(next) = changes.chain(servers.next_change(since)).reduce(f64::min) else {
                    return std::future::pending().await;
                };
                sleep_until(*origin + Duration::from_secs_f64(next + 0.001)).await;
                let events =
                    if is_stale { String::new() } else { server.events(&query, since, next) };
                server.is_in_service().then(|| (Ok(Frame::data(Bytes::from(events))), next))
            }
        });
        let end = sleep(Duration::from_secs(parameters["timeoutSeconds"].parse().unwrap()));
        Response::new(BodyExt::boxed_unsync(StreamBody::new(events.take_until(end))))
    }

    fn events(&self, query: &Query, since: f64, now: f64) -> String {
        let (before, after) = (self.select(query, since), self.select(query, now));
        let deleted = before.iter().filter(|(uid, _)| !after.contains_key(*uid));
        let changed = after.iter().filter(|(uid, object)| before.get(*uid) != Some(object));
        let events = deleted.map(|it| ("DELETED", it)).chain(changed.map(|it| ("MODIFIED", it)));
        let line = |(kind, (_, object)): (&str, (&String, &Value))| {
            let mut event = json!({"type": kind, "object": object});
            event["object"]["metadata"]["resourceVersion"] = json!(now.to_string());
            format!("{event}\n")
        };
        events.map(line).collect()
    }
}

fn discovery(version: &str, plural: &str, kind: &str) -> Response<Body> {
    let verbs = ["create", "get", "list", "watch"];
    let resource = |name| json!({"name": name, "kind": kind, "namespaced": true, "verbs": verbs});
    let resources = [plural.to_owned(), format!("{plural}/status")].map(resource);
    ok(json!({"groupVersion": version, "resources": resources}))
}

pub fn ok(body: impl ToString) -> Response<Body> {
    Response::new(Full::from(body.to_string()).map_err(Into::into).boxed_unsync())
}

pub fn status(code: u16, message: &str) -> Response<Body> {
    let mut response =
        ok(json!({"kind": "Status", "status": "Failure", "code": code, "message": message}));
    *response.status_mut() = code.try_into().unwrap();
    response
}
