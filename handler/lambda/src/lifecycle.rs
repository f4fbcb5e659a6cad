//! What a CloudFormation request is owed, and when.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::deliver::{self, deliver};
use crate::error::{FunctionError, without_panic};
use crate::event::{Event, Handover};
use crate::handover::{NotHandedOver, hand_over};
use crate::limits::{OWN_TIMEOUT, cause, less_margin, margin};
use crate::logging::run_logged;
use crate::platform::{Invocation, Platform};
use crate::reply::{self, Answer};
use engine::spec::{self, Plan, Source, best_effort};
use engine::{Clock, Report, Wait, WaitOptions};
use model::{Evidence, Outputs};

const DEFAULT_SERVICE_TIMEOUT: Duration = Duration::from_secs(3_600);
const ROLLBACK_WAIT: Duration = Duration::from_secs(120);
const ASK_STACK_AGAIN: Duration = Duration::from_secs(15);
/// What an event that arrives at the deadline, or after it, has for one look.
const OVERTIME: Duration = Duration::from_secs(10);
/// Kept at the very end of an invocation, to return in.
const LAST_MOMENT: Duration = Duration::from_millis(200);
const SAM_DELIVERY: Duration = Duration::from_secs(3);

/// One CloudFormation request, as far as this invocation takes it.
pub struct Request<'a, P> {
    platform: &'a P,
    event: Event<'a>,
    invocation: &'a Invocation,
    kind: String,
    started_at: Duration,
    hops: u32,
    clock: Clock,
    /// The time kept free before the nearer of Lambda's deadline and CloudFormation's.
    margin: Cell<Duration>,
    is_rolling_back: Cell<Option<bool>>,
    is_best_effort: Cell<bool>,
    /// Every success carries them all, or a `GetAtt` would fail. One that was not seen is empty.
    outputs: RefCell<Outputs>,
}

enum Ending {
    Open(Report),
    NothingToWaitFor,
    HandedOver,
    /// With why it is not known.
    PerhapsHandedOver(String),
}

impl<'a, P: Platform> Request<'a, P> {
    pub fn new(platform: &'a P, event: Event<'a>, invocation: &'a Invocation) -> Self {
        // Lambda may have queued the event, or run it before. One that is older than any
        // ServiceTimeout is a sample that somebody saved.
        let now = invocation.unix_time;
        let sent_at = event
            .sent_at()
            .filter(|at| now.checked_sub(*at).is_some_and(|age| age < DEFAULT_SERVICE_TIMEOUT));
        let (started_at, hops) =
            event.handover().map_or((sent_at.unwrap_or(now), 0), |h| (h.started_at, h.hops));
        let earlier = invocation.unix_time.saturating_sub(started_at) + invocation.began.elapsed();
        Self {
            platform,
            kind: event.text("RequestType"),
            is_best_effort: Cell::new(event.asks_for_best_effort()),
            event,
            invocation,
            started_at,
            hops,
            clock: Clock::resume(earlier),
            margin: Cell::new(margin(invocation.available)),
            is_rolling_back: Cell::default(),
            outputs: RefCell::default(),
        }
    }

