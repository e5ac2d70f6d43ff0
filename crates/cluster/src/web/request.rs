//! Reads a URL, and completes a request with what curl would send.

use configurator_util::credentials::{basic_authorization, decode_userinfo};
use http::{
    HeaderValue, Method, Request, Uri,
    header::{self, ACCEPT, AUTHORIZATION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING},
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::net::USER_AGENT;

/// What people write in a path or a query, as in `?query=up{job="web"}`, but may not be sent as it is.
const NOT_IN_TARGET: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Debug, thiserror::Error)]
pub enum InvalidRequest {
    #[error("not an http:// or https:// URL")]
    Scheme,
    #[error("the URL has no host")]
    NoHost,
    #[error("the URL's port is not a number up to 65535")]
    Port,
    #[error(transparent)]
    Syntax(#[from] http::Error),
}

/// Reads a URL as people write it. `.` and `..` in its path stay, since they may be a value's text.
pub fn parse_url(text: &str) -> Result<Uri, InvalidRequest> {
    let encoded = utf8_percent_encode(text.trim(), NOT_IN_TARGET).to_string();
    Ok(encoded.parse::<Uri>().map_err(http::Error::from)?)
}

/// Like [`parse_url`], and refuses at once what a request would refuse.
pub fn parse_http_url(text: &str) -> Result<Uri, InvalidRequest> {
    let url = parse_url(text)?;
    Endpoint::of(&url)?;
    Ok(url)
}

/// The URL that the `Location` of a redirect from `base` stands for.
pub fn resolve_url(base: &Uri, location: &str) -> Result<Uri, InvalidRequest> {
    let scheme = base.scheme_str().ok_or(InvalidRequest::Scheme)?;
    let authority = base.authority().ok_or(InvalidRequest::NoHost)?;
    let path = base.path();
    let first_segment = location.split(['/', '?', '#']).next().unwrap_or_default();
    let url = if first_segment.contains(':') {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if location.starts_with('?') {
        format!("{scheme}://{authority}{path}{location}")
    } else {
        let (folder, _) = path.rsplit_once('/').unwrap_or_default();
        format!("{scheme}://{authority}{folder}/{location}")
    };
    parse_url(&url)
}

/// Whether the two have the same scheme, host and port.
pub fn is_same_origin(first: &Uri, second: &Uri) -> bool {
    let (Ok(first), Ok(second)) = (Endpoint::of(first), Endpoint::of(second)) else {
        return false;
    };
    first.is_https == second.is_https && first.address().eq_ignore_ascii_case(&second.address())
}

/// Where a URL leads.
pub struct Endpoint<'a> {
    pub is_https: bool,
    /// An IPv6 address keeps its brackets.
    pub host: &'a str,
    port: u16,
    /// The `user:password` before the host, still percent-encoded.
    userinfo: Option<&'a str>,
}

impl<'a> Endpoint<'a> {
    pub fn of(url: &'a Uri) -> Result<Self, InvalidRequest> {
        let is_https = match url.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(InvalidRequest::Scheme),
        };
        let (Some(authority), Some(host)) = (url.authority(), url.host()) else {
            return Err(InvalidRequest::NoHost);
        };
        if host.is_empty() {
            return Err(InvalidRequest::NoHost);
        }
        let (userinfo, host_and_port) = match authority.as_str().rsplit_once('@') {
            Some((userinfo, rest)) => (Some(userinfo), rest),
            None => (None, authority.as_str()),
        };
        // `Uri::port` gives `None` for a bad port too, which would send the request to the default one.
        let port = match host_and_port.strip_prefix(host) {
            Some("" | ":") => default_port(is_https),
            Some(rest) => rest
                .trim_start_matches(':')
                .parse()
                .map_err(|_| InvalidRequest::Port)?,
            None => return Err(InvalidRequest::NoHost),
        };
        Ok(Self {
            is_https,
            host,
            port,
            userinfo,
        })
    }

