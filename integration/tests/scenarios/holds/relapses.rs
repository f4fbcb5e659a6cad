//! A fact that was true turns false, or its subject becomes another.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::future::try_join_all;
use sandbox::cluster::workload;
use sandbox::{Gate, Result, Rollout, Scenario, WebhookFault};
use serde_json::{Value, json};

use crate::checks::stage::*;
use crate::common::{
    LATE, arrive, late_check, mentions, side_by_side, start_by_default, start_confined,
};
use crate::long_waits::hand_overs;
use crate::races::each;

const HOLD: Duration = Duration::from_secs(10);

async fn opens_a_hold_after(gate: &Gate, moment: Instant, hold: Duration) -> Result<()> {
    let waited = gate.opens_with("proven").await?.received - moment;
    ensure!(waited >= hold, "it opened after {waited:?}:\n{}", gate.log());
    Ok(())
}

async fn a_fact_counts_after_its_own_hold((fault, finding): (WebhookFault, &str)) -> Result<()> {
    let scenario = Scenario::new("late-relapse").await?;
    let operator = scenario.operator("widgets").install().await?;
    let gate = scenario.gate([operator.webhook_check(), late_check(&scenario)]);
    let gate = start_confined(&scenario, gate.with("StableFor", HOLD.as_secs())).await?;
    gate.reports_ready("Webhook").await?;
    gate.stays_shut(HOLD + WATCH).await?;

    operator.break_with(fault).await?;
    arrive(&scenario).await?;
    gate.reports_ready("ServiceAccount").await?;
    // It heals before the other check's hold is over, so a look at the end would find nothing.
    gate.stays_shut(HOLD / 2).await?;
    gate.reports(finding).await?;
    let healed = Instant::now();
    operator.heal().await?;

    opens_a_hold_after(&gate, healed, HOLD).await
}

each!(broken_late, a_fact_counts_after_its_own_hold, {
    as_a_watch_shows: (WebhookFault::NoEndpoints, "no-endpoints"),
    as_only_a_probe_shows: (WebhookFault::NotListening, "connection-refused"),
});

#[tokio::test]
async fn the_last_of_many_deployments_counts_as_the_first_does() -> Result<()> {
    side_by_side([true, false], async |is_confined| {
        let scenario = Scenario::new("sixty").await?;
        let kube = &scenario.kube;
        let deployments =
            Vec::from_iter((0..60).map(|index| workload("Deployment", &format!("web-{index}"))));
        try_join_all(deployments.iter().map(async |it| {
            kube.apply(it).await?;
            kube.set_rollout(it, Rollout::Finished).await
        }))
        .await?;
        let check = with(manifest_check(&scenario, &deployments), json!({"Type": "Healthy"}));
        let gate = scenario.gate([check]).with("StableFor", 2 * HOLD.as_secs());
        let gate = if is_confined { start_confined(&scenario, gate).await? } else { gate.start()? };
        gate.reports_ready("Healthy").await?;

        gate.stays_shut(WATCH).await?;
        kube.set_rollout(&deployments[59], Rollout::Unavailable).await?;
        gate.stays_shut(WATCH).await?;
        let healed = Instant::now();
        kube.set_rollout(&deployments[59], Rollout::Finished).await?;

        opens_a_hold_after(&gate, healed, 2 * HOLD).await?;
        // Least privilege allows each by its name alone, so only wider access can share a watch.
        let watches = scenario
            .audit()?
            .iter()
            .filter(|it| it.verb == "watch" && it.resource == "deployments")
            .count();
        ensure!(is_confined || watches < 20, "{watches} watches");
        Ok(())
    })
    .await
}

async fn end_job(scenario: &Scenario, job: &Value, how: &str) -> Result<()> {
    let (now, first) = (
        jiff::Timestamp::now().to_string(),
        if how == "Complete" { "SuccessCriteriaMet" } else { "FailureTarget" },
    );
    let conditions = [first, how].map(|kind| json!({"type": kind, "status": "True"}));
    let status = json!({"startTime": now, "completionTime": (how == "Complete").then_some(&now), "conditions": conditions});
    scenario.kube.set_status(job, status).await.map(drop)
}

async fn remove(scenario: &Scenario, job: &Value) -> Result<()> {
    scenario
        .kube
        .delete_path(&format!("{}?propagationPolicy=Background", scenario.kube.path_of(job).await?))
        .await
}

