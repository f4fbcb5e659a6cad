//! Why the API server could not call a backend, from its error and what is known of the Service.

use std::time::SystemTime;

use super::admission::Backend;
use super::certificates;
use super::endpoints::Endpoints;
use crate::{Cause, Finding, count};

const KUBELET_PORT: i32 = 10250;

/// How the API server words an HTTP 5xx or 429. It quotes the body, which may say anything.
const SERVER_ERRORS: [&str; 4] = [
    "an error on the server (",
    "the server is currently unable",
    "the server was unable to return a response",
    "the server has received too many requests",
];
/// Beside the faults that have a cause of their own: HTTP 401, 403, 404 and 405, TLS and the network.
const DEAD: [&str; 11] = [
    "the server has asked for the client to provide credentials",
    "forbidden",
    "access denied",
    "the server could not find the requested resource",
    "the server does not allow this method",
    "tls: ",
    "tls handshake",
    "x509: ",
    "http response to https client",
    "could not get rest client",
    "dial tcp",
];

/// What a failed call says of the backend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    /// It would fail for every object.
    Dead,
    /// HTTP 400 or 422: the backend has read the object, and so it answers.
    Rejected,
    /// A server error, a dropped connection or anything unknown, which the object may have caused.
    Errored,
}

impl Call {
    pub fn of(error: &str) -> Self {
        let lower = error.to_lowercase();
        // Of a 403 the API server gives only the body, or "unknown" if that is no text.
        let is_bare_403 =
            ["", "unknown"].contains(&error.rsplit("failed: ").next().unwrap_or_default().trim());
        match cause_of(error) {
            _ if is_server_error(error) => Self::Errored,
            _ if error.contains("the server rejected our request") => Self::Rejected,
            None if !is_bare_403 && !DEAD.iter().any(|words| lower.contains(words)) => {
                Self::Errored
            }
            _ => Self::Dead,
        }
    }
}

fn is_server_error(error: &str) -> bool {
    SERVER_ERRORS.iter().any(|words| error.contains(words))
}

/// With the words from which the error is worth quoting.
fn cause_of(error: &str) -> Option<(Cause, &'static str)> {
    let says = |words: &str| error.contains(words);
    let timeouts = ["deadline exceeded", "i/o timeout", "Client.Timeout", "timed out"];
    Some(match () {
        () if is_server_error(error) => return None,
        () if says("no endpoints available") => (Cause::NoEndpoints, "no endpoints"),
        // Before 1.34, of a Service whose Endpoints have yet to be made.
        () if says("endpoints \"") && says("\" not found") => (Cause::NoEndpoints, "endpoints \""),
        () if says("service \"") && says("\" not found") => (Cause::ServiceMissing, "service \""),
        () if says("Address is not allowed") => (Cause::OverlayNetwork, "Address is"),
        () if says("certificate is valid for") || says("certificate is not valid for") => {
            (Cause::WrongCertificate, "x509")
        }
        () if says("certificate has expired") => (Cause::CertificateExpired, "x509"),
        () if says("unknown authority") || says("unable to load root certificates") => {
            (Cause::CaMismatch, "x509")
        }
        () if says("connection refused") => (Cause::ConnectionRefused, ""),
        () if timeouts.into_iter().any(says) => (Cause::PortBlocked, ""),
        () => return None,
    })
}

/// `callee` reads like "webhook x" or "the conversion webhook of y".
pub fn diagnose(
    callee: &str,
    error: &str,
    backend: &Backend,
    endpoints: Option<&Endpoints>,
) -> Finding {
    let target_port = endpoints.and_then(|endpoints| endpoints.target_port);
    let port = target_port.map_or("its port".to_owned(), |port| format!("port {port}"));
    let although = endpoints.map_or(String::new(), |endpoints| {
        let ready = endpoints.ready.len();
        let verb = if ready == 1 { "is" } else { "are" };
        format!(" although {} {verb} ready", count(ready, "endpoint"))
    });
    let (cause, from) = cause_of(error).unwrap_or((Cause::WebhookError, ""));
    let quoting = |cause| {
        let words = error.find(from).map_or(error, |start| &error[start..]);
        Finding::new(cause, format!("the API server could not call {callee}: {words}"))
    };
    match cause {
        Cause::WrongCertificate
            if target_port == Some(KUBELET_PORT) || error.contains("fargate-") =>
        {
            quoting(Cause::KubeletPort)
        }
        Cause::CaMismatch if backend.lacks_ca() => ca_missing(callee),
        Cause::ConnectionRefused => {
            let seen = format!("the API server got connection refused from {callee} on {port}");
            Finding::new(cause, seen + &although)
        }
        Cause::PortBlocked => {
            let seen = format!("the API server timed out calling {callee} on {port}{although}");
            Finding::new(cause, seen)
                .with_fix(format!("Allow the cluster security group to reach the pods on {port}"))
        }
        _ => quoting(cause),
    }
}

