//! Starts TLS on a connection.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig,
    pki_types::{
        CertificateDer, InvalidDnsNameError, ServerName,
        pem::{self, PemObject},
    },
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::verifier::Verifier;

/// Whose word is taken for an HTTPS server's identity.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    System,
    /// The certificates in this PEM file.
    Ca(&'a Path),
    Anyone,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {error}", path.display())]
    CaFile { path: PathBuf, error: pem::Error },
    #[error("{} holds no certificate in PEM form", .0.display())]
    EmptyCaFile(PathBuf),
    #[error(
        "the sidecar's image has no CA certificates; add them, or name a file in `ca` or SSL_CERT_FILE"
    )]
    NoSystemCertificates,
    #[error(transparent)]
    Config(#[from] rustls::Error),
    #[error("the URL's host is not a valid name")]
    ServerName(#[from] InvalidDnsNameError),
    #[error("the TLS handshake failed: {0}")]
    Handshake(io::Error),
}

pub async fn handshake(
    stream: TcpStream,
    host: &str,
    trust: Trust<'_>,
) -> Result<TlsStream<TcpStream>, TlsError> {
    let name = host.trim_matches(['[', ']']).trim_end_matches('.');
    let name = ServerName::try_from(name.to_owned())?;
    TlsConnector::from(Arc::new(client_config(trust)?))
        .connect(name, stream)
        .await
        .map_err(TlsError::Handshake)
}

fn client_config(trust: Trust<'_>) -> Result<ClientConfig, TlsError> {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum algorithms, but is the one provider that we link"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let verifier = match trust {
        Trust::System => Verifier::trusting(system_certificates()?, algorithms),
        Trust::Ca(path) => Verifier::trusting(read_ca_file(path)?, algorithms),
        Trust::Anyone => Verifier::trusting_anyone(algorithms),
    };
    Ok(ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn system_certificates() -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let certificates = rustls_native_certs::load_native_certs().certs;
    if certificates.is_empty() {
        return Err(TlsError::NoSystemCertificates);
    }
    Ok(certificates)
}

/// Keys and text around the certificates are passed over.
fn read_ca_file(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let unreadable = |error| TlsError::CaFile {
        path: path.to_owned(),
        error,
    };
    let bytes = fs::read(path).map_err(|error| unreadable(pem::Error::Io(error)))?;
    // OpenSSL also takes a byte order mark, and two other labels. A certificate with trust settings of its own
    // appended does not parse, and so is never trusted against them.
    let text = String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .replace(" TRUSTED CERTIFICATE-", " CERTIFICATE-")
        .replace(" X509 CERTIFICATE-", " CERTIFICATE-");
    let certificates = CertificateDer::pem_slice_iter(text.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .map_err(unreadable)?;
    if certificates.is_empty() {
        return Err(TlsError::EmptyCaFile(path.to_owned()));
    }
    Ok(certificates)
}
