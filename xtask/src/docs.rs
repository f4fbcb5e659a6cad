//! The manual's tables.

use checks::KINDS;
use engine::SHORT_GRACE;
use model::rules::eks::PROPAGATION;
use model::rules::grants::{Arn, Permission};
use model::{Becomes, Doubt, GracePeriod};

use crate::needs::{permissions, rules};

/// A row for each set of verbs that the same checks need.
pub fn rules_table() -> String {
    let mut rows: Vec<(String, Vec<String>)> = Vec::new();
    for rule in KINDS.iter().flat_map(|kind| rules((kind.needs)())) {
        let kinds = KINDS.iter().filter(|kind| rules((kind.needs)()).any(|other| other == rule));
        let key =
            format!("{} | {}", code(kinds.map(|kind| kind.name)), code(rule.verbs.iter().copied()));
        let parts =
            [("", rule.resource), ("", rule.url), (" named ", rule.name), (" in ", rule.namespace)];
        let target: String =
            parts.iter().filter_map(|(word, part)| Some(format!("{word}`{}`", (*part)?))).collect();
        match rows.iter_mut().find(|(other, _)| *other == key) {
            Some((_, targets)) if targets.contains(&target) => {}
            Some((_, targets)) => targets.push(target),
            None => rows.push((key, vec![target])),
        }
    }
    let rows = rows.iter().map(|(key, targets)| format!("| {key} | {} |\n", targets.join(", ")));
    format!("\n| Checks | Verbs | On |\n|---|---|---|\n{}\n", rows.collect::<String>())
}

pub fn actions_table() -> String {
    let row = |Permission { actions, on, purpose, .. }| {
        let on = match on {
            Arn::Eks(path) | Arn::Iam(path) => &format!("`{path}`"),
            Arn::Stacks => "The stacks that use the gate",
            Arn::Function => "The function itself, also with `:$LATEST`",
            Arn::Roles => "The roles listed at deployment; none by default",
            Arn::Logs => "Its log group",
            Arn::Network => "`*`, as Lambda requires; only in a VPC",
        };
        format!("| {} | {on} | {purpose} |\n", code(actions.iter().copied()))
    };
    let rows: String = permissions().into_iter().map(row).collect();
    format!("\n| Action | On | For |\n|---|---|---|\n{rows}\n")
}

pub fn doubts_table() -> String {
    let row = |doubt: Doubt| {
        let rule = doubt.rule();
        let holds = match rule.holds {
            GracePeriod::None => "Not at all",
            GracePeriod::Short => {
                &format!("{} s, or the grace period if less", SHORT_GRACE.as_secs())
            }
            GracePeriod::Full => "The grace period",
            GracePeriod::Remaining(_) => {
                &format!("Until {} s after the association last changed", PROPAGATION.as_secs())
            }
            GracePeriod::UntilTimeout => "Until `Timeout`",
        };
        let becomes = match rule.becomes {
            Becomes::Remark => "A remark",
            Becomes::Observed => "`observed`",
            Becomes::ObservedBesideProof => "`observed` if a webhook is proven, or else broken",
        };
        format!("| {} | {holds} | {becomes} | {} |\n", rule.case, rule.advice)
    };
    format!(
        "\n| Doubt | Holds the gate | Becomes | Advice |\n|---|---|---|---|\n{}\n",
        Doubt::ALL.map(row).concat()
    )
}

fn code(words: impl Iterator<Item = &'static str>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