/// What the bundle alone shows. A webhook at a URL may be trusted by the system's roots instead.
pub fn check_ca(callee: &str, backend: &Backend) -> Result<(), Finding> {
    match backend.service() {
        Some(_) if backend.lacks_ca() => Err(ca_missing(callee)),
        Some(_) if certificates::are_all_out_of_date(&backend.ca_bundle, SystemTime::now()) => {
            let seen = format!("the caBundle of {callee} has no certificate that is in date");
            Err(Finding::new(Cause::CertificateExpired, seen)
                .with_fix("Renew the CA, and inject it again"))
        }
        _ => Ok(()),
    }
}

pub fn ca_missing(callee: &str) -> Finding {
    Finding::new(Cause::CaMissing, format!("the caBundle of {callee} is empty"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::admission::Address;

    fn cause(error: &str, ca_bundle: &str, port: i32) -> Cause {
        let backend = Backend { address: Address::Origin("x".into()), ca_bundle: ca_bundle.into() };
        let endpoints = Endpoints { target_port: Some(port), ..Endpoints::default() };
        let error = format!(r#"Post "https://w.n.svc:443/v?timeout=10s": {error}"#);
        diagnose("webhook w", &error, &backend, Some(&endpoints)).cause
    }

    #[test]
    fn only_what_would_befall_every_object_is_dead() {
        let loading = r#"an error on the server ("db: connection refused") has prevented the request from succeeding"#;
        for (error, expected) in [
            (r#"Post "https://w": dial tcp 10.0.1.2:9443: connect: no route to host"#, Call::Dead),
            (r#"Post "https://w": http: server gave HTTP response to HTTPS client"#, Call::Dead),
            ("the server could not find the requested resource", Call::Dead),
            ("conversion webhook for x.io/v2, Kind=W failed: unknown", Call::Dead),
            ("the server rejected our request for an unknown reason", Call::Rejected),
            (r#"Post "https://w": EOF"#, Call::Errored),
            (loading, Call::Errored),
            ("received invalid webhook response: expected response.uid", Call::Errored),
        ] {
            assert_eq!(Call::of(error), expected, "{error}");
        }
        assert_eq!(cause(loading, "", 9443), Cause::WebhookError);
    }

    #[test]
    fn each_failure_has_its_own_cause() {
        let ca = "-----BEGIN CERTIFICATE-----";
        let unknown =
            "tls: failed to verify certificate: x509: certificate signed by unknown authority";
        let other_name = "x509: certificate is valid for ip-10-0-1-2.internal, not w.n.svc";
        for (error, ca_bundle, port, expected) in [
            (r#"service "w" not found"#, ca, 9443, Cause::ServiceMissing),
            (r#"no endpoints available for service "w""#, ca, 9443, Cause::NoEndpoints),
            (r#"endpoints "w" not found"#, ca, 9443, Cause::NoEndpoints),
            (unknown, "", 9443, Cause::CaMissing),
            (
                "unable to load root certificates: unable to parse bytes as PEM block",
                "\n",
                9443,
                Cause::CaMissing,
            ),
            (unknown, ca, 9443, Cause::CaMismatch),
            (other_name, ca, 10250, Cause::KubeletPort),
            (other_name, ca, 9443, Cause::WrongCertificate),
            (
                "x509: certificate has expired or is not yet valid",
                ca,
                9443,
                Cause::CertificateExpired,
            ),
            (
                "dial tcp 10.0.1.2:9443: connect: connection refused",
                ca,
                9443,
                Cause::ConnectionRefused,
            ),
            ("context deadline exceeded", ca, 9443, Cause::PortBlocked),
            ("Address is not allowed", ca, 9443, Cause::OverlayNetwork),
            ("EOF", ca, 9443, Cause::WebhookError),
        ] {
            assert_eq!(cause(error, ca_bundle, port), expected, "{error}");
        }
    }
}
