//! Lambda, CloudFormation and the reply URL, as strict about time and size as the real ones.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::lambda::handle;
use crate::lambda::platform::{Invocation, Platform};
use crate::model::{Cause, Finding};
use crate::spec::Plan;
use crate::wait::Lookout;
use crate::wait::scripted::{Script, Scripted};

const URL: &str = "https://replies.invalid/a%3Ab%7Cc?Signature=s";
const LAMBDA_CHAIN_LIMIT: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Throttle,
    ServerError,
    Reset,
    Hang,
    Denied,
}

pub struct World {
    pub cluster: Scripted,
    pub function_timeout: u64,
    pub queue_delay: Duration,
    pub stack_status: &'static str,
    /// Each list holds the faults that the next calls meet, in order.
    pub stack_faults: RefCell<Vec<Fault>>,
    pub invoke_faults: RefCell<Vec<Fault>>,
    pub reply_faults: RefCell<Vec<Fault>>,
    pub invocations: Cell<u32>,
    /// When the last reply was first attempted.
    pub decided_at: Cell<Option<f64>>,
    queued: RefCell<Vec<String>>,
    replies: RefCell<Vec<(f64, String)>>,
}

pub fn check() -> Value {
    json!({"Type": "Crd", "Name": "widgets.example.com"})
}

impl World {
    pub fn new(scripts: Vec<Script>) -> Self {
        Self {
            cluster: Scripted::new(scripts),
            function_timeout: 900,
            queue_delay: Duration::from_millis(200),
            stack_status: "UPDATE_IN_PROGRESS",
            stack_faults: RefCell::default(),
            invoke_faults: RefCell::default(),
            reply_faults: RefCell::default(),
            invocations: Cell::default(),
            decided_at: Cell::default(),
            queued: RefCell::default(),
            replies: RefCell::default(),
        }
    }

    pub fn event(&self, request_type: &str, mut properties: Value) -> String {
        properties["ClusterName"] = "prod".into();
        properties["Checks"] = json!(vec![check(); self.cluster.scripts.len()]);
        let mut event = json!({
            "RequestType": request_type, "ResponseURL": URL, "StackId": "stack", "RequestId": "request",
            "LogicalResourceId": "Gate", "ResourceProperties": properties,
        });
        if request_type != "Create" {
            event["PhysicalResourceId"] = "from-an-earlier-release".into();
        }
        event.to_string()
    }

    /// Runs the event and every invocation that follows from it. Fails unless that gives one valid reply.
    pub async fn only_reply(&self, event: &str) -> (f64, Value) {
        self.queued.borrow_mut().push(event.to_owned());
        while let Some(payload) = self.next_queued() {
            self.invocations.set(self.invocations.get() + 1);
            assert!(self.invocations.get() < LAMBDA_CHAIN_LIMIT, "Lambda cut the chain");
            let invocation = Invocation {
                began: Instant::now(),
                unix_time: Duration::from_secs(1_800_000_000) + self.cluster.origin.elapsed(),
                available: Duration::from_secs(self.function_timeout),
                function_arn: "function".into(),
                logs: "stream".into(),
                is_sam_local: false,
            };
            let outcome = timeout(invocation.available, handle(self, &payload, &invocation)).await;
            outcome
                .expect("Lambda ended the invocation")
                .expect("a function error would be retried");
            sleep(self.queue_delay).await;
        }

        let [(at, body)] = <[_; 1]>::try_from(self.replies.take()).expect("exactly one reply");
        let reply: Value = serde_json::from_str(&body).unwrap();
        let id =
            if event.contains("\"Create\"") { "eks-gate-Gate" } else { "from-an-earlier-release" };
        let echoed = ["StackId", "RequestId", "LogicalResourceId", "PhysicalResourceId"]
            .map(|key| reply[key].as_str());
        assert_eq!(echoed, ["stack", "request", "Gate", id].map(Some));
        assert!(body.len() <= 4_096);
        match reply["Status"].as_str() {
            Some("SUCCESS") => {
                let keys: Vec<_> = reply["Data"].as_object().unwrap().keys().collect();
                assert_eq!(keys, ["Evidence", "Summary", "WaitedSeconds"]);
            }
            status => assert!(
                status == Some("FAILED")
                    && reply["Reason"].as_str().unwrap().ends_with("Logs: stream")
            ),
        }
        (at, reply)
    }

    fn next_queued(&self) -> Option<String> {
        self.queued.borrow_mut().pop()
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

async fn call_aws(faults: &RefCell<Vec<Fault>>) -> Result<(), Finding> {
    match meet(faults).await {
        None => Ok(()),
        Some(Fault::Denied) => Err(Finding::new(Cause::AwsDenied, "403")),
        Some(fault) => Err(Finding::new(Cause::AwsUnavailable, format!("{fault:?}"))),
    }
}

impl Platform for World {
    fn lookout(&self, _: Plan, _: bool) -> Result<impl Lookout, String> {
        Ok(self.cluster.clone())
    }

    async fn stack_status(&self, _: &str) -> Result<String, Finding> {
        call_aws(&self.stack_faults).await.map(|()| self.stack_status.to_owned())
    }

    async fn invoke(&self, _: &str, payload: &str) -> Result<(), Finding> {
        call_aws(&self.invoke_faults)
            .await
            .map(|()| self.queued.borrow_mut().push(payload.to_owned()))
    }

    async fn put(&self, url: &str, body: &str) -> Result<u16, String> {
        assert_eq!(url, URL);
        self.decided_at.set(self.decided_at.get().or(Some(self.cluster.now())));
        match meet(&self.reply_faults).await {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Reset) => Err("connection reset".into()),
            Some(Fault::Throttle) => Ok(503),
            Some(Fault::ServerError) => Ok(500),
            Some(Fault::Denied) => Ok(403),
            None => {
                self.replies.borrow_mut().push((self.cluster.now(), body.to_owned()));
                Ok(200)
            }
        }
    }
}
