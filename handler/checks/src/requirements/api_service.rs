//! An aggregated API is available, and answers through every API server.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use serde::de::IgnoredAny;

use super::context::{Context, Requirement, Unkeyed};
use super::rollout::EndpointsSettled;
use crate::probe::backend::BackendHealth;
use crate::probe::{Sampling, repeat};
use client::kube::{Error, Form, Path, Server};
use model::rules::aggregation::ApiService;
use model::rules::endpoints::Endpoints;
use model::{Cause, Doubt, Evaluation, Proof};

pub struct ApiServiceReady(pub Rc<ApiService>);

impl Hash for ApiServiceReady {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.metadata.name, &self.0.service, self.0.available().err().map(|it| it.to_string()))
            .hash(state);
    }
}

impl Requirement for ApiServiceReady {
    const NAME: &str = "api-service-ready";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        // The census is taken while the gate would be waiting anyway.
        let (health, _) = futures::join!(
            BackendHealth::read(context.reader(), self.0.service.as_ref()),
            context.reader().servers(),
        );
        let (endpoints, target) = health?.map(|it| (it.endpoints, it.target)).unzip();
        self.0.available()?;
        context.require(ApiServiceAnswers {
            registered: Self(Rc::clone(&self.0)),
            endpoints: Unkeyed(endpoints),
        });
        target
            .into_iter()
            .for_each(|target| context.require(EndpointsSettled { target, is_probed: true }));
        Ok(Proof::default())
    }

    fn subject(&self) -> Option<String> {
        Some(format!("APIService {}", self.0.metadata.name))
    }
}

#[derive(Hash)]
struct ApiServiceAnswers {
    registered: ApiServiceReady,
    endpoints: Unkeyed<Option<Endpoints>>,
}

impl Requirement for ApiServiceAnswers {
    const NAME: &str = "api-service-answers";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (ApiServiceReady(registered), prober) = (&self.registered, &context.prober);
        let path = Path::group_version(&registered.api_version());
        let through = async |_: &_, server: &Server, count| {
            repeat(count, async || {
                prober.count_request();
                match server.connection.get::<IgnoredAny>(&path, Form::Whole).await {
                    Ok(Some(_)) => Ok(()),
                    Ok(None) => {
                        Err(registered.does_not_answer("its discovery document is not found"))
                    }
                    Err(Error::Unavailable(why)) => Err(registered.does_not_answer(&why)),
                    Err(error) => Err(error.into()),
                }
            })
            .await
        };
        let endpoints = self.endpoints.0.as_ref().map_or(1, |endpoints| endpoints.ready.len());
        match prober.on_every_server(Sampling::of(endpoints), through).await {
            Ok(_) => {
                let name = &registered.metadata.name;
                Ok(Proof::of(format!("APIService {name} answered through every API server")))
            }
            Err(finding) if finding.cause == Cause::ReadForbidden => {
                if let Some(target) = registered.service.clone() {
                    context.require(EndpointsSettled { target, is_probed: false });
                }
                Ok(finding.with_cause(Cause::ProbeForbidden).tolerated(Doubt::NoAccess).into())
            }
            Err(finding) => Err(finding),
        }
    }

    fn endpoints(&self) -> &[Endpoints] {
        self.endpoints.0.as_slice()
    }
}
