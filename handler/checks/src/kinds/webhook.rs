use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use super::probes::Probes;
use crate::probe::Route;
use crate::requirements::{Context, require_webhooks};
use client::kube::Reader;
use model::input::names::{Label, ResourceName, Subdomain};
use model::rules::admission::Hook;
use model::rules::grants::{Grants, Need};
use model::{Cause, Evaluation, Finding, Proof};

/// The admission webhooks behind a Service, or in a configuration, answer a dry run from every API
/// server. Give `Namespace` and `Service`, or `Configuration`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Webhook {
    /// The Service's namespace.
    namespace: Option<Label>,
    /// The Service that the webhooks point at.
    service: Option<Label>,
    /// The name of a mutating or validating webhook configuration.
    configuration: Option<Subdomain>,
    /// What to probe with, such as `pods`. Without it, any kind that the webhooks cover.
    #[serde(default)]
    probe_resources: Vec<ResourceName>,
    /// What to try first, spelled as in `ProbeResources`. One that is not served is passed over.
    #[serde(default)]
    probe_hints: Vec<ResourceName>,
}

impl Webhook {
    fn probes(&self) -> Probes<'_> {
        Probes { resources: &self.probe_resources, hints: &self.probe_hints }
    }

    fn names(&self, hook: &Hook) -> bool {
        match (&self.configuration, hook.backend.service()) {
            (Some(name), _) => hook.configuration.name == **name,
            (None, Some(target)) => {
                (self.namespace.as_deref(), self.service.as_deref())
                    == (Some(&target.namespace), Some(&target.name))
            }
            (None, None) => false,
        }
    }

    fn target(&self) -> String {
        match (&self.namespace, &self.service) {
            (Some(namespace), Some(service)) => format!("{namespace}/{service}"),
            _ => self.configuration.as_deref().unwrap_or_default().to_owned(),
        }
    }

    async fn routes(&self, reader: &Reader) -> Result<Vec<Route>, Finding> {
        Ok(reader
            .hooks()
            .await?
            .iter()
            .filter(|hook| self.names(hook))
            .cloned()
            .map(Route::Admission)
            .collect())
    }
}

impl Check for Webhook {
    fn label(&self) -> String {
        format!("Webhook {}", self.target())
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let routes = self.routes(context.reader()).await?;
            if routes.is_empty() {
                let place = if self.configuration.is_some() {
                    "is in a configuration named"
                } else {
                    "points at Service"
                };
                let seen = format!("no admission webhook {place} {}", self.target());
                return Err(Finding::new(Cause::WebhookNotRegistered, seen));
            }
            self.probes().are_served(context.reader()).await?;
            let options = self.probes().options(context.reader(), &routes).await?;
            require_webhooks(context, routes, &options);
            Ok(Proof::default())
        })
    }

    fn needs() -> Vec<Need> {
        Probes::needs()
    }

    fn access(&self, grants: &mut Grants) {
        self.probes().access(&Self::needs(), grants);
    }

    fn discover_access<'a>(
        &'a self,
        reader: &'a Reader,
        grants: &'a mut Grants,
    ) -> LocalBoxFuture<'a, Result<(), Finding>> {
        Box::pin(async move {
            self.probes().discover_access(reader, &self.routes(reader).await?, grants).await
        })
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = self.probes().problems();
        match (&self.namespace, &self.service, &self.configuration) {
            (Some(_), Some(_), None) | (None, None, Some(_)) => {}
            _ => problems.push("give either Namespace and Service, or Configuration".to_owned()),
        }
        problems
    }
}
