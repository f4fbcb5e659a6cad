use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use super::probes::Probes;
use crate::input::names::{Label, Release, ResourceName};
use crate::kube::Reader;
use crate::model::{Cause, Evaluation, Finding, GracePeriod, Proof, Unproven, count};
use crate::probe::Route;
use crate::requirements::{
    ApiServiceReady, Context, Rollout, Served, Unfinished, require_webhooks,
};
use crate::rules::admission::{self, ServicePort};
use crate::rules::aggregation::ApiService;
use crate::rules::crd::Definition;
use crate::rules::grants::{Grants, Need};
use crate::rules::kinds::GroupResource;
use crate::rules::labels::{self, Metadata};
use crate::rules::rollout::Workload;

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
    /// for those behind a webhook or an APIService. `Existing` is `All` for a release that
    /// may have none.
    #[serde(default)]
    workloads: Workloads,
    /// Wait for this many admission webhooks, for an operator that registers them at run time.
    min_webhooks: Option<u32>,
    /// What to probe with, such as `secretstores.external-secrets.io`. Without it, any kind that
    /// the webhooks cover.
    #[serde(default)]
    probe_resources: Vec<ResourceName>,
    /// What to try first, spelled as in `ProbeResources`. One that is not served is passed over.
    #[serde(default)]
    probe_hints: Vec<ResourceName>,
    /// The release has been applied in full, so a workload that is not there is not waited for.
    applied: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema, PartialEq)]
enum Workloads {
    #[default]
    All,
    Existing,
    Serving,
}

/// What the cluster holds of one operator.
struct Installation {
    workloads: Vec<Rc<Workload>>,
    api_services: Vec<Rc<ApiService>>,
    services: BTreeSet<String>,
    routes: Vec<Route>,
    definitions: Vec<Rc<Definition>>,
}

