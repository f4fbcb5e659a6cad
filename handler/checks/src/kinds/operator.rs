use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use super::installation::{Installation, Owner};
use super::probes::Probes;
use crate::probe::Route;
use crate::requirements::{
    ApiServiceReady, Context, Rollout, Served, Unfinished, has_role, require_webhooks,
};
use client::kube::Reader;
use model::input::names::{Label, Release, ResourceName};
use model::rules::grants::{Grants, Need, READ, WATCH};
use model::{Cause, Doubt, Evaluation, Finding, Proof, Unproven, count};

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
    /// for those that serve a webhook or an APIService, or may register one. `Existing` is `All` for a release that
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
    /// The release has been applied in full, so a workload or a Service that is not there is not
    /// waited for.
    applied: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema, PartialEq)]
enum Workloads {
    #[default]
    All,
    Existing,
    Serving,
}

impl Operator {
    fn probes(&self) -> Probes<'_> {
        Probes { resources: &self.probe_resources, hints: &self.probe_hints }
    }

    fn owner(&self) -> Owner<'_> {
        Owner { namespace: &self.namespace, release: self.release.as_deref() }
    }

    /// Such as a chart of CRDs, whose webhooks come with the next chart.
    fn is_base_chart(&self, installed: &Installation) -> bool {
        self.release.is_some() && installed.serves_nothing()
    }

    fn has_arrived(&self, installed: &Installation) -> Result<(), Finding> {
        if self.workloads == Workloads::All
            && installed.workloads.is_empty()
            && !self.is_base_chart(installed)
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

    /// For a release that has no webhook. Its Pod may be ready some time before it registers one.
    async fn yet_to_register(
        &self,
        reader: &Reader,
        Installation { workloads, services, .. }: &Installation,
    ) -> Result<Option<Finding>, Finding> {
        if self.workloads != Workloads::Serving {
            return Ok(None);
        }
        for workload in
            workloads.iter().filter(|it| services.iter().any(|service| service.selects(it)))
        {
            if has_role(reader, workload, |role| role.creates_webhooks).await? {
                let seen =
                    format!("{workload} has a role to create webhooks, and has registered none");
                return Ok(Some(Finding::new(Cause::WebhookNotRegistered, seen)));
            }
        }
        Ok(None)
    }

    /// What is left to say of an operator that has no webhook and no APIService.
    fn without_proof(&self, installed: &Installation) -> Unproven {
        let (Installation { workloads, services, definitions, .. }, subject) =
            (installed, self.subject());
        let to_arrive =
            if self.applied == Some(true) { Doubt::Untestable } else { Doubt::StillToCome };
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
        Finding::new(Cause::NothingToProbe, seen).tolerated(Doubt::Untestable)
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
            let mut installed = self.owner().find(context.reader()).await?;
            self.has_arrived(&installed)?;
            let is_base_chart = self.is_base_chart(&installed);
            if self.applied == Some(true) {
                installed.leave_out_later_steps(context.reader()).await?;
            }

            self.probes().are_served(context.reader()).await?;
            let options = self.probes().options(context.reader(), &installed.routes).await?;
            context.doubting(is_base_chart.then_some(Doubt::StillToCome), || {
                require_webhooks(context, installed.routes.clone(), &options);
                for registered in &installed.api_services {
                    context.require(ApiServiceReady(Rc::clone(registered)));
                }
            });
            let unfinished = match self.workloads {
                Workloads::Serving => {
                    Unfinished::IgnoredUnlessItRegisters { brings_crds: installed.brings_crds }
                }
                _ => Unfinished::ToleratedBesideProof,
            };
            installed
                .workloads
                .iter()
                .for_each(|workload| context.require(Rollout::of(workload, unfinished)));
            for definition in &installed.definitions {
                definition
                    .served_versions()
                    .for_each(|version| context.require(Served::by(definition, version)));
            }
            Ok(match installed.routes.is_empty() && installed.api_services.is_empty() {
                true => match self.yet_to_register(context.reader(), &installed).await? {
                    Some(finding) => finding.tolerated(Doubt::StillToCome).into(),
                    None => self.without_proof(&installed).into(),
                },
                false => Proof::default(),
            })
        })
    }

    fn needs() -> Vec<Need> {
        // Whether a workload may register a webhook. Without them, only its release's CRDs tell.
        let roles = [
            Need::All(WATCH, "clusterrolebindings.rbac.authorization.k8s.io"),
            Need::All(READ, "clusterroles.rbac.authorization.k8s.io"),
        ];
        [Probes::needs(), roles.to_vec()].concat()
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
            self.probes()
                .discover_access(reader, &self.owner().find(reader).await?.routes, grants)
                .await
        })
    }

    fn problems(&self) -> Vec<String> {
        self.probes().problems()
    }
}
