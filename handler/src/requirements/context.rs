//! What a requirement is, and what it is given to work with.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use futures::future::LocalBoxFuture;

use crate::aws::Eks;
use crate::kube::Reader;
use crate::model::{Evaluation, GracePeriod};
use crate::probe::Prober;
use crate::rules::eks::Description;

/// One small fact. Its hash is its key, and must take in its whole subject: when that changes, it
/// is another fact, with a new hold and a new grace period.
///
/// One that only reads is evaluated again whenever what it read changes. One that sends a probe is
/// retried until it passes, and then stands until the gate is about to open.
pub trait Requirement: Hash + 'static {
    async fn evaluate(&self, context: &Context) -> Evaluation;
}

/// AWS's quotas are far smaller than an API server's, and the whole account shares them.
const WEIGHT_OF_AWS_CALL: u32 = 2;

pub type Key = u64;

/// A requirement of any type.
#[derive(Clone)]
pub struct Required {
    pub key: Key,
    requirement: Rc<dyn AnyRequirement>,
    /// The next step would succeed without it, so it holds the gate for the grace period at most.
    is_optional: bool,
}

trait AnyRequirement {
    fn evaluate<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation>;
}

impl<R: Requirement> AnyRequirement for R {
    fn evaluate<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(Requirement::evaluate(self, context))
    }
}

impl Required {
    pub fn new(requirement: impl Requirement) -> Self {
        Self::keyed(requirement, false)
    }

    fn keyed<R: Requirement>(requirement: R, is_optional: bool) -> Self {
        let mut hasher = DefaultHasher::new();
        (type_name::<R>(), &requirement, is_optional).hash(&mut hasher);
        Self { key: hasher.finish(), requirement: Rc::new(requirement), is_optional }
    }

    pub async fn evaluate(&self, context: &Context) -> Evaluation {
        context.is_optional.set(self.is_optional);
        match self.requirement.evaluate(context).await {
            Err(finding) if self.is_optional && !finding.cause.is_blindness() => {
                Ok(finding.tolerated(GracePeriod::Full).into())
            }
            evaluation => evaluation,
        }
    }
}

/// One evaluation's view of the world. A check can read and require, but cannot send.
pub struct Context {
    pub(super) prober: Prober,
    pub(super) eks: Option<(Rc<Eks>, Rc<Description>)>,
    required: RefCell<Vec<Required>>,
    is_optional: Cell<bool>,
}

impl Context {
    pub fn new(prober: Prober, eks: Option<(Rc<Eks>, Rc<Description>)>) -> Self {
        Self { prober, eks, required: RefCell::default(), is_optional: Cell::default() }
    }

    pub fn reader(&self) -> &Reader {
        &self.prober.reader
    }

    /// Where several are not ready, a report names the one that was required first.
    pub fn require(&self, requirement: impl Requirement) {
        self.required.borrow_mut().push(Required::keyed(requirement, self.is_optional.get()));
    }

    /// If `is_optional`, what `require` requires holds the gate for the grace period at most, and
    /// so do all its parts.
    pub fn optional_if(&self, is_optional: bool, require: impl FnOnce()) {
        let inherited = self.is_optional.replace(is_optional || self.is_optional.get());
        require();
        self.is_optional.set(inherited);
    }

    pub(super) fn count_aws_call(&self) {
        (0..WEIGHT_OF_AWS_CALL).for_each(|_| self.prober.count_request());
    }

    pub fn finish(self) -> (Prober, Vec<Required>) {
        (self.prober, self.required.into_inner())
    }
}