    pub async fn answer(&self) -> Result<Value, FunctionError> {
        let Invocation { is_sam_local, .. } = *self.invocation;
        let undelivered = |why: &str| FunctionError {
            kind: "ReplyNotDelivered",
            message: format!("ResponseURL: {why}"),
        };
        let (resource, request) =
            (self.event.text("LogicalResourceId"), self.event.text("RequestId"));
        tracing::info!(
            request_type = self.kind,
            resource,
            request,
            hops = self.hops,
            "request received"
        );
        let url = self.event.text("ResponseURL");
        if !deliver::is_usable(&url) && !is_sam_local {
            return Err(undelivered("it must be https, or http on loopback"));
        }

        let answer = match without_panic(self.decide()).await.flatten() {
            Ok(Ending::HandedOver) => return Ok(json!({"HandedOver": true})),
            Ok(Ending::NothingToWaitFor) => self.skipped("Nothing to wait for.".to_owned()),
            Ok(Ending::Open(report)) => self.open(report).await,
            Ok(Ending::PerhapsHandedOver(cause)) => match self.shut(cause).await {
                // Another invocation may yet succeed. If there is none, Lambda runs this one again.
                Answer::Failed { cause: message, .. } => {
                    tracing::error!(detail = message, "hand-over not confirmed");
                    return Err(FunctionError { kind: "HandoverNotConfirmed", message });
                }
                success => success,
            },
            Err(cause) => self.shut(cause).await,
        };
        let reply = reply::build(&self.event, &answer);
        let detail = reply.get("Reason").unwrap_or(&reply["Data"]["Summary"]).as_str();
        tracing::info!(status = reply["Status"].as_str(), detail, "replying");

        let last_moment =
            self.invocation.began + self.invocation.available.saturating_sub(LAST_MOMENT);
        let give_up_at =
            if is_sam_local { last_moment.min(Instant::now() + SAM_DELIVERY) } else { last_moment };
        if deliver::is_usable(&url)
            && let Err(why) =
                deliver(self.platform, &url, &reply.to_string(), self.margin.get(), give_up_at)
                    .await
        {
            tracing::error!(detail = why, "reply not delivered");
            // An error makes Lambda deliver the event again, which is one more chance to reply.
            if !is_sam_local {
                return Err(undelivered(&why));
            }
        }
        Ok(reply)
    }

    /// The error is why the gate did not open.
    async fn decide(&self) -> Result<Ending, String> {
        let properties = self.event.properties();
        let plan = match self.kind.as_str() {
            "Create" | "Update" => {
                properties.and_then(|properties| spec::read(properties, Source::CloudFormation))
            }
            "Delete" => match properties.ok().and_then(spec::read_for_delete) {
                Some(plan) => plan,
                None => return Ok(Ending::NothingToWaitFor),
            },
            other => return Err(format!("Unknown RequestType {}.", model::input::quote(other))),
        };
        if plan.as_ref().is_err_and(best_effort::is_refused) {
            self.is_best_effort.set(false);
        }
        self.wait(plan.map_err(|problems| format!("{problems}."))?).await
    }

    async fn wait(&self, plan: Plan) -> Result<Ending, String> {
        let Invocation { began, available, is_sam_local, .. } = *self.invocation;
        let given =
            [self.event.service_timeout(), plan.properties.service_timeout.map(|span| span.0)];
        let service_timeout = given.into_iter().flatten().min().unwrap_or(DEFAULT_SERVICE_TIMEOUT);
        self.margin.set(self.margin.get().min(margin(service_timeout)));
        let (limit, allowed) = match is_sam_local && available < service_timeout {
            true => (OWN_TIMEOUT, less_margin(available)),
            false => ("ServiceTimeout", less_margin(service_timeout)),
        };
        let is_cut_short = allowed < plan.properties.timeout();
        let last_look =
            (service_timeout - self.margin.get() / 2).saturating_sub(self.clock.elapsed());
        let overtime =
            OVERTIME.min(last_look).min(less_margin(available).saturating_sub(began.elapsed()));
        let options = WaitOptions {
            is_draining: self.kind == "Delete",
            overtime: if self.hops > 0 {
                overtime
            } else {
                overtime.min(plan.properties.timeout()).min(allowed)
            },
            ..WaitOptions::new(&plan.properties, allowed)
        };

        let names = plan.checks.iter().flat_map(|check| check.outputs());
        self.outputs.replace(names.map(|name| (name.to_owned(), String::new())).collect());
        let earlier = self.event.handover().map(|handover| handover.clocks).unwrap_or_default();
        let access = self.platform.cluster(&plan.properties)?;
        let mut wait = Wait::new(access, plan.checks, options, self.clock, earlier);
        let must_hand_over = tokio::select! {
            biased;
            () = run_logged(&mut wait) => false,
            () = self.rollback_has_waited_enough() => false,
            () = sleep_until(began + less_margin(available)), if !is_sam_local => true,
        };
        let report = wait.report();
        self.outputs.borrow_mut().extend(report.outputs.clone());
        if report.ready {
            Ok(Ending::Open(report))
        } else if must_hand_over && self.clock.elapsed() < options.timeout {
            let handover = Handover {
                started_at: self.started_at,
                hops: self.hops + 1,
                clocks: wait.clocks(),
            };
            drop(wait);
            self.hand_over(&handover, &report).await
        } else {
            Err(cause(&report, (is_cut_short && self.clock.elapsed() >= allowed).then_some(limit)))
        }
    }

