//! Verifies the certificates that people make with `openssl`, which curl accepts and the web's rules do not:
//!
//! - one that is itself in the `ca` file, whoever signed it;
//! - one that is marked as a CA, as `openssl req -x509` marks all;
//! - one of version 1, as `openssl x509 -req` makes them;
//! - one that has its host only in its common name.
//!
//! The dates, the host and each signature are still checked. A chain with constraints that are not checked here is
//! refused.

use std::net::IpAddr;

use rustls::{
    CertificateError,
    pki_types::{
        CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
        UnixTime,
    },
};
use webpki::RawPublicKeyEntity;
use x509_cert::{
    Certificate, Version,
    der::{
        Decode, Encode,
        oid::{AssociatedOid, ObjectIdentifier, db::rfc5280::ID_KP_SERVER_AUTH},
    },
    ext::pkix::{
        BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
        name::GeneralName,
    },
};

type Algorithms<'a> = &'a [&'a dyn SignatureVerificationAlgorithm];

const CHECKED_EXTENSIONS: [ObjectIdentifier; 4] = [
    BasicConstraints::OID,
    KeyUsage::OID,
    ExtendedKeyUsage::OID,
    SubjectAltName::OID,
];

pub fn verify(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    trusted: &[CertificateDer<'_>],
    name: &ServerName<'_>,
    now: UnixTime,
    algorithms: Algorithms<'_>,
) -> Result<(), CertificateError> {
    let leaf = PrivateCert::parse(leaf)?;
    leaf.check_host(name)?;
    let trusted: Vec<PrivateCert> = trusted.iter().flat_map(PrivateCert::parse).collect();

    // A server sends each certificate's issuer right after it.
    let mut intermediates = intermediates.iter();
    let mut current = leaf;
    for depth in 0.. {
        current.check_usable(now)?;
        if trusted.contains(&current) {
            break;
        }
        let is_anchor = |issuer: &PrivateCert| {
            (issuer.is_version_1() || issuer.may_issue(depth))
                && issuer.has_issued(&current, algorithms)
                && issuer.check_usable(now).is_ok()
        };
        if trusted.iter().any(is_anchor) {
            break;
        }
        let issuer = intermediates
            .next()
            .ok_or(CertificateError::UnknownIssuer)?;
        let issuer = PrivateCert::parse(issuer)?;
        if !issuer.may_issue(depth) || !issuer.has_issued(&current, algorithms) {
            return Err(CertificateError::UnknownIssuer);
        }
        current = issuer;
    }
    Ok(())
}

#[derive(PartialEq)]
pub struct PrivateCert {
    certificate: Certificate,
    public_key: SubjectPublicKeyInfoDer<'static>,
}

impl PrivateCert {
    pub fn parse(der: &CertificateDer<'_>) -> Result<Self, CertificateError> {
        let certificate = Certificate::from_der(der).map_err(bad_encoding)?;
        let public_key = certificate.tbs_certificate().subject_public_key_info();
        let public_key = public_key.to_der().map_err(bad_encoding)?.into();
        Ok(Self {
            certificate,
            public_key,
        })
    }

    pub fn public_key(&self) -> &SubjectPublicKeyInfoDer<'static> {
        &self.public_key
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithms: Algorithms<'_>) -> bool {
        let Ok(key) = RawPublicKeyEntity::try_from(&self.public_key) else {
            return false;
        };
        algorithms
            .iter()
            .any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    }

    fn has_issued(&self, other: &Self, algorithms: Algorithms<'_>) -> bool {
        let signed_part = other.certificate.tbs_certificate();
        if signed_part.issuer() != self.certificate.tbs_certificate().subject() {
            return false;
        }
        match (
            signed_part.to_der(),
            other.certificate.signature().as_bytes(),
        ) {
            (Ok(message), Some(signature)) => self.has_signed(&message, signature, algorithms),
            _ => false,
        }
    }

    /// Such a certificate cannot say whether it is a CA, so it is one only if it is trusted.
    fn is_version_1(&self) -> bool {
        self.certificate.tbs_certificate().version() == Version::V1
    }

    /// Whether it is a CA that may have this many other CAs below it.
    fn may_issue(&self, cas_below: usize) -> bool {
        let Ok(Some(constraints)) = self.extension::<BasicConstraints>() else {
            return false;
        };
        let may_sign = match self.extension::<KeyUsage>() {
            Ok(usage) => usage.is_none_or(|usage| usage.key_cert_sign()),
            Err(_) => false,
        };
        let is_short_enough = constraints
            .path_len_constraint
            .is_none_or(|limit| cas_below <= limit.into());
        constraints.ca && may_sign && is_short_enough
    }

    fn check_usable(&self, now: UnixTime) -> Result<(), CertificateError> {
        let fields = self.certificate.tbs_certificate();
        let validity = fields.validity();
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        if let Some(ExtendedKeyUsage(purposes)) = self.extension()?
            && !purposes.contains(&ID_KP_SERVER_AUTH)
        {
            return Err(CertificateError::InvalidPurpose);
        }
        for extension in fields.extensions().into_iter().flatten() {
            let is_binding = extension.critical || extension.extn_id == NameConstraints::OID;
            if is_binding && !CHECKED_EXTENSIONS.contains(&extension.extn_id) {
                return Err(CertificateError::UnhandledCriticalExtension);
            }
        }
        Ok(())
    }

    fn check_host(&self, expected: &ServerName<'_>) -> Result<(), CertificateError> {
        let hosts = self.hosts()?;
        if hosts.iter().any(|host| host.covers(expected)) {
            return Ok(());
        }
        Err(CertificateError::NotValidForNameContext {
            expected: expected.to_owned(),
            presented: hosts.iter().map(CertHost::to_string).collect(),
        })
    }

    /// The common name counts only if no other host is given.
    fn hosts(&self) -> Result<Vec<CertHost>, CertificateError> {
        let mut hosts = Vec::new();
        if let Some(SubjectAltName(names)) = self.extension()? {
            hosts.extend(names.iter().filter_map(CertHost::from_alt_name));
        }
        let subject = self.certificate.tbs_certificate().subject();
        if hosts.is_empty()
            && let Ok(Some(common_name)) = subject.common_name()
        {
            hosts.push(CertHost::from_common_name(&common_name.value()));
        }
        Ok(hosts)
    }

    fn extension<'a, T>(&'a self) -> Result<Option<T>, CertificateError>
    where
        T: Decode<'a> + AssociatedOid,
    {
        match self.certificate.tbs_certificate().get_extension() {
            Ok(found) => Ok(found.map(|(_is_critical, extension)| extension)),
            Err(_) => Err(CertificateError::BadEncoding),
        }
    }
}

