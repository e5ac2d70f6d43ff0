//! Accepts an API server whose certificate is itself the kubeconfig's `certificate-authority`, as kubectl does.
//!
//! `openssl req -x509` marks such a certificate as a CA, and rustls refuses any CA as a server.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        VerifierBuilderError, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

#[derive(Debug)]
pub(super) struct SelfSignedVerifier {
    authorities: Vec<CertificateDer<'static>>,
    standard: Arc<WebPkiServerVerifier>,
}

impl SelfSignedVerifier {
    pub fn new(
        authorities: &[Vec<u8>],
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, VerifierBuilderError> {
        let authorities: Vec<CertificateDer> =
            authorities.iter().cloned().map(Into::into).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let standard =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build()?;
        Ok(Self {
            authorities,
            standard,
        })
    }
}

impl ServerCertVerifier for SelfSignedVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict =
            self.standard
                .verify_server_cert(certificate, intermediates, name, ocsp_response, now);
        match verdict {
            // The refusal of a CA is among the `Other` errors. The dates are checked before it, and the name is not.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.authorities.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::{process::Command, time::Duration};

    use super::*;

    #[test]
    fn the_name_and_the_dates_are_still_checked() {
        let request = "req -x509 -newkey ed25519 -nodes -keyout /dev/null -outform DER -days 1 -subj /CN=api \
                       -addext subjectAltName=DNS:api";
        let made = Command::new("openssl")
            .args(request.split(' '))
            .output()
            .unwrap();
        #[expect(deprecated, reason = "it is the one provider that we link")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier =
            SelfSignedVerifier::new(std::slice::from_ref(&made.stdout), provider).unwrap();
        let certificate = CertificateDer::from(made.stdout);
        let accepts = |name: &str, days_from_now: u64| {
            let seconds = UnixTime::now().as_secs() + days_from_now * 24 * 3600;
            let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
            let name = ServerName::try_from(name).unwrap();
            verifier
                .verify_server_cert(&certificate, &[], &name, &[], time)
                .is_ok()
        };
        assert!(accepts("api", 0));
        assert!(!accepts("other", 0));
        assert!(!accepts("api", 2));
    }
}
