//! `eks-gate access` and `eks-gate enforce`

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::files;
use crate::gates::{self, Gate};
use crate::output::{Exit, finish, note};
use crate::target::Target;
use client::kube::Reader;
use engine::access::{self, enforce, iam, rbac, replaced};
use engine::spec::{Plan, Problems, Source};
use model::input::names::{Label, ObjectName, Subdomain};
use model::input::weight::Allowance;
use model::redact::escape_controls;
use model::rules::grants::{Grants, UNKNOWN_NAME};
use model::{Finding, count};

const ASKING_LIMIT: Duration = Duration::from_secs(60);
const RULES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// A spec or a CloudFormation template, or a folder of them; it may be repeated
    #[arg(short, long = "file", required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The Kubernetes group of the gate's identity. Everyone in it is confined to dry runs
    #[arg(long, default_value = "eks-gate")]
    group: ObjectName,
    /// The name of the roles, bindings and policy. Applying them replaces those of that name
    /// [default: from the first file's path, or eks-gate for standard input]
    #[arg(long)]
    name: Option<Subdomain>,
    /// The name of the Lambda function, which must be allowed to invoke itself
    #[arg(long, default_value = "eks-gate", value_name = "NAME")]
    function: ObjectName,
    /// Do not ask the cluster which kinds its webhooks cover
    #[arg(long)]
    offline: bool,
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Output,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct EnforceArguments {
    /// The account's namespace
    #[arg(short, long)]
    namespace: Label,
    /// The account's name
    #[arg(long, value_name = "NAME")]
    service_account: Subdomain,
    /// How the account gets its credentials
    #[arg(long, value_enum, default_value = "pod-identity")]
    mode: Mode,
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    PodIdentity,
    Irsa,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Yaml,
    Json,
}

pub async fn run(arguments: Arguments) -> Result<Exit, Problems> {
    if arguments.group.starts_with("system:") {
        return Err(format!(
            "--group: confining {} to dry runs would break the cluster",
            arguments.group
        )
        .into());
    }
    let (plans, name) = (read_plans(&arguments.files)?, arguments.name());
    let asked = match arguments.offline {
        true => Err("--offline was given".to_owned()),
        false => ask_cluster(&arguments.target, &plans, &name).await,
    };
    let grants = asked.unwrap_or_else(|why| {
        note(&format!("note: a webhook is probed only with the kinds in ProbeResources, since the cluster was not asked: {why}"));
        access::from_fields(&plans, Grants::default())
    });
    review(&grants)?;
    let documents = rbac::documents(&grants, &name, &arguments.group);
    let iam::Policies { own, assumed } = iam::policies(&plans, &grants, &arguments.function);
    Ok(finish(&match arguments.output {
        Output::Json => {
            format!("{:#}", json!({"Kubernetes": documents, "Iam": own, "AssumedRoles": assumed}))
        }
        Output::Yaml => {
            let policies = [("the gate".to_owned(), own)].into_iter().chain(assumed);
            let policies: String = policies
                .map(|(holder, policy)| format!("IAM policy for {holder}:\n{policy:#}\n"))
                .collect();
            policies.lines().map(|line| format!("# {line}\n")).collect::<String>()
                + &yaml(&documents)
        }
    }))
}

impl Arguments {
    /// Each stack gets its own, so that its rules are added to those of the others.
    fn name(&self) -> String {
        let file = self.files.first().filter(|file| *file != "-");
        match (&self.name, file.and_then(|file| file.canonicalize().ok())) {
            (Some(name), _) => name.to_string(),
            (None, None) => "eks-gate".to_owned(),
            (None, Some(path)) => {
                let mut checksum = flate2::Crc::new();
                checksum.update(path.as_os_str().as_encoded_bytes());
                let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
                let words =
                    stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
                let words: String = words.take(4).map(|word| format!("{word:.30}-")).collect();
                format!("eks-gate-{words}{:08x}", checksum.sum())
            }
        }
    }
}