fn bad_encoding(_: x509_cert::der::Error) -> CertificateError {
    CertificateError::BadEncoding
}

/// A host that a certificate is for.
enum CertHost {
    /// It may start with `*.`, which stands for one label.
    Name(String),
    Address(IpAddr),
}

impl CertHost {
    fn from_alt_name(name: &GeneralName) -> Option<Self> {
        match name {
            GeneralName::DnsName(name) => Some(Self::Name(name.to_string())),
            GeneralName::IpAddress(octets) => {
                let octets = octets.as_bytes();
                let address = match <[u8; 4]>::try_from(octets) {
                    Ok(ipv4) => IpAddr::from(ipv4),
                    Err(_) => IpAddr::from(<[u8; 16]>::try_from(octets).ok()?),
                };
                Some(Self::Address(address))
            }
            _ => None,
        }
    }

    fn from_common_name(name: &str) -> Self {
        match name.parse() {
            Ok(address) => Self::Address(address),
            Err(_) => Self::Name(name.to_owned()),
        }
    }

    fn covers(&self, server: &ServerName<'_>) -> bool {
        match (self, server) {
            (Self::Address(address), ServerName::IpAddress(server)) => {
                *address == IpAddr::from(*server)
            }
            (Self::Name(pattern), ServerName::DnsName(server)) => {
                name_matches(pattern.trim_end_matches('.'), server.as_ref())
            }
            _ => false,
        }
    }
}

impl std::fmt::Display for CertHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

fn name_matches(pattern: &str, name: &str) -> bool {
    match (pattern.strip_prefix("*."), name.split_once('.')) {
        // A wildcard may not stand for a whole top-level domain.
        (Some(domain), Some((_, parent))) => {
            domain.contains('.') && domain.eq_ignore_ascii_case(parent)
        }
        _ => pattern.eq_ignore_ascii_case(name),
    }
}
