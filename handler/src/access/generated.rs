//! The access of every other way to deploy, and the tables of the docs, written from the code.
//!
//! The test fails when a copy is stale. `make docs` has it write them instead.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::enforce::{self, Mode};
use super::{iam, rbac};
use crate::checks::KINDS;
use crate::model::{Becomes, Doubt, GracePeriod};
use crate::rules::grants::{Arn, GET, Grants, Need, Permission, Verbs};
use crate::rules::kinds::WITHHELD_GROUPS;
use crate::rules::template::POD_TEMPLATES;

const NOTICE: &str = "Generated from handler/src by `make docs`. Do not edit.";

#[test]
fn every_copy_is_fresh() {
    let files = [
        ("cdk/src/private/needs.generated.ts", None, cdk()),
        ("terraform/function/access.generated.json", None, terraform()),
        ("cfn-templates/provider.yaml", Some("statements"), template_statements()),
        ("cfn-templates/sam.yaml", Some("statements"), template_statements()),
        ("docs/access.md", Some("rules"), rules_table()),
        ("docs/access.md", Some("actions"), actions_table()),
        ("docs/checks.md", Some("doubts"), doubts_table()),
    ];
    for (file, region, text) in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file);
        let old = fs::read_to_string(&path).unwrap_or_default();
        let new = region.map_or(text.clone(), |region| with_region(&old, region, &text));
        if new != old {
            assert!(
                std::env::var_os("WRITE_GENERATED").is_some(),
                "{file} is stale: run `make docs`"
            );
            fs::write(path, new).unwrap();
        }
    }
}

/// Puts `text` between the lines that hold `BEGIN region` and `END region`, indented as they are.
fn with_region(file: &str, region: &str, text: &str) -> String {
    let lines: Vec<_> = file.split_inclusive('\n').collect();
    let [begin, end] = ["BEGIN", "END"].map(|word| {
        let marker = format!("{word} {region}");
        lines.iter().position(|line| line.contains(&marker)).expect(&marker)
    });
    let indent = lines[begin].trim_end_matches(lines[begin].trim_start());
    let text: String = text.lines().map(|line| format!("{indent}{line}\n")).collect();
    lines[..=begin].concat() + &text + &lines[end..].concat()
}

/// A deployed function may be given any check, so it gets the IAM of them all.
fn permissions() -> Vec<Permission> {
    let mut grants = Grants::default();
    KINDS.iter().for_each(|kind| grants.fill(&(kind.needs)(), &[]));
    iam::ALWAYS.iter().copied().chain(grants.aws).collect()
}

/// A need as Kubernetes sees it.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize)]
struct Rule {
    verbs: Verbs,
    resource: Option<&'static str>,
    name: Option<&'static str>,
    namespace: Option<&'static str>,
    url: Option<&'static str>,
}

fn rules(needs: Vec<Need>) -> impl Iterator<Item = Rule> {
    let on = |verbs, resource| Rule { verbs, resource: Some(resource), ..Rule::default() };
    needs.into_iter().filter_map(move |need| match need {
        Need::All(verbs, resource) => Some(on(verbs, resource)),
        Need::Named(verbs, resource, name) => {
            Some(Rule { name: Some(name), ..on(verbs, resource) })
        }
        Need::Secret { namespace, name } => {
            Some(Rule { namespace: Some(namespace), name: Some(name), ..on(GET, "secrets") })
        }
        Need::Url(url) => Some(Rule { verbs: GET, url: Some(url), ..Rule::default() }),
        Need::Aws(_) => None,
    })
}

/// A pattern for the resources that the gate never writes.
fn withheld() -> String {
    format!(r"^secrets\.?$|^[^.]+\.({})$", WITHHELD_GROUPS.join("|").replace('.', r"\."))
}

fn cdk() -> String {
    let needs = KINDS.iter().map(|kind| {
        (kind.name.to_owned(), rules((kind.needs)()).map(|rule| json!(rule)).collect())
    });
    let enforcement = |mode| enforce::named("{name}", "{namespace}", "{account}", mode);
    let exports = [
        ("RULES", Value::Object(needs.collect())),
        ("WITHHELD", json!(withheld())),
        (
            "POD_OWNERS",
            json!(POD_TEMPLATES.map(|(group, kind, _)| json!({"group": group, "kind": kind}))),
        ),
        ("CONFINEMENT", json!(rbac::confinement("{name}", "{group}"))),
        (
            "ENFORCEMENT",
            json!({"PodIdentity": enforcement(Mode::PodIdentity), "Irsa": enforcement(Mode::Irsa)}),
        ),
        ("PERMISSIONS", json!(permissions())),
    ];
    let exports = exports.map(|(name, value)| {
        format!("\n// prettier-ignore\nexport const {name} = {} as const;\n", layout(&value, ""))
    });
    format!("// {NOTICE}\n{}", exports.concat())
}

