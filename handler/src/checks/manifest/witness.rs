//! An admitted object shows only that one API server let it through. This sweeps one object for
//! each webhook, and makes sure that those which can be skipped were really called.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::Manifest;
use super::send::Sent;
use crate::cluster::{Connection, View};
use crate::model::{Cause, Doubt, Finding, Patience, Proof};
use crate::probe::backing::Backing;
use crate::probe::{self, Memory, Route, Subject};
use crate::rules::admission::{Coverage, Hook};
use crate::rules::answer::Answer;
use crate::rules::counters::Activity;
use crate::rules::mutation;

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

        let mut skippable = Vec::new();
        for &(hook, coverage) in &met {
            let can_be_skipped = hook.fails_open || coverage == Coverage::Unsure;
            match self.settled(&Route::Admission(Rc::clone(hook))).await {
                Ok(backing) => {
                    state.push_str(&backing);
                    skippable.extend(can_be_skipped.then_some((&**hook, coverage)));
                }
                Err(finding) if finding.cause.is_blindness() || !can_be_skipped => {
                    return Err(finding);
                }
                Err(finding) => self.proof.doubt(skipped(hook, finding)),
            }
        }
        if let Some(route) =
            sent.definition.as_ref().and_then(|d| Route::conversion_of(d, &served.version))
        {
            state.push_str(&(route.revision() + &self.settled(&route).await?));
        }

        let is_one_mutator = met.iter().filter(|(hook, _)| hook.mutating).count() == 1;
        let subject = Subject { name: format!("object {index}"), state };
        self.sweep(
            index,
            sent,
            subject,
            &skippable,
            sent.marked.as_ref().filter(|_| is_one_mutator),
        )
        .await
    }

    /// `marked` is the body that was sent, if its one mutating webhook visibly changed it.
    async fn sweep(
        &mut self,
        index: usize,
        sent: &Sent,
        subject: Subject,
        skippable: &[(&Hook, Coverage)],
        marked: Option<&Value>,
    ) -> Result<(), Finding> {
        let Self { manifest, view, memory, .. } = *self;
        let object = &manifest.objects()[index];
        let again = async |connection: &mut Connection<'_>, mark_on: Option<&Value>| match (
            connection.dry_run(&sent.write).await?,
            mark_on,
        ) {
            (Answer::Refused(refusal), _) => {
                Err(manifest.explain(view, object, &sent.request, &refusal).await?)
            }
            (Answer::Accepted(returned), Some(body))
                if !mutation::is_visible(body, &returned, sent.definition.as_deref()) =>
            {
                Err(Finding::new(
                    Cause::FailsOpen,
                    format!("a webhook changed {object} in one dry run and not in the next"),
                ))
            }
            _ => Ok(()),
        };

        let mut mark_on = None;
        if !skippable.is_empty() {
            let counted =
                Subject { name: format!("{} counted", subject.name), state: subject.state.clone() };
            match memory
                .sweeps
                .run_counting(&view.api, Some(&counted), skippable, async |c| again(c, None).await)
                .await
            {
                Ok(activities) => skippable
                    .iter()
                    .zip(activities)
                    .for_each(|(&(hook, coverage), activity)| self.weigh(hook, coverage, activity)),
                Err(finding) if finding.cause != Cause::ProbeForbidden => return Err(finding),
                Err(finding) => {
                    for (hook, _) in skippable {
                        match marked.filter(|_| hook.mutating) {
                            Some(body) => mark_on = Some(body),
                            None => self.proof.doubt(probe::uncounted(hook, finding.clone())),
                        }
                    }
                }
            }
            if memory.sweeps.has_passed(&counted) {
                return Ok(());
            }
        }
        again(&mut view.api.connect().await?, mark_on).await?;
        // A sweep that did not look for the mark is no substitute for one that does.
        let subject =
            Subject { state: format!("{} {}", subject.state, mark_on.is_some()), ..subject };
        memory.sweeps.run(&view.api, &subject, async |c| again(c, mark_on).await).await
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

    fn weigh(&mut self, hook: &Hook, coverage: Coverage, activity: Activity) {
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
}

/// The object was admitted although nobody can answer for this webhook.
fn skipped(hook: &Hook, why: Finding) -> Doubt {
    let name = &hook.name;
    if hook.fails_open {
        return why
            .reworded(|seen| format!("webhook {name} fails open: {seen}"))
            .tolerated(Patience::Grace);
    }
    let seen = format!(
        "the matchConditions of webhook {name} passed this object by; {}",
        why.observation()
    );
    Finding::new(Cause::MatchUnsure, seen).tolerated(Patience::None)
}
