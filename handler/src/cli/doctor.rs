//! `eks-gate doctor`: tries on a real cluster what the gate assumes of EKS and no document promises.

use std::collections::BTreeSet;

use super::target::Target;
use super::{Exit, finish};
use crate::input::names::{Label, Subdomain};
use crate::link::Scene;
use crate::model::{Finding, count};
use crate::probe::{identity, tally};
use crate::rules::admission::{Address, Coverage, Hook};
use crate::rules::counters::Activity;
use crate::rules::injection::Credentials;
use crate::spec::Problems;

const CONNECTIONS: usize = 20;
const UNTESTABLE: &str = "\
No dry run can show these; docs/assumptions.md says what happens if each is wrong:
  DescribeStacks reports a rollback; where ServiceTimeout arrives; express deployments wait for custom
  resources; the CA bundle during a rotation; waiting for an agent on no nodes.";

#[derive(clap::Args)]
pub struct Arguments {
    /// The namespace to dry-run Pods in
    #[arg(short, long, default_value = "default")]
    namespace: Label,
    /// An account there that already has Pod Identity or IRSA, to test injection with
    #[arg(long, value_name = "NAME")]
    service_account: Option<Subdomain>,
    #[command(flatten)]
    target: Target,
}

enum Outcome {
    Holds(String),
    Wrong(String),
    Untested(String),
}

pub async fn run(arguments: Arguments) -> Result<Exit, Problems> {
    let link = arguments.target.link_by_flags().await?;
    let found = async {
        let scene = link.scene().await?;
        let hooks = scene.view.hooks().await?;
        let hook =
            hooks.iter().find(|hook| hook.configuration.name == "pod-identity-webhook").cloned();
        Ok::<_, Finding>((scene, hook))
    };
    let (scene, hook) = match found.await {
        Ok(found) => found,
        Err(finding) => {
            finish(&format!("Cannot read the cluster: {}", link.consider(finding).await));
            return Ok(Exit::NotReady);
        }
    };

    let outcomes = [
        ("Each API server has its own identity webhook", Ok(is_local(hook.as_deref()))),
        (
            "Fresh connections reach several API servers, which can be told apart",
            servers(&scene).await,
        ),
        (
            "/metrics counts calls to a webhook that fails open",
            counted(&scene, hook.as_deref(), &arguments).await,
        ),
        ("A dry-run Pod is injected like a real one", injected(&scene, &arguments).await),
    ];
    let mut exit = Exit::Ready;
    for (assumption, outcome) in outcomes {
        let (word, detail) =
            match outcome.unwrap_or_else(|finding| Outcome::Wrong(finding.to_string())) {
                Outcome::Holds(detail) => ("holds", detail),
                Outcome::Untested(detail) => ("untested", detail),
                Outcome::Wrong(detail) => {
                    exit = Exit::NotReady;
                    ("NOT SEEN", detail)
                }
            };
        finish(&format!("{word:<8}  {assumption}: {detail}"));
    }
    finish(&format!("\n{UNTESTABLE}"));
    Ok(exit)
}

fn is_local(hook: Option<&Hook>) -> Outcome {
    match hook.map(|hook| &hook.backend.address) {
        Some(Address::Origin(origin))
            if origin.contains("://127.") || origin.contains("://localhost") =>
        {
            Outcome::Holds(format!("it is at {origin}"))
        }
        Some(_) => Outcome::Wrong("it is not at a loopback address".into()),
        None => Outcome::Wrong("there is no configuration named pod-identity-webhook".into()),
    }
}

async fn servers(scene: &Scene) -> Result<Outcome, Finding> {
    let mut servers = BTreeSet::new();
    for _ in 0..CONNECTIONS {
        servers.insert(tally::identify(&mut scene.view.api.connect().await?).await?);
    }
    let seen = format!("{CONNECTIONS} connections reached {}", count(servers.len(), "server"));
    Ok(if servers.len() > 1 { Outcome::Holds(seen) } else { Outcome::Wrong(seen) })
}

async fn counted(
    scene: &Scene,
    hook: Option<&Hook>,
    arguments: &Arguments,
) -> Result<Outcome, Finding> {
    let Some(hook) = hook else {
        return Ok(Outcome::Untested("it is tried on the identity webhook".into()));
    };
    let admitted =
        match identity::admit_pod(&scene.view.api, &arguments.namespace, "default").await? {
            Ok(admitted) => admitted,
            Err(doubt) => return Ok(Outcome::Untested(doubt.finding.to_string())),
        };
    let tally = tally::Tally::default();
    tally
        .around(scene.view.api.connect().await?, &async |connection| {
            connection.dry_run(&admitted.write).await.map(drop)
        })
        .await?;
    Ok(match tally.close(&[(hook, Coverage::Certain)]).await?.as_slice() {
        [Activity::Answered] => {
            Outcome::Holds(format!("a dry run raised the count of {}", hook.name))
        }
        [Activity::FailedOpen] => Outcome::Wrong(format!("{} is failing open", hook.name)),
        _ => Outcome::Wrong(format!("a dry run left the count of {} as it was", hook.name)),
    })
}

async fn injected(scene: &Scene, arguments: &Arguments) -> Result<Outcome, Finding> {
    let Some(account) = &arguments.service_account else {
        return Ok(Outcome::Untested("give --namespace and --service-account".into()));
    };
    Ok(
        match identity::admit_pod(&scene.view.api, &arguments.namespace, account)
            .await?
            .map(|pod| pod.credentials())
        {
            Ok(Credentials::PodIdentity) => {
                Outcome::Holds("it got Pod Identity credentials".into())
            }
            Ok(Credentials::Irsa { .. }) => Outcome::Holds("it got IRSA credentials".into()),
            Ok(Credentials::None) => Outcome::Wrong("it got no credentials".into()),
            Err(doubt) => Outcome::Untested(doubt.finding.to_string()),
        },
    )
}
