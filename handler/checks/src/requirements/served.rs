//! A kind is served by every API server, and its objects can be read.

use std::rc::Rc;

use serde::de::IgnoredAny;

use super::context::{Context, Requirement};
use client::kube::{Error, Form, Path};
use model::rules::crd::Definition;
use model::rules::kinds::{GroupResource, api_version};
use model::{Cause, Evaluation, Finding, Proof};

#[derive(Hash)]
pub struct Served {
    pub resource: GroupResource,
    pub version: String,
    /// An aggregated API's kind has none.
    pub definition: Option<Rc<Definition>>,
}

impl Served {
    pub fn by(definition: &Rc<Definition>, version: &str) -> Self {
        Self {
            resource: definition.resource(),
            version: version.to_owned(),
            definition: Some(Rc::clone(definition)),
        }
    }
}

impl Requirement for Served {
    const NAME: &str = "served";

    fn subject(&self) -> Option<String> {
        Some(format!("the definition of {}", self.resource))
    }

    async fn evaluate(&self, context: &Context) -> Evaluation {
        self.definition.iter().try_for_each(|definition| definition.established())?;
        let resource = &self.resource;
        let api_version = api_version(&resource.group, &self.version);
        if context.reader().served_everywhere(&api_version).await?.contains(&resource.plural) {
            return Ok(Proof::default());
        }
        let seen = format!("{resource} is not in the discovery of {api_version} yet");
        Err(Finding::new(Cause::KindNotServed, seen))
    }
}

/// A list in this version works, which takes a conversion of whatever is stored in another.
#[derive(Hash)]
pub struct Listable {
    pub definition: Rc<Definition>,
    pub version: String,
}

impl Requirement for Listable {
    const NAME: &str = "listable";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (resource, version) = (self.definition.resource(), &self.version);
        let objects =
            Path::collection(&api_version(&resource.group, version), None, &resource.plural);
        context.prober.count_request();
        let connection = &context.reader().api.any_server;
        match connection.list::<IgnoredAny>(&objects, Form::MetadataList, Some(1)).await {
            Err(Error::Unavailable(why)) => {
                let seen = format!("CRD {resource} cannot be listed in {version}: {why}");
                Err(Finding::new(Cause::KindNotServed, seen)
                    .with_fix("Check its conversion webhook"))
            }
            // Without the right to list them, discovery is all there is to go by.
            Ok(_) | Err(Error::Forbidden(_)) => Ok(Proof::default()),
            Err(error) => Err(error.into()),
        }
    }
}
