//! The modules and examples in terraform/, through the real Terraform and its real providers.

pub mod cli;
mod function;
mod modules;
pub mod quick_start;
mod token_secret;
mod wait;

use std::path::{Path, PathBuf};

use sandbox::support::programs::{THRIFTY_GO, tool, workspace_root};
use sandbox::{Command, Result, Scenario};
use serde_json::{Value, json};

/// Of the two major versions of each that scripts/tools.py fetches.
enum Providers {
    Older,
    Newest,
}

/// A root module inside a private copy of terraform/.
pub struct Root<'a> {
    scenario: &'a Scenario,
    folder: PathBuf,
    aws_url: String,
}

impl<'a> Root<'a> {
    /// `path` is below terraform/, and is made if it is not there.
    async fn new(scenario: &'a Scenario, path: &str) -> Result<Self> {
        let copy = scenario.command("cp").arg("-R").arg(workspace_root().join("terraform"));
        copy.arg(".").succeed().await?;
        let folder = scenario.folder.path().join("terraform").join(path);
        std::fs::create_dir_all(&folder)?;
        let root = Self { scenario, folder, aws_url: scenario.aws.url() };
        root.use_providers(Providers::Newest)?;
        Ok(root)
    }

    /// As overrides, because Terraform otherwise hashes a gigabyte of provider at every start of one.
    fn use_providers(&self, which: Providers) -> Result<()> {
        let mirror = workspace_root().join(".tools/terraform-providers");
        let mut overrides = String::new();
        for name in ["aws", "helm", "kubernetes"] {
            let versions =
                sorted_entries(&mirror.join("registry.terraform.io/hashicorp").join(name))?;
            let version = match which {
                Providers::Older => versions.first(),
                Providers::Newest => versions.last(),
            };
            let folder = sorted_entries(version.unwrap())?.remove(0);
            overrides += &format!("\"hashicorp/{name}\" = {folder:?}\n");
        }
        // With no other source of providers, Terraform asks no registry.
        let methods =
            format!("dev_overrides {{\n{overrides}}}\nfilesystem_mirror {{ path = {mirror:?} }}");
        self.scenario
            .folder
            .write(".terraformrc", format!("provider_installation {{\n{methods}\n}}"))
            .map(drop)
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
            .env("AWS_ENDPOINT_URL", &self.aws_url)
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_INPUT", "0")
            .envs(THRIFTY_GO)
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

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = folder.read_dir()?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}
