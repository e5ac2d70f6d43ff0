//! Reads a URL, takes out its `user:password@`, and hides that in messages.

pub use ::url::{Host, Url};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// A browser's rules would drop a tab or a newline, and read `\` as `/`, even in a password.
const KEPT_AS_TEXT: &AsciiSet = &CONTROLS.add(b'\\');

/// No message holds any part of the URL.
#[derive(Debug, thiserror::Error)]
pub enum InvalidUrl {
    #[error("not an http:// or https:// URL")]
    Scheme,
    #[error("not a valid URL: {0}")]
    Syntax(#[from] ::url::ParseError),
}

/// Reads an `http://` or `https://` URL as people write it.
pub fn parse_http_url(text: &str) -> Result<Url, InvalidUrl> {
    let (scheme, rest) = text.trim().split_once("://").ok_or(InvalidUrl::Scheme)?;
    if !scheme.eq_ignore_ascii_case("http") && !scheme.eq_ignore_ascii_case("https") {
        return Err(InvalidUrl::Scheme);
    }
    // A browser's rules would take the host from the path.
    if rest.starts_with('/') {
        return Err(::url::ParseError::EmptyHost.into());
    }
    let rest = utf8_percent_encode(rest, KEPT_AS_TEXT);
    Ok(Url::parse(&format!("{scheme}://{rest}"))?)
}

/// Takes the bytes of `user:password` out of `url`. A password that is left out is empty.
pub fn take_credentials(url: &mut Url) -> Option<Vec<u8>> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let encoded = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    Some(percent_decode_str(&encoded).collect())
}

/// The value of an `Authorization` header for `user:password`.
pub fn basic_authorization(credentials: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}

/// `url` with `***` in place of its `user:password`.
///
/// It need not be valid. A password may hold a `/` that should have been encoded, so all up to the last `@` is hidden.
pub fn redact_url(url: &str) -> String {
    let (scheme, rest) = split_scheme(url);
    match rest.rsplit_once('@') {
        Some((_, from_host)) => format!("{scheme}***@{from_host}"),
        None => url.to_owned(),
    }
}

/// Like [`redact_url`], and also hides the query, which often holds a token.
pub fn redact_url_and_query(url: &str) -> String {
    match url.split_once('?') {
        None => redact_url(url),
        // The `?` may be in a password, or the `@` in a query.
        Some((before, after)) if after.contains('@') => format!("{}***", split_scheme(before).0),
        Some((before, _)) => format!("{}?***", redact_url(before)),
    }
}

/// The scheme keeps its `://`, and is empty if there is none.
fn split_scheme(url: &str) -> (&str, &str) {
    url.split_at(url.find("://").map_or(0, |index| index + "://".len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_what_may_be_a_credential() {
        for (url, shown) in [
            ("http://app:80/reload", "http://app:80/reload"),
            ("http://me:secret@app/x", "http://***@app/x"),
            ("http://me:se/cr@et@app/x", "http://***@app/x"),
            ("http://me:se?cret@app/x", "http://***"),
            ("https://app/x?token=secret", "https://app/x?***"),
            ("https://app/x?to=a@b&token=secret", "https://***"),
        ] {
            assert_eq!(redact_url_and_query(url), shown);
        }
    }

    #[test]
    fn a_url_leads_where_it_says() {
        for (text, url) in [
            (" HTTPS://[::1]\n", "https://[::1]/"),
            ("http://app:/", "http://app/"),
            ("http://app/a\\..\\b\tc", "http://app/a%5C..%5Cb%09c"),
        ] {
            assert_eq!(parse_http_url(text).unwrap().as_str(), url);
        }
        for text in [
            "http://app:99999/",
            "http://app:http/",
            "http:///reload",
            "http:app",
            "ftp://app",
        ] {
            assert!(parse_http_url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn credentials_are_taken_as_they_were_typed() {
        let mut url = parse_http_url(r"http://corp\me:p@ss^%FF@app/x").unwrap();
        assert_eq!(take_credentials(&mut url).unwrap(), b"corp\\me:p@ss^\xff");
        assert_eq!(url.as_str(), "http://app/x");
        assert_eq!(take_credentials(&mut url), None);
    }
}
