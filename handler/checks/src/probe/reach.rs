//! What the answer to a probe says about the route that it was meant for.

use std::rc::Rc;

use super::choice::Probe;
use super::route::Route;
use super::stored;
use model::rules::admission::{Coverage, Hook};
use model::rules::answer::{Answer, Refusal, Stage};
use model::rules::fault::Call;
use model::rules::{labels, mutation};

#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    /// The backend was called and it replied.
    Answered,
    /// It gave a server error or broke off. It may be broken, or dislike this object.
    Errored(Refusal),
    /// The request got past the webhook, which may have been skipped or have failed open.
    Passed { coverage: Coverage, is_marked: bool },
    /// The API server could not call the backend, whatever the object.
    Broken(Refusal),
    /// Somebody else's webhook, or something unknown, ended the request.
    Blocked(Refusal),
    /// The request ended before it came to the backend.
    Short(Refusal),
}

impl Route {
    /// `hooks` are all of the cluster's.
    pub(super) fn reach(&self, probe: &Probe, answer: Answer, hooks: &[Rc<Hook>]) -> Reach {
        let mut reach = self.reach_in_full(probe, answer, hooks);
        if let Reach::Errored(refusal)
        | Reach::Broken(refusal)
        | Reach::Blocked(refusal)
        | Reach::Short(refusal) = &mut reach
            && probe.is_stored
        {
            *refusal = stored::without_quotes(refusal.clone());
        }
        reach
    }

    fn reach_in_full(&self, probe: &Probe, answer: Answer, hooks: &[Rc<Hook>]) -> Reach {
        let covering = || hooks.iter().filter(|hook| hook.covers(&probe.request) != Coverage::No);
        // Names need only be unique within a configuration, so one name can mean several webhooks.
        let named = |name: &str| covering().filter(|hook| hook.name == name).collect::<Vec<_>>();
        let is_ours = |hook: &&Rc<Hook>| hook.backend == *self.backend();

        if let Answer::Refused(refusal) = &answer
            && let Stage::CallFailed { hook } = &refusal.stage
            && named(hook).iter().any(is_ours)
            && Call::of(&refusal.message) != Call::Rejected
        {
            return failed(refusal.clone());
        }
        let Self::Admission(hook) = self else {
            return match answer {
                Answer::Accepted(_) => Reach::Answered,
                Answer::Exists => short("an object of the probe's name exists"),
                Answer::Refused(refusal) if refusal.stage == Stage::Conversion => failed(refusal),
                Answer::Refused(refusal) => stopped(refusal),
            };
        };

        let got_past = |coverage, is_marked| match coverage {
            Coverage::No => short("another webhook changed the probe's labels"),
            Coverage::Certain if !hook.fails_open => Reach::Answered,
            coverage => Reach::Passed { coverage, is_marked },
        };
        let refusal = match answer {
            Answer::Refused(refusal) => refusal,
            Answer::Exists => return got_past(hook.covers(&probe.request), false),
            Answer::Accepted(object) => {
                let is_sole_mutator =
                    hook.mutating && covering().filter(|h| h.mutating).count() == 1;
                let is_marked = (probe.created.as_ref()).is_some_and(|sent| {
                    mutation::is_visible(sent, &object, probe.definition.as_deref())
                });
                return got_past(
                    hook.covered(&probe.request, &labels::of(&object)),
                    is_sole_mutator && is_marked,
                );
            }
        };
        let came_later = match &refusal.stage {
            Stage::Quota | Stage::QuotaPending => true,
            Stage::BadPatch => {
                let mut mutators = covering().filter(|it| it.mutating);
                if hook.mutating && mutators.clone().all(|it| is_ours(&it) && it.path == hook.path)
                {
                    return Reach::Answered;
                }
                // They are called in order, so if the patch is another's, the first has been passed.
                mutators.next() == Some(hook) && !hook.can_be_skipped()
            }
            Stage::Schema => hook.mutating,
            Stage::Denied { hook: name, .. } | Stage::CallFailed { hook: name } => {
                let named = named(name);
                let are_all =
                    |test: &dyn Fn(&&Rc<Hook>) -> bool| !named.is_empty() && named.iter().all(test);
                if are_all(&|it| is_ours(it) && it.path == hook.path) {
                    return match refusal.stage {
                        Stage::Denied { is_error: true, .. } => Reach::Errored(refusal),
                        _ => Reach::Answered,
                    };
                }
                // Validating webhooks are called side by side, and the first refusal hides the rest.
                if !hook.mutating && are_all(&|it| is_ours(it) && !it.mutating) {
                    return Reach::Passed {
                        coverage: hook.covers(&probe.request),
                        is_marked: false,
                    };
                }
                hook.mutating && are_all(&|it| !it.mutating)
            }
            _ => false,
        };
        if came_later { got_past(hook.covers(&probe.request), false) } else { stopped(refusal) }
    }
}

fn failed(refusal: Refusal) -> Reach {
    match Call::of(&refusal.message) {
        Call::Dead => Reach::Broken(refusal),
        Call::Rejected => Reach::Answered,
        Call::Errored => Reach::Errored(refusal),
    }
}

fn stopped(refusal: Refusal) -> Reach {
    match refusal.stage {
        Stage::Denied { .. }
        | Stage::CallFailed { .. }
        | Stage::Conversion
        | Stage::BadPatch
        | Stage::Unknown => Reach::Blocked(refusal),
        _ => Reach::Short(refusal),
    }
}

fn short(why: &str) -> Reach {
    Reach::Short(Refusal { stage: Stage::Policy, message: why.to_owned() })
}
