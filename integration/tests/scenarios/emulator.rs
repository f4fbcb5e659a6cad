//! The function under AWS's own runtime emulator, which needs no Docker engine.

use std::io::Write;

use sandbox::support::programs::{built, python, workspace_root};
use sandbox::tooling::{Emulator, sample_events};
use sandbox::{Result, Scenario, WebhookFault};

#[tokio::test]
async fn the_sample_events_succeed_as_under_sam_local() -> Result<()> {
    // Past the test harness, so that it shows when the test passes.
    writeln!(
        std::io::stderr(),
        "The sample events ran under AWS's runtime emulator, without Docker. \
         `make sam-invoke` runs them through `sam local invoke`."
    )?;
    let scenario = Scenario::new("sample-events").await?;
    let (operator, [create, update, delete]) = sample_events(&scenario).await?;
    let local = [("AWS_SAM_LOCAL", "true")];
    let emulator = Emulator::start(&scenario, &built("bootstrap")?, &local).await?;

    for event in [&create, &update] {
        let reply = emulator.invoke(event).await?;
        assert_eq!(reply["Status"], "SUCCESS", "{reply}");
        assert_eq!(reply["Data"]["Evidence"], "proven", "{reply}");
        assert_eq!(reply["RequestId"], event["RequestId"]);
    }

    operator.break_with(WebhookFault::NoEndpoints).await?;
    let mut impatient = create.clone();
    impatient["ResourceProperties"]["Timeout"] = "10s".into();
    let reply = emulator.invoke(&impatient).await?;
    assert_eq!(reply["Status"], "FAILED", "{reply}");
    assert!(reply["Reason"].to_string().contains("[no-endpoints]"), "{reply}");

    let reply = emulator.invoke(&delete).await?;
    assert_eq!(reply["Status"], "SUCCESS", "{reply}");
    assert_eq!(reply["PhysicalResourceId"], delete["PhysicalResourceId"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a release build: run `make zip-test`"]
async fn the_packaged_zip_waits_and_then_answers_cloudformation() -> Result<()> {
    let scenario = Scenario::new("zip").await?;
    let architecture = std::env::consts::ARCH.replace("aarch64", "arm64");
    let zip = workspace_root().join(format!("dist/eks-gate-{architecture}.zip"));
    let unzip = "import sys, zipfile, os; packed = zipfile.ZipFile(sys.argv[1]); \
                 os.chmod(packed.extract('bootstrap'), packed.getinfo('bootstrap').external_attr >> 16)";
    scenario.command(python()?).args(["-c", unzip]).arg(zip).succeed().await?;
    let emulator =
        Emulator::start(&scenario, &scenario.folder.path().join("bootstrap"), &[]).await?;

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
