use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Check;
use super::probe_resources::ProbeResources;
use crate::cluster::{Form, Path, View};
use crate::input::names::{Label, Release};
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Patience, count};
use crate::probe::{Memory, Route, aggregated, backing, served};
use crate::rules::admission::{self, ServicePort};
use crate::rules::crd::Definition;
use crate::rules::grants::{Grants, Need};
use crate::rules::labels::{self, Metadata};
use crate::rules::rollout::Workload;
use crate::rules::text;

/// A release's workloads have rolled out, its CRDs are served, and every admission webhook,
/// conversion webhook and APIService that points at its Services answers.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Operator {
    /// Where the operator runs.
    namespace: Label,
    /// The Helm release, or the `app.kubernetes.io/instance` label. Without it, the whole namespace.
    release: Option<Release>,
    /// `All` (the default) waits for every workload, and needs at least one. `Serving` waits only
    /// for those behind a webhook or an APIService.
    #[serde(default)]
    workloads: Workloads,
    /// Wait for this many admission webhooks, for an operator that registers them at run time.
    min_webhooks: Option<u32>,
    /// What to probe with, such as `secretstores.external-secrets.io`. Without it, any kind that
    /// the webhooks cover.
    #[serde(default)]
    probe_resources: ProbeResources,
}

#[derive(Default, Deserialize, JsonSchema, PartialEq)]
enum Workloads {
    #[default]
    All,
    Serving,
}

/// What the cluster holds of one operator.
struct Installation {
    workloads: Vec<Workload>,
    services: BTreeSet<String>,
    routes: Vec<Route>,
    definitions: Vec<Rc<Definition>>,
}

impl Operator {
    fn includes(&self, release: Option<&str>) -> bool {
        self.release.as_deref().is_none_or(|wanted| release == Some(wanted))
    }

    /// Whether something that points at `target` is the operator's. Its own label counts as well,
    /// for the time in which it exists and the Service does not.
    fn is_behind(
        &self,
        services: &BTreeSet<String>,
        target: Option<&ServicePort>,
        pointer: &Metadata,
    ) -> bool {
        target.is_some_and(|target| {
            target.namespace == *self.namespace
                && (services.contains(&target.name) || self.includes(pointer.release()))
        })
    }

    async fn find(&self, view: &View) -> Result<Installation, Finding> {
        let services = Path::collection("v1", Some(&self.namespace), "services");
        let (workloads, services, hooks, definitions) = futures::try_join!(
            view.workloads(&self.namespace),
            view.list::<Value>(&services, Form::Whole),
            view.hooks(),
            view.definitions(),
        )?;
        let workloads = workloads
            .iter()
            .filter(|workload| self.includes(labels::metadata_of(&workload.object).release()));
        let workloads: Vec<Workload> = workloads.cloned().collect();
        // An operator may make its own Service, which then carries no release.
        let services = services.iter().filter(|service| {
            let selector = labels::from_json(&service["spec"]["selector"]);
            self.includes(labels::metadata_of(service).release())
                || workloads
                    .iter()
                    .any(|workload| labels::service_selects(&selector, &workload.pod_labels()))
        });
        let services =
            services.map(|service| text(&service["metadata"]["name"]).to_owned()).collect();

        let hooks = hooks
            .iter()
            .filter(|hook| self.is_behind(&services, hook.backend.service(), &hook.configuration));
        let hooks: Vec<_> = hooks.cloned().collect();
        let converts = |definition: &Definition| {
            let converter = definition.converter();
            converter.is_some_and(|(backend, _)| {
                self.is_behind(&services, backend.service(), &definition.metadata)
            })
        };
        // A rule for every group covers other people's CRDs too, and those are not waited for.
        let is_covered = |definition: &Definition| {
            let resource = definition.resource();
            hooks.iter().flat_map(|hook| &hook.rules).any(|rule| {
                rule.api_groups.iter().flatten().any(|group| *group == resource.group)
                    && admission::names_resource(rule, &resource)
            })
        };
        // A release's name is unique only within the namespace where Helm keeps it.
        let is_home = |home: &str| {
            home == &*self.namespace
                || workloads
                    .iter()
                    .any(|w| labels::metadata_of(&w.object).release_namespace() == Some(home))
        };
        let is_owned = |Definition { metadata, .. }: &Definition| {
            self.release.is_some()
                && self.includes(metadata.release())
                && metadata.release_namespace().is_none_or(is_home)
        };
        let definitions =
            definitions.iter().filter(|d| is_owned(d) || converts(d) || is_covered(d));
        let definitions: Vec<_> = definitions.cloned().collect();

        let conversions = definitions.iter().filter(|d| converts(d)).filter_map(Route::conversion);
        let routes = hooks.iter().cloned().map(Route::Admission).chain(conversions).collect();
        Ok(Installation { workloads, services, routes, definitions })
    }

