//! AWS's two wire formats: JSON for EKS and Lambda, forms and XML for IAM, STS and CloudFormation.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::json;

use crate::support::server::{Request, form};

pub(super) type Answer = Result<Response, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    code: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn forbidden(code: &'static str, message: impl Into<String>) -> Self {
        Self { status: StatusCode::FORBIDDEN, code, message: message.into() }
    }

    pub fn invalid(code: &'static str, message: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, code, message: message.into() }
    }

    pub fn not_found(message: String) -> Self {
        Self { status: StatusCode::NOT_FOUND, code: "ResourceNotFoundException", message }
    }

    pub fn no_such_entity(message: String) -> Self {
        Self { status: StatusCode::NOT_FOUND, code: "NoSuchEntity", message }
    }

    pub fn too_large(message: String) -> Self {
        Self { status: StatusCode::PAYLOAD_TOO_LARGE, code: "RequestTooLargeException", message }
    }

    pub fn unknown_operation(request: &Request) -> Self {
        let (method, uri, action) = (request.method(), request.uri(), parameter(request, "Action"));
        Self::invalid(
            "InvalidAction",
            format!("The sandbox has no stand-in for {method} {uri} {action}"),
        )
    }

    pub fn fault(status: StatusCode, service: &str) -> Self {
        match status {
            StatusCode::TOO_MANY_REQUESTS if speaks_xml(service) => {
                Self::invalid("Throttling", "Rate exceeded")
            }
            StatusCode::TOO_MANY_REQUESTS => Self {
                status,
                code: "TooManyRequestsException",
                message: "Too Many Requests".into(),
            },
            _ => Self {
                status,
                code: "InternalFailure",
                message: "The request processing has failed.".into(),
            },
        }
    }

    pub fn response(self, service: &str) -> Response {
        let Self { status, code, message } = self;
        if speaks_xml(service) {
            let error = elements(&[("Type", "Sender"), ("Code", code), ("Message", &message)]);
            return xml(status, format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"));
        }
        let code = match code {
            "AccessDenied" => "AccessDeniedException",
            "ExpiredToken" => "ExpiredTokenException",
            "InvalidClientTokenId" => "UnrecognizedClientException",
            "SignatureDoesNotMatch" => "InvalidSignatureException",
            other => other,
        };
        (status, [("x-amzn-errortype", code)], Json(json!({"message": message}))).into_response()
    }
}

fn speaks_xml(service: &str) -> bool {
    matches!(service, "iam" | "sts" | "cloudformation")
}

/// A parameter from the query string or the form, or `""`.
pub(super) fn parameter(request: &Request, name: &str) -> String {
    let query = request.uri().query().unwrap_or_default().as_bytes();
    form(query).remove(name).or_else(|| form(request.body()).remove(name)).unwrap_or_default()
}

/// Undoes percent-encoding. A plus stays a plus.
pub(super) fn decode(text: &str) -> String {
    let escaped = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form(escaped.as_bytes()).into_keys().next().unwrap_or_default()
}

pub(super) fn elements(pairs: &[(&str, &str)]) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    pairs.iter().map(|(name, text)| format!("<{name}>{}</{name}>", escape(text))).collect()
}

pub(super) fn xml_result(action: &str, result: &str) -> Response {
    xml(
        StatusCode::OK,
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"),
    )
}

fn xml(status: StatusCode, body: String) -> Response {
    (status, [("content-type", "text/xml")], body).into_response()
}
