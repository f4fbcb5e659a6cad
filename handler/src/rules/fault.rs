//! Why the API server could not call a backend, from its error and what is known of the Service.

use std::time::SystemTime;

use super::admission::Backend;
use super::certificates;
use super::endpoints::Endpoints;
use crate::model::{Cause, Finding, count};

const KUBELET_PORT: i32 = 10250;

/// `callee` reads like "webhook x" or "the conversion webhook of y".
pub fn diagnose(
    callee: &str,
    error: &str,
    backend: &Backend,
    endpoints: Option<&Endpoints>,
) -> Finding {
    let says = |words: &str| error.contains(words);
    let target_port = endpoints.and_then(|endpoints| endpoints.target_port);
    let port = target_port.map_or("its port".to_owned(), |port| format!("port {port}"));
    let although = endpoints.map_or(String::new(), |endpoints| {
        let ready = endpoints.ready.len();
        let verb = if ready == 1 { "is" } else { "are" };
        format!(" although {} {verb} ready", count(ready, "endpoint"))
    });
    let quoting = |cause, from: &str| {
        let words = error.find(from).map_or(error, |start| &error[start..]);
        Finding::new(cause, format!("the API server could not call {callee}: {words}"))
    };

    if says("no endpoints available") {
        quoting(Cause::NoEndpoints, "no endpoints")
    } else if says("endpoints \"") && says("\" not found") {
        // Before 1.34, of a Service whose Endpoints have yet to be made.
        quoting(Cause::NoEndpoints, "endpoints \"")
    } else if says("service \"") && says("\" not found") {
        quoting(Cause::ServiceMissing, "service \"")
    } else if says("Address is not allowed") {
        quoting(Cause::OverlayNetwork, "Address is")
    } else if says("certificate is valid for") || says("certificate is not valid for") {
        let is_kubelet = target_port == Some(KUBELET_PORT) || says("fargate-");
        quoting(if is_kubelet { Cause::KubeletPort } else { Cause::WrongCertificate }, "x509")
    } else if says("certificate has expired") {
        quoting(Cause::CertificateExpired, "x509")
    } else if says("unknown authority") || says("unable to load root certificates") {
        if backend.lacks_ca() { ca_missing(callee) } else { quoting(Cause::CaMismatch, "x509") }
    } else if says("connection refused") {
        let seen = format!("the API server got connection refused from {callee} on {port}");
        Finding::new(Cause::ConnectionRefused, seen + &although)
    } else if ["deadline exceeded", "i/o timeout", "Client.Timeout", "timed out"]
        .into_iter()
        .any(says)
    {
        let seen = format!("the API server timed out calling {callee} on {port}{although}");
        Finding::new(Cause::PortBlocked, seen)
            .with_fix(format!("Allow the cluster security group to reach the pods on {port}"))
    } else {
        quoting(Cause::WebhookError, "")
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
