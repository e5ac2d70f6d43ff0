//! The TLS settings for the API server.
//!
//! kube builds most of them, and the server is checked by our [`Verifier`]. The client certificate is loaded here, since
//! kube refuses X.509 version 1. That is what `openssl x509 -req` makes before OpenSSL 3.2, and the API server accepts it.

use std::{fs, io, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use configurator_util::text::quoted;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, builderstates::WantsProtocols1,
};
use kube::{Config, client::ConfigExt, config::AuthInfo};
use rustls::{
    ClientConfig, InconsistentKeys,
    crypto::ring::sign::any_supported_type,
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName,
        pem::{self, PemObject},
    },
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;

use super::error::without_secrets;
use crate::net::{Trust, Verifier};

const CERTIFICATE: &str = "client-certificate";
const KEY: &str = "client-key";

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("{}", without_secrets(.0))]
    Kube(#[from] kube::Error),
    #[error("the certificate-authority holds no certificate in PEM form")]
    EmptyAuthority,
    #[error("tls-server-name {} is not a host name or an address", quoted(.0))]
    ServerName(String),
    #[error("cannot read the {field} {path}: {source}")]
    Read {
        field: &'static str,
        path: String,
        source: io::Error,
    },
    #[error("{0}-data is not base64")]
    Base64(&'static str),
    #[error("the {0} is not in PEM form, or is encrypted: {1}")]
    Pem(&'static str, pem::Error),
    #[error("the kubeconfig's user has a {has} and no {lacks}")]
    Incomplete {
        has: &'static str,
        lacks: &'static str,
    },
    #[error("the {KEY} is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    UnsupportedKey,
    #[error("the {KEY} does not belong to the {CERTIFICATE}")]
    KeyMismatch,
}

pub(super) struct Tls {
    config: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn new(kube_config: &Config) -> Result<Self, TlsError> {
        let mut config = without_client_certificate(kube_config).rustls_client_config()?;
        // A certificate from an exec plugin is in place already, and comes first.
        // kube has loaded that one, so it must be of X.509 version 3.
        if !config.client_auth_cert_resolver.has_certs()
            && let Some(identity) = load_identity(&kube_config.auth_info)?
        {
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        if let Some(trust) = authority(kube_config)? {
            let verifier = Verifier::new(trust, config.crypto_provider());
            config.dangerous().set_certificate_verifier(verifier);
        }
        let server_name = match &kube_config.tls_server_name {
            Some(name) => Some(parse_server_name(name)?),
            None => None,
        };
        Ok(Self {
            config,
            server_name,
        })
    }

    /// Adds TLS to `connector`, for the URLs that are `https`.
    pub fn wrap<C>(&self, connector: C) -> HttpsConnector<C> {
        let builder = self.builder().enable_all_versions();
        builder.wrap_connector(connector)
    }

    /// A tunnel is asked for in HTTP/1.
    pub fn wrap_for_proxy<C>(&self, connector: C) -> HttpsConnector<C> {
        self.builder().enable_http1().wrap_connector(connector)
    }

    fn builder(&self) -> HttpsConnectorBuilder<WantsProtocols1> {
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(self.config.clone())
            .https_or_http();
        if let Some(name) = self.server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        builder
    }
}

/// `None` leaves it to kube, which then asks the operating system or checks nothing.
fn authority(config: &Config) -> Result<Option<Trust>, TlsError> {
    if config.accept_invalid_certs {
        return Ok(None);
    }
    match (&config.root_cert_file, &config.root_cert) {
        // In a pod, the CA's file may be rotated.
        (Some(path), _) => Ok(Some(Trust::File(path.clone()))),
        (None, Some(certs)) if certs.is_empty() => Err(TlsError::EmptyAuthority),
        (None, Some(certs)) => Ok(Some(Trust::Certificates(certs.clone()))),
        (None, None) => Ok(None),
    }
}

fn parse_server_name(name: &str) -> Result<ServerName<'static>, TlsError> {
    ServerName::try_from(name.to_owned()).map_err(|_| TlsError::ServerName(name.to_owned()))
}

fn without_client_certificate(config: &Config) -> Config {
    let mut config = config.clone();
    config.auth_info = AuthInfo {
        client_certificate: None,
        client_certificate_data: None,
        client_key: None,
        client_key_data: None,
        ..config.auth_info
    };
    config
}

fn load_identity(user: &AuthInfo) -> Result<Option<CertifiedKey>, TlsError> {
    let certificate = read_field(
        CERTIFICATE,
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let key_data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    let key = read_field(KEY, key_data, user.client_key.as_deref())?;
    match (certificate, key) {
        (None, None) => Ok(None),
        (Some(certificate), Some(key)) => parse_identity(&certificate, &key).map(Some),
        (Some(_), None) => Err(TlsError::Incomplete {
            has: CERTIFICATE,
            lacks: KEY,
        }),
        (None, Some(_)) => Err(TlsError::Incomplete {
            has: KEY,
            lacks: CERTIFICATE,
        }),
    }
}

/// Reads a kubeconfig field that is given inline, as `FIELD-data`, or as a path.
fn read_field(
    field: &'static str,
    base64: Option<&str>,
    path: Option<&str>,
) -> Result<Option<Vec<u8>>, TlsError> {
    let content = match (base64, path) {
        (Some(text), _) => BASE64_STANDARD
            .decode(text)
            .map_err(|_| TlsError::Base64(field))?,
        (None, Some(path)) => fs::read(path).map_err(|source| TlsError::Read {
            field,
            path: path.to_owned(),
            source,
        })?,
        (None, None) => return Ok(None),
    };
    Ok(Some(content))
}

fn parse_identity(certificate_pem: &[u8], key_pem: &[u8]) -> Result<CertifiedKey, TlsError> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate_pem)
        .collect::<Result<_, _>>()
        .map_err(|error| TlsError::Pem(CERTIFICATE, error))?;
    if chain.is_empty() {
        return Err(TlsError::Pem(CERTIFICATE, pem::Error::NoItemsFound));
    }
    let key = PrivateKeyDer::from_pem_slice(key_pem).map_err(|error| TlsError::Pem(KEY, error))?;
    let signer = any_supported_type(&key).map_err(|_| TlsError::UnsupportedKey)?;
    let identity = CertifiedKey::new(chain, signer);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(TlsError::KeyMismatch)
        }
        // A certificate that rustls cannot parse is for the server to judge.
        _ => Ok(identity),
    }
}
