//! Finds what the cluster holds of one Helm release, or of a whole namespace.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::try_join_all;

use crate::probe::Route;
use client::kube::Error;
use client::kube::Reader;
use model::rules::admission::{self, ServicePort};
use model::rules::aggregation::ApiService;
use model::rules::crd::Definition;
use model::rules::endpoints::Service;
use model::rules::kinds::GroupResource;
use model::rules::labels::{Metadata, Release};
use model::rules::rollout::Workload;

#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub namespace: &'a str,
    pub release: Option<&'a str>,
}

pub struct Installation {
    pub workloads: Vec<Rc<Workload>>,
    pub services: Vec<Rc<Service>>,
    pub api_services: Vec<Rc<ApiService>>,
    pub routes: Vec<Route>,
    pub definitions: Vec<Rc<Definition>>,
    /// Some of those say that they are the release's.
    pub brings_crds: bool,
}

impl Owner<'_> {
    /// A release's name is unique only within the namespace where Helm keeps it.
    fn owns(self, release: &Release, in_namespace: &str) -> bool {
        match self.release {
            None => in_namespace == self.namespace,
            Some(name) if in_namespace == self.namespace => release.name.as_deref() == Some(name),
            Some(name) => release.is(name, self.namespace),
        }
    }

    async fn other_namespaces(self, reader: &Reader) -> Result<BTreeSet<String>, Error> {
        let Some(release) = self.release else { return Ok(BTreeSet::new()) };
        let mut all = reader.namespaces_of_release(release, self.namespace).await?;
        all.remove(self.namespace);
        Ok(all)
    }

    async fn find_in(
        self,
        reader: &Reader,
        namespace: &str,
    ) -> Result<(Vec<Rc<Workload>>, Vec<Rc<Service>>), Error> {
        let (mut workloads, mut services) =
            futures::try_join!(reader.workloads(namespace), reader.services(namespace))?;
        workloads.retain(|workload| self.owns(&workload.release, namespace));
        // An operator may make its own Service, which then carries no release.
        services.retain(|service| {
            self.owns(&service.release, namespace) || workloads.iter().any(|it| service.selects(it))
        });
        Ok((workloads, services))
    }

    pub async fn find(self, reader: &Reader) -> Result<Installation, Error> {
        let ((mut workloads, mut services), others, mut hooks, mut api_services, _) = futures::try_join!(
            self.find_in(reader, self.namespace),
            self.other_namespaces(reader),
            reader.hooks(),
            reader.api_services(),
            reader.definition_stubs(),
        )?;
        for (more_workloads, more_services) in
            try_join_all(others.iter().map(|it| self.find_in(reader, it))).await?
        {
            workloads.extend(more_workloads);
            services.extend(more_services);
        }

        // What points at a Service has its own label too, for the time in which the Service does not exist.
        let is_behind = |target: Option<&ServicePort>, pointer: &Metadata| {
            target.is_some_and(|ServicePort { namespace, name, .. }| {
                services.iter().any(|it| it.namespace == *namespace && it.name == *name)
                    || self.owns(&pointer.release, namespace)
            })
        };
        hooks.retain(|hook| is_behind(hook.backend.service(), &hook.configuration));
        api_services
            .retain(|it| !it.is_run_by_eks() && is_behind(it.service.as_ref(), &it.metadata));

        let converts = |definition: &Definition| {
            definition
                .converter()
                .is_some_and(|(backend, _)| is_behind(backend.service(), &definition.metadata))
        };
        // A rule for every group covers other people's CRDs too, and those are not waited for.
        let is_covered = |Metadata { name, .. }: &Metadata| {
            let resource = GroupResource::named(name);
            hooks.iter().flat_map(|hook| &hook.rules).any(|rule| {
                rule.api_groups.iter().flatten().any(|group| *group == resource.group)
                    && admission::names_resource(rule, &resource)
            })
        };
        let is_home = |home: &str| {
            home == self.namespace
                || workloads.iter().any(|it| it.release.namespace.as_deref() == Some(home))
        };
        let is_owned = |Metadata { release, .. }: &Metadata| {
            self.release.is_some()
                && release.name.as_deref() == self.release
                && release.namespace.as_deref().is_none_or(is_home)
        };
        let is_ours = |metadata: &Metadata| is_owned(metadata) || is_covered(metadata);
        let mut definitions =
            reader.definitions(|it| it.may_have_converter || is_ours(&it.metadata)).await?;
        definitions.retain(|definition| is_ours(&definition.metadata) || converts(definition));

        let conversions =
            definitions.iter().filter(|it| converts(it)).filter_map(Route::conversion);
        let routes = hooks.iter().cloned().map(Route::Admission).chain(conversions).collect();
        let brings_crds = definitions.iter().any(|definition| is_owned(&definition.metadata));
        Ok(Installation { workloads, services, api_services, routes, definitions, brings_crds })
    }
}

impl Installation {
    /// It has CRDs or registrations, and leaves it to another chart to serve them.
    pub fn serves_nothing(&self) -> bool {
        self.workloads.is_empty()
            && self.services.is_empty()
            && !(self.definitions.is_empty()
                && self.routes.is_empty()
                && self.api_services.is_empty())
    }

    /// For a release that is complete: a Service that it lacks comes with a later step.
    pub async fn leave_out_later_steps(&mut self, reader: &Reader) -> Result<(), Error> {
        let admission = self.routes.iter().filter_map(|route| route.backend().service());
        let targets: BTreeSet<_> =
            admission.chain(self.api_services.iter().flat_map(|it| &it.service)).cloned().collect();
        let mut later = Vec::new();
        for target in targets {
            if self.serves_nothing()
                || reader.service(&target.namespace, &target.name).await?.is_none()
            {
                later.push(target);
            }
        }
        let is_due =
            |target: Option<&ServicePort>| target.is_none_or(|target| !later.contains(target));
        self.routes.retain(|route| is_due(route.backend().service()));
        self.api_services.retain(|registered| is_due(registered.service.as_ref()));
        Ok(())
    }
}