fn read_plans(paths: &[PathBuf]) -> Result<Vec<Plan>, Problems> {
    let (mut all, mut allowance) = (Vec::new(), Allowance::default());
    for file in files::expand(paths)? {
        all.extend(gates::read(&file, Source::Access, &mut allowance)?);
    }
    if all.is_empty() {
        return Err("there is no Custom::EksGate in the template".to_owned().into());
    }
    let has_spec = all.iter().any(|gate| !gate.is_in_template);
    for Gate { place, plan, .. } in all.iter().filter(|gate| gate.plan.unresolved > 0) {
        let checks = count(plan.unresolved, "check");
        let unknown = format!(
            "{place}: no access can be derived for {checks} that only CloudFormation can resolve"
        );
        match has_spec {
            true => note(&format!("warning: {unknown}; a spec must have the values")),
            false => {
                return Err(
                    format!("{unknown}; add a spec that has the values, with another -f").into()
                );
            }
        }
    }
    Ok(all.into_iter().map(|gate| gate.plan).collect())
}

/// Says where the rules are wider or weaker than the gates would need.
fn review(grants: &Grants) -> Result<(), String> {
    let mut secrets =
        grants.secrets.iter().flat_map(|(namespace, names)| names.iter().chain([namespace]));
    if secrets.any(|name| name == UNKNOWN_NAME) {
        return Err("only CloudFormation knows which Secret a check names, and access to every Secret is never granted; give a spec that has the values instead".to_owned());
    }
    for resource in &grants.widened {
        note(&format!(
            "warning: only CloudFormation knows a name, so the gate may read all {resource}"
        ));
    }
    for check in &grants.unprobed {
        let check = check.replace(UNKNOWN_NAME, "…");
        note(&format!(
            "warning: {check} has no webhook yet, so these rules can only give `observed`; list kinds that its webhooks will cover in ProbeResources"
        ));
    }
    Ok(())
}

pub fn enforce(arguments: &EnforceArguments) -> Exit {
    let mode = match arguments.mode {
        Mode::PodIdentity => enforce::Mode::PodIdentity,
        Mode::Irsa => enforce::Mode::Irsa,
    };
    let documents = enforce::documents(&arguments.namespace, &arguments.service_account, mode);
    finish(&match arguments.output {
        Output::Json => {
            format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": documents}))
        }
        Output::Yaml => yaml(&documents),
    })
}

async fn ask_cluster(target: &Target, plans: &[Plan], name: &str) -> Result<Grants, String> {
    let ask = async {
        let cluster = match plans.first().filter(|_| !target.names_cluster()) {
            Some(plan) => target.access(&plan.properties).await?,
            None => target.access_by_flags().await?,
        };
        let derive = async {
            let reader = Reader::alone(cluster.connect().await?.api);
            let grants = access::with_cluster(plans, &reader).await?;
            let mut dropped = replaced::dropped_rules(&reader, name, &grants).await;
            if !dropped.is_empty() {
                let all = count(dropped.len(), "rule");
                dropped.truncate(RULES_SHOWN);
                note(&format!(
                    "warning: applying this drops {all} from ClusterRole {name}, such as: {}. If another stack needs them, give this one its own --name",
                    dropped.join("; ")
                ));
            }
            Ok(grants)
        };
        derive.await.map_err(|finding: Finding| finding.observation().to_owned())
    };
    tokio::time::timeout(ASKING_LIMIT, ask).await.map_err(|_| "it took too long".to_owned())?
}

fn yaml(documents: &[Value]) -> String {
    // JSON is YAML too, and an escape means the same in it.
    let written = |document: &Value| {
        let plain = serde_saphyr::to_string(document).ok().filter(|it| *it == escape_controls(it));
        plain.unwrap_or_else(|| document.to_string())
    };
    documents
        .iter()
        .map(|document| format!("---\n{}", written(document).trim_end()))
        .collect::<Vec<_>>()
        .join("\n")
}
