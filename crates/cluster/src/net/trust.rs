//! Which certificates are trusted, and which of those may vouch for others.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustls::pki_types::{
    CertificateDer, UnixTime,
    pem::{self, PemObject},
};
use x509_cert::{
    Certificate, TbsCertificate, Version,
    der::{self, Decode, oid::db::rfc5280::ID_KP_SERVER_AUTH},
    ext::pkix::{
        BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
        name::GeneralName,
    },
};

/// The image has over a hundred certificates, which are too many to read for each request.
const MAX_SYSTEM_CERTS_AGE: Duration = Duration::from_secs(60);

/// Whose word is taken for a TLS server's identity.
#[derive(Clone, Debug)]
pub enum Trust {
    /// The image's certificates, or those in `SSL_CERT_FILE`.
    System,
    /// The certificates in this PEM file. It is read for each connection, since it may be rotated.
    File(PathBuf),
    /// These certificates, as DER.
    Certificates(Vec<Vec<u8>>),
    Anyone,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {error}", path.display())]
    Read { path: PathBuf, error: pem::Error },
    #[error("{} holds no certificate in PEM form", .0.display())]
    EmptyFile(PathBuf),
    #[error("this image has no CA certificates; add them, or name a file in `ca` or SSL_CERT_FILE")]
    NoSystemCerts,
}

/// Why a trusted certificate does not count. Its message follows the certificate's description.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Unfit {
    #[error("has expired; renew it")]
    Expired,
    #[error("is not valid yet; check the clock")]
    NotValidYet,
    #[error("is not for a server; add serverAuth to its extendedKeyUsage")]
    NotForServers,
    #[error(
        "is not a CA; trust a CA that signed the server's certificate, or that certificate itself"
    )]
    NotCa,
}

/// A trusted certificate, with the facts that rustls does not check in one.
pub(super) struct TrustedCert {
    pub der: CertificateDer<'static>,
    /// Whether it limits the hosts that it is for.
    pub names_hosts: bool,
    not_before: Duration,
    not_after: Duration,
    is_for_servers: bool,
    is_ca: bool,
}

impl Trust {
    pub fn from_settings(is_insecure: bool, ca_file: Option<&Path>) -> Self {
        match ca_file {
            _ if is_insecure => Self::Anyone,
            Some(path) => Self::File(path.to_owned()),
            None => Self::System,
        }
    }

    pub(super) fn load(&self) -> Result<Arc<[TrustedCert]>, LoadError> {
        match self {
            Self::System => system_certs(),
            Self::File(path) => read_pem_file(path),
            Self::Certificates(ders) => Ok(parse_all(ders.iter().cloned().map(Into::into))),
            Self::Anyone => Ok(Arc::default()),
        }
    }
}

impl TrustedCert {
    pub fn parse(der: CertificateDer<'static>) -> der::Result<Self> {
        let certificate = Certificate::from_der(&der)?;
        let fields = certificate.tbs_certificate();
        let is_for_servers = match fields.get_extension()? {
            Some((_, ExtendedKeyUsage(purposes))) => purposes.contains(&ID_KP_SERVER_AUTH),
            None => true,
        };
        Ok(Self {
            der,
            names_hosts: names_hosts(fields)?,
            not_before: fields.validity().not_before.to_unix_duration(),
            not_after: fields.validity().not_after.to_unix_duration(),
            is_for_servers,
            is_ca: is_ca(fields)?,
        })
    }

    /// Whether a server may show this very certificate.
    pub fn check_usable(&self, now: UnixTime) -> Result<(), Unfit> {
        if now.as_secs() < self.not_before.as_secs() {
            return Err(Unfit::NotValidYet);
        }
        if now.as_secs() > self.not_after.as_secs() {
            return Err(Unfit::Expired);
        }
        if !self.is_for_servers {
            return Err(Unfit::NotForServers);
        }
        Ok(())
    }

    /// Whether it may vouch for another certificate.
    pub fn check_anchor(&self, now: UnixTime) -> Result<(), Unfit> {
        if !self.is_ca {
            return Err(Unfit::NotCa);
        }
        self.check_usable(now)
    }
}

fn is_ca(fields: &TbsCertificate) -> der::Result<bool> {
    // Version 1 has no flag. OpenSSL takes such a certificate for a CA if it is its own issuer.
    if fields.version() == Version::V1 {
        return Ok(fields.subject() == fields.issuer());
    }
    let constraints = fields.get_extension::<BasicConstraints>()?;
    let usage = fields.get_extension::<KeyUsage>()?;
    let has_flag = constraints.is_some_and(|(_, constraints)| constraints.ca);
    let may_sign = usage.is_none_or(|(_, usage)| usage.key_cert_sign());
    Ok(has_flag && may_sign)
}

fn names_hosts(fields: &TbsCertificate) -> der::Result<bool> {
    if fields.get_extension::<NameConstraints>()?.is_some() {
        return Ok(true);
    }
    let Some((_, SubjectAltName(names))) = fields.get_extension()? else {
        return Ok(false);
    };
    let is_host = |name| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
    Ok(names.into_iter().any(is_host))
}

/// One that does not parse is left out, and so is not trusted.
fn parse_all(ders: impl IntoIterator<Item = CertificateDer<'static>>) -> Arc<[TrustedCert]> {
    ders.into_iter().flat_map(TrustedCert::parse).collect()
}

fn system_certs() -> Result<Arc<[TrustedCert]>, LoadError> {
    static CACHE: Mutex<Option<(Instant, Arc<[TrustedCert]>)>> = Mutex::new(None);
    let mut cache = CACHE.lock();
    if let Some((read_at, certs)) = &*cache
        && read_at.elapsed() < MAX_SYSTEM_CERTS_AGE
    {
        return Ok(Arc::clone(certs));
    }
    let certs = parse_all(rustls_native_certs::load_native_certs().certs);
    if certs.is_empty() {
        return Err(LoadError::NoSystemCerts);
    }
    *cache = Some((Instant::now(), Arc::clone(&certs)));
    Ok(certs)
}

/// Keys and text around the certificates are passed over.
fn read_pem_file(path: &Path) -> Result<Arc<[TrustedCert]>, LoadError> {
    let unreadable = |error| LoadError::Read {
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
    let ders = CertificateDer::pem_slice_iter(text.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .map_err(unreadable)?;
    let certs = parse_all(ders);
    if certs.is_empty() {
        return Err(LoadError::EmptyFile(path.to_owned()));
    }
    Ok(certs)
}
