//! Lambda, CloudFormation and the reply URL, as strict about time and size as the real ones.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use crate::handle;
use crate::limits::margin;
use crate::platform::{Invocation, Platform};
use client::aws::InvokeFailure;
use client::kube::access::ClusterAccess;
use engine::spec::Properties;
use model::{Cause, Finding};
use simulation::{Operator, Simulation};

const URL: &str = "https://replies.invalid/a%3Ab%7Cc?Signature=s";
const LAMBDA_CHAIN_LIMIT: u64 = 16;
/// Lambda runs an event again after a function error, twice.
const REDELIVERY_SECONDS: [u64; 2] = [60, 120];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Throttle,
    ServerError,
    Reset,
    Hang,
    Denied,
    /// Lambda takes the event, and is slow to say so.
    LateAnswer,
    /// Lambda takes the event, and the connection is reset.
    LostAnswer,
}

#[derive(Debug)]
pub struct Reply {
    /// When it was first attempted, and when it arrived.
    pub decided_at: f64,
    pub at: f64,
    pub body: Value,
}

pub struct World {
    pub cluster: Arc<Simulation>,
    pub function_timeout: u64,
    pub queue_delay: Duration,
    pub stack_status: &'static str,
    /// Each list holds the faults that the next calls meet, in order.
    pub stack_faults: RefCell<Vec<Fault>>,
    pub invoke_faults: RefCell<Vec<Fault>>,
    pub reply_faults: RefCell<Vec<Fault>>,
    pub invocations: Cell<u32>,
    pub function_errors: Cell<u32>,
    /// When the last invocation began.
    pub resumed_at: Cell<f64>,
    has_hung: Cell<bool>,
    queued: RefCell<Vec<String>>,
    has_queued: Notify,
    decided_at: Cell<Option<f64>>,
    replies: RefCell<Vec<Reply>>,
}

impl World {
    pub fn new(cluster: Simulation) -> Self {
        let (stack_faults, invoke_faults, reply_faults, invocations, function_errors) =
            Default::default();
        let (resumed_at, has_hung, queued, has_queued, decided_at, replies) = Default::default();
        Self {
            cluster: Arc::new(cluster),
            function_timeout: 900,
            queue_delay: Duration::from_millis(200),
            stack_status: "UPDATE_IN_PROGRESS",
            stack_faults,
            invoke_faults,
            reply_faults,
            invocations,
            function_errors,
            resumed_at,
            has_hung,
            queued,
            has_queued,
            decided_at,
            replies,
        }
    }

    pub fn checks(&self) -> Value {
        self.cluster.operators.iter().map(Operator::webhook_check).collect()
    }

    pub fn event(&self, request_type: &str, mut properties: Value) -> String {
        properties["ClusterName"] = "prod".into();
        if properties["Checks"].is_null() {
            properties["Checks"] = self.checks();
        }
        let mut event = json!({
            "RequestType": request_type, "ResponseURL": URL, "StackId": "stack", "RequestId": "request",
            "LogicalResourceId": "Gate", "ResourceProperties": properties,
        });
        if request_type != "Create" {
            event["PhysicalResourceId"] = "from-an-earlier-release".into();
        }
        event.to_string()
    }

    pub async fn only_reply(&self, event: &str) -> (f64, Value) {
        let [reply] = <[_; 1]>::try_from(self.replies(event).await).expect("exactly one reply");
        assert_eq!(self.function_errors.get(), 0);
        (reply.at, reply.body)
    }

    /// Runs the event and every invocation that follows from it. Fails if a reply is not valid.
    pub async fn replies(&self, event: &str) -> Vec<Reply> {
        let mut running = FuturesUnordered::new();
        running.push(self.run(event.to_owned(), Duration::ZERO));
        while !running.is_empty() {
            tokio::select! {
                biased;
                () = self.has_queued.notified() => {}
                _ = running.next() => {}
            }
            running.extend(self.queued.take().into_iter().map(|it| self.run(it, self.queue_delay)));
        }

        let id =
            if event.contains("\"Create\"") { "eks-gate-Gate" } else { "from-an-earlier-release" };
        for Reply { body, .. } in self.replies.borrow().iter() {
            let echoed = ["StackId", "RequestId", "LogicalResourceId", "PhysicalResourceId"];
            assert_eq!(
                echoed.map(|key| body[key].as_str()),
                ["stack", "request", "Gate", id].map(Some)
            );
            if body["Status"] == "SUCCESS" {
                let keys: Vec<_> = body["Data"].as_object().unwrap().keys().collect();
                assert_eq!(keys, ["Evidence", "Summary", "WaitedSeconds"]);
            } else {
                assert_eq!(body["Status"], "FAILED");
                assert!(body["Reason"].as_str().unwrap().ends_with("Logs: stream"));
            }
        }
        self.replies.take()
    }

