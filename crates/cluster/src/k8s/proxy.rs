//! Chooses the proxy for the API server as kubectl does.
//!
//! kube's own choice differs: it sends a loopback server through `HTTPS_PROXY`, lets `NO_PROXY` override a
//! kubeconfig's `proxy-url`, and refuses a `NO_PROXY` that has an empty entry.

use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;

use crate::net;

const DEFAULT_SOCKS_PORT: u16 = 1080;

#[derive(Debug, PartialEq)]
pub(super) enum Proxy {
    /// A proxy that takes `CONNECT`, over HTTP or HTTPS.
    Http {
        address: Uri,
        authorization: Option<HeaderValue>,
    },
    Socks5 {
        /// Its scheme is `http`, which to a connector means plain TCP.
        address: Uri,
        user_and_password: Option<(String, String)>,
    },
}

/// It names the setting and not the URL, which may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{setting} is not the URL of an http, https or socks5 proxy")]
pub struct ProxyUrlError {
    setting: &'static str,
}

/// The proxy for `server`, if any. A kubeconfig's `proxy_url` is always used. Without one, `variable` is asked for
/// `HTTPS_PROXY` or `HTTP_PROXY`, and `NO_PROXY`.
pub(super) fn choose_proxy(
    server: &Uri,
    proxy_url: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, ProxyUrlError> {
    let chosen = match proxy_url {
        Some(url) => Some(("the kubeconfig's proxy-url", url)),
        None => net::proxy::from_env(server, None, variable),
    };
    let Some((setting, url)) = chosen else {
        return Ok(None);
    };
    match parse_proxy(&url, server) {
        Some(proxy) => Ok(Some(proxy)),
        None => Err(ProxyUrlError { setting }),
    }
}

fn parse_proxy(url: &str, server: &Uri) -> Option<Proxy> {
    let matcher = Matcher::builder().all(url).build_strict().ok()?;
    let parsed = matcher.intercept(server)?;
    let uri = parsed.uri();
    match uri.scheme_str()? {
        "http" | "https" => Some(Proxy::Http {
            address: uri.clone(),
            authorization: parsed.basic_auth().cloned(),
        }),
        "socks5" | "socks5h" => {
            let port = uri.port_u16().unwrap_or(DEFAULT_SOCKS_PORT);
            let credentials = parsed.raw_auth();
            Some(Proxy::Socks5 {
                address: format!("http://{}:{port}", uri.host()?).parse().ok()?,
                user_and_password: credentials
                    .map(|(user, password)| (user.to_owned(), password.to_owned())),
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(
        proxy_url: Option<&str>,
        server: &str,
        environment: &[(&str, &str)],
    ) -> Result<Option<Proxy>, ProxyUrlError> {
        let variable = |wanted: &str| {
            let (_, value) = environment.iter().find(|(name, _)| *name == wanted)?;
            Some((*value).to_owned())
        };
        choose_proxy(
            &server.parse().unwrap(),
            proxy_url.map(str::to_owned),
            variable,
        )
    }

    #[test]
    fn loopback_and_the_entries_of_no_proxy_are_exempt() {
        for (server, no_proxy, is_proxied) in [
            ("https://api.example.com", "", true),
            ("http://api.example.com", "", false),
            ("https://localhost:6443", "", false),
            ("https://127.0.0.2:6443", "", false),
            ("https://[::1]:6443", "", false),
            ("https://10.0.0.1", "*", false),
            ("https://10.0.0.1", "a,, 10.0.0.0/8,", false),
            ("https://10.0.0.1", "10.0.0.1:443", false),
            ("https://10.0.0.1", "10.0.0.1:80,0.1", true),
            ("https://[fd00::1]:6443", "fd00::1", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", false),
            ("https://api.example.com", "EXAMPLE.com", false),
            ("https://api.example.com", "*.example.com:443", false),
            ("https://api.example.com", ".api.example.com", false),
            ("https://api.example.com", "ample.com,x.example.com,", true),
        ] {
            let environment = [("https_proxy", "proxy:3128"), ("NO_PROXY", no_proxy)];
            let proxy = choose(None, server, &environment).unwrap();
            assert_eq!(proxy.is_some(), is_proxied, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn a_proxy_url_is_used_whatever_the_environment_says() {
        let url = Some("socks5://me:p%40ss@proxy");
        let expected = Proxy::Socks5 {
            address: Uri::from_static("http://proxy:1080"),
            user_and_password: Some(("me".to_owned(), "p@ss".to_owned())),
        };
        let chosen = choose(url, "https://localhost", &[("NO_PROXY", "*")]);
        assert_eq!(chosen, Ok(Some(expected)));
    }

    #[test]
    fn an_unknown_scheme_is_refused_without_showing_the_password() {
        let url = Some("ftp://me:secret@proxy");
        let error = choose(url, "https://localhost", &[]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the kubeconfig's proxy-url is not the URL of an http, https or socks5 proxy"
        );
    }
}
