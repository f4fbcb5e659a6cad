//! Every service that the gate calls lets it down, in every way.

use std::time::Duration;

use anyhow::ensure;
use sandbox::aws::Role;
use sandbox::support::faults::Faults;
use sandbox::{Fault, GateBuilder, Result, Scenario};

use crate::common::{arrive, late_check, mentions, only_through_a_role, side_by_side};
use crate::races::each;

#[derive(Clone, Copy, Debug)]
enum Service {
    Eks,
    Sts,
    ApiServer,
}

impl Service {
    fn faults(self, scenario: &Scenario) -> &Faults {
        match self {
            Self::Eks => &scenario.aws.faults.eks,
            Self::Sts => &scenario.aws.faults.sts,
            Self::ApiServer => &scenario.endpoint.faults,
        }
    }

    /// What a Reason calls it.
    fn name(self) -> &'static str {
        match self {
            Self::Eks => "eks:DescribeCluster",
            Self::Sts => "sts:AssumeRole",
            Self::ApiServer => "API server",
        }
    }
}

/// A gate that calls every service, and that only a fault keeps shut.
async fn ready_gate(scenario: &Scenario) -> Result<GateBuilder<'_>> {
    arrive(scenario).await?;
    let role = only_through_a_role(scenario, Role::default());
    Ok(scenario.gate([late_check(scenario)]).with("AssumeRoleArn", role))
}

async fn passing(service: Service) -> Result<()> {
    side_by_side(Fault::ALL, async |fault| {
        let scenario = Scenario::new("passing-fault").await?;
        let faults = service.faults(&scenario);
        faults.inject(fault);

        let gate = ready_gate(&scenario).await?.start()?;
        faults.wait_for_hits(1).await?;
        gate.stays_shut(Duration::from_secs(4)).await?;

        faults.heal();
        gate.opens_with("proven").await.map(drop)
    })
    .await
}

each!(the_gate_outlasts_each_fault_of, passing, {
    eks: Service::Eks,
    sts: Service::Sts,
    the_api_server: Service::ApiServer,
});

async fn lasting(service: Service) -> Result<()> {
    side_by_side(Fault::ALL, async |fault| {
        let scenario = Scenario::new("lasting-fault").await?;
        service.faults(&scenario).inject(fault);

        let gate = ready_gate(&scenario).await?.with("ServiceTimeout", 12).start()?;

        let reply = gate.fails().await?;
        ensure!(reply.received - gate.started < Duration::from_secs(12), "the reply came too late");
        // A call may hang for longer than this whole wait, and then there is no error to give.
        let unanswered = fault == Fault::Hang && reply.reason.contains("[no-answer]");
        if unanswered { Ok(()) } else { mentions(&reply.reason, &[service.name()]) }
    })
    .await
}

each!(a_lasting_fault_fails_in_time_and_names, lasting, {
    eks: Service::Eks,
    sts: Service::Sts,
    the_api_server: Service::ApiServer,
});

#[tokio::test]
async fn the_reply_outlasts_each_fault_of_its_url() -> Result<()> {
    side_by_side(Fault::ALL, async |fault| {
        let scenario = Scenario::new("reply-fault").await?;
        scenario.stack.faults.inject_next(1, fault);

        ready_gate(&scenario).await?.start()?.opens_with("proven").await?;

        ensure!(scenario.stack.faults.hits() == 1, "the reply met no fault");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_reply_url_that_hangs_near_the_deadline_is_tried_again_in_time() -> Result<()> {
    let scenario = Scenario::new("late-reply-fault").await?;
    scenario.stack.faults.inject_next(1, Fault::Hang);

    let gate = scenario.gate([late_check(&scenario)]).with("ServiceTimeout", 15).start()?;

    let took = gate.fails().await?.received - gate.started;
    assert!(took < Duration::from_secs(15), "CloudFormation gave up before {took:?}");
    Ok(())
}
