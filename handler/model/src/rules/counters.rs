//! An API server's own count of its calls to webhooks: the only trace that failing open leaves.

use std::collections::BTreeMap;

use super::admission::Hook;

const CALLED: &str = "apiserver_admission_webhook_request_total{";
const FAILED_OPEN: &str = "apiserver_admission_webhook_fail_open_count{";
const BUILD: &str = "kubernetes_build_info{";
/// From this minor version a call that got no response counts as a 503. Before, it is a 400.
const TELLS_400_APART: u32 = 34;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Calls {
    answered: f64,
    bad_requests: f64,
    unprocessable: f64,
    server_errors: f64,
    failed_open: f64,
}

/// One reading of `/metrics`.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// By webhook name and whether it is mutating.
    calls: BTreeMap<(String, bool), Calls>,
    minor_version: u32,
}

/// From the best to the worst. The last three have all failed open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Answered,
    NotCalled,
    /// With HTTP 400 or 422.
    Rejected,
    /// With an HTTP 5xx.
    Errored,
    FailedOpen,
}

impl<'a> Extend<&'a str> for Counters {
    fn extend<I: IntoIterator<Item = &'a str>>(&mut self, lines: I) {
        lines.into_iter().for_each(|line| self.read_line(line));
    }
}

impl Counters {
    fn read_line(&mut self, line: &str) {
        let metric = [CALLED, FAILED_OPEN, BUILD].into_iter().find(|it| line.starts_with(it));
        let Some((metric, (labels, value))) =
            metric.and_then(|it| Some((it, line[it.len()..].rsplit_once("} ")?)))
        else {
            return;
        };
        let label = |wanted: &str| {
            let mut all = labels.split(',').filter_map(|label| label.split_once('='));
            all.find(|(key, _)| *key == wanted).map_or("", |(_, value)| value.trim_matches('"'))
        };
        if metric == BUILD {
            // EKS writes a plus after it.
            self.minor_version = label("minor").trim_end_matches('+').parse().unwrap_or_default();
            return;
        }
        let calls =
            self.calls.entry((label("name").to_owned(), label("type") == "admit")).or_default();
        let counter = match label("code") {
            _ if metric == FAILED_OPEN => &mut calls.failed_open,
            "200" => &mut calls.answered,
            "400" => &mut calls.bad_requests,
            "422" => &mut calls.unprocessable,
            code if code.starts_with('5') && code != "503" => &mut calls.server_errors,
            _ => return,
        };
        *counter += value.trim().parse::<f64>().unwrap_or_default();
    }

    pub fn activity_since(&self, before: &Self, hook: &Hook) -> Activity {
        let key = (hook.name.clone(), hook.mutating);
        let [now, then] = [self, before].map(|it| it.calls.get(&key).copied().unwrap_or_default());
        let rise = |counter: fn(&Calls) -> f64| counter(&now) - counter(&then);
        let bad_requests =
            if self.minor_version >= TELLS_400_APART { rise(|it| it.bad_requests) } else { 0.0 };
        let (rejected, errored) =
            (bad_requests + rise(|it| it.unprocessable), rise(|it| it.server_errors));
        match rise(|it| it.failed_open) {
            failed if failed > rejected + errored => Activity::FailedOpen,
            failed if failed > rejected => Activity::Errored,
            failed if failed > 0.0 => Activity::Rejected,
            _ if rise(|it| it.answered) > 0.0 => Activity::Answered,
            _ => Activity::NotCalled,
        }
    }
}

/// What tells one API server from another, from the lines of `/metrics/slis`.
#[derive(Default)]
pub struct StartTime(pub Option<String>);

impl<'a> Extend<&'a str> for StartTime {
    fn extend<I: IntoIterator<Item = &'a str>>(&mut self, lines: I) {
        let found = lines.into_iter().find_map(|it| it.strip_prefix("process_start_time_seconds "));
        self.0 = self.0.take().or(found.map(str::to_owned));
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;

    use super::*;
    use crate::rules::admission::Configuration;
    use simulation::yaml;

    fn page(ok: u32, errors: u32, failed_open: u32) -> Counters {
        let text = format!(
            r#"# HELP apiserver_admission_webhook_request_total [ALPHA] Admission webhook request total
apiserver_admission_webhook_request_total{{code="200",name="w",operation="CREATE",rejected="false",type="validating"}} {ok}
apiserver_admission_webhook_request_total{{code="503",name="w",operation="CREATE",rejected="false",type="validating"}} {errors}
apiserver_admission_webhook_request_total{{code="200",name="w",operation="CREATE",rejected="false",type="admit"}} {errors}
apiserver_admission_webhook_fail_open_count{{name="w",type="validating"}} {failed_open}"#
        );
        let mut counters = Counters::default();
        text.lines().for_each(|line| counters.read_line(line));
        counters
    }

    #[test]
    fn answers_must_rise_and_failures_must_not() {
        let configuration: ValidatingWebhookConfiguration = yaml("{webhooks: [{name: w}]}");
        let hook = Configuration::from(configuration).hooks.remove(0);
        let since = |after: Counters| after.activity_since(&page(5, 5, 5), &hook);
        assert_eq!(since(page(6, 5, 5)), Activity::Answered);
        assert_eq!(since(page(5, 9, 5)), Activity::NotCalled);
        assert_eq!(since(page(30, 6, 6)), Activity::FailedOpen);
    }
}