    async fn run(&self, payload: String, delay: Duration) {
        for delay in [delay].into_iter().chain(REDELIVERY_SECONDS.map(Duration::from_secs)) {
            sleep(delay).await;
            self.invocations.set(self.invocations.get() + 1);
            self.resumed_at.set(self.cluster.now());
            let invocation = Invocation {
                began: Instant::now(),
                unix_time: Duration::from_secs(1_800_000_000) + self.cluster.origin.elapsed(),
                available: Duration::from_secs(self.function_timeout),
                function_arn: "function".into(),
                logs: "stream".into(),
                is_sam_local: false,
            };
            let outcome = timeout(invocation.available, handle(self, &payload, &invocation)).await;
            match outcome.expect("Lambda ended the invocation") {
                Ok(_) => return,
                // A hand-over that hangs leaves time for two attempts. Then the event is run again.
                Err(error) if error.kind == "ReplyNotDelivered" && self.has_hung.take() => {
                    self.decided_at.take();
                }
                Err(error) => assert_eq!(error.kind, "HandoverNotConfirmed", "{}", error.message),
            }
            self.function_errors.set(self.function_errors.get() + 1);
        }
    }

    fn enqueue(&self, payload: &str) {
        let event: Value = serde_json::from_str(payload).unwrap();
        let invocations = event["EksGateHandover"]["Hops"].as_u64().unwrap() + 1;
        assert!(invocations < LAMBDA_CHAIN_LIMIT, "Lambda cut the chain");
        self.queued.borrow_mut().push(payload.to_owned());
        self.has_queued.notify_one();
    }
}

/// The fault that this call meets. A denial lasts.
async fn meet(faults: &RefCell<Vec<Fault>>) -> Option<Fault> {
    let fault = faults.borrow().first().copied();
    if fault.is_some_and(|fault| fault != Fault::Denied) {
        faults.borrow_mut().remove(0);
    }
    sleep(Duration::from_millis(if fault == Some(Fault::Hang) { 5_000 } else { 20 })).await;
    fault
}

fn finding(fault: Fault) -> Finding {
    let cause = if fault == Fault::Denied { Cause::AwsDenied } else { Cause::AwsUnavailable };
    Finding::new(cause, format!("{fault:?}"))
}

impl Platform for World {
    fn cluster(&self, _: &Properties) -> Result<Rc<dyn ClusterAccess>, String> {
        Ok(self.cluster.access())
    }

    async fn stack_status(&self, _: &str) -> Result<String, Finding> {
        meet(&self.stack_faults)
            .await
            .map_or(Ok(self.stack_status.to_owned()), |it| Err(finding(it)))
    }

    async fn invoke(&self, _: &str, payload: &str, _: Instant) -> Result<(), InvokeFailure> {
        self.has_hung.set(self.invoke_faults.borrow().first() == Some(&Fault::Hang));
        let fault = meet(&self.invoke_faults).await;
        if matches!(fault, None | Some(Fault::LateAnswer | Fault::LostAnswer)) {
            self.enqueue(payload);
        }
        match fault {
            None => {}
            Some(Fault::LateAnswer) => {
                sleep(margin(Duration::from_secs(self.function_timeout)) / 2).await
            }
            Some(Fault::Hang) => std::future::pending().await,
            Some(fault) => {
                let is_refusal = !matches!(fault, Fault::Reset | Fault::LostAnswer);
                return Err(InvokeFailure { finding: finding(fault), is_refusal });
            }
        }
        Ok(())
    }

    async fn put(&self, url: &str, body: &str) -> Result<u16, String> {
        assert!(url == URL && body.len() <= 4_096);
        let decided_at = self.decided_at.take().unwrap_or(self.cluster.now());
        // Whatever befalls this attempt, another follows.
        self.decided_at.set((!self.reply_faults.borrow().is_empty()).then_some(decided_at));
        match meet(&self.reply_faults).await {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Throttle) => Ok(503),
            Some(Fault::ServerError) => Ok(500),
            Some(_) => Err("connection reset".into()),
            None => {
                let (at, body) = (self.cluster.now(), serde_json::from_str(body).unwrap());
                self.replies.borrow_mut().push(Reply { decided_at, at, body });
                Ok(200)
            }
        }
    }
}
