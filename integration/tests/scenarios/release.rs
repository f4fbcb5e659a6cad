//! The files in dist/ alone, by each way in. `make release-test` runs these on a PATH with no Rust.

use std::path::PathBuf;
use std::sync::Arc;

use sandbox::support::programs::{python, tool, workspace_root};
use sandbox::tooling::{Emulator, unzip_bootstrap};
use sandbox::{Command, Result, Scenario, WebhookFault};

use crate::apps::{adot, terraform};
use crate::common::mentions;
use crate::docs::first_commands;

const CLI: &str = "eks-gate-linux-x86_64";
const ZIP: &str = "eks-gate-x86_64.zip";
const ARM64_CLI: &str = "eks-gate-linux-aarch64";
const ARM64_ZIP: &str = "eks-gate-arm64.zip";
const MODULES: &str = "eks-gate-terraform.tar.gz";
const WHEEL: &str = concat!(
    "eks_gate-",
    env!("CARGO_PKG_VERSION"),
    "-py3-none-manylinux_2_17_x86_64.musllinux_1_1_x86_64.whl"
);

fn dist(name: &str) -> PathBuf {
    workspace_root().join("dist").join(name)
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn every_file_has_its_checksum() -> Result<()> {
    let check = Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(dist(""));
    let checked = check.succeed().await?.stdout;
    assert_eq!(checked.lines().count() + 1, std::fs::read_dir(dist(""))?.count(), "{checked}");
    mentions(
        &checked,
        &[
            CLI,
            ZIP,
            ARM64_CLI,
            ARM64_ZIP,
            MODULES,
            WHEEL,
            "terraform-provider-eksgate_",
            "provider.yaml",
            "cdk-eks-gate-",
            "cdk_eks_gate-",
        ],
    )
}

/// Expects this CLI to stay shut on a broken operator, and to prove it once it has healed.
pub async fn cli_waits_out_a_race(scenario: &Scenario, cli: Command) -> Result<()> {
    let operator = scenario.operator("widgets").install_broken(WebhookFault::CaMismatch).await?;
    let namespace = format!("namespace={}", scenario.namespace);
    let wait = cli.args(["wait", "operator", &namespace]).start()?;
    wait.stderr.wait_for("[ca-mismatch]").await?;
    operator.heal().await?;
    let output = wait.finish().await?;
    assert!(output.code == Some(0) && output.stdout.contains("proven"), "{output:#?}");
    operator.apply_on_every_replica().await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_cli_is_static_and_is_installed_as_the_manual_says() -> Result<()> {
    let scenario = Scenario::new("dist-cli").await?;
    let libraries = Command::new("ldd").arg(dist(CLI)).output().await?;
    assert!(!libraries.stdout.contains(".so"), "{libraries:?}");

    let lines = first_commands("install.md")?;
    let programs = scenario.folder.path().join(".local/bin");
    let install = scenario.command("sh").args(["-ec", &lines]).current_dir(dist(""));
    let install = install.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    mentions(&install.succeed().await?.stdout, &[concat!("eks-gate ", env!("CARGO_PKG_VERSION"))])?;
    cli_waits_out_a_race(&scenario, scenario.command(programs.join("eks-gate"))).await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn pipx_installs_the_wheel() -> Result<()> {
    let scenario = Scenario::new("dist-pipx").await?;
    let pipx = scenario.command(workspace_root().join(".tools/pipx/bin/pipx"));
    pipx.envs([("UV_OFFLINE", "1"), ("PIP_NO_INDEX", "1")])
        .arg("install")
        .arg(dist(WHEEL))
        .succeed()
        .await?;
    let installed = scenario.folder.path().join(".local/bin/eks-gate");
    cli_waits_out_a_race(&scenario, scenario.command(installed)).await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn uvx_runs_the_wheel() -> Result<()> {
    let scenario = Scenario::new("dist-uvx").await?;
    let uvx = scenario.command(tool("uvx")?).args(["--offline", "--python"]).arg(python()?);
    cli_waits_out_a_race(&scenario, uvx.arg("--from").arg(dist(WHEEL)).arg("eks-gate")).await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_templates_and_the_zip_are_deployed_as_the_manual_says() -> Result<()> {
    adot::waits_for_cert_manager(&dist("")).await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_modules_prove_a_gate_with_the_zip() -> Result<()> {
    let scenario = Arc::new(Scenario::new("dist-function").await?);
    scenario.command("tar").arg("-xzf").arg(dist(MODULES)).succeed().await?;
    let (modules, program) = (
        scenario.folder.path().join("eks-gate"),
        unzip_bootstrap(&dist(ZIP), scenario.folder.path()).await?,
    );
    terraform::quick_start::proves(&scenario, &modules, &dist(ZIP), program).await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_provider_is_installed_and_drains_under_terraform_and_opentofu() -> Result<()> {
    for tool in [terraform::Tool::Terraform, terraform::Tool::OpenTofu] {
        terraform::provider::drains::from_package(tool, &dist("")).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_zip_waits_and_answers_under_the_runtime_emulator() -> Result<()> {
    let scenario = Scenario::new("dist-zip").await?;
    let emulator = Emulator::start(
        &scenario,
        &unzip_bootstrap(&dist(ZIP), scenario.folder.path()).await?,
        &[],
    )
    .await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::CaMismatch).await?;
    let properties = scenario.gate([operator.webhook_check()]).properties();
    let event = scenario.stack.event("Create", &scenario.aws.stack_id(), "Gate", &properties);
    let heal = async {
        emulator.process.stdout.wait_for("ca-mismatch").await?;
        assert!(event.replies()?.is_empty());
        operator.heal().await
    };
    tokio::try_join!(emulator.invoke(&event.payload), heal)?;

    let reply = event.reply().await?;
    assert_eq!((reply.status.as_str(), reply.evidence()), ("SUCCESS", "proven"), "{}", reply.body);
    operator.apply_on_every_replica().await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_arm64_zip_proves_a_gate_under_qemu() -> Result<()> {
    let scenario = Scenario::new("dist-arm64").await?;
    let program = unzip_bootstrap(&dist(ARM64_ZIP), scenario.folder.path()).await?;
    let sysroot = workspace_root().join(".tools/arm64/sysroot");
    let arguments = ["-L", sysroot.to_str().unwrap(), program.to_str().unwrap()];
    let lambda = scenario.lambda().program(tool("qemu-aarch64")?, &arguments).deploy()?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::CaMismatch).await?;

    let gate = scenario.gate([operator.webhook_check()]).on(&lambda).start()?;
    gate.waits_with("ca-mismatch").await?;
    operator.heal().await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

// It is given no libraries, so it must be static.
#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_arm64_cli_proves_a_gate_under_qemu() -> Result<()> {
    let scenario = Scenario::new("dist-arm64-cli").await?;
    let cli = scenario.command(tool("qemu-aarch64")?).arg(dist(ARM64_CLI));
    cli_waits_out_a_race(&scenario, cli).await
}

#[tokio::test]
#[ignore = "needs dist/: run `make release-test`"]
async fn the_arm64_provider_proves_a_gate_under_qemu() -> Result<()> {
    terraform::provider::arm64::under_qemu(&dist("")).await
}