/// The module has a switch for two kinds of check, and takes the others from `eks-gate access`.
fn terraform() -> String {
    let needs = |name| (KINDS.iter().find(|kind| kind.name == name).unwrap().needs)();
    // Each setting of the switches has its own list, because one kind's rule can cover another's.
    let settings: [&[&str]; 4] =
        [&[], &["Operator"], &["PodIdentity"], &["Operator", "PodIdentity"]];
    let fixed_rules = settings.map(|names| {
        let mut grants = Grants::default();
        names.iter().for_each(|&name| grants.fill(&needs(name), &[]));
        (names.join("+"), json!(rbac::cluster_rules(&grants)))
    });
    let probe = rules(needs("Operator")).find(|rule| rule.resource == Some("{ProbeResources}"));
    let data = json!({
        "//": NOTICE,
        "rules": Map::from_iter(fixed_rules),
        "probe_verbs": probe.unwrap().verbs,
        "withheld": withheld(),
        "confinement": rbac::confinement("{name}", "{name}"),
        "permissions": permissions(),
    });
    layout(&data, "") + "\n"
}

/// JSON without its nulls, and with a line for each rule, so that a change reads well in a diff.
fn layout(value: &Value, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let (open, close, parts): (_, _, Vec<_>) = match value {
        Value::Array(items) => ('[', ']', items.iter().map(|item| layout(item, &inner)).collect()),
        Value::Object(fields) => ('{', '}', layout_fields(fields, &inner)),
        scalar => return scalar.to_string(),
    };
    match parts.join(", ") {
        line if line.len() <= 140 => format!("{open}{line}{close}"),
        _ => format!("{open}\n{inner}{}\n{indent}{close}", parts.join(&format!(",\n{inner}"))),
    }
}

fn layout_fields(fields: &Map<String, Value>, indent: &str) -> Vec<String> {
    let given = fields.iter().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| format!("{}: {}", json!(key), layout(value, indent))).collect()
}

fn template_statements() -> String {
    let arn = |service: &str, path: &str| {
        format!(
            "!Sub arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}:{path}"
        )
    };
    let statement = |Permission { sid, actions, on, .. }| {
        let resource = match on {
            Arn::Eks(path) => arn("eks", &path.replace("{cluster}", "${ClusterName}")),
            Arn::Iam(path) => arn("iam", path).replace("${AWS::Region}", ""),
            Arn::Stacks => arn("cloudformation", "stack/*"),
            Arn::Function => {
                let own = arn("lambda", "function:${AWS::StackName}");
                format!("\n    - {own}\n    - {own}:$LATEST")
            }
            Arn::Roles => r#"!Split [",", !Ref AssumableRoleArns]"#.to_owned(),
            Arn::Logs => "!GetAtt LogGroup.Arn".to_owned(),
            // The templates attach AWS's managed policy.
            Arn::Network => return None,
        };
        let actions = actions.join(", ");
        let item =
            format!("- Sid: {sid}\n  Effect: Allow\n  Action: [{actions}]\n  Resource: {resource}")
                .replace(": \n", ":\n");
        Some(match on {
            Arn::Roles => {
                format!("- !If\n- AssumesRoles\n{item}\n- !Ref AWS::NoValue").replace('\n', "\n  ")
            }
            _ => item,
        })
    };
    permissions().into_iter().filter_map(statement).collect::<Vec<_>>().join("\n")
}

/// A row for each set of verbs that the same checks need.
fn rules_table() -> String {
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

fn actions_table() -> String {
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

fn doubts_table() -> String {
    let row = |doubt: Doubt| {
        let rule = doubt.rule();
        let holds = match rule.holds {
            GracePeriod::None => "Not at all",
            GracePeriod::Short => "30 s, or the grace period if less",
            GracePeriod::Full => "The grace period",
            GracePeriod::Remaining(_) => "Until 30 s after the association last changed",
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
