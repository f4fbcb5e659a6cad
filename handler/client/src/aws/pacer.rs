//! Keeps calls to EKS within a quota that the whole account shares, and waits out its 429s.

use std::cell::RefCell;
use std::time::Duration;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use tokio::sync::Mutex;
use tokio::time::sleep_until;

use crate::timing::Rate;

const BETWEEN_CALLS: Duration = Duration::from_millis(140);
const BURST: Duration = Duration::from_millis(300);
const AFTER_THROTTLING: Duration = Duration::from_millis(600);
const ATTEMPTS: usize = 5;

pub struct Pacer {
    rate: RefCell<Rate>,
    queue: Mutex<()>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self { rate: RefCell::new(Rate::with_burst(BURST)), queue: Mutex::default() }
    }
}

impl Pacer {
    pub async fn call<T, E, F>(&self, send: impl Fn() -> F) -> Result<T, SdkError<E, HttpResponse>>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        for _ in 1..ATTEMPTS {
            self.take_turn().await;
            match Box::pin(send()).await {
                Err(error)
                    if error.raw_response().is_some_and(|it| it.status().as_u16() == 429) =>
                {
                    self.rate.borrow_mut().charge(AFTER_THROTTLING);
                }
                answer => return answer,
            }
        }
        self.take_turn().await;
        Box::pin(send()).await
    }

    async fn take_turn(&self) {
        let _turn = self.queue.lock().await;
        let available_at = self.rate.borrow().available_at();
        sleep_until(available_at).await;
        self.rate.borrow_mut().charge(BETWEEN_CALLS);
    }
}
