//! Which proxy the environment names for a server. The API server and downloads follow the same rules.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The name and the value of the variable that applies to `server`: the one for its scheme, or else `fallback`.
/// `variable` reads the environment.
pub fn from_env(
    server: &Uri,
    fallback: Option<&'static str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<(&'static str, String)> {
    let in_either_case = |name: &str| {
        let values = [variable(name), variable(&name.to_lowercase())];
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let (name, default_port) = match server.scheme_str() {
        Some("https") => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let port = server.port_u16().unwrap_or(default_port);
    let no_proxy = in_either_case("NO_PROXY").unwrap_or_default();
    if is_loopback(server.host()?) || is_listed(server, port, &no_proxy) {
        return None;
    }
    let mut names = [Some(name), fallback].into_iter().flatten();
    names.find_map(|name| Some((name, in_either_case(name)?)))
}

fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

fn is_listed(server: &Uri, port: u16, no_proxy: &str) -> bool {
    let entries: Vec<&str> = no_proxy
        .split(',')
        .map(|entry| as_curl_spells_it(entry.trim(), port))
        .collect();
    // Any proxy will do, since the matcher is asked only whether it makes an exception.
    let matcher = Matcher::builder().all("http://proxy").no(entries.join(","));
    matcher.build_lossy().intercept(server).is_none()
}

/// Rewrites the entries that kubectl knows and the matcher does not: `*.domain` and `host:port`.
fn as_curl_spells_it(entry: &str, port: u16) -> &str {
    let host = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    host.trim_start_matches("*.").trim_matches(['[', ']'])
}