impl Operator {
    fn probes(&self) -> Probes<'_> {
        Probes { resources: &self.probe_resources, hints: &self.probe_hints }
    }

    fn includes(&self, release: &labels::Release) -> bool {
        self.release.as_deref().is_none_or(|wanted| release.name.as_deref() == Some(wanted))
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
                && (services.contains(&target.name) || self.includes(&pointer.release))
        })
    }

    async fn find(&self, reader: &Reader) -> Result<Installation, Finding> {
        let (mut workloads, services, mut hooks, mut api_services, _) = futures::try_join!(
            reader.workloads(&self.namespace),
            reader.services(&self.namespace),
            reader.hooks(),
            reader.api_services(),
            reader.definition_stubs(),
        )?;
        workloads.retain(|workload| self.includes(&workload.release));
        // An operator may make its own Service, which then carries no release.
        let services = services.iter().filter(|service| {
            self.includes(&service.release) || workloads.iter().any(|it| service.selects(it))
        });
        let services = services.map(|service| service.name.clone()).collect();
        hooks.retain(|hook| self.is_behind(&services, hook.backend.service(), &hook.configuration));
        api_services.retain(|it| {
            !it.is_run_by_eks() && self.is_behind(&services, it.service.as_ref(), &it.metadata)
        });

        let converts = |definition: &Definition| {
            definition.converter().is_some_and(|(backend, _)| {
                self.is_behind(&services, backend.service(), &definition.metadata)
            })
        };
        // A rule for every group covers other people's CRDs too, and those are not waited for.
        let is_covered = |Metadata { name, .. }: &Metadata| {
            let resource = GroupResource::named(name);
            hooks.iter().flat_map(|hook| &hook.rules).any(|rule| {
                rule.api_groups.iter().flatten().any(|group| *group == resource.group)
                    && admission::names_resource(rule, &resource)
            })
        };
        // A release's name is unique only within the namespace where Helm keeps it.
        let is_home = |home: &str| {
            home == &*self.namespace
                || workloads.iter().any(|it| it.release.namespace.as_deref() == Some(home))
        };
        let is_owned = |Metadata { release, .. }: &Metadata| {
            self.release.is_some()
                && self.includes(release)
                && release.namespace.as_deref().is_none_or(is_home)
        };
        let is_ours = |metadata: &Metadata| is_owned(metadata) || is_covered(metadata);
        let mut definitions =
            reader.definitions(|it| it.may_have_converter || is_ours(&it.metadata)).await?;
        definitions.retain(|definition| is_ours(&definition.metadata) || converts(definition));

        let conversions = definitions.iter().filter(|d| converts(d)).filter_map(Route::conversion);
        let routes = hooks.iter().cloned().map(Route::Admission).chain(conversions).collect();
        Ok(Installation { workloads, api_services, services, routes, definitions })
    }

    /// Such a chart's conversion webhook comes with the next one.
    fn holds_only_crds(&self, installed: &Installation) -> bool {
        self.release.is_some()
            && !installed.definitions.is_empty()
            && installed.workloads.is_empty()
            && installed.services.is_empty()
            && installed.api_services.is_empty()
            && installed.routes.iter().all(|route| route.hook().is_none())
    }

    fn has_arrived(&self, installed: &Installation) -> Result<(), Finding> {
        if self.workloads == Workloads::All
            && installed.workloads.is_empty()
            && !self.holds_only_crds(installed)
        {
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

    /// What is left to say of an operator that has no webhook and no APIService.
    fn without_proof(&self, installed: &Installation) -> Unproven {
        let (Installation { workloads, services, definitions, .. }, subject) =
            (installed, self.subject());
        let to_arrive =
            if self.applied == Some(true) { GracePeriod::None } else { GracePeriod::Full };
        if workloads.is_empty() && services.is_empty() && definitions.is_empty() {
            let seen = format!("{subject} owns no workload, Service or CRD");
            return Finding::new(Cause::NoWorkload, seen).tolerated(to_arrive);
        }
        if workloads.is_empty() && self.workloads == Workloads::All {
            let seen =
                format!("{subject} has {}, and no workload", count(definitions.len(), "CRD"));
            let fix = "For a chart that holds only CRDs, a Crd check need not wait for one";
            return Finding::new(Cause::NoWorkload, seen).with_fix(fix).tolerated(to_arrive);
        }
        if !workloads.is_empty()
            && self.release.is_none()
            && workloads.iter().all(|it| it.is_run_by_eks())
        {
            let seen = format!("{subject} has no workload but those of EKS itself");
            return Finding::new(Cause::NoWorkload, seen).tolerated(to_arrive);
        }
        let workloads = count(workloads.len(), "workload");
        let seen = format!("{subject} has {workloads}, and no webhook or APIService to exercise");
        Finding::new(Cause::NothingToProbe, seen).tolerated(GracePeriod::None)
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

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let mut installed = self.find(context.reader()).await?;
            self.has_arrived(&installed)?;
            if self.applied == Some(true) && self.holds_only_crds(&installed) {
                installed.routes.clear();
            }

            self.probes().are_served(context.reader()).await?;
            let options = self.probes().options(context.reader(), &installed.routes).await?;
            context.optional_if(self.holds_only_crds(&installed), || {
                require_webhooks(context, installed.routes.clone(), &options);
            });
            for registered in &installed.api_services {
                context.require(ApiServiceReady(Rc::clone(registered)));
            }
            for workload in
                installed.workloads.iter().filter(|_| self.workloads != Workloads::Serving)
            {
                context.require(Rollout::of(workload, Unfinished::ToleratedBesideProof));
            }
            for definition in &installed.definitions {
                for version in definition.served_versions() {
                    context.require(Served {
                        definition: Rc::clone(definition),
                        version: version.into(),
                    });
                }
            }
            Ok(match installed.routes.is_empty() && installed.api_services.is_empty() {
                true => self.without_proof(&installed).into(),
                false => Proof::default(),
            })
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
            self.probes().discover_access(reader, &self.find(reader).await?.routes, grants).await
        })
    }

    fn problems(&self) -> Vec<String> {
        self.probes().problems()
    }
}
