//! The runtime that the sandbox's servers live on. Each test has its own, which ends with the test.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .thread_name("sandbox")
        .enable_all()
        .build()
        .expect("the system can start threads")
});

pub fn runtime() -> &'static Runtime {
    &RUNTIME
}

/// Background work that stops when this is dropped.
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
