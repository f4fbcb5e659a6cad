//! Whether a CA bundle can still vouch for anyone.

use std::time::SystemTime;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use x509_cert::Certificate;
use x509_cert::der::Decode;

/// Only if it has certificates, and each is certainly out of date.
pub fn are_all_out_of_date(bundle: &[u8], now: SystemTime) -> bool {
    let is_out_of_date = |der: Result<CertificateDer<'_>, _>| {
        let certificate = der.ok().and_then(|der| Certificate::from_der(&der).ok());
        certificate.is_some_and(|certificate| {
            let validity = certificate.tbs_certificate().validity();
            !(validity.not_before.to_system_time()..=validity.not_after.to_system_time())
                .contains(&now)
        })
    };
    let mut certificates = CertificateDer::pem_slice_iter(bundle).peekable();
    certificates.peek().is_some() && certificates.all(is_out_of_date)
}
