//! Evaluates one requirement once.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use checks::Check;
use checks::probe::{Effort, History, Prober, Recheck};
use checks::requirements::{Context, Required, Requirement};
use client::kube::access::ClusterAccess;
use client::kube::{Api, Cache, Dependency, Poll, Reader};
use model::Evaluation;

/// A check, as the requirement that all its others hang from.
pub struct Expansion {
    pub position: usize,
    pub check: Box<dyn Check>,
}

impl Hash for Expansion {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.position.hash(state);
    }
}

impl Requirement for Expansion {
    const NAME: &str = "expansion";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        self.check.expand(context).await
    }
}

/// What all evaluations share.
pub struct Shared {
    pub access: Rc<dyn ClusterAccess>,
    pub cache: Rc<Cache>,
    /// The last one that was connected to.
    pub api: RefCell<Option<Rc<Api>>>,
}

pub struct Task {
    pub required: Required,
    pub history: Rc<History>,
    pub poll: Option<Poll>,
    pub effort: Effort,
}

pub struct Outcome {
    pub evaluation: Evaluation,
    pub required: Vec<Required>,
    pub dependencies: Vec<Dependency>,
    pub has_found_cluster: bool,
    pub requests: u32,
    pub recheck: Recheck,
    pub took: Duration,
}

impl Task {
    pub async fn run(self, shared: Rc<Shared>) -> Outcome {
        let Shared { access, cache, api } = &*shared;
        let began = Instant::now();
        let mut outcome = match access.connect().await {
            Ok(cluster) => {
                api.replace(Some(Rc::clone(&cluster.api)));
                let reader = Reader::new(cluster.api, Rc::clone(cache), self.poll);
                let prober = Prober::new(reader, self.history, self.effort);
                let context = Context::new(prober, cluster.eks);
                let evaluation = self.required.evaluate(&context).await;
                let (prober, required) = context.finish();
                let (dependencies, reads) = prober.reader.finish();
                Outcome {
                    required,
                    dependencies,
                    has_found_cluster: true,
                    requests: reads + prober.requests(),
                    recheck: prober.recheck(),
                    ..Outcome::of(evaluation)
                }
            }
            Err(finding) => Outcome::of(Err(finding)),
        };
        if let Err(finding) = outcome.evaluation {
            outcome.evaluation = Err(access.consider(finding).await);
        }
        Outcome { took: began.elapsed(), ..outcome }
    }
}

impl Outcome {
    fn of(evaluation: Evaluation) -> Self {
        let (required, dependencies, has_found_cluster, requests, recheck, took) =
            Default::default();
        Self { evaluation, required, dependencies, has_found_cluster, requests, recheck, took }
    }

    pub fn is_blind(&self) -> bool {
        self.evaluation.as_ref().is_err_and(|finding| finding.cause.is_blindness())
    }
}
