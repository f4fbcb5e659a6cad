//! Objects of any kind pass a test. A verdict is kept for each, and not the object.

mod criteria;
mod values;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use serde_json::Value;

pub use self::criteria::{Criteria, Test};
use self::criteria::{Failure, Judged, Verdict};
use super::context::{Context, Requirement};
use crate::kube::{Form, Reader, Selection};
use crate::model::{Cause, Evaluation, Finding, GracePeriod, Proof, Unproven, count};
use crate::probe::diagnosis;
use crate::rules::kinds::Served;
use crate::rules::secrets;

#[derive(Clone, Hash)]
pub struct Passes {
    pub served: Served,
    pub namespace: Option<String>,
    pub selection: Selection,
    pub criteria: Criteria,
    /// So many matches must pass, in place of all.
    pub min_count: Option<usize>,
}

impl Requirement for Passes {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (judged, history) = (self.judged(context).await?, &context.prober.history);
        let matches: Vec<&Judged> = judged.iter().filter_map(|it| Option::as_ref(it)).collect();
        history.outputs.borrow_mut().extend(matches.iter().flat_map(|it| it.outputs.clone()));

        let (mut failures, mut unproven) = (Vec::new(), Vec::new());
        for judged in &matches {
            match &judged.verdict {
                Verdict::Failed(failure) => failures.push(&**failure),
                Verdict::Unproven(doubt) => unproven.push(Unproven::clone(doubt)),
                Verdict::Passed | Verdict::Finished => {}
            }
        }
        failures.sort_by_key(|it| {
            (it.finding.cause != Cause::TerminalState, !it.finding.cause.is_final())
        });
        let passed = matches.len() - failures.len() - unproven.len();
        if !matches.is_empty() {
            history.has_finished.set(matches.iter().all(|it| it.verdict == Verdict::Finished));
        }

        let is_terminal =
            failures.first().is_some_and(|it| it.finding.cause == Cause::TerminalState);
        match (self.min_count, failures.first()) {
            (Some(wanted), _) if !is_terminal && passed >= wanted => {
                Ok(Proof::of(format!("{passed} of {} passed", count(matches.len(), "object"))))
            }
            (Some(wanted), nearest) if !is_terminal && passed + unproven.len() < wanted => {
                Err(too_few(context.reader(), passed, wanted, nearest.copied()).await)
            }
            (wanted, Some(failure)) if is_terminal || wanted.is_none() => {
                self.explain(context.reader(), failure, matches.len()).await
            }
            _ if matches.is_empty() => self.without_match(history.has_finished.get()),
            _ => Ok(match unproven.into_iter().next() {
                Some(unproven) => unproven.into(),
                // That check sums up its objects itself.
                None if matches!(self.criteria.test, Test::Healthy { .. }) => Proof::default(),
                None => Proof::of(format!("{} passed", count(passed, "object"))),
            }),
        }
    }
}

impl Passes {
    /// A kind's own rule depends on whether it has a status, which a CRD may give its objects
    /// without the subresource that discovery shows.
    pub async fn kind_for_own_rule(
        reader: &Reader,
        api_version: &str,
        kind: &str,
    ) -> Result<Served, Finding> {
        let served = reader.kind(api_version, kind).await?;
        if served.has_status {
            return Ok(served);
        }
        match reader.schema(&served, |schema| schema["properties"]["status"].is_object()).await {
            // Built-in kinds are looked up too, by identities that have no cause to read CRDs.
            Err(finding)
                if finding.cause == Cause::ReadForbidden
                    && served.resource.group.ends_with(".k8s.io") =>
            {
                Ok(served)
            }
            declared => Ok(Served { has_status: *declared? == Some(true), ..served }),
        }
    }

    async fn judged(&self, context: &Context) -> Result<Vec<Rc<Option<Judged>>>, Finding> {
        let Self { served, namespace, selection, criteria, .. } = self;
        let form = if criteria.needs_content(served) { Form::Whole } else { Form::Metadata };
        let mut key = DefaultHasher::new();
        self.hash(&mut key);
        let (this, history) = (self.clone(), Rc::clone(&context.prober.history));
        let judge = move |mut object: Value| {
            if this.served.resource.is_secrets() {
                secrets::strip(&mut object);
            }
            let judged = this.criteria.judge(&this.served, &object)?;
            // It may complete and be removed between two evaluations.
            if judged.verdict == Verdict::Finished {
                history.has_finished.set(true);
                history.outputs.borrow_mut().extend(judged.outputs.clone());
            }
            Some(judged)
        };
        let objects = (served, namespace.as_deref(), selection);
        context.reader().judged(&key.finish().to_string(), objects, form, judge).await
    }

    async fn explain(&self, reader: &Reader, failure: &Failure, matches: usize) -> Evaluation {
        let Failure { finding, stuck, unused_claim_of } = failure;
        if let Some(class) = unused_claim_of
            && reader.binds_on_first_use(class).await?
        {
            let seen = format!("{}, and class {class} waits for a Pod", finding.observation());
            return Ok(Finding::new(Cause::NoConsumer, seen).tolerated(GracePeriod::Access).into());
        }
        let finding = match finding.cause {
            Cause::StillPresent if matches > 1 => finding
                .clone()
                .reworded(|first| format!("{matches} objects are still there: {first}")),
            _ => finding.clone(),
        };
        Err(diagnosis::explain(reader, stuck, finding).await)
    }

    fn without_match(&self, has_finished: bool) -> Evaluation {
        let (Self { served, selection, criteria, .. }, kind) = (self, &self.served.kind);
        let seen = match (selection, &criteria.filter, &criteria.test) {
            (.., Test::Absent) => return Ok(Proof::of("there is none")),
            _ if has_finished => return Ok(Proof::of("it completed, and has been removed since")),
            (_, Some(filter), _) => format!("there is no {kind} of which {filter} is true"),
            (Selection::Name(name), _, Test::Healthy { .. }) => {
                format!("{kind} {name} does not exist")
            }
            (Selection::Name(_), ..) => "it does not exist".to_owned(),
            (Selection::All, ..) => format!("there is no {kind}"),
            _ => "nothing matches the selector".to_owned(),
        };
        let missing = Finding::new(Cause::NotFound, seen);
        match (&criteria.test, &*served.resource.group, &**kind) {
            (Test::Healthy { has_ttl: true }, ..) => Ok(missing
                .with_fix("It may have run and been removed. For proof, raise ttlSecondsAfterFinished")
                .tolerated(GracePeriod::Access)
                .into()),
            (Test::Healthy { .. }, ..) => Err(missing),
            (_, "batch", "Job") => Err(missing.with_fix(
                "Check the name and namespace. If it ran before the gate looked, ttlSecondsAfterFinished may have removed it: raise that",
            )),
            _ => Err(missing),
        }
    }
}

/// Others may yet pass, so not even a failed Job is final here.
async fn too_few(
    reader: &Reader,
    passed: usize,
    wanted: usize,
    nearest: Option<&Failure>,
) -> Finding {
    let tally = format!("{passed} passed, and MinCount is {wanted}");
    let Some(Failure { finding, stuck, .. }) = nearest else {
        return Finding::new(Cause::NotFound, format!("{tally}; there is no other match"));
    };
    let why = diagnosis::explain(reader, stuck, finding.clone()).await;
    let why = if why.cause.is_final() { why.with_cause(Cause::ConditionUnmet) } else { why };
    why.reworded(|seen| format!("{tally}; {seen}"))
}
