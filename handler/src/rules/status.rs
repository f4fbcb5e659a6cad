//! Whether an object's status says that it is ready, for the generation that it has now.

use serde_json::Value;

use super::rollout::Workload;
use super::{items, text};
use crate::model::{Cause, Finding};

fn condition<'a>(object: &'a Value, wanted: &str) -> Option<&'a Value> {
    let conditions = items(&object["status"]["conditions"]);
    conditions.iter().find(|condition| text(&condition["type"]).eq_ignore_ascii_case(wanted))
}

/// `report` is the status, or one condition. Some controllers write the number as text.
fn is_stale(object: &Value, report: &Value) -> bool {
    let observed = &report["observedGeneration"];
    let observed = observed.as_i64().or_else(|| text(observed).parse().ok());
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, now)| seen < now)
}

/// Any test of an object is void while it is being deleted or its status describes an older spec.
pub fn is_current(object: &Value) -> Result<(), Finding> {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        Err(Finding::new(Cause::ConditionUnmet, "it is being deleted"))
    } else if is_stale(object, &object["status"]) {
        Err(stale("its status"))
    } else {
        Ok(())
    }
}

pub fn has_condition(object: &Value, wanted: &str, value: &str) -> Result<(), Finding> {
    let Some(found) = condition(object, wanted) else {
        return Err(Finding::new(Cause::ConditionUnmet, format!("it has no {wanted} condition")));
    };
    if is_stale(object, found) {
        Err(stale(&format!("its {wanted} condition")))
    } else if text(&found["status"]).eq_ignore_ascii_case(value) {
        Ok(())
    } else {
        Err(Finding::new(Cause::ConditionUnmet, describe(found)))
    }
}

/// A failed Job stays failed.
pub fn job_has_not_failed(job: &Value) -> Result<(), Finding> {
    match condition(job, "Failed").filter(|failed| failed["status"] == "True") {
        Some(failed) => Err(Finding::new(Cause::JobFailed, describe(failed))),
        None => Ok(()),
    }
}

/// The kind's own rule. `has_status` says whether objects of this kind ever get a status.
pub fn is_ready(group: &str, kind: &str, object: &Value, has_status: bool) -> Result<(), Finding> {
    if let Some(workload) = Workload::of(group, kind, object) {
        return workload.rolled_out();
    }
    let status = &object["status"];
    let phase = |wanted: &str| match text(&status["phase"]) {
        phase if phase == wanted => Ok(()),
        phase => Err(unmet(&format!("its phase is {phase:?}, not {wanted}"))),
    };
    match (group, kind) {
        ("batch", "Job") => has_condition(object, "Complete", "True"),
        ("apiregistration.k8s.io", "APIService") => has_condition(object, "Available", "True"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            has_condition(object, "Established", "True")
        }
        ("", "Pod") => phase("Succeeded").or_else(|_| has_condition(object, "Ready", "True")),
        ("", "Namespace") => phase("Active"),
        ("", "PersistentVolumeClaim") => phase("Bound"),
        ("", "PersistentVolume") => phase("Available").or_else(|_| phase("Bound")),
        ("", "Service") if object["spec"]["type"] != "LoadBalancer" => Ok(()),
        ("", "Service") | ("networking.k8s.io", "Ingress") => {
            let has_address = !items(&status["loadBalancer"]["ingress"]).is_empty();
            if has_address { Ok(()) } else { Err(unmet("its load balancer has no address")) }
        }
        ("autoscaling", "HorizontalPodAutoscaler") => has_condition(object, "AbleToScale", "True"),
        ("", "ResourceQuota") if status["hard"].is_object() => Ok(()),
        ("policy", "PodDisruptionBudget")
        | ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy")
            if status["observedGeneration"].is_number() =>
        {
            Ok(())
        }
        ("batch", "CronJob") => Ok(()),
        _ if !has_status && status.is_null() => Ok(()),
        _ if condition(object, "Ready").is_some() => has_condition(object, "Ready", "True"),
        _ => Err(unmet("it has no Ready condition").with_fix(
            "Check that its controller is running. If this kind never has one, give Condition or JsonPath",
        )),
    }
}

fn describe(condition: &Value) -> String {
    let state = format!("{} is {}", text(&condition["type"]), text(&condition["status"]));
    let parts = [&*state, text(&condition["reason"]), text(&condition["message"])];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn unmet(observation: &str) -> Finding {
    Finding::new(Cause::ConditionUnmet, observation)
}

fn stale(what: &str) -> Finding {
    Finding::new(Cause::StatusStale, format!("{what} describes an earlier generation"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::yaml;

    #[test]
    fn no_kind_is_ready_by_optimism() {
        let ready = |more: &str| format!("status: {{conditions: [{{type: Ready, {more}}}]}}");
        for (group, kind, fields, has_status, expected) in [
            ("", "ConfigMap", String::new(), false, true),
            ("x.io", "Widget", String::new(), true, false),
            ("x.io", "Widget", "status: {phase: Fine}".into(), false, false),
            ("x.io", "Widget", ready("status: 'True'"), true, true),
            ("x.io", "Widget", ready("status: Unknown"), true, false),
            ("x.io", "Widget", ready("status: 'True', observedGeneration: 1"), true, false),
            ("x.io", "Deployment", ready("status: 'True'"), true, true),
            ("batch", "Job", "status: {active: 1}".into(), true, false),
            ("", "Pod", "status: {phase: Succeeded}".into(), true, true),
            ("", "Pod", "status: {phase: Running}".into(), true, false),
            ("", "Service", "spec: {type: ClusterIP}".into(), true, true),
            ("", "Service", "spec: {type: LoadBalancer}".into(), true, false),
            ("", "PersistentVolumeClaim", "status: {phase: Pending}".into(), true, false),
        ] {
            let object = yaml(&format!("{{metadata: {{generation: 2}}, {fields}}}"));
            assert_eq!(
                is_ready(group, kind, &object, has_status).is_ok(),
                expected,
                "{kind} {fields}"
            );
        }
    }

    #[test]
    fn an_old_status_or_a_deletion_voids_every_test() {
        for fields in [
            "metadata: {generation: 2}, status: {observedGeneration: '1'}",
            "metadata: {deletionTimestamp: now}",
        ] {
            assert!(is_current(&yaml(&format!("{{{fields}}}"))).is_err(), "{fields}");
        }
    }
}
