//! An API server's own count of its calls to webhooks: the only trace that failing open leaves.

use std::collections::BTreeMap;

use super::admission::Hook;

const ANSWERED: &str = "apiserver_admission_webhook_request_total{";
const FAILED_OPEN: &str = "apiserver_admission_webhook_fail_open_count{";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Calls {
    answered: f64,
    failed_open: f64,
}

/// One reading of `/metrics`, by webhook name and whether it is mutating.
#[derive(Clone, Debug, Default)]
pub struct Counters(BTreeMap<(String, bool), Calls>);

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Answered,
    NotCalled,
    FailedOpen,
}

impl<'a> Extend<&'a str> for Counters {
    fn extend<I: IntoIterator<Item = &'a str>>(&mut self, lines: I) {
        lines.into_iter().for_each(|line| self.read_line(line));
    }
}

impl Counters {
    fn read_line(&mut self, line: &str) {
        let answered = line.strip_prefix(ANSWERED).filter(|rest| rest.contains("code=\"200\""));
        let Some((labels, value)) =
            answered.or(line.strip_prefix(FAILED_OPEN)).and_then(|rest| rest.rsplit_once("} "))
        else {
            return;
        };
        let name = labels.split(',').find_map(|label| label.strip_prefix("name="));
        let (Some(name), Ok(value)) = (name, value.trim().parse::<f64>()) else { return };
        let key = (name.trim_matches('"').to_owned(), labels.contains("type=\"admit\""));
        let calls = self.0.entry(key).or_default();
        *(if answered.is_some() { &mut calls.answered } else { &mut calls.failed_open }) += value;
    }

    pub fn activity_since(&self, before: &Self, hook: &Hook) -> Activity {
        let key = (hook.name.clone(), hook.mutating);
        let [now, then] = [self, before].map(|c| c.0.get(&key).copied().unwrap_or_default());
        if now.failed_open > then.failed_open {
            Activity::FailedOpen
        } else if now.answered > then.answered {
            Activity::Answered
        } else {
            Activity::NotCalled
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
    use crate::rules::yaml;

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
