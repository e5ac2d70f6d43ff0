//! Makes the header for basic authentication.

use std::fs;

use configurator_util::url::basic_authorization;
use tracing::warn;

use super::settings::{Credential, Credentials, Encoding};

/// `None` unless there is both a user and a password. Files are read each time, since a Secret may be rotated.
pub fn authorization(credentials: &Credentials) -> Option<String> {
    let pair = format!(
        "{}:{}",
        read(&credentials.user)?,
        read(&credentials.password)?
    );
    let bytes = match credentials.encoding {
        Encoding::Latin1 => as_latin1(&pair).unwrap_or_else(|| pair.into_bytes()),
        Encoding::Utf8 => pair.into_bytes(),
    };
    Some(basic_authorization(&bytes))
}

fn read(credential: &Credential) -> Option<String> {
    let mut text = credential.text.clone();
    if let Some(path) = &credential.file {
        match fs::read_to_string(path) {
            Ok(content) => text = Some(content.trim_start_matches('\u{feff}').trim().to_owned()),
            Err(error) => warn!("cannot read {}: {error}", path.display()),
        }
    }
    text.filter(|text| !text.is_empty())
}

fn as_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars()
        .map(|character| u8::try_from(character).ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};

    use super::*;

    #[test]
    fn latin1_is_the_default_for_a_password_that_fits_it() {
        let sent = |password: &str, encoding| {
            let credential = |text: &str| Credential {
                text: Some(text.to_owned()),
                file: None,
            };
            let header = authorization(&Credentials {
                user: credential("u"),
                password: credential(password),
                encoding,
            })?;
            BASE64_STANDARD.decode(header.strip_prefix("Basic ")?).ok()
        };
        assert_eq!(sent("é", Encoding::Latin1).unwrap(), b"u:\xe9");
        assert_eq!(sent("é", Encoding::Utf8).unwrap(), "u:é".as_bytes());
        assert_eq!(sent("€", Encoding::Latin1).unwrap(), "u:€".as_bytes());
        assert_eq!(sent("", Encoding::Latin1), None);
    }
}