    fn has_arrived(&self, installed: &Installation) -> Result<(), Finding> {
        if self.workloads == Workloads::All && installed.workloads.is_empty() {
            let seen = format!("{} has no Deployment, StatefulSet or DaemonSet", self.subject());
            return Err(Finding::new(Cause::NoWorkload, seen));
        }
        let registered =
            installed.routes.iter().filter(|route| matches!(route, Route::Admission(_))).count();
        match self.min_webhooks {
            Some(wanted) if registered < wanted as usize => {
                let seen =
                    format!("{} has registered {registered} of {wanted} webhooks", self.subject());
                Err(Finding::new(Cause::WebhookNotRegistered, seen))
            }
            _ => Ok(()),
        }
    }

    async fn prove(&self, view: &View, memory: &Memory) -> Look {
        let installed = self.find(view).await?;
        self.has_arrived(&installed)?;

        // CRDs are served long before Pods are ready, so their sweep is done while those are awaited.
        let definitions = installed.definitions.iter();
        let versions = definitions.flat_map(|d| d.served_versions().map(|version| (&**d, version)));
        let are_served = served::everywhere(view, memory, &versions.collect::<Vec<_>>()).await;

        let mut proof =
            self.probe_resources.exercise(view, memory, installed.routes.clone()).await?;
        for registered in view.api_services().await?.iter() {
            let target = aggregated::service_of(registered);
            if let Some(target) = target
                .filter(|t| self.is_behind(&installed.services, Some(t), &registered.metadata))
            {
                proof.absorb(aggregated::prove(view, memory, registered, target).await?);
            }
        }
        for workload in installed.workloads.iter().filter(|_| self.workloads == Workloads::All) {
            match backing::rolled_out(view, workload).await {
                Err(finding) if workload.has_ready_pod() && !proof.facts.is_empty() => {
                    proof.doubt(finding.tolerated(Patience::Grace));
                }
                rollout => rollout?,
            }
        }
        are_served?;

        if proof.facts.is_empty() && proof.doubts.is_empty() {
            let Installation { workloads, services, definitions, .. } = &installed;
            proof.doubt(if workloads.is_empty() && services.is_empty() && definitions.is_empty() {
                let seen = format!("{} owns no workload, Service or CRD", self.subject());
                Finding::new(Cause::NoWorkload, seen).tolerated(Patience::Grace)
            } else {
                let (subject, workloads) = (self.subject(), count(workloads.len(), "workload"));
                let seen =
                    format!("{subject} has {workloads}, and no webhook or APIService to exercise");
                Finding::new(Cause::NothingToProbe, seen).tolerated(Patience::None)
            });
        }
        Ok(proof)
    }

    fn subject(&self) -> String {
        match &self.release {
            Some(release) => format!("release {release} in {}", self.namespace),
            None => format!("namespace {}", self.namespace),
        }
    }
}

impl Check for Operator {
    fn label(&self) -> String {
        match &self.release {
            Some(release) => format!("Operator {}/{release}", self.namespace),
            None => format!("Operator {}", self.namespace),
        }
    }

    fn look<'a>(&'a self, scene: &'a Scene, memory: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(&scene.view, memory))
    }

    fn needs() -> Vec<Need> {
        ProbeResources::needs()
    }

    fn access(&self, grants: &mut Grants) {
        self.probe_resources.access(&Self::needs(), grants);
    }

    fn discover_access<'a>(
        &'a self,
        view: &'a View,
        grants: &'a mut Grants,
    ) -> LocalBoxFuture<'a, Result<(), Finding>> {
        Box::pin(async move {
            self.probe_resources.discover_access(view, &self.find(view).await?.routes, grants).await
        })
    }

    fn problems(&self) -> Vec<String> {
        self.probe_resources.problems()
    }
}
