//! A path from the API server to a backend.

use std::fmt;
use std::rc::Rc;

use model::rules::admission::{Backend, Hook};
use model::rules::crd::Definition;

#[derive(Clone, PartialEq, Hash)]
pub enum Route {
    Admission(Rc<Hook>),
    Conversion { definition: Rc<Definition>, backend: Backend, path: String },
}

impl Route {
    /// `None` if the API server has no cause to call a conversion webhook for this CRD.
    pub fn conversion(definition: &Rc<Definition>) -> Option<Self> {
        let (backend, path) = definition.converter()?;
        definition.converted_versions().next()?;
        Some(Self::Conversion { definition: Rc::clone(definition), backend, path })
    }

    /// The conversion that an object in this version needs before it can be stored.
    pub fn conversion_of(definition: &Rc<Definition>, version: &str) -> Option<Self> {
        Self::conversion(definition)
            .filter(|_| definition.converted_versions().any(|v| v == version))
    }

    pub fn backend(&self) -> &Backend {
        match self {
            Self::Admission(hook) => &hook.backend,
            Self::Conversion { backend, .. } => backend,
        }
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Admission(hook) => &hook.path,
            Self::Conversion { path, .. } => path,
        }
    }

    pub fn hook(&self) -> Option<&Rc<Hook>> {
        match self {
            Self::Admission(hook) => Some(hook),
            Self::Conversion { .. } => None,
        }
    }

    /// Lower is easier: a webhook that cannot be skipped is proven by any success.
    pub fn difficulty(&self) -> u8 {
        match self {
            Self::Admission(hook) => {
                2 * u8::from(hook.fails_open) + 2 * u8::from(hook.has_conditions)
            }
            Self::Conversion { .. } => 1,
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admission(hook) => write!(f, "webhook {}", hook.name),
            Self::Conversion { definition, .. } => {
                write!(f, "the conversion webhook of {}", definition.metadata.name)
            }
        }
    }
}
