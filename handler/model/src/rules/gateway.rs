//! The Gateway API's own conditions. It has no `Ready`, and a route has a report from each parent.

use serde_json::Value;

use super::conditions::{self, unmet};
use super::{items, text};
use crate::Finding;

pub const GROUP: &str = "gateway.networking.k8s.io";

/// `None` for a kind that has no rule here.
pub fn is_ready(kind: &str, object: &Value) -> Option<Result<(), Finding>> {
    let status = &object["status"];
    let accepted = |report: &Value| {
        conditions::demand(object, report, "Accepted", "True")?;
        let mut given = ["ResolvedRefs", "Programmed"]
            .into_iter()
            .filter(|it| conditions::find(report, it).is_some());
        given.try_for_each(|wanted| conditions::demand(object, report, wanted, "True"))
    };
    let gateway = || {
        accepted(status)?;
        conditions::demand(object, status, "Programmed", "True")?;
        items(&status["listeners"]).iter().try_for_each(|listener| {
            accepted(listener).map_err(within(format!("listener {}", text(&listener["name"]))))
        })
    };
    match kind {
        "GatewayClass" => Some(accepted(status)),
        "Gateway" => Some(gateway()),
        _ if is_route(kind) => Some(on_every_parent(object, accepted)),
        _ => None,
    }
}

pub fn is_route(kind: &str) -> bool {
    kind.ends_with("Route")
}

/// Goes by the spec, since a parent that has not reported yet is missing from the status.
pub fn on_every_parent(
    route: &Value,
    test: impl Fn(&Value) -> Result<(), Finding>,
) -> Result<(), Finding> {
    let parents = items(&route["spec"]["parentRefs"]);
    if parents.is_empty() {
        return Err(unmet("it names no parent").with_fix("Give the route a Gateway in parentRefs"));
    }
    for parent in parents {
        let name = format!("parent {}", text(&parent["name"]));
        let is_its =
            |report: &&Value| identity(route, &report["parentRef"]) == identity(route, parent);
        let mut reports = items(&route["status"]["parents"]).iter().filter(is_its).peekable();
        if reports.peek().is_none() {
            let fix = "Check that this parent exists, and that its controller is running";
            return Err(unmet(format!("{name} has not reported on it")).with_fix(fix));
        }
        reports.try_for_each(&test).map_err(within(name))?;
    }
    Ok(())
}

fn identity<'a>(route: &'a Value, parent: &'a Value) -> [&'a str; 4] {
    let namespace = text(&route["metadata"]["namespace"]);
    let defaults =
        [("kind", "Gateway"), ("namespace", namespace), ("name", ""), ("sectionName", "")];
    defaults.map(|(field, default)| parent[field].as_str().unwrap_or(default))
}

fn within(part: String) -> impl FnOnce(Finding) -> Finding {
    move |finding| finding.reworded(|seen| format!("for {part}, {seen}"))
}