    /// As `host:port`.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    fn host_header(&self) -> String {
        if self.port == default_port(self.is_https) {
            self.host.to_owned()
        } else {
            self.address()
        }
    }

    fn basic_auth(&self) -> Option<String> {
        Some(basic_authorization(&decode_userinfo(self.userinfo?)))
    }
}

fn default_port(is_https: bool) -> u16 {
    if is_https { 443 } else { 80 }
}

/// Moves the URL's host and credentials into headers, and adds the usual others. A header that is already set stays.
pub fn for_the_wire(request: Request<String>) -> Result<Request<String>, InvalidRequest> {
    let (mut head, body) = request.into_parts();
    let endpoint = Endpoint::of(&head.uri)?;

    let mut defaults = vec![
        (HOST, endpoint.host_header()),
        (header::USER_AGENT, USER_AGENT.to_owned()),
        (ACCEPT, "*/*".to_owned()),
    ];
    if let Some(credentials) = endpoint.basic_auth() {
        defaults.push((AUTHORIZATION, credentials));
    }
    // hyper leaves out the length of an empty body, and some servers then answer 411.
    let expects_body = [Method::POST, Method::PUT, Method::PATCH].contains(&head.method);
    if expects_body && !head.headers.contains_key(TRANSFER_ENCODING) {
        defaults.push((CONTENT_LENGTH, body.len().to_string()));
    }
    for (name, value) in defaults {
        let value = HeaderValue::try_from(value).map_err(http::Error::from)?;
        head.headers.entry(name).or_insert(value);
    }

    let target = match head.uri.query() {
        Some(query) => format!("{}?{query}", head.uri.path()),
        None => head.uri.path().to_owned(),
    };
    head.uri = target.parse().map_err(http::Error::from)?;
    Ok(Request::from_parts(head, body))
}

/// `url` as a message may show it: without its user and password, and without its query, which often holds a token.
///
/// It need not be valid. A password may hold a `/` or a `?` that should have been encoded, so all before the last `@`
/// is left out.
pub fn without_credentials(url: &str) -> String {
    let (scheme, rest) = match url.find("://") {
        Some(index) => url.split_at(index + "://".len()),
        None => ("", url),
    };
    let (userinfo, rest) = match rest.rsplit_once('@') {
        // This `@` may as well be in the query, with more of the query after it.
        Some((before, _)) if before.contains('?') => return format!("{scheme}***"),
        Some((_, after)) => ("***@", after),
        None => ("", rest),
    };
    match rest.split_once('?') {
        Some((before_query, _)) => format!("{scheme}{userinfo}{before_query}?***"),
        None => format!("{scheme}{userinfo}{rest}"),
    }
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
            assert_eq!(without_credentials(url), shown);
        }
    }

    #[test]
    fn a_redirect_is_resolved_against_its_base() {
        let base = parse_url("https://app/a/b?q").unwrap();
        for (location, url, is_same) in [
            ("c?at=1:2", "https://app/a/c?at=1:2", true),
            ("/c", "https://app/c", true),
            ("?r", "https://app/a/b?r", true),
            ("https://APP:443/c", "https://APP:443/c", true),
            ("//other/c", "https://other/c", false),
            ("http://app:443/c", "http://app:443/c", false),
        ] {
            let resolved = resolve_url(&base, location).unwrap();
            assert_eq!(resolved.to_string(), url);
            assert_eq!(is_same_origin(&base, &resolved), is_same, "{location}");
        }
    }

    #[test]
    fn a_bad_port_is_not_taken_for_the_default() {
        let address = |text| -> Result<String, InvalidRequest> {
            Ok(Endpoint::of(&parse_url(text)?)?.address())
        };
        assert_eq!(address("HTTPS://me:1@[::1]/").unwrap(), "[::1]:443");
        assert_eq!(address("http://app:/").unwrap(), "app:80");
        assert!(address("http://app:99999/").is_err());
        assert!(address("http://app:http/").is_err());
    }
}
