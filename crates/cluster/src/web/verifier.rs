//! Decides whether an HTTPS server is who the URL says, by the web's rules or else by those for private certificates.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
        verify_tls13_signature_with_raw_key,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use super::{private_cert, private_cert::PrivateCert};
use crate::net::trust::TrustedCert;

#[derive(Debug)]
pub struct Verifier {
    /// `None` accepts any server.
    trusted: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn trusting(
        certificates: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self {
            trusted: Some(certificates),
            algorithms,
        }
    }

    pub fn trusting_anyone(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self {
            trusted: None,
            algorithms,
        }
    }

    fn verify_by_web_rules(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        trusted: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let mut roots = RootCertStore::empty();
        for der in trusted {
            if let Ok(cert) = TrustedCert::parse(der.clone().into_owned())
                && cert.check_anchor(now).is_ok()
            {
                roots.add_parsable_certificates([cert.der]);
            }
        }
        let leaf = ParsedCertificate::try_from(leaf)?;
        let algorithms = self.algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, intermediates, now, algorithms)?;
        verify_server_name(&leaf, name)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let Err(web_error) = self.verify_by_web_rules(leaf, intermediates, trusted, name, now)
        else {
            return Ok(ServerCertVerified::assertion());
        };
        let algorithms = self.algorithms.all;
        match private_cert::verify(leaf, intermediates, trusted, name, now, algorithms) {
            Ok(()) => Ok(ServerCertVerified::assertion()),
            // The web's rules stopped at the certificate's form, which is not what is wrong with it.
            Err(error) if is_about_form(&web_error) => Err(error.into()),
            Err(_) => Err(web_error),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusted.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        if ParsedCertificate::try_from(leaf).is_ok() {
            return verify_tls12_signature(message, leaf, signed, &self.algorithms);
        }
        // rustls has no function for TLS 1.2 that takes a bare key.
        let leaf = PrivateCert::parse(leaf)?;
        for &(scheme, algorithms) in self.algorithms.mapping {
            if scheme == signed.scheme && leaf.has_signed(message, signed.signature(), algorithms) {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusted.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        if ParsedCertificate::try_from(leaf).is_ok() {
            return verify_tls13_signature(message, leaf, signed, &self.algorithms);
        }
        let leaf = PrivateCert::parse(leaf)?;
        verify_tls13_signature_with_raw_key(message, leaf.public_key(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// rustls has no variant for `CaUsedAsEndEntity` or `UnsupportedCertVersion`.
fn is_about_form(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(_)))
}
