//! A new provider stack must choose its access, and a deployed one keeps it, by each way of deploying.
//!
//! The access entry is worked out from the template and the parameters that the engine holds.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sandbox::support::programs::{python, workspace_root};
use sandbox::tooling::Ministack;
use sandbox::{Result, Scenario};
use serde_json::Value;

use crate::common::mentions;
use crate::races::each;

/// The properties of a template's resources. Each parameter is `NAME=VALUE`.
pub async fn resolve(scenario: &Scenario, template: &Path, parameters: &[&str]) -> Result<Value> {
    let script = workspace_root().join("scripts/resolve_template.py");
    let resolve = scenario.command(python()?).arg(script).arg(template);
    let resolve = resolve.args(["--account", &scenario.aws.account(), "--parameters"]);
    resolve.args(parameters).succeed().await?.json()
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// CreateStack, or UpdateStack with `UsePreviousValue`.
    Api,
    AwsCli,
    /// A test in scripts/ keeps sam.yaml equal to provider.yaml.
    Sam,
}

struct Account<'a> {
    scenario: &'a Scenario,
    engine: Ministack,
}

impl<'a> Account<'a> {
    async fn start(scenario: &'a Scenario) -> Result<Self> {
        let engine = Ministack::start(scenario).await?;
        let pack = "import zipfile; zipfile.ZipFile('code.zip', 'w').writestr('bootstrap', '')";
        scenario.command(python()?).args(["-c", pack]).succeed().await?;
        for key in ["old.zip", "new.zip"] {
            let zip = std::fs::read(scenario.folder.path().join("code.zip"))?;
            engine.upload("code", key, zip).await?;
        }
        Ok(Self { scenario, engine })
    }

    /// The parameters that are not given keep their values, if the stack has any.
    async fn deploy(&self, way: Way, stack: &str, template: &Path, given: &[&str]) -> Result<()> {
        let text = std::fs::read_to_string(template)?;
        let (program, arguments) = match way {
            Way::Api => return self.call_api(stack, &text, given).await,
            Way::AwsCli => (".tools/aws/bin/aws", &["cloudformation", "deploy"][..]),
            Way::Sam => (".tools/venv/bin/sam", &["deploy"][..]),
        };
        let deploy = self
            .engine
            .serving(self.scenario.command(workspace_root().join(program)))
            .env("SAM_CLI_POLL_DELAY", "0.5")
            .args(arguments)
            .args(["--stack-name", stack, "--capabilities", "CAPABILITY_IAM", "--template-file"])
            .arg(self.scenario.folder.write("template.yaml", text)?);
        deploy.arg("--parameter-overrides").args(given).succeed().await.map(drop)
    }

    async fn call_api(&self, stack: &str, template: &str, given: &[&str]) -> Result<()> {
        let given = Vec::from_iter(given.iter().filter_map(|it| it.split_once('=')));
        let Ok(previous) = self.parameters(stack).await else {
            return self.engine.deploy("CreateStack", stack, template, &given).await;
        };
        let mut fields = Vec::new();
        for (name, n) in previous.iter().filter_map(|it| it.split('=').next()).zip(1..) {
            let (field, value) = match given.iter().find(|it| it.0 == name) {
                Some((_, value)) => ("ParameterValue", *value),
                None => ("UsePreviousValue", "true"),
            };
            fields.push((format!("Parameters.member.{n}.ParameterKey"), name));
            fields.push((format!("Parameters.member.{n}.{field}"), value));
        }
        let fields = fields.iter().map(|(field, value)| (field.as_str(), *value)).chain([
            ("StackName", stack),
            ("TemplateBody", template),
            ("Capabilities.member.1", "CAPABILITY_IAM"),
        ]);
        self.engine.cloudformation("UpdateStack", &Vec::from_iter(fields)).await.map(drop)
    }

    /// Each as `NAME=VALUE`.
    async fn parameters(&self, stack: &str) -> Result<Vec<String>> {
        let answer = self.engine.cloudformation("DescribeStacks", &[("StackName", stack)]).await?;
        let pairs = texts(&answer, "ParameterKey").zip(texts(&answer, "ParameterValue"));
        Ok(pairs.map(|(name, value)| format!("{name}={value}")).collect())
    }

    /// What an upgrade must leave alone: the access entry, and the physical id of every resource.
    async fn lasting(&self, stack: &str, template: &Path) -> Result<(Value, Vec<String>)> {
        let parameters = self.parameters(stack).await?;
        // The script takes only text, and this one is a number.
        let parameters = parameters.iter().filter(|it| !it.starts_with("LogRetentionDays="));
        let parameters = Vec::from_iter(parameters.map(String::as_str));
        let entry = resolve(self.scenario, template, &parameters).await?["AccessEntry"].take();
        let name = [("StackName", stack)];
        let answer = self.engine.cloudformation("DescribeStackResources", &name).await?;
        let mut ids = Vec::from_iter(texts(&answer, "PhysicalResourceId").map(str::to_owned));
        ids.sort();
        ensure!(ids.len() == 4, "{answer}");
        Ok((entry, ids))
    }
}

fn texts<'a>(xml: &'a str, element: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let starts = Vec::from_iter(xml.split(&format!("<{element}>")).skip(1));
    starts.into_iter().filter_map(|rest| rest.split('<').next())
}

fn released(commit: &str) -> PathBuf {
    workspace_root().join(format!("integration/tests/fixtures/{commit}/provider.yaml"))
}

async fn asks_for_a_choice_and_keeps_it(way: Way) -> Result<()> {
    let scenario = Scenario::new("choice").await?;
    let account = Account::start(&scenario).await?;
    let current = workspace_root().join("cfn-templates/provider.yaml");
    let no_choice = ["ClusterName=prod", "CodeBucket=code", "CodeKey=old.zip"];

    let refusal = account.deploy(way, "new", &current, &no_choice).await.err();
    let refusal = format!("{:#}", refusal.context("a stack was made with no choice")?);
    mentions(&refusal, &["ClusterAccess", "was not provided"])?;
    let choice = [&no_choice[..], &["ClusterAccess=Admin"]].concat();
    account.deploy(way, "new", &current, &choice).await?;
    account.engine.settles("new", "CREATE_COMPLETE").await?;

    for commit in ["e882bad", "1cf8ae5"] {
        let stack = &format!("from-{commit}");
        account.deploy(Way::Api, stack, &released(commit), &no_choice).await?;
        account.engine.settles(stack, "CREATE_COMPLETE").await?;
        let before = account.lasting(stack, &released(commit)).await?;
        mentions(&before.0.to_string(), &["AmazonEKSAdminViewPolicy"])?;

        account.deploy(way, stack, &current, &["CodeKey=new.zip"]).await?;
        account.engine.settles(stack, "UPDATE_COMPLETE").await?;
        assert_eq!(account.lasting(stack, &current).await?, before, "{commit}");
    }
    Ok(())
}

each!(a_new_stack_must_choose_and_a_released_one_keeps_its_access, asks_for_a_choice_and_keeps_it, {
    through_the_api: Way::Api,
    with_the_aws_cli: Way::AwsCli,
    with_sam: Way::Sam,
});
