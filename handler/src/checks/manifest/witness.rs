//! An admitted object shows only that one API server let it through. This sweeps one object for
//! each webhook, and makes sure that those which can be skipped were really called.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Manifest;
use super::send::Sent;
use crate::cluster::{Connection, View};
use crate::probe::backing::Backing;
use crate::probe::{self, Memory, Route, Subject};
use crate::rules::admission::{Coverage, Hook};
use crate::rules::answer::Answer;
use crate::rules::mutation;
use crate::verdict::{Cause, Finding, Patience, Proof};

pub struct Witness<'a> {
    manifest: &'a Manifest,
    view: &'a View,
    memory: &'a Memory,
    /// The revisions of the routes that have been swept for in this look.
    seen: BTreeSet<String>,
    pub proof: Proof,
}

impl<'a> Witness<'a> {
    pub fn new(manifest: &'a Manifest, view: &'a View, memory: &'a Memory) -> Self {
        Self { manifest, view, memory, seen: BTreeSet::new(), proof: Proof::default() }
    }

    pub fn has_seen(&self, revision: &str) -> bool {
        self.seen.contains(revision)
    }

    /// Sweeps with this object if it is troubled, or the first to meet some webhook or custom kind.
    pub async fn confirm(
        &mut self,
        index: usize,
        sent: &Sent,
        is_troubled: bool,
    ) -> Result<(), Finding> {
        let hooks = self.view.hooks().await?;
        let met = hooks.iter().map(|hook| (hook, hook.covered(&sent.request, &sent.labels_after)));
        let met: Vec<_> = met.filter(|(_, coverage)| *coverage != Coverage::No).collect();
        let served = &sent.request.served;
        let kind =
            sent.definition.as_ref().map(|_| format!("{} {}", served.resource, served.version));
        // Whether matchConditions hold differs from object to object, so each kind is tried.
        let keys = met.iter().map(|(hook, coverage)| match coverage {
            Coverage::Unsure => format!("{} {}", hook.revision(), served.resource),
            _ => hook.revision(),
        });
        let keys: Vec<String> = keys.chain(kind).collect();
        if !is_troubled && keys.iter().all(|key| self.seen.contains(key)) {
            return Ok(());
        }
        let mut state = keys.join(" ");
        self.seen.extend(keys);

        let mutators = met.iter().filter(|(hook, _)| hook.mutating).count();
        let marked = sent.marked.as_ref().filter(|_| mutators == 1);
        let mut silent: Vec<(&Hook, Coverage)> = Vec::new();
        for &(hook, coverage) in &met {
            let can_be_skipped = hook.fails_open || coverage == Coverage::Unsure;
            match self.settled(&Route::Admission(Rc::clone(hook))).await {
                Ok(backing) => {
                    state.push_str(&backing);
                    if can_be_skipped && !(hook.mutating && marked.is_some()) {
                        silent.push((hook, coverage));
                    }
                }
                Err(finding) if finding.cause.is_blindness() || !can_be_skipped => {
                    return Err(finding);
                }
                Err(finding) => self.proof.doubt(if hook.fails_open {
                    finding
                        .reworded(|seen| format!("webhook {} fails open: {seen}", hook.name))
                        .tolerated(Patience::Grace)
                } else {
                    let seen = format!(
                        "the matchConditions of webhook {} passed this object by; {}",
                        hook.name,
                        finding.observation()
                    );
                    Finding::new(Cause::MatchUnsure, seen).tolerated(Patience::None)
                }),
            }
        }
        let converted =
            sent.definition.iter().filter(|d| d.converted_versions().any(|v| v == served.version));
        for route in converted.filter_map(Route::conversion) {
            state.push_str(&(route.revision() + &self.settled(&route).await?));
        }

        let (manifest, view) = (self.manifest, self.view);
        let object = &manifest.objects()[index];
        let again =
            async |connection: &mut Connection<'_>| match connection.dry_run(&sent.write).await? {
                Answer::Refused(refusal) => {
                    Err(manifest.explain(view, object, &sent.request, &refusal).await?)
                }
                Answer::Accepted(returned)
                    if marked.is_some_and(|body| {
                        !mutation::is_visible(body, &returned, sent.definition.is_some())
                    }) =>
                {
                    Err(Finding::new(
                        Cause::FailsOpen,
                        format!("a webhook changed {object} in one dry run and not in the next"),
                    ))
                }
                _ => Ok(()),
            };
        let subject =
            |role: &str| Subject { name: format!("{role} {index}"), state: state.clone() };
        if !silent.is_empty() && self.count_calls(&subject("counted"), &silent, &again).await? {
            return Ok(());
        }
        again(&mut view.api.connect().await?).await?;
        self.memory.sweeps.run(&view.api, &subject("swept"), again).await
    }

    /// The state of the route's backend. An unfinished rollout becomes a doubt.
    async fn settled(&mut self, route: &Route) -> Result<String, Finding> {
        let backing = Backing::inspect(self.view, route.backend()).await?;
        backing
            .unsettled
            .iter()
            .for_each(|finding| self.proof.doubt(finding.clone().tolerated(Patience::Grace)));
        Ok(backing.state())
    }

    /// `true` if that took a whole sweep, so that no other is needed.
    async fn count_calls(
        &mut self,
        subject: &Subject,
        silent: &[(&Hook, Coverage)],
        probe: impl AsyncFn(&mut Connection<'_>) -> Result<(), Finding>,
    ) -> Result<bool, Finding> {
        let activities = match self
            .memory
            .sweeps
            .run_counting(&self.view.api, Some(subject), silent, probe)
            .await
        {
            Err(finding) if finding.cause == Cause::ProbeForbidden => {
                silent.iter().for_each(|(hook, _)| {
                    self.proof.doubt(probe::uncounted(hook, finding.clone()))
                });
                return Ok(false);
            }
            activities => activities?,
        };
        for (&(hook, coverage), activity) in silent.iter().zip(activities) {
            match probe::judge(hook, coverage, activity) {
                Ok(None) if hook.has_conditions => {
                    self.proof.facts.push(format!(
                        "webhook {} has matchConditions, and was seen to be called",
                        hook.name
                    ));
                }
                Ok(doubt) => doubt.into_iter().for_each(|doubt| self.proof.doubt(doubt)),
                Err(failing_open) => self.proof.doubt(failing_open.tolerated(Patience::Grace)),
            }
        }
        Ok(self.memory.sweeps.has_passed(subject))
    }
}
