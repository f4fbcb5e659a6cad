//! How an invocation fails, as Lambda sees it.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use model::redact;

#[derive(Debug)]
pub struct FunctionError {
    pub kind: &'static str,
    pub message: String,
}

pub async fn without_panic<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        format!(
            "eks-gate panicked, which is a bug: {}.",
            redact::for_display(message.unwrap_or("no message"))
        )
    })
}
