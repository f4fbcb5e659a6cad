//! The deadlines that come before `Timeout`, and the time kept free to answer in.

use std::time::Duration;

use engine::Report;

const MARGIN: Duration = Duration::from_secs(30);
pub const OWN_TIMEOUT: &str = "The function's own timeout";

/// `limit` is what ended the wait, if that was not `Timeout`.
pub fn cause(report: &Report, limit: Option<&str>) -> String {
    let cut_short = limit.map(|limit| format!(" {limit} cut the wait short."));
    format!("{}{}", report.summary, cut_short.unwrap_or_default())
}

pub fn margin(available: Duration) -> Duration {
    MARGIN.min(available / 3)
}

pub fn less_margin(available: Duration) -> Duration {
    available - margin(available)
}
