//! Verifies Signature Version 4. Written from AWS's specification, so that it shares no mistake with the signer.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use ring::{digest, hmac};

use super::Caller;
use super::iam::Iam;
use super::wire::{Refusal, decode, parameter};
use crate::support::server::{Request, header};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// How far a request's date may be from now. An EKS token lives this long too, whatever its `X-Amz-Expires`.
const VALID_SECONDS: i64 = 15 * 60;

pub(super) struct Signature {
    pub access_key_id: String,
    pub region: String,
    pub service: String,
    pub signed_headers: String,
    day: String,
    date: String,
    session_token: String,
    claimed: String,
    canonical_request: String,
}

impl Signature {
    pub fn from_headers(request: &Request) -> Result<Self, Refusal> {
        let fields = header(request, "authorization").strip_prefix(ALGORITHM).unwrap_or_default();
        Self::read(request, |name| match name {
            "Date" | "Security-Token" => header(request, &format!("x-amz-{name}")).to_owned(),
            _ => {
                let field = fields
                    .split(',')
                    .find_map(|field| field.trim().strip_prefix(name)?.strip_prefix('='));
                field.unwrap_or_default().to_owned()
            }
        })
    }

    pub fn from_query(request: &Request) -> Result<Self, Refusal> {
        if parameter(request, "X-Amz-Algorithm") != ALGORITHM {
            return Err(Refusal::invalid("IncompleteSignature", "Unsupported algorithm"));
        }
        Self::read(request, |name| parameter(request, &format!("X-Amz-{name}")))
    }

    fn read(request: &Request, field: impl Fn(&str) -> String) -> Result<Self, Refusal> {
        let (credential, signed_headers) = (field("Credential"), field("SignedHeaders"));
        let [access_key_id, day, region, service, "aws4_request"] =
            credential.split('/').collect::<Vec<_>>()[..]
        else {
            return Err(Refusal::forbidden(
                "MissingAuthenticationToken",
                "Missing Authentication Token",
            ));
        };
        Ok(Self {
            access_key_id: access_key_id.into(),
            day: day.into(),
            region: region.into(),
            service: service.into(),
            date: field("Date"),
            session_token: field("Security-Token"),
            claimed: field("Signature"),
            canonical_request: canonical_request(request, &signed_headers),
            signed_headers,
        })
    }

    pub fn verify(&self, iam: &Iam) -> Result<Caller, Refusal> {
        let mismatch = |message: &str| Err(Refusal::forbidden("SignatureDoesNotMatch", message));
        let credentials = iam.session(&self.access_key_id, &self.session_token)?;

        let signed = DateTime::strptime("%Y%m%dT%H%M%SZ", &self.date)
            .and_then(|date| TimeZone::UTC.to_timestamp(date));
        let fresh = signed.is_ok_and(|signed| {
            Timestamp::now().duration_since(signed).as_secs().abs() <= VALID_SECONDS
        });
        if !fresh || self.date.get(..8) != Some(&self.day) {
            return mismatch("Signature expired or not yet current");
        }

        let scope = [self.day.as_str(), &self.region, &self.service, "aws4_request"];
        let key = scope
            .iter()
            .fold(format!("AWS4{}", credentials.secret_access_key).into_bytes(), |key, part| {
                mac(&key, part)
            });
        let to_sign =
            [ALGORITHM, &self.date, &scope.join("/"), &sha256(self.canonical_request.as_bytes())]
                .join("\n");
        if hex(&mac(&key, &to_sign)) != self.claimed
            || !self.signed_headers.split(';').any(|name| name == "host")
        {
            return mismatch(
                "The request signature we calculated does not match the signature you provided.",
            );
        }
        Ok(Caller { credentials, region: self.region.clone() })
    }
}

fn canonical_request(request: &Request, signed_headers: &str) -> String {
    let path = request.uri().path().split('/').map(encode).collect::<Vec<_>>().join("/");

    let pairs =
        request.uri().query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    let mut query: Vec<_> = pairs
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .filter(|(name, _)| *name != "X-Amz-Signature")
        .map(|(name, value)| (encode(&decode(name)), encode(&decode(value))))
        .collect();
    query.sort();
    let query =
        query.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");

    let line = |name| {
        format!(
            "{name}:{}\n",
            header(request, name).split_whitespace().collect::<Vec<_>>().join(" ")
        )
    };
    let headers: String = signed_headers.split(';').map(line).collect();
    [request.method().as_str(), &path, &query, &headers, signed_headers, &sha256(request.body())]
        .join("\n")
}

fn encode(text: &str) -> String {
    let unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
    text.bytes()
        .map(|byte| if unreserved(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}

fn mac(key: &[u8], message: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes()).as_ref().to_vec()
}

fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
