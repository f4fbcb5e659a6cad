//! The real checks and requirements against a simulated cluster, on paused time.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::spec::{self, Source};
use crate::*;
use model::{Cause, Evidence};
use simulation::State::*;
use simulation::{Churn, Faults, Operator, Outage, Quirk, Script, Simulation, State};

struct Run {
    report: Report,
    /// The second at which the wait ended.
    at: f64,
    cluster: Arc<Simulation>,
}

impl Run {
    fn end(&self) -> (Evidence, u64) {
        (self.report.evidence, self.at as u64)
    }

    fn rate(&self, start: f64, end: f64) -> f64 {
        self.cluster.requests(start, end).len() as f64 / (end - start)
    }
}

fn within(timeout: u64) -> WaitOptions {
    WaitOptions { timeout: Duration::from_secs(timeout), ..WaitOptions::default() }
}

fn holding(hold: u64, timeout: u64) -> WaitOptions {
    WaitOptions { stable_for: Some(Duration::from_secs(hold)), ..within(timeout) }
}

fn without_hold(timeout: u64) -> WaitOptions {
    holding(0, timeout)
}

fn always(state: State) -> Vec<(f64, State)> {
    vec![(0.0, state)]
}

async fn wait_for(
    check: impl Fn(&Operator) -> Value,
    cluster: Simulation,
    options: WaitOptions,
) -> Run {
    let checks: Vec<Value> = cluster.operators.iter().map(check).collect();
    let plan = spec::read(json!({"Checks": checks}), Source::Cli).unwrap();
    let cluster = Arc::new(cluster);
    let mut wait = Wait::new(cluster.access(), plan.checks, options, Clock::start(), Vec::new());
    wait.run(|_, _, _| {}).await;
    Run { report: wait.report(), at: cluster.now(), cluster }
}

async fn wait(cluster: Simulation, options: WaitOptions) -> Run {
    wait_for(Operator::webhook_check, cluster, options).await
}

async fn end_of(script: Vec<(f64, State)>, options: WaitOptions) -> (Evidence, u64) {
    wait(Simulation::new([script]), options).await.end()
}

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_costs_the_hold_and_no_more() {
    let held = wait(Simulation::new(vec![always(Healthy); 3]), within(600)).await;
    assert!(held.report.ready && (2.0..2.2).contains(&held.at), "{}", held.at);

    let run = wait(Simulation::new(vec![always(Healthy); 3]), without_hold(600)).await;
    let requests = run.cluster.requests(0.0, 600.0);
    assert!(run.report.ready && !requests.iter().any(|it| it.contains("watch=true")));
    // For each webhook, one finds the probe and one goes to each server.
    assert_eq!(requests.iter().filter(|it| it.starts_with("POST")).count(), 9);
}

#[tokio::test(start_paused = true)]
async fn checks_that_need_one_fact_share_its_probes() {
    let mut cluster = Simulation::new(vec![always(Healthy); 50]);
    cluster.operators.iter_mut().for_each(|it| it.name = "op0".into());
    let run = wait(cluster, without_hold(600)).await;
    let probes =
        run.cluster.requests(0.0, 600.0).iter().filter(|it| it.starts_with("POST")).count();
    assert_eq!((run.report.ready, probes), (true, 3));
}

