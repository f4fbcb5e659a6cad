//! What the lifecycle needs from the world around it.

use std::time::Duration;

use tokio::time::Instant;

use crate::aws::Aws;
use crate::link::Link;
use crate::model::Finding;
use crate::session::{self, Session};
use crate::spec::Plan;
use crate::wait::Lookout;

pub struct Invocation {
    pub began: Instant,
    /// The time of day at `began`, which is the only clock that two invocations share.
    pub unix_time: Duration,
    pub available: Duration,
    pub function_arn: String,
    pub logs: String,
    pub is_sam_local: bool,
}

pub trait Platform {
    fn lookout(&self, plan: Plan, is_resumed: bool) -> Result<impl Lookout, String>;

    async fn stack_status(&self, stack_id: &str) -> Result<String, Finding>;

    async fn invoke(&self, function: &str, payload: &str) -> Result<(), Finding>;

    /// Gives the HTTP status.
    async fn put(&self, url: &str, body: &str) -> Result<u16, String>;
}

impl Platform for Aws {
    fn lookout(&self, plan: Plan, is_resumed: bool) -> Result<impl Lookout, String> {
        let link = Link::Eks(session::eks_link(self, &plan.properties)?);
        Ok(Session::new(link, plan.checks, is_resumed))
    }

    async fn stack_status(&self, stack_id: &str) -> Result<String, Finding> {
        self.describe_stack(stack_id).await
    }

    async fn invoke(&self, function: &str, payload: &str) -> Result<(), Finding> {
        self.invoke_asynchronously(function, payload).await
    }

    async fn put(&self, url: &str, body: &str) -> Result<u16, String> {
        self.put_presigned(url, body).await
    }
}
