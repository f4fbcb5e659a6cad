//! One API server's calls to webhooks, and its count of them.

use std::time::Duration;

use http::Response;
use serde_json::Value;
use tokio::time::sleep;

use crate::api_server::{ApiServer, ok, status};
use crate::operator::{Operator, Quirk, State};
use client::kube::transport::Body;

const WEBHOOK_TIMEOUT: f64 = 10.0;

/// The code under which a failed call is counted, and the server's words for it.
type Failure = (u16, &'static str);

const REFUSED: Failure = (503, r#"Post "https://webhook": connection refused"#);
const SERVER_ERROR: Failure =
    (500, r#"an error on the server ("") has prevented the request from succeeding"#);

impl ApiServer {
    pub(super) async fn admit(&self, namespace: &str, object: Value) -> Response<Body> {
        let simulation = &self.simulation;
        if !simulation.may_probe {
            return status(403, r#"configmaps is forbidden: User "gate" cannot create resource"#);
        }
        let operator = simulation.operators.iter().find(|it| it.name == namespace).unwrap();
        let state = *operator.script.at(simulation.now());
        if state == State::Unregistered {
            return ok(object);
        }
        let failure = self.call(state).await.or_else(|| operator.dislikes(&object));
        let code = failure.map_or(200, |(code, _)| code);
        *simulation
            .record
            .lock()
            .calls
            .entry((self.id, operator.name.clone(), code))
            .or_default() += 1;
        let error = match failure {
            Some((_, error)) if !operator.fails_open => {
                format!("failed calling webhook \"{namespace}\": failed to call webhook: {error}")
            }
            None if operator.is_mutating() && object["metadata"]["annotations"].is_null() => {
                r#"add operation does not apply: doc is missing path: "/metadata/annotations/team""#
                    .into()
            }
            _ => return ok(object),
        };
        status(500, &format!("Internal error occurred: {error}"))
    }

    async fn call(&self, state: State) -> Option<Failure> {
        match state {
            State::NoEndpoints => Some((
                503,
                r#"Post "https://webhook": no endpoints available for service "webhook""#,
            )),
            State::Refused => Some(REFUSED),
            State::RefusedFrom(server) if server == self.id => Some(REFUSED),
            State::Erroring => Some(SERVER_ERROR),
            State::Flaky => {
                let calls: u32 = self.simulation.record.lock().calls.values().sum();
                (calls % 7 == 6).then_some(REFUSED)
            }
            State::Blocked | State::Slow => {
                self.simulation.note_delay(WEBHOOK_TIMEOUT);
                sleep(Duration::from_secs_f64(WEBHOOK_TIMEOUT)).await;
                (state == State::Blocked)
                    .then_some((503, r#"Post "https://webhook": context deadline exceeded"#))
            }
            _ => None,
        }
    }

    pub(super) fn counters(&self) -> String {
        let (record, operators) = (self.simulation.record.lock(), &self.simulation.operators);
        let mut page = "kubernetes_build_info{major=\"1\",minor=\"34\"} 1\n".to_owned();
        for ((_, name, code), calls) in record.calls.iter().filter(|(key, _)| key.0 == self.id) {
            let is_mutating = operators.iter().any(|it| it.name == *name && it.is_mutating());
            let labels = format!(
                r#"name="{name}",type="{}""#,
                if is_mutating { "admit" } else { "validating" }
            );
            page += &format!(
                "apiserver_admission_webhook_request_total{{code=\"{code}\",{labels}}} {calls}\n"
            );
            if *code != 200 {
                page +=
                    &format!("apiserver_admission_webhook_fail_open_count{{{labels}}} {calls}\n");
            }
        }
        page
    }
}

impl Operator {
    fn dislikes(&self, object: &Value) -> Option<Failure> {
        let is_made_up = object["data"]["owner"].is_null();
        match self.quirk? {
            Quirk::Status500 if object["metadata"]["annotations"].is_null() => Some(SERVER_ERROR),
            Quirk::Status400 if is_made_up => {
                Some((400, "the server rejected our request for an unknown reason"))
            }
            Quirk::DropsConnection if is_made_up => Some((503, r#"Post "https://webhook": EOF"#)),
            _ => None,
        }
    }
}
