//! The modules and examples in terraform/, through the real Terraform and its real providers.

pub mod cli;
mod function;
mod modules;
mod providers;
pub mod quick_start;
mod token_secret;
mod wait;

use std::path::PathBuf;

use sandbox::support::programs::{tool, workspace_root};
use sandbox::{Command, Result, Scenario};
use serde_json::{Value, json};

use self::providers::{AwsProvider, Providers};

/// A root module inside a private copy of terraform/.
pub struct Root<'a> {
    scenario: &'a Scenario,
    folder: PathBuf,
    aws: Option<AwsProvider>,
}

impl<'a> Root<'a> {
    /// `path` is below terraform/, and is made if it is not there.
    async fn new(scenario: &'a Scenario, path: &str) -> Result<Self> {
        let copy = scenario.command("cp").arg("-R").arg(workspace_root().join("terraform"));
        copy.arg(".").succeed().await?;
        let folder = scenario.folder.path().join("terraform").join(path);
        std::fs::create_dir_all(&folder)?;
        Providers::Newest.install(scenario)?;
        Ok(Self { scenario, folder, aws: None })
    }

    /// For a root that uses the AWS provider, which then calls `url`.
    async fn with_aws(self, providers: Providers, url: &str) -> Result<Self> {
        providers.install(self.scenario)?;
        Ok(Self { aws: Some(providers.start_aws(self.scenario, url).await?), ..self })
    }

    /// A root with this main.tf, in which `REPOSITORY` is a Git repository that holds terraform/.
    async fn from_git(scenario: &'a Scenario, main: &str) -> Result<Self> {
        let root = Self::new(scenario, "root").await?;
        let commit = "git init -q && git add terraform && \
                      git -c user.name=test -c user.email=test@example.com commit -qm modules";
        scenario.command("sh").args(["-c", commit]).succeed().await?;
        root.write(
            "main.tf",
            &main.replace("REPOSITORY", scenario.folder.path().to_str().unwrap()),
        )?;
        Ok(root)
    }

    fn write(&self, name: &str, contents: &str) -> Result<()> {
        let file = self.folder.join(name);
        std::fs::create_dir_all(file.parent().unwrap())?;
        Ok(std::fs::write(file, contents)?)
    }

    /// Replaces text that must be there in main.tf.
    fn edit(&self, old: &str, new: &str) -> Result<()> {
        let text = std::fs::read_to_string(self.folder.join("main.tf"))?;
        assert!(text.contains(old), "main.tf no longer holds {old:?}");
        self.write("main.tf", &text.replace(old, new))
    }

    fn set_variables(&self, mut variables: Value) -> Result<()> {
        variables["kubeconfig"] = json!(self.scenario.kubeconfig());
        self.write("terraform.tfvars.json", &variables.to_string())
    }

    /// A chart in ./chart with this one template.
    fn write_chart(&self, template: &Value) -> Result<()> {
        self.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")?;
        self.write("chart/templates/object.yaml", &template.to_string())
    }

    fn terraform(&self, arguments: &[&str]) -> Result<Command> {
        let command = self.scenario.command(tool("terraform")?).current_dir(&self.folder);
        Ok(command
            .envs(self.aws.as_ref().map(AwsProvider::variable))
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_INPUT", "0")
            .args(arguments))
    }

    /// Overridden providers need no installing, so only the modules are fetched.
    async fn init(&self) -> Result<()> {
        self.terraform(&["get"])?.succeed().await.map(drop)
    }

    fn apply(&self) -> Result<Command> {
        self.terraform(&["apply", "-auto-approve"])
    }

    /// Expects the apply to fail, with this in its error however Terraform wrapped it.
    async fn apply_fails_with(&self, phrase: &str) -> Result<()> {
        let output = self.apply()?.output().await?;
        let error = output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            output.code == Some(1) && error.contains(phrase),
            "expected {phrase:?}: {output:#?}"
        );
        Ok(())
    }

    fn output(&self, name: &str) -> Result<Value> {
        let state = std::fs::read_to_string(self.folder.join("terraform.tfstate"))?;
        Ok(serde_json::from_str::<Value>(&state)?["outputs"][name]["value"].clone())
    }
}
