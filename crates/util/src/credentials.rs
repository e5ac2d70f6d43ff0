//! The `user:password@` of a URL, and the header that carries it.

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;

/// A URL, split around its `user:password@`.
pub struct UrlWithUserinfo<'a> {
    /// With its `://`. Empty if the URL has no scheme.
    pub scheme: &'a str,
    pub userinfo: &'a str,
    /// The host and all that follows it.
    pub rest: &'a str,
}

/// `None` if the URL has no credentials.
pub fn split_userinfo(url: &str) -> Option<UrlWithUserinfo<'_>> {
    let authority_start = url.find("://").map_or(0, |index| index + "://".len());
    let (scheme, after_scheme) = url.split_at(authority_start);
    let authority = after_scheme.split(['/', '?', '#']).next()?;
    let (userinfo, _host) = authority.rsplit_once('@')?;
    Some(UrlWithUserinfo {
        scheme,
        userinfo,
        rest: &after_scheme[userinfo.len() + "@".len()..],
    })
}

/// The bytes of `user:password`. A password that is left out is empty.
pub fn decode_userinfo(userinfo: &str) -> Vec<u8> {
    let mut credentials: Vec<u8> = percent_decode_str(userinfo).collect();
    if !userinfo.contains(':') {
        credentials.push(b':');
    }
    credentials
}

/// The value of an `Authorization` header for `user:password`.
pub fn basic_authorization(credentials: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}
