//! The function under AWS's own runtime emulator, which needs no Docker engine.

use std::io::Write;

use sandbox::support::programs::built;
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
