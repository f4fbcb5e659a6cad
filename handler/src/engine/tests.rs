use super::scripted::State::{Broken, Doubted, Hangs, Proven};
use super::scripted::{Script, Scripted, State};
use super::*;
use crate::model::{Evidence, Patience};

const DOWN: State = Broken(Cause::NoEndpoints);
const ROLLING: State = Doubted(Cause::RolloutUnfinished, Patience::Grace);

fn terms(timeout: u64) -> Terms {
    Terms {
        timeout: Duration::from_secs(timeout),
        stable_for: None,
        require_proof: false,
        is_draining: false,
    }
}

/// The report, and the second at which the wait ended.
async fn wait(lookout: &Scripted, terms: Terms) -> (Report, f64) {
    let mut wait = Wait::new(lookout.clone(), terms, Clock::start(), Vec::new());
    wait.run(|_, _, _| {}).await;
    (wait.report(), lookout.now())
}

async fn ends(scripts: Vec<Script>, terms: Terms) -> (Evidence, u64) {
    let (report, at) = wait(&Scripted::new(scripts), terms).await;
    (report.evidence, at as u64)
}

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_costs_the_hold_and_no_more() {
    let (report, at) = wait(&Scripted::new(vec![vec![(0.0, Proven)]; 3]), terms(600)).await;
    assert!(report.ready && (2.0..2.1).contains(&at), "{at}");

    let lookout = Scripted::new(vec![vec![(0.0, Proven)]; 3]);
    let (report, _) =
        wait(&lookout, Terms { stable_for: Some(Duration::ZERO), ..terms(600) }).await;
    assert!(report.ready);
    assert_eq!(lookout.looks.borrow().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn any_failure_starts_the_hold_again() {
    let flapping = vec![(0.0, Proven), (1.5, DOWN), (1.8, Proven), (3.5, DOWN), (5.0, Proven)];
    assert_eq!(ends(vec![flapping], terms(600)).await, (Evidence::Proven, 7));
}

#[tokio::test(start_paused = true)]
async fn checks_that_are_never_ready_together_do_not_open_the_gate() {
    let scripts = vec![vec![(0.0, Proven), (20.0, DOWN)], vec![(0.0, DOWN), (20.0, Proven)]];
    let (report, _) =
        wait(&Scripted::new(scripts), Terms { stable_for: Some(Duration::ZERO), ..terms(60) })
            .await;
    assert!(
        report.summary.starts_with("Check 0 not ready after 1m: it is broken."),
        "{}",
        report.summary
    );
}

#[tokio::test(start_paused = true)]
async fn each_doubt_is_outlasted_in_its_own_time() {
    for (patience, timeout, opens_at) in [
        (Patience::None, 600, 2),
        (Patience::Access, 600, 30),
        (Patience::Access, 20, 10),
        (Patience::Grace, 600, 120),
        (Patience::Grace, 100, 50),
    ] {
        let script = vec![(0.0, Doubted(Cause::NoProbe, patience))];
        assert_eq!(
            ends(vec![script.clone()], terms(timeout)).await,
            (Evidence::Observed, opens_at)
        );
        let demanding = Terms { require_proof: true, ..terms(timeout) };
        assert_eq!(ends(vec![script], demanding).await, (Evidence::Skipped, timeout));
    }
}

#[tokio::test(start_paused = true)]
async fn a_doubt_that_comes_late_is_still_outlasted_in_time() {
    assert_eq!(
        ends(vec![vec![(0.0, DOWN), (540.0, ROLLING)]], terms(600)).await,
        (Evidence::Observed, 570)
    );
}

#[tokio::test(start_paused = true)]
async fn proof_that_follows_a_doubt_gets_a_hold_of_its_own() {
    assert_eq!(
        ends(vec![vec![(0.0, ROLLING), (10.0, Proven)]], terms(600)).await,
        (Evidence::Proven, 12)
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_restarts_the_grace_period_and_a_blind_spell_does_not() {
    let interrupted = |state| vec![vec![(0.0, ROLLING), (50.0, state), (60.0, ROLLING)]];
    assert_eq!(ends(interrupted(DOWN), terms(600)).await, (Evidence::Observed, 180));
    assert_eq!(
        ends(interrupted(Broken(Cause::ApiUnavailable)), terms(600)).await,
        (Evidence::Observed, 120)
    );
}

#[tokio::test(start_paused = true)]
async fn what_waiting_cannot_cure_ends_the_wait_and_leads_the_summary() {
    let scripts = vec![vec![(0.0, DOWN)], vec![(0.0, DOWN), (5.0, Broken(Cause::JobFailed))]];
    let (report, at) = wait(&Scripted::new(scripts), terms(600)).await;
    assert!(at < 6.0 && report.summary.starts_with("Check 1 failed: "), "{at} {}", report.summary);
}

#[tokio::test(start_paused = true)]
async fn a_look_that_hangs_does_not_move_the_deadline() {
    let (report, at) = wait(&Scripted::new(vec![vec![(0.0, Hangs)]]), terms(10)).await;
    assert_eq!((at, report.checks[0].finding), (10.0, Some(Cause::NoAnswer)));
}

#[tokio::test(start_paused = true)]
async fn a_check_that_heals_too_late_says_so() {
    let (report, _) =
        wait(&Scripted::new(vec![vec![(0.0, DOWN), (29.0, Proven)]]), terms(30)).await;
    assert_eq!((report.ready, report.checks[0].finding), (false, Some(Cause::NotStable)));
}

#[tokio::test(start_paused = true)]
async fn the_load_while_waiting_does_not_grow_with_the_checks() {
    for (waiting, ready) in [(1, 0), (100, 0), (1, 99)] {
        let scripts = [vec![vec![(0.0, DOWN)]; waiting], vec![vec![(0.0, Proven)]; ready]].concat();
        let mut lookout = Scripted::new(scripts);
        lookout.requests_per_look = 8;
        wait(&lookout, terms(70)).await;
        let in_last_minute = lookout.looks.borrow().iter().filter(|(at, _)| *at >= 10.0).count();
        assert!(
            (10..=20).contains(&(in_last_minute * 8 / 60)),
            "{waiting}+{ready}: {in_last_minute} looks"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn many_checks_that_heal_together_are_not_paced() {
    let mut lookout = Scripted::new(vec![vec![(0.0, DOWN), (10.0, Proven)]; 100]);
    lookout.requests_per_look = 40;
    let (report, at) = wait(&lookout, terms(600)).await;
    assert!(report.ready && at < 17.0, "{at}");
}

#[tokio::test(start_paused = true)]
async fn a_heavy_first_round_is_not_followed_by_a_blind_spell() {
    let mut lookout = Scripted::new(vec![vec![(0.0, DOWN), (0.05, Proven)]]);
    lookout.requests_per_look = 90;
    let (report, at) =
        wait(&lookout, Terms { stable_for: Some(Duration::ZERO), ..terms(600) }).await;
    assert!(report.ready && at < 0.2, "{at}");
}

#[tokio::test(start_paused = true)]
async fn draining_waits_only_for_what_it_can_see() {
    let draining = Terms { is_draining: true, ..terms(600) };
    for (cause, expected) in [
        (Cause::KindNotServed, (Evidence::Proven, 0)),
        (Cause::ClusterNotFound, (Evidence::Skipped, 0)),
        (Cause::Unauthorized, (Evidence::Skipped, 30)),
        (Cause::StillPresent, (Evidence::Skipped, 600)),
    ] {
        assert_eq!(ends(vec![vec![(0.0, Broken(cause))]], draining).await, expected, "{cause}");
    }
}