    async fn hand_over(&self, handover: &Handover, report: &Report) -> Result<Ending, String> {
        let function = &self.invocation.function_arn;
        let ran_out = format!("{} The function's time ran out before Timeout, and", report.summary);
        match hand_over(self.platform, function, &self.event, handover, self.margin.get()).await {
            Ok(()) => {
                tracing::info!(hops = handover.hops, "handed over");
                Ok(Ending::HandedOver)
            }
            Err(NotHandedOver::Refused(why)) => {
                Err(format!("{ran_out} it could not invoke itself: {why}."))
            }
            Err(NotHandedOver::Unconfirmed(why)) => Ok(Ending::PerhapsHandedOver(format!(
                "{ran_out} it may not have invoked itself: {why}."
            ))),
        }
    }

    /// Never ends unless the stack is rolling back. It runs beside the wait, so a function with no
    /// route to CloudFormation loses no time.
    async fn rollback_has_waited_enough(&self) {
        while self.kind == "Update" && self.ask_stack().await.is_none() {
            sleep(ASK_STACK_AGAIN).await;
        }
        match self.is_rolling_back.get() {
            Some(true) => sleep_until(self.clock.at(ROLLBACK_WAIT)).await,
            _ => std::future::pending().await,
        }
    }

    async fn ask_stack(&self) -> Option<bool> {
        match self.platform.stack_status(&self.event.text("StackId")).await {
            Ok(status) => self
                .is_rolling_back
                .set(Some(status.contains("ROLLBACK") && status.ends_with("IN_PROGRESS"))),
            Err(finding) => {
                tracing::debug!(detail = %finding, "cannot tell whether the stack is rolling back")
            }
        }
        self.is_rolling_back.get()
    }

    async fn open(
        &self,
        Report { evidence, waited_seconds, summary, outputs, .. }: Report,
    ) -> Answer {
        let answer = Answer::Success { evidence, waited_seconds, summary, outputs };
        let Some(largest) = reply::excess(&self.event, &answer) else { return answer };
        let (bytes, limit) =
            (self.outputs.borrow().get(&largest).map_or(0, String::len), reply::MAX_BYTES);
        self.shut(format!(
            "The outputs do not fit in CloudFormation's {limit} bytes. The largest is {largest}, \
             at {bytes} bytes: give it a narrower path."
        ))
        .await
    }

    /// Why the request must not fail. Failing a Delete or a rollback would wedge the stack.
    fn excuse(&self) -> Option<&'static str> {
        match self.kind.as_str() {
            "Delete" => Some("A Delete never fails."),
            "Update" if self.is_rolling_back.get() == Some(true) => {
                Some("The stack is rolling back.")
            }
            "Create" | "Update" if self.is_best_effort.get() => Some("BestEffort is set."),
            _ => None,
        }
    }

    /// The answer for a gate that did not open.
    async fn shut(&self, cause: String) -> Answer {
        if self.kind == "Update" && self.excuse().is_none() {
            // With no answer in time, what was known before stands.
            let _ = timeout(self.margin.get() / 6, self.ask_stack()).await;
        }
        if let Some(excuse) = self.excuse() {
            return self.skipped(format!("{excuse} {cause}"));
        }
        let way_out = match (self.kind.as_str(), self.is_rolling_back.get()) {
            ("Update", None) => format!(
                "If this was a rollback, run `aws cloudformation continue-update-rollback --resources-to-skip {}`, \
                 and allow the function cloudformation:DescribeStacks. ",
                self.event.text("LogicalResourceId")
            ),
            _ => String::new(),
        };
        Answer::Failed { cause, footer: format!("{way_out}Logs: {}", self.invocation.logs) }
    }

    /// It must not fail, so an output that does not fit is left empty.
    fn skipped(&self, summary: String) -> Answer {
        loop {
            let answer = Answer::Success {
                evidence: Evidence::Skipped,
                waited_seconds: self.clock.elapsed().as_secs(),
                summary: summary.clone(),
                outputs: self.outputs.borrow().clone(),
            };
            let Some(largest) = reply::excess(&self.event, &answer) else { return answer };
            self.outputs.borrow_mut().insert(largest, String::new());
        }
    }
}
