//! Certificate authorities, made afresh for each run.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

#[derive(Clone)]
pub struct Ca(Arc<CertifiedIssuer<'static, KeyPair>>);

pub struct Certificate {
    certificate: rcgen::Certificate,
    key: KeyPair,
}

impl Ca {
    pub fn new(name: &str) -> Result<Self> {
        Self::with_params(name, CertificateParams::default())
    }

    pub fn expired(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(2020, 1, 1);
        Self::with_params(name, params)
    }

    fn with_params(name: &str, mut params: CertificateParams) -> Result<Self> {
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Ok(Self(Arc::new(CertifiedIssuer::self_signed(params, new_key()?)?)))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The PEM in base64, as `caBundle` and DescribeCluster hold it.
    pub fn bundle(&self) -> String {
        BASE64_STANDARD.encode(self.pem())
    }

    /// A certificate for these DNS names and addresses.
    pub fn server(&self, names: &[&str]) -> Result<Certificate> {
        let params =
            CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>())?;
        self.sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// A certificate that Kubernetes reads as this user in this group.
    pub fn client(&self, user: &str, group: Option<&str>) -> Result<Certificate> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user);
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Certificate> {
        params.extended_key_usages = vec![purpose];
        let key = new_key()?;
        Ok(Certificate { certificate: params.signed_by(&key, &self.0)?, key })
    }

    /// A TLS client that trusts this authority alone.
    pub(crate) fn connector(&self) -> Result<TlsConnector> {
        Ok(Arc::new(self.client_config()?).into())
    }

    pub(crate) fn client_config(&self) -> Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        Ok(config.with_root_certificates(roots).with_no_client_auth())
    }
}

impl Certificate {
    pub fn pem(&self) -> String {
        self.certificate.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    pub fn acceptor(&self) -> Result<TlsAcceptor> {
        Ok(Arc::new(self.server_config()?).into())
    }

    pub(crate) fn server_config(&self) -> Result<ServerConfig> {
        let (chain, key) = (
            vec![self.certificate.der().clone()],
            PrivatePkcs8KeyDer::from(self.key.serialize_der()),
        );
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        Ok(config.with_no_client_auth().with_single_cert(chain, key.into())?)
    }
}

/// rcgen's default is P-384, whose handshakes are much slower.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    // Left to choose, the API servers and these settle on P-384, which is slow at both ends.
    Arc::new(CryptoProvider { kx_groups: vec![ring::kx_group::X25519], ..ring::default_provider() })
}
