//! Admission and conversion webhooks answer: each backend through every API server, and each other
//! path on it once.

use std::collections::BTreeMap;

use super::context::{Context, Requirement, Unkeyed};
use super::rollout::EndpointsSettled;
use crate::probe::backend::BackendHealth;
use crate::probe::{self, ProbeOptions, Prober, Route, Sampling, WebhookVerifier, proxy};
use model::rules::admission::Backend;
use model::rules::endpoints::Endpoints;
use model::rules::fault;
use model::{Cause, Doubt, Evaluation, Proof, Unproven, count};

pub fn require_webhooks(context: &Context, routes: Vec<Route>, options: &ProbeOptions) {
    let mut backends: BTreeMap<Backend, Vec<Route>> = BTreeMap::new();
    for route in routes {
        let routes = backends.entry(route.backend().clone()).or_default();
        if !routes.contains(&route) {
            routes.push(route);
        }
    }
    for (backend, mut routes) in backends {
        routes.sort_by_key(Route::difficulty);
        let is_optional = options.unnamed
            && routes.iter().all(|route| route.hook().is_some_and(|hook| hook.can_be_skipped()));
        let webhook = WebhookReady { backend, routes, options: options.clone() };
        context.doubting(is_optional.then_some(Doubt::Bystander), || context.require(webhook));
    }
}

/// The webhooks on one backend have endpoints, which answer and are there to stay.
#[derive(Clone, Hash)]
struct WebhookReady {
    backend: Backend,
    /// The easiest to prove comes first.
    routes: Vec<Route>,
    options: ProbeOptions,
}

impl Requirement for WebhookReady {
    const NAME: &str = "webhook-ready";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        match BackendHealth::read(context.reader(), self.backend.service()).await {
            Ok(health) => {
                let (endpoints, target) = health.map(|it| (it.endpoints, it.target)).unzip();
                context.require(WebhookAnswers {
                    webhook: self.clone(),
                    endpoints: Unkeyed(endpoints),
                    is_other_path: false,
                });
                target.into_iter().for_each(|target| {
                    context.require(EndpointsSettled { target, is_probed: true })
                });
                Ok(Proof::default())
            }
            Err(finding) => {
                context.require(Prepared(self.clone()));
                Err(finding)
            }
        }
    }

    fn subject(&self) -> Option<String> {
        self.routes.first().map(|route| format!("the configuration of {route}"))
    }
}

/// A dry run gets an answer from the backend's endpoints.
#[derive(Hash)]
struct WebhookAnswers {
    webhook: WebhookReady,
    endpoints: Unkeyed<Option<Endpoints>>,
    /// The backend is proven already, so if this path cannot be probed, that takes nothing away.
    is_other_path: bool,
}

impl Requirement for WebhookAnswers {
    const NAME: &str = "webhook-answers";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (WebhookReady { routes, options, .. }, prober) = (&self.webhook, &context.prober);
        let endpoints = self.endpoints.0.as_ref();
        let sampling = match self.is_other_path {
            true => Sampling::Spot,
            false => Sampling::of(endpoints.map_or(1, |endpoints| endpoints.ready.len())),
        };
        let mut in_turn: Vec<&Route> = routes.iter().collect();
        in_turn.sort_by_key(|route| !WebhookVerifier::has_chosen(prober, route));

        let mut obstacles = Vec::new();
        for route in in_turn {
            let verifier = WebhookVerifier { prober, route, endpoints, options, sampling };
            match verifier.verify().await? {
                Some(obstacle) if !self.is_other_path || is_doubt(prober, route, &obstacle) => {
                    obstacles.push(obstacle);
                }
                Some(_) => {}
                None if self.is_other_path => return Ok(Proof::default()),
                None => return Ok(self.proven_by(route, context)),
            }
        }
        match self.is_other_path {
            true => Ok(Proof { unproven: obstacles, ..Proof::default() }),
            false => self.without_proof(obstacles, context).await,
        }
    }

    fn endpoints(&self) -> &[Endpoints] {
        self.endpoints.0.as_slice()
    }
}

/// A probe got as far as the route, and left it unproven although it should have been called.
fn is_doubt(prober: &Prober, route: &Route, obstacle: &Unproven) -> bool {
    match obstacle.finding.cause {
        Cause::WebhookError => true,
        Cause::MatchUnsure => false,
        _ => WebhookVerifier::has_chosen(prober, route),
    }
}

impl WebhookAnswers {
    fn proven_by(&self, route: &Route, context: &Context) -> Proof {
        let mut paths: BTreeMap<&str, Vec<Route>> = BTreeMap::new();
        for other in self.webhook.routes.iter().filter(|other| other.path() != route.path()) {
            paths.entry(other.path()).or_default().push(other.clone());
        }
        for routes in paths.into_values() {
            let (webhook, endpoints) =
                (WebhookReady { routes, ..self.webhook.clone() }, self.endpoints.clone());
            context.require(Self { webhook, endpoints, is_other_path: true });
        }
        let beside = match self.webhook.routes.len() - 1 {
            0 => String::new(),
            others => format!(", for itself and {} on its backend", count(others, "other")),
        };
        Proof::of(format!("{route} answered dry runs through every API server{beside}"))
    }

    /// With no probe to go by, everything that can be read must be in order.
    async fn without_proof(&self, obstacles: Vec<Unproven>, context: &Context) -> Evaluation {
        let WebhookReady { backend, routes, options, .. } = &self.webhook;
        let nothing_served = obstacles.iter().all(|it| it.finding.cause == Cause::KindNotServed);
        let obstacle = obstacles.into_iter().rev().max_by_key(Unproven::grace);
        let (Some(route), Some(obstacle)) = (routes.first(), obstacle) else {
            return Ok(Proof::default());
        };
        let callee = route.to_string();
        fault::check_ca(&callee, backend)?;
        if let Some(target) = backend.service() {
            context.require(EndpointsSettled { target: target.clone(), is_probed: false });
        }
        if !matches!(obstacle.finding.cause, Cause::WebhookError | Cause::FailsOpen) {
            proxy::is_listening(&context.prober, &callee, backend, self.endpoints.0.as_ref())
                .await?;
        }
        if nothing_served && !options.may_cover_nothing {
            Err(obstacle.finding)
        } else {
            Ok(obstacle.into())
        }
    }
}

/// Does, while there are no endpoints to probe, all that can be done ahead. It holds nothing shut.
#[derive(Hash)]
struct Prepared(WebhookReady);

impl Requirement for Prepared {
    const NAME: &str = "prepared";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (WebhookReady { backend, routes, options, .. }, reader) = (&self.0, context.reader());
        if let (Some(route), Some(service)) = (routes.first(), backend.service()) {
            // Whatever fails here is met again, and reported, by whoever needs it.
            let _ = futures::join!(
                reader.servers(),
                reader.workloads(&service.namespace),
                probe::prepare(reader, route, options),
            );
        }
        reader.forget_dependencies();
        Ok(Proof::default())
    }
}