#[tokio::test(start_paused = true)]
async fn any_failure_starts_the_hold_again() {
    for down in [NoEndpoints, Refused, Unregistered] {
        let flapping =
            vec![(0.0, Healthy), (1.0, down), (1.8, Healthy), (3.0, down), (5.0, Healthy)];
        assert_eq!(end_of(flapping, within(600)).await, (Evidence::Proven, 7), "{down:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_fails_one_call_in_seven_is_waited_out() {
    let (evidence, at) = end_of(vec![(0.0, Flaky), (100.0, Healthy)], within(600)).await;
    assert!(evidence == Evidence::Proven && (102..110).contains(&at), "{at}");
}

#[tokio::test(start_paused = true)]
async fn checks_that_are_never_ready_together_do_not_open_the_gate() {
    for (down, stale_watch) in [(NoEndpoints, 0.0), (Refused, 0.0), (Unregistered, 1.0)] {
        let mut cluster = Simulation::new([
            vec![(0.0, Healthy), (20.0, down)],
            vec![(0.0, Refused), (20.0, Healthy)],
        ]);
        cluster.faults.stale_watch = stale_watch;
        let summary = wait(cluster, without_hold(60)).await.report.summary;
        assert!(summary.starts_with("Webhook op0/webhook not ready after 1m: "), "{summary}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_has_stalled_delays_a_sound_cluster_by_one_look() {
    for (down, hold, opens_at) in
        [(NoEndpoints, 2, 32), (Unregistered, 2, 32), (NoEndpoints, 30, 60)]
    {
        let mut cluster = Simulation::new([vec![(0.0, down), (22.0, Healthy)]]);
        cluster.faults.stale_watch = 1.0;
        assert_eq!(
            wait(cluster, holding(hold, 100)).await.end(),
            (Evidence::Proven, opens_at),
            "{down:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_final_pass_finds_a_crd_that_a_stalled_watch_did_not_tell_of() {
    let mut cluster =
        Simulation::new([vec![(0.0, Healthy), (1.0, DeadConverter), (25.0, Healthy)]]);
    cluster.faults.stale_watch = 1.0;
    let (evidence, at) = wait_for(Operator::operator_check, cluster, within(600)).await.end();
    assert!(evidence == Evidence::Proven && (27..95).contains(&at), "{evidence} at {at}");
}

#[tokio::test(start_paused = true)]
async fn a_fact_whose_hold_was_over_must_last_through_the_hold_before_the_opening() {
    for (down, may_watch) in [(NoEndpoints, true), (NoEndpoints, false), (Refused, true)] {
        let mut cluster = Simulation::new([
            vec![(0.0, Healthy), (14.5, down), (23.0, Healthy)],
            vec![(0.0, NoEndpoints), (14.0, Healthy)],
        ]);
        cluster.may_watch = may_watch;
        assert_eq!(wait(cluster, holding(10, 600)).await.end(), (Evidence::Proven, 33), "{down:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_was_slow_to_read_is_sampled_through_the_hold() {
    for (hold, from, until) in [(2, 1.5, 2.9), (5, 3.0, 4.5)] {
        let mut cluster =
            Simulation::new([vec![(0.0, Healthy), (from, NoEndpoints), (until, Healthy)]]);
        cluster.may_watch = false;
        cluster.outages =
            Script(vec![(0.0, None), (0.006, Some(Outage::Status(429))), (0.1, None)]);
        let run = wait_for(Operator::deployment_check, cluster, holding(hold, 600)).await;
        assert_eq!(run.end(), (Evidence::Proven, until as u64 + hold), "{hold}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_of_many_sources_counts_as_the_first_does() {
    for (count, may_list_everywhere, down_for) in
        [(60, true, 0.1), (60, false, 0.1), (300, false, 5.0)]
    {
        let mut scripts = vec![always(Healthy); count];
        scripts[count - 1] = vec![(0.0, Healthy), (9.0 - down_for, NoEndpoints), (9.0, Healthy)];
        let mut cluster = Simulation::new(scripts);
        cluster.may_list_everywhere = may_list_everywhere;
        let run = wait_for(Operator::deployment_check, cluster, holding(12, 600)).await;
        assert_eq!(run.end(), (Evidence::Proven, 21), "{count} {may_list_everywhere}");
        let watches =
            run.cluster.requests(0.0, 600.0).iter().filter(|it| it.contains("watch=true")).count();
        assert!(!may_list_everywhere || watches < 12, "{watches} watches");
    }
}

#[tokio::test(start_paused = true)]
async fn scaling_and_moving_pods_restart_neither_the_hold_nor_the_grace_period() {
    let busy = |state| {
        let mut cluster = Simulation::new(vec![always(state); 8]);
        for (index, operator) in cluster.operators.iter_mut().enumerate() {
            operator.churn = Some(Churn { period: 3.0, starts_moving: index % 2 == 1 });
        }
        cluster
    };
    for check in
        [Operator::operator_check, Operator::deployment_check, |it: &Operator| it.manifest_check(1)]
    {
        assert_eq!(
            wait_for(check, busy(Healthy), holding(10, 600)).await.end(),
            (Evidence::Proven, 11)
        );
    }
    assert_eq!(wait(busy(Rolling), within(600)).await.end(), (Evidence::Observed, 120));

    let mut cluster = busy(Healthy);
    cluster.may_probe = false;
    assert_eq!(wait(cluster, within(600)).await.end(), (Evidence::Observed, 30));
}

#[tokio::test(start_paused = true)]
async fn endpoints_that_move_faster_than_a_dry_run_do_not_keep_the_gate_shut() {
    let mut cluster = Simulation::new([always(Slow)]);
    cluster.operators[0].churn = Some(Churn { period: 3.0, starts_moving: false });
    let (evidence, at) = wait(cluster, within(600)).await.end();
    assert!(evidence == Evidence::Proven && at <= 60, "{evidence} at {at}");
}

/// Ready and not by turns, for 1.5 s each, and ready for good from `until`.
fn flapping(down: State, until: f64) -> Vec<(f64, State)> {
    let steps = (0..).map(|step| (f64::from(step) * 1.5, [Healthy, down][step as usize % 2]));
    steps.take_while(|(at, _)| *at < until).chain([(until, Healthy)]).collect()
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_never_settles_is_asked_at_the_budgets_rate_and_told_why() {
    let mut scripts = vec![always(Healthy); 20];
    scripts[0] = flapping(NoEndpoints, 600.0);
    let run = wait(Simulation::new(scripts), within(301)).await;
    // The budget forgives what a pass costs beyond its longest pause.
    assert!(run.rate(120.0, 270.0) <= 6.0, "{}", run.rate(120.0, 270.0));
    let summary = run.report.summary;
    assert!(
        summary.contains("last because Service op0/webhook has no ready endpoint"),
        "{summary}"
    );
}

#[tokio::test(start_paused = true)]
async fn flapping_that_no_watch_shows_keeps_the_gate_shut_without_drawing_every_sample() {
    for (down, may_watch) in [(Refused, true), (NoEndpoints, false)] {
        let mut scripts = vec![always(Healthy); 20];
        scripts[0] = flapping(down, 600.0);
        let mut cluster = Simulation::new(scripts);
        cluster.may_watch = may_watch;
        let run = wait(cluster, within(301)).await;
        let rate = run.rate(120.0, 270.0);
        assert!(!run.report.ready && rate <= 9.0, "{down:?}: {:?}, {rate} a second", run.end());
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_budget_delays_the_hold_and_does_not_thin_its_samples() {
    for (down, may_watch) in [(Refused, true), (NoEndpoints, false)] {
        for from in (90..95).map(f64::from) {
            let until = from + 1.5;
            let mut scripts = vec![always(Healthy); 8];
            scripts[0] = flapping(NoEndpoints, 90.0);
            scripts[7] = vec![(0.0, Healthy), (from, down), (until, Healthy)];
            let mut cluster = Simulation::new(scripts);
            cluster.may_watch = may_watch;
            let Run { report, at, .. } = wait(cluster, within(600)).await;
            let story = format!("{down:?} from {from}, and it ended at {at}");
            assert!(report.ready && (92.0..until + 15.0).contains(&at), "{story}");
            // Samples are a second apart.
            assert!(until.min(at) - from.max(at - 2.0) < 1.1, "{story}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_dislikes_made_up_objects_is_proven_and_one_that_fails_them_all_is_not() {
    for fails_open in [false, true] {
        let cluster = |state, quirk, has_stored_object| {
            let mut cluster = Simulation::new([always(state)]);
            let operator = cluster.operators.remove(0);
            cluster.operators.push(Operator { fails_open, quirk, has_stored_object, ..operator });
            cluster
        };
        for quirk in
            [Quirk::PatchDoesNotApply, Quirk::Status400, Quirk::Status500, Quirk::DropsConnection]
        {
            let cluster = cluster(Healthy, Some(quirk), quirk == Quirk::DropsConnection);
            assert_eq!(
                wait(cluster, within(600)).await.end(),
                (Evidence::Proven, 2),
                "{quirk:?} {fails_open}"
            );
        }
        for (has_stored_object, end) in
            [(true, (Evidence::Skipped, 600)), (false, (Evidence::Observed, 120))]
        {
            let cluster = cluster(Erroring, None, has_stored_object);
            assert_eq!(wait(cluster, within(600)).await.end(), end, "{fails_open}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_joins_or_takes_over_during_the_hold_is_probed() {
    for later in [vec![0, 1], vec![1]] {
        let mut cluster = Simulation::new([vec![(0.0, RefusedFrom(1)), (30.0, Healthy)]]);
        cluster.servers = Script(vec![(0.0, vec![0]), (1.9, later)]);
        assert_eq!(wait(cluster, within(600)).await.end(), (Evidence::Proven, 32));
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_unproven_is_outlasted_in_its_own_time() {
    for (state, may_probe, timeout, opens_at) in [
        (Healthy, false, 600, 30),
        (Healthy, false, 20, 10),
        (Rolling, true, 600, 120),
        (Rolling, true, 100, 50),
    ] {
        let cluster = || {
            let mut cluster = Simulation::new([always(state)]);
            cluster.may_probe = may_probe;
            cluster
        };
        assert_eq!(wait(cluster(), within(timeout)).await.end(), (Evidence::Observed, opens_at));
        let demanding = WaitOptions { require_proof: true, ..within(timeout) };
        assert_eq!(wait(cluster(), demanding).await.end(), (Evidence::Skipped, timeout));
    }
}

#[tokio::test(start_paused = true)]
async fn a_grace_period_that_begins_late_still_ends_in_time() {
    let script = vec![(0.0, NoEndpoints), (540.0, Rolling)];
    assert_eq!(end_of(script, within(600)).await, (Evidence::Observed, 570));
}

#[tokio::test(start_paused = true)]
async fn proof_that_comes_in_a_grace_period_gets_a_hold_of_its_own() {
    assert_eq!(
        end_of(vec![(0.0, Rolling), (10.0, Healthy)], within(600)).await,
        (Evidence::Proven, 12)
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_rollout_restarts_the_grace_period_and_a_blind_spell_does_not() {
    assert_eq!(
        end_of(vec![(0.0, Rolling), (60.0, Rolling)], within(600)).await,
        (Evidence::Observed, 180)
    );

    let mut cluster = Simulation::new([always(Rolling)]);
    cluster.may_watch = false;
    cluster.outages = Script(vec![(0.0, None), (50.0, Some(Outage::Status(503))), (60.0, None)]);
    assert_eq!(wait(cluster, within(600)).await.end(), (Evidence::Observed, 120));
}

#[tokio::test(start_paused = true)]
async fn what_waiting_cannot_cure_ends_the_wait_and_leads_the_summary() {
    let cluster = Simulation::new([always(Rolling), vec![(0.0, Rolling), (5.0, JobFailed)]]);
    let Run { report, at, .. } = wait_for(Operator::job_check, cluster, within(600)).await;
    assert!(
        at < 6.0 && report.summary.starts_with("Resource Job op1/webhook failed: "),
        "{}",
        report.summary
    );
}

#[tokio::test(start_paused = true)]
async fn what_hangs_does_not_move_the_deadline() {
    let blocked = wait(Simulation::new([always(Blocked)]), within(5)).await;
    assert_eq!((blocked.at, blocked.report.checks[0].finding), (5.0, Some(Cause::PortBlocked)));

    for (outage, cause) in
        [(Outage::Silent, Cause::NoAnswer), (Outage::Status(429), Cause::ApiUnavailable)]
    {
        let mut cluster = Simulation::new([always(Healthy)]);
        cluster.outages = Script::always(Some(outage));
        let run = wait(cluster, within(5)).await;
        assert_eq!((run.at, run.report.checks[0].finding), (5.0, Some(cause)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_that_is_never_answered_costs_its_timeout() {
    let mut cluster = Simulation::new([always(Healthy)]);
    cluster.outages = Script(vec![(0.0, None), (0.4, Some(Outage::Silent)), (0.6, None)]);
    assert_eq!(wait(cluster, within(600)).await.end(), (Evidence::Proven, 36));
}

#[tokio::test(start_paused = true)]
async fn a_check_that_heals_too_late_says_so() {
    let run = wait(Simulation::new([vec![(0.0, NoEndpoints), (29.0, Healthy)]]), within(30)).await;
    assert_eq!((run.report.ready, run.report.checks[0].finding), (false, Some(Cause::NotStable)));
}

#[tokio::test(start_paused = true)]
async fn a_reason_does_not_quote_what_has_healed() {
    let run = wait(Simulation::new([vec![(0.0, NoEndpoints), (25.0, Blocked)]]), within(30)).await;
    assert_eq!(run.report.checks[0].finding, Some(Cause::PortBlocked));
}

#[tokio::test(start_paused = true)]
async fn a_change_at_the_last_moment_does_not_hide_the_cause() {
    for timeout in (3_000..3_010).map(Duration::from_millis) {
        let neighbour = vec![(0.0, Healthy), (3.0, Unregistered)];
        let options = WaitOptions { require_proof: true, timeout, ..within(0) };
        let run = wait(Simulation::new([always(Rolling), neighbour]), options).await;
        assert_eq!(run.report.checks[0].finding, Some(Cause::RolloutUnfinished), "{timeout:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_neighbours_change_at_the_last_moment_does_not_alter_the_outcome() {
    let own = |_: &Operator| json!({"Type": "Operator", "Namespace": "op0"});
    for (script, change, outcome) in [
        (vec![(0.0, NoEndpoints), (29.0, Healthy)], Unregistered, Some(Cause::NotStable)),
        (always(Slow), HasCrd, None),
    ] {
        for timeout in (30_000..30_010).map(Duration::from_millis) {
            let cluster = Simulation::new([script.clone(), vec![(0.0, Healthy), (30.0, change)]]);
            let Run { report, .. } =
                wait_for(own, cluster, WaitOptions { timeout, ..within(0) }).await;
            assert_eq!(report.checks[0].finding, outcome, "{timeout:?}: {}", report.summary);
            assert_eq!(report.ready, outcome.is_none());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_load_while_shut_does_not_grow_with_the_checks() {
    for (state, may_watch, first_minute, later) in
        [(NoEndpoints, true, 1.0, 1.0), (NoEndpoints, false, 10.0, 5.0), (Refused, true, 10.0, 5.0)]
    {
        for (waiting, ready) in [(1, 0), (100, 0), (1, 99)] {
            let mut cluster = Simulation::new(
                [vec![always(state); waiting], vec![always(Healthy); ready]].concat(),
            );
            cluster.may_watch = may_watch;
            let run = wait(cluster, within(125)).await;
            let rates = (run.rate(10.0, 60.0), run.rate(65.0, 125.0));
            assert!(
                rates.0 <= first_minute && rates.1 <= later,
                "{state:?} {may_watch} {waiting}+{ready}: {rates:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn many_checks_that_heal_together_are_not_paced() {
    for (down, may_watch) in [(NoEndpoints, true), (NoEndpoints, false), (Refused, true)] {
        let mut cluster = Simulation::new(vec![vec![(0.0, down), (10.0, Healthy)]; 100]);
        cluster.may_watch = may_watch;
        let run = wait(cluster, without_hold(600)).await;
        assert!(run.report.ready && run.at < 11.5, "{down:?} {may_watch}: {}", run.at);
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_manifest_whose_namespace_comes_late_is_not_paced() {
    let cluster = Simulation::new([vec![(0.0, NoNamespace), (10.0, Healthy)]]);
    let run = wait_for(|operator| operator.manifest_check(1000), cluster, within(600)).await;
    assert!(run.report.ready && run.at < 13.0, "{}", run.at);
}

#[tokio::test(start_paused = true)]
async fn a_heavy_first_pass_is_not_followed_by_a_blind_spell() {
    let mut scripts = vec![always(Healthy); 30];
    scripts[0] = vec![(0.0, Refused), (0.3, Healthy)];
    let run = wait(Simulation::new(scripts), without_hold(600)).await;
    assert!(run.report.ready && run.at < 0.6, "{}", run.at);
}

#[tokio::test(start_paused = true)]
async fn a_sound_cluster_opens_although_no_pass_is_free_of_429s() {
    let mut cluster = Simulation::new([always(Healthy)]);
    cluster.faults = Faults { throttled: 0.2, ..Faults::default() };
    let run = wait_for(|it| it.manifest_check(100), cluster, within(600)).await;
    assert_eq!(run.report.evidence, Evidence::Proven, "{}", run.report.summary);
}

#[tokio::test(start_paused = true)]
async fn draining_waits_only_for_what_it_can_see() {
    let draining = WaitOptions { is_draining: true, ..within(600) };
    let absent = |api_version: &'static str| {
        move |operator: &Operator| {
            let mut check = operator.job_check();
            (check["ApiVersion"], check["Absent"]) = (json!(api_version), json!(true));
            check
        }
    };
    for (api_version, outage, expected) in [
        ("batch/v0", None, (Evidence::Proven, 0)),
        ("batch/v1", Some(Outage::Lost(Cause::ClusterNotFound)), (Evidence::Skipped, 0)),
        ("batch/v1", Some(Outage::Status(401)), (Evidence::Skipped, 30)),
        ("batch/v1", None, (Evidence::Skipped, 600)),
    ] {
        let mut cluster = Simulation::new([always(Healthy)]);
        cluster.outages = Script::always(outage);
        assert_eq!(
            wait_for(absent(api_version), cluster, draining).await.end(),
            expected,
            "{outage:?}"
        );
    }
}
