//! One cluster, as the EKS API tells of it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_sdk_eks::config::IdentityCache;
use aws_sdk_eks::types::Cluster;
use tokio::time::Instant;

use super::identity::Identity;
use super::{Aws, Role, fault, token};
use crate::model::{Cause, Finding, explain};
use crate::rules::eks::{Association, Description};

/// EKS's quotas are shared by the whole account, so an answer is used for this long.
const ASSOCIATION_LIFETIME: Duration = Duration::from_secs(1);

type Answered = (Instant, Result<Option<Association>, Finding>);

pub struct Eks {
    name: String,
    region: Region,
    config: aws_sdk_eks::config::Builder,
    pub identity: Identity,
    associations: RefCell<HashMap<(String, String), Answered>>,
    lookups: Cell<u32>,
}

impl Eks {
    /// `None` if neither `region` nor the environment names a Region.
    pub fn new(aws: &Aws, name: &str, region: Option<&str>, role: Option<Role>) -> Option<Self> {
        let region = region.map(|name| Region::new(name.to_owned()));
        let region = region.or_else(|| aws.config.region().cloned())?;
        Some(Self {
            name: name.to_owned(),
            config: aws_sdk_eks::config::Builder::from(&aws.config)
                .region(region.clone())
                .identity_cache(IdentityCache::no_cache()),
            identity: Identity::new(aws.clone(), role, region.clone()),
            region,
            associations: RefCell::default(),
            lookups: Cell::default(),
        })
    }

    pub async fn describe(&self) -> Result<Description, Finding> {
        let answer = self.client().await?.describe_cluster().name(&self.name).send().await;
        let answer = answer.map_err(|error| fault::of("eks:DescribeCluster", &error))?;
        let cluster = answer.cluster.ok_or_else(|| {
            Finding::new(Cause::AwsUnavailable, "eks:DescribeCluster answered without a cluster")
        })?;
        Ok(description(&self.name, cluster))
    }

    pub async fn token(&self, cluster: &Description) -> Result<String, Finding> {
        let credentials = self.identity.credentials().await?;
        let minted =
            token::mint(&credentials, self.region.as_ref(), &cluster.token_id, SystemTime::now());
        minted.await.map_err(|error| {
            Finding::new(
                Cause::AwsCredentials,
                format!("cannot sign a token: {}", explain(&*error)),
            )
        })
    }

    pub async fn association(
        &self,
        namespace: &str,
        account: &str,
    ) -> Result<Option<Association>, Finding> {
        let key = (namespace.to_owned(), account.to_owned());
        if let Some((at, answer)) = self.associations.borrow().get(&key)
            && at.elapsed() < ASSOCIATION_LIFETIME
        {
            return answer.clone();
        }
        self.lookups.set(self.lookups.get().saturating_add(1));
        let answer = self.fetch_association(namespace, account).await;
        self.associations.borrow_mut().insert(key, (Instant::now(), answer.clone()));
        answer
    }

    /// The associations looked up since the last call.
    pub fn take_lookups(&self) -> u32 {
        self.lookups.take()
    }

    async fn fetch_association(
        &self,
        namespace: &str,
        account: &str,
    ) -> Result<Option<Association>, Finding> {
        let client = self.client().await?;
        let list = client.list_pod_identity_associations().cluster_name(&self.name);
        let mut listed =
            list.namespace(namespace).service_account(account).into_paginator().items().send();
        let id = loop {
            let next = listed.try_next().await;
            match next.map_err(|error| fault::of("eks:ListPodIdentityAssociations", &error))? {
                None => return Ok(None),
                Some(entry)
                    if entry.namespace() == Some(namespace)
                        && entry.service_account() == Some(account) =>
                {
                    break entry.association_id;
                }
                Some(_) => {}
            }
        };
        let describe = client.describe_pod_identity_association().cluster_name(&self.name);
        let found = match describe.set_association_id(id).send().await {
            Ok(answer) => answer.association,
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|e| e.is_resource_not_found_exception()) =>
            {
                None
            }
            Err(error) => return Err(fault::of("eks:DescribePodIdentityAssociation", &error)),
        };
        Ok(found.map(|found| Association {
            changed_at: (found.modified_at.or(found.created_at))
                .and_then(|at| at.try_into().ok())
                .unwrap_or_else(SystemTime::now),
            role: found.role_arn.unwrap_or_default(),
            target_role: found.target_role_arn,
        }))
    }

    async fn client(&self) -> Result<aws_sdk_eks::Client, Finding> {
        let config = self.config.clone().credentials_provider(self.identity.credentials().await?);
        Ok(aws_sdk_eks::Client::from_conf(config.build()))
    }
}

fn description(name: &str, cluster: Cluster) -> Description {
    let network = cluster.resources_vpc_config.as_ref();
    let mode = cluster.access_config.as_ref().and_then(|access| access.authentication_mode());
    Description {
        name: name.to_owned(),
        account: cluster.arn().and_then(|arn| arn.split(':').nth(4)).map(str::to_owned),
        token_id: cluster.outpost_config().and(cluster.id()).unwrap_or(name).to_owned(),
        status: cluster.status().map(ToString::to_string).unwrap_or_default(),
        auto_mode: cluster.compute_config().and_then(|compute| compute.enabled) == Some(true),
        authentication_mode: mode.map_or("CONFIG_MAP", |mode| mode.as_str()).to_owned(),
        public_access: network.is_none_or(|network| network.endpoint_public_access),
        public_cidrs: network
            .map(|network| network.public_access_cidrs().to_vec())
            .unwrap_or_default(),
        vpc: network.and_then(|network| network.vpc_id()).unwrap_or("its VPC").to_owned(),
        security_group: (network.and_then(|network| network.cluster_security_group_id()))
            .unwrap_or("of the cluster")
            .to_owned(),
        certificate_authority: cluster.certificate_authority.and_then(|authority| authority.data),
        endpoint: cluster.endpoint,
    }
}
