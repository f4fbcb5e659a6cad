//! Gets the reply to CloudFormation. The URL is a credential, so no message here repeats it.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};

use crate::platform::Platform;
use model::redact;

const SHORTEST_ATTEMPT: Duration = Duration::from_millis(250);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(10);

struct Miss {
    why: String,
    is_final: bool,
}

pub fn is_usable(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match (url.scheme(), url.host()) {
        ("https", Some(_)) => true,
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        ("http", Some(Host::Domain(name))) => name == "localhost",
        _ => false,
    })
}

/// Retries until `give_up_at`. The first attempts are short, so that several fit into `margin`.
pub async fn deliver(
    platform: &impl Platform,
    url: &str,
    body: &str,
    margin: Duration,
    give_up_at: Instant,
) -> Result<(), String> {
    let mut limit = Duration::ZERO;
    let attempt = || {
        limit = (limit + SHORTEST_ATTEMPT.max(margin / 8)).min(LONGEST_ATTEMPT);
        async move {
            let passing = |why: &str| Miss {
                why: redact::for_display(&why.replace(url, "the URL")),
                is_final: false,
            };
            let answer = timeout(limit, platform.put(url, body))
                .await
                .map_err(|_| passing("it timed out"))?;
            match answer.map_err(|error| passing(&error))? {
                200..300 => Ok(()),
                // S3 uses 400 for a slow upload too.
                status @ (400 | 408 | 429 | 500..) => {
                    Err(passing(&format!("it answered {status}")))
                }
                status => Err(Miss { why: format!("it answered {status}"), is_final: true }),
            }
        }
    };
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(3))
        .without_max_times();
    let mut last = String::from("it timed out");
    let attempts = attempt.retry(pauses).when(|miss| !miss.is_final).notify(|miss: &Miss, _| {
        tracing::warn!(detail = miss.why, "reply not delivered yet");
        last.clone_from(&miss.why);
    });
    let outcome = timeout_at(give_up_at, attempts).await;
    outcome.map_or(Err(last), |outcome| outcome.map_err(|miss| miss.why))
}
