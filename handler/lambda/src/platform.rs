//! What the lifecycle needs from the world around it.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use client::aws::{Aws, InvokeFailure};
use client::kube::access::ClusterAccess;
use engine::eks_access;
use engine::spec::Properties;
use model::Finding;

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
    fn cluster(&self, properties: &Properties) -> Result<Rc<dyn ClusterAccess>, String>;

    async fn stack_status(&self, stack_id: &str) -> Result<String, Finding>;

    /// It is refused if it has no credentials by `send_by`.
    async fn invoke(
        &self,
        function: &str,
        payload: &str,
        send_by: Instant,
    ) -> Result<(), InvokeFailure>;

    /// Gives the HTTP status.
    async fn put(&self, url: &str, body: &str) -> Result<u16, String>;
}

impl Platform for Aws {
    fn cluster(&self, properties: &Properties) -> Result<Rc<dyn ClusterAccess>, String> {
        Ok(Rc::new(eks_access(self, properties)?))
    }

    async fn stack_status(&self, stack_id: &str) -> Result<String, Finding> {
        self.describe_stack(stack_id).await
    }

    async fn invoke(
        &self,
        function: &str,
        payload: &str,
        send_by: Instant,
    ) -> Result<(), InvokeFailure> {
        self.invoke_asynchronously(function, payload, send_by).await
    }

    async fn put(&self, url: &str, body: &str) -> Result<u16, String> {
        self.put_presigned(url, body).await
    }
}