#[tokio::test]
async fn a_job_behind_many_waiting_checks_is_seen_to_end() -> Result<()> {
    side_by_side(["Complete", "Failed"], async |how| {
        let scenario = Scenario::new("last-job").await?;
        let migration = scenario.kube.create(&job("migration")).await?;
        let names = Vec::from_iter((0..50).map(|index| format!("late-{index}")));
        let accounts = names.iter().map(|name| with(late_check(&scenario), json!({"Name": name})));
        let gate =
            start_by_default(&scenario, accounts.chain([resource_check(&scenario, &migration)]))
                .await?;
        tokio::try_join!(gate.waits_with(LATE), gate.waits_with("condition-unmet"))?;

        end_job(&scenario, &migration, how).await?;
        if how == "Failed" {
            let took = gate.fails_with("job-failed").await?.received - gate.started;
            ensure!(took.as_secs() < 300, "it failed only at its timeout");
            return Ok(());
        }
        remove(&scenario, &migration).await?;
        try_join_all(names.iter().map(|name| scenario.service_account(name, None))).await?;
        gate.opens_with("proven").await.map(drop)
    })
    .await
}

#[tokio::test]
async fn jobs_that_completed_keep_counting_when_they_are_removed() -> Result<()> {
    side_by_side([false, true], async |is_handed_over| {
        let scenario = Scenario::new("passing-jobs").await?;
        let [first, unfinished, second] = ["first", "unfinished", "second"]
            .map(|name| with(job(name), json!({"metadata": {"labels": {"step": "seed"}}})));
        scenario.kube.create(&first).await?;
        let selection = json!({"Name": null, "Selector": "step=seed", "MinCount": 2});
        let mut gate = scenario.gate([with(resource_check(&scenario, &first), selection)]);
        if is_handed_over {
            gate = gate.on(&scenario.lambda().timeout(Duration::from_secs(30)).deploy()?);
        }
        let gate = start_confined(&scenario, gate).await?;
        gate.reports("condition-unmet").await?;

        end_job(&scenario, &first, "Complete").await?;
        gate.reports("not-found").await?;
        remove(&scenario, &first).await?;
        scenario.kube.create(&unfinished).await?;
        remove(&scenario, &unfinished).await?;
        if is_handed_over {
            hand_overs(&gate, gate.lambda.invocations().len()).await?;
        }
        gate.stays_shut(2 * WATCH).await?;

        scenario.kube.create(&second).await?;
        end_job(&scenario, &second, "Complete").await?;
        mentions(gate.opens_with("proven").await?.summary(), &["2 of 2 objects passed"])
    })
    .await
}

#[derive(Clone, Copy)]
enum Subject {
    Configuration,
    Template,
}

async fn a_hold_that_is_handed_over_belongs_to_its_subject(subject: Subject) -> Result<()> {
    const HOLD: Duration = Duration::from_secs(30);
    let scenario = Scenario::new("changed-subject").await?;
    let operator = scenario.operator("widgets").install().await?;
    let (check, changed) = match subject {
        Subject::Configuration => {
            let mut configuration = operator.configuration();
            configuration["webhooks"][0]["timeoutSeconds"] = 7.into();
            (operator.webhook_check(), configuration)
        }
        Subject::Template => {
            let upgrade =
                json!({"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}});
            (
                resource_check(&scenario, &operator.deployment()),
                with(operator.deployment(), upgrade),
            )
        }
    };
    scenario.aws.hold_events();
    let lambda = scenario.lambda().timeout(HOLD).deploy()?;
    let gate = start_confined(
        &scenario,
        scenario.gate([check]).with("StableFor", HOLD.as_secs()).on(&lambda),
    )
    .await?;
    lambda.idle().await?;

    scenario.kube.apply(&changed).await?;
    scenario.kube.set_rollout(&operator.deployment(), Rollout::Finished).await?;
    let resumed = Instant::now();
    scenario.aws.release_events();

    gate.event.reply().await?;
    opens_a_hold_after(&gate, resumed, HOLD).await
}

each!(handed_over, a_hold_that_is_handed_over_belongs_to_its_subject, {
    with_a_new_configuration: Subject::Configuration,
    with_a_new_template: Subject::Template,
});
