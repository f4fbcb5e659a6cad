//! `eks-gate access` and `eks-gate enforce`

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::files;
use super::output::{Exit, finish, note};
use super::target::Target;
use crate::access::{self, enforce, iam, rbac};
use crate::input::names::{Label, ObjectName, Subdomain};
use crate::input::weight::Allowance;
use crate::kube::Reader;
use crate::model::count;
use crate::rules::grants::Grants;
use crate::spec::{Plan, Problems};

const ASKING_LIMIT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Arguments {
    /// A spec or a CloudFormation template; repeat it for a gate that serves several
    #[arg(short, long = "file", required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The Kubernetes group of the gate's identity. Everyone in it is confined to dry runs
    #[arg(long, default_value = "eks-gate")]
    group: ObjectName,
    /// The name of the roles and bindings
    #[arg(long, default_value = "eks-gate")]
    name: Subdomain,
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
    mode: enforce::Mode,
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Output,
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
    let (mut plans, mut allowance) = (Vec::new(), Allowance::default());
    for file in &arguments.files {
        plans.extend(files::plans(file, &mut allowance)?);
    }
    if plans.is_empty() {
        return Err("there is no Custom::EksGate in the template".to_owned().into());
    }
    let unresolved = plans.iter().map(|plan| plan.unresolved).sum();
    if unresolved > 0 {
        let checks = count(unresolved, "check");
        note(&format!(
            "warning: no access is granted for {checks} that only CloudFormation can resolve; add a spec with the values"
        ));
    }

    let asked = match arguments.offline {
        true => Err("--offline was given".to_owned()),
        false => ask_cluster(&arguments.target, &plans).await,
    };
    let grants = asked.unwrap_or_else(|why| {
        note(&format!("note: a webhook is probed only with the kinds in ProbeResources, since the cluster was not asked: {why}"));
        access::from_fields(&plans, Grants::default())
    });
    let documents = rbac::documents(&grants, &arguments.name, &arguments.group);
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

pub fn enforce(arguments: &EnforceArguments) -> Exit {
    let documents =
        enforce::documents(&arguments.namespace, &arguments.service_account, arguments.mode);
    finish(&match arguments.output {
        Output::Json => {
            format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": documents}))
        }
        Output::Yaml => yaml(&documents),
    })
}

async fn ask_cluster(target: &Target, plans: &[Plan]) -> Result<Grants, String> {
    let ask = async {
        let cluster = match plans.first().filter(|_| !target.names_cluster()) {
            Some(plan) => target.access(&plan.properties).await?,
            None => target.access_by_flags().await?,
        };
        let derive = async {
            access::with_cluster(plans, &Reader::alone(cluster.connect().await?.api)).await
        };
        derive.await.map_err(|finding| finding.observation().to_owned())
    };
    tokio::time::timeout(ASKING_LIMIT, ask).await.map_err(|_| "it took too long".to_owned())?
}

fn yaml(documents: &[Value]) -> String {
    // JSON is YAML too, so nothing is lost should the writer refuse a value.
    let written = |document: &Value| {
        serde_saphyr::to_string(document).unwrap_or_else(|_| document.to_string())
    };
    documents
        .iter()
        .map(|document| format!("---\n{}", written(document).trim_end()))
        .collect::<Vec<_>>()
        .join("\n")
}
