//! Decides whether a TLS server is who we think. Its certificate must either be one of the trusted ones, byte for byte,
//! or have a chain that rustls accepts. Only a CA within its dates may end that chain, which rustls does not check.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
        verify_tls13_signature_with_raw_key,
    },
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::ParsedCertificate,
};
use webpki::RawPublicKeyEntity;

use super::trust::{Trust, TrustedCert, Unfit};

/// The refusals for which rustls's own message gives no remedy.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("invalid peer certificate: it {0}")]
    Pinned(Unfit),
    #[error("invalid peer certificate: the trusted certificate that signed it {0}")]
    Issuer(Unfit),
    #[error(
        "invalid peer certificate: it {0}; trust that certificate itself, or issue it again with a \
         subjectAltName and CA:FALSE"
    )]
    Form(&'static str),
}

#[derive(Debug)]
pub struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trust: Trust, provider: &CryptoProvider) -> Arc<Self> {
        let algorithms = provider.signature_verification_algorithms;
        Arc::new(Self { trust, algorithms })
    }

    fn trusts_anyone(&self) -> bool {
        matches!(self.trust, Trust::Anyone)
    }

    fn verify_chain(
        &self,
        leaf: &ParsedCertificate<'_>,
        intermediates: &[CertificateDer<'_>],
        trusted: &[TrustedCert],
        now: UnixTime,
    ) -> Result<(), Error> {
        let verify_against = |anchors: Vec<&TrustedCert>| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(anchors.iter().map(|anchor| anchor.der.clone()));
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(leaf, &roots, intermediates, now, algorithms)
        };
        let anchors = trusted.iter().filter(|cert| cert.check_anchor(now).is_ok());
        let Err(error) = verify_against(anchors.collect()) else {
            return Ok(());
        };
        // The server is refused. "Unknown issuer" would mislead someone who can see the issuer in the file.
        for cert in trusted {
            if let Err(unfit) = cert.check_anchor(now)
                && verify_against(vec![cert]).is_ok()
            {
                return Err(other(Refusal::Issuer(unfit)));
            }
        }
        Err(error)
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
        if self.trusts_anyone() {
            return Ok(ServerCertVerified::assertion());
        }
        let trusted = self.trust.load().map_err(other)?;
        if let Some(pinned) = trusted.iter().find(|cert| cert.der == *leaf) {
            verify_pinned(pinned, name, now)?;
        } else {
            let leaf = ParsedCertificate::try_from(leaf).map_err(with_remedy)?;
            self.verify_chain(&leaf, intermediates, &trusted, now)
                .map_err(with_remedy)?;
            verify_server_name(&leaf, name).map_err(with_remedy)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusts_anyone() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let Some(key) = key_of_version_1(leaf) else {
            return verify_tls12_signature(message, leaf, signed, &self.algorithms);
        };
        // rustls has no function for TLS 1.2 that takes a bare key.
        let key = RawPublicKeyEntity::try_from(&key).map_err(other)?;
        for &(scheme, algorithms) in self.algorithms.mapping {
            for &algorithm in algorithms {
                let signature = signed.signature();
                if scheme == signed.scheme
                    && key.verify_signature(algorithm, message, signature).is_ok()
                {
                    return Ok(HandshakeSignatureValid::assertion());
                }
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
        if self.trusts_anyone() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        match key_of_version_1(leaf) {
            Some(key) => {
                verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
            }
            None => verify_tls13_signature(message, leaf, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A certificate that names no hosts, as `openssl req -x509` makes by default, is trusted at any address.
fn verify_pinned(pinned: &TrustedCert, name: &ServerName<'_>, now: UnixTime) -> Result<(), Error> {
    if let Err(unfit) = pinned.check_usable(now) {
        return Err(other(Refusal::Pinned(unfit)));
    }
    if pinned.names_hosts {
        verify_server_name(&ParsedCertificate::try_from(&pinned.der)?, name)?;
    }
    Ok(())
}

/// A pinned certificate may be of version 1, which webpki parses only as an anchor.
fn key_of_version_1(leaf: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoDer<'static>> {
    let Err(webpki::Error::UnsupportedCertVersion) = webpki::EndEntityCert::try_from(leaf) else {
        return None;
    };
    let anchor = webpki::anchor_from_trusted_cert(leaf).ok()?;
    Some(webpki::spki_for_anchor(&anchor))
}

/// Explains the refusal of a certificate that curl would accept.
fn with_remedy(error: Error) -> Error {
    let Error::InvalidCertificate(cause) = &error else {
        return error;
    };
    let flaw = match cause {
        CertificateError::NotValidForNameContext { presented, .. }
            if !presented.iter().any(|name| is_host(name)) =>
        {
            "lists no hosts, and its common name does not count"
        }
        CertificateError::Other(OtherError(cause)) => match cause.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => "is marked as a CA",
            Some(webpki::Error::UnsupportedCertVersion) => "is of X.509 version 1",
            _ => return error,
        },
        _ => return error,
    };
    other(Refusal::Form(flaw))
}

/// webpki gives a certificate's names only as text.
fn is_host(name: &str) -> bool {
    name.starts_with("DnsName") || name.starts_with("IpAddress")
}

fn other(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Other(OtherError(Arc::new(error)))
}

#[cfg(test)]
mod tests {
    use std::{process::Command, time::Duration};

    use super::*;

    #[test]
    fn a_pinned_certificate_is_checked_for_its_name_and_its_dates() {
        let request = "req -x509 -newkey ed25519 -nodes -keyout /dev/null -outform DER -days 1 -subj /CN=api \
                       -addext subjectAltName=DNS:api";
        let made = Command::new("openssl")
            .args(request.split(' '))
            .output()
            .unwrap();
        let pinned = TrustedCert::parse(made.stdout.into()).unwrap();
        let accepts = |name: &str, days_from_now: i64| {
            let now = UnixTime::now().as_secs();
            let seconds = now.saturating_add_signed(days_from_now * 24 * 3600);
            let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
            verify_pinned(&pinned, &ServerName::try_from(name).unwrap(), time).is_ok()
        };
        assert!(accepts("api", 0));
        assert!(!accepts("other", 0));
        assert!(!accepts("api", 2));
        assert!(!accepts("api", -1));
    }

    #[test]
    fn each_of_the_systems_certificates_parses() {
        let ders = rustls_native_certs::load_native_certs().certs;
        assert!(!ders.is_empty());
        assert_eq!(Trust::System.load().unwrap().len(), ders.len());
    }
}
