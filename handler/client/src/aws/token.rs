//! The bearer token that EKS accepts: a presigned call to STS, which the cluster then makes.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower::BoxError;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What the AWS CLI sends. EKS ignores it, and honours the token for 15 minutes.
const EXPIRES: Duration = Duration::from_secs(60);

pub async fn mint(
    credentials: &Credentials,
    region: &str,
    cluster_id: &str,
    now: SystemTime,
) -> Result<String, BoxError> {
    // The SDK's own rules know each partition's host. EKS calls it, so no local override applies.
    let params = Params::builder().region(region).build()?;
    let endpoint = DefaultResolver::new().resolve_endpoint(&params).await?;
    let mut url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", endpoint.url());

    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(EXPIRES);
    let identity = credentials.clone().into();
    let signing = SigningParams::builder().identity(&identity).region(region).name("sts");
    let signing = signing.time(now).settings(settings).build()?.into();
    let headers = [("x-k8s-aws-id", cluster_id)].into_iter();
    let request = SignableRequest::new("GET", &url, headers, SignableBody::Bytes(&[]))?;
    let (_, mut query) = sign(request, &signing)?.into_parts().0.into_parts();

    // With the signature last, the token is botocore's to the byte.
    query.sort_by_key(|(name, _)| *name == "X-Amz-Signature");
    for (name, value) in &query {
        url.push_str(&format!("&{name}={}", utf8_percent_encode(value, ESCAPED)));
    }
    Ok(format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url)))
}
