//! What each of k8s-sidecar's variables means, and its default in k8s-sidecar.

use std::{
    net::Ipv6Addr,
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use configurator_api::{Selector, name};
use configurator_cluster::runtime::logs::{LogConfig, LogFormat};
use configurator_config::Namespaces;
use configurator_sidecar::k8s_sidecar::settings::{
    Credential, Credentials, Encoding, Files, HttpSettings, Kind, Mode, ObjectName, Objects,
    Refresh, ReloadRequest, Retries, Settings,
};
use configurator_util::{text::quoted, url::parse_http_url};
use http::Method;
use serde::de::IgnoredAny;
use tracing::Level;

use super::environment::Environment;

const DEFAULT_FOLDER_ANNOTATION: &str = "k8s-sidecar-target-directory";
const DEFAULT_FILE_MODE: u32 = 0o644;
const DEFAULT_HEALTH_PORT: u16 = 8080;
const DEFAULT_REFRESH: Duration = Duration::from_secs(60);
const MIN_REFRESH: Duration = Duration::from_secs(1);

/// Each with what happens instead.
const UNSUPPORTED: [(&str, &str); 4] = [
    (
        "DISABLE_X509_STRICT_VERIFICATION",
        "the API server's certificate is checked as usual",
    ),
    (
        "ERROR_THROTTLE_SLEEP",
        "a failed watch is tried again with a growing delay",
    ),
    ("LOG_CONFIG", "LOG_LEVEL and LOG_FORMAT set up the log"),
    (
        "WATCH_CLIENT_TIMEOUT",
        "a dead connection is always noticed within a minute",
    ),
];

pub fn settings(env: &Environment<'_>) -> Result<Settings> {
    for (name, instead) in UNSUPPORTED {
        if env.word(name).is_some() {
            env.warn(format!("{name} is not supported: {instead}"));
        }
    }
    Ok(Settings {
        mode: mode(env),
        objects: objects(env)?,
        files: files(env)?,
        script: env.word("SCRIPT").map(PathBuf::from),
        request: request(env)?,
        http: http(env)?,
        refresh: refresh(env)?,
        health_address: health_address(env)?,
    })
}

pub fn logs(env: &Environment<'_>) -> LogConfig {
    let levels = [
        ("DEBUG", Level::DEBUG),
        ("INFO", Level::INFO),
        ("WARN", Level::WARN),
        ("WARNING", Level::WARN),
        ("ERROR", Level::ERROR),
        ("CRITICAL", Level::ERROR),
    ];
    let format = match env.word("LOG_FORMAT") {
        Some(_) => env.choice(
            "LOG_FORMAT",
            &[("JSON", LogFormat::Json)],
            "the log is plain text",
        ),
        None => Some(LogFormat::Json),
    };
    env.choice("LOG_TZ", &[("UTC", ())], "the log is in UTC");
    LogConfig {
        format: format.unwrap_or(LogFormat::Text),
        level: env
            .choice("LOG_LEVEL", &levels, "it counts as INFO")
            .unwrap_or(Level::INFO),
        file: None,
    }
}

/// Only upper case counts, as in k8s-sidecar: a sidecar that has been running with `METHOD=list` must not begin to exit.
fn mode(env: &Environment<'_>) -> Mode {
    match env.word("METHOD").as_deref() {
        Some("LIST") => Mode::List,
        Some("WATCH" | "SLEEP") | None => Mode::Watch,
        Some(other) => {
            env.warn(format!(
                "METHOD={} is not LIST, WATCH or SLEEP: it counts as WATCH",
                quoted(other)
            ));
            Mode::Watch
        }
    }
}

fn objects(env: &Environment<'_>) -> Result<Objects> {
    let kinds = env.parsed("RESOURCE", "configmap, secret or both", |word| {
        if word.eq_ignore_ascii_case("both") {
            return Some(vec![Kind::ConfigMap, Kind::Secret]);
        }
        Some(vec![word.parse().ok()?])
    })?;
    let scope = scope(env)?;
    let mut names = Vec::new();
    for item in env.list("RESOURCE_NAME") {
        names.push(object_name(&item)?);
    }
    if scope == Namespaces::All && !names.is_empty() {
        env.warn("RESOURCE_NAME has no effect with NAMESPACE=ALL: objects are selected by LABEL");
        names.clear();
    }
    Ok(Objects {
        kinds: kinds.unwrap_or_else(|| vec![Kind::ConfigMap]),
        selector: selector(env)?,
        scope,
        names,
    })
}

fn selector(env: &Environment<'_>) -> Result<Selector> {
    let Some(label) = env.word("LABEL") else {
        bail!("LABEL: set it to the label that the objects have");
    };
    let text = match env.word("LABEL_VALUE") {
        Some(value) => format!("{label}={value}"),
        None => label,
    };
    text.parse()
        .map_err(|error| anyhow!("LABEL and LABEL_VALUE: {error}"))
}

fn scope(env: &Environment<'_>) -> Result<Namespaces> {
    let names = env.list("NAMESPACE");
    if names.is_empty() {
        return Ok(Namespaces::Own);
    }
    if names.iter().any(|name| name == "ALL") {
        return Ok(Namespaces::All);
    }
    for name in &names {
        name::namespace(name).map_err(|error| anyhow!("NAMESPACE: {error}"))?;
    }
    Ok(Namespaces::These(names))
}

fn object_name(item: &str) -> Result<ObjectName> {
    let invalid = || {
        anyhow!(
            "RESOURCE_NAME: {} is not NAME, KIND/NAME or NAMESPACE/KIND/NAME",
            quoted(item)
        )
    };
    let (namespace, kind_word, name) = match Vec::from_iter(item.split('/'))[..] {
        [name] => (None, None, name),
        [kind, name] => (None, Some(kind), name),
        [namespace, kind, name] => (Some(namespace), Some(kind), name),
        _ => return Err(invalid()),
    };
    Ok(ObjectName {
        namespace: namespace.map(str::to_owned),
        kind: kind_word
            .map(|word| word.parse().map_err(|_| invalid()))
            .transpose()?,
        name: name::object_name(name).map_err(|error| anyhow!("RESOURCE_NAME: {error}"))?,
    })
}

fn files(env: &Environment<'_>) -> Result<Files> {
    let Some(folder) = env.word("FOLDER") else {
        bail!("FOLDER: set it to the folder that the files go into");
    };
    let mode = env.parsed(
        "DEFAULT_FILE_MODE",
        "an octal mode that lets the owner read, like 440",
        |word| {
            let mode = u32::from_str_radix(word.trim_start_matches("0o"), 8).ok()?;
            (0o400..=0o777).contains(&mode).then_some(mode)
        },
    )?;
    let annotation = env.word("FOLDER_ANNOTATION");
    Ok(Files {
        folder: path::absolute(folder).map_err(|error| anyhow!("FOLDER: {error}"))?,
        folder_annotation: annotation.unwrap_or_else(|| DEFAULT_FOLDER_ANNOTATION.to_owned()),
        unique_names: env.flag("UNIQUE_FILENAMES"),
        mode: mode.unwrap_or(DEFAULT_FILE_MODE),
    })
}

fn request(env: &Environment<'_>) -> Result<Option<ReloadRequest>> {
    let Some(url) = env.word("REQ_URL") else {
        return Ok(None);
    };
    let url = parse_http_url(&url).map_err(|error| anyhow!("REQ_URL: {error}"))?;
    let methods = [("GET", &Method::GET), ("POST", &Method::POST)];
    let otherwise = "no request is sent; write GET or POST";
    let method = match env.choice("REQ_METHOD", &methods, otherwise) {
        Some(method) => method.clone(),
        None if env.word("REQ_METHOD").is_none() => Method::GET,
        None => return Ok(None),
    };
    let payload = env.text("REQ_PAYLOAD").filter(|_| method == Method::POST);
    Ok(Some(ReloadRequest {
        method,
        url,
        json_body: payload.map(as_json),
        skips_first_sync: env.flag("REQ_SKIP_INIT"),
    }))
}

/// Text that is not JSON becomes a JSON string.
fn as_json(text: String) -> String {
    match serde_json::from_str::<IgnoredAny>(&text) {
        Ok(_) => text,
        Err(_) => serde_json::Value::String(text).to_string(),
    }
}

fn http(env: &Environment<'_>) -> Result<HttpSettings> {
    let credential = |name: &str| Credential {
        text: env.text(name),
        file: env.word(&format!("{name}_FILE")).map(PathBuf::from),
    };
    let encodings = [
        ("latin1", Encoding::Latin1),
        ("latin-1", Encoding::Latin1),
        ("iso-8859-1", Encoding::Latin1),
        ("utf-8", Encoding::Utf8),
        ("utf8", Encoding::Utf8),
    ];
    let encoding = env.choice("REQ_BASIC_AUTH_ENCODING", &encodings, "it counts as latin1");
    Ok(HttpSettings {
        timeout: env
            .seconds("REQ_TIMEOUT")?
            .unwrap_or(Duration::from_secs(10)),
        retries: Retries {
            total: env.count("REQ_RETRY_TOTAL")?.unwrap_or(5),
            connect: env.count("REQ_RETRY_CONNECT")?.unwrap_or(10),
            read: env.count("REQ_RETRY_READ")?.unwrap_or(5),
            backoff_factor: env
                .seconds("REQ_RETRY_BACKOFF_FACTOR")?
                .unwrap_or(Duration::from_millis(1100)),
        },
        credentials: Credentials {
            user: credential("REQ_USERNAME"),
            password: credential("REQ_PASSWORD"),
            encoding: encoding.unwrap_or_default(),
        },
        accepts_server_errors: env.flag("ENABLE_5XX"),
        skips_tls_verify: env.flag("REQ_SKIP_TLS_VERIFY"),
        ca_file: env.word("REQUESTS_CA_BUNDLE").map(PathBuf::from),
    })
}

/// k8s-sidecar downloads every `.url` key again at each poll and at each renewal of its watch.
fn refresh(env: &Environment<'_>) -> Result<Refresh> {
    let polls =
        env.word("METHOD").as_deref() == Some("SLEEP") || env.word("RESOURCE_NAME").is_some();
    let every = if polls {
        env.seconds("SLEEP_TIME")?
    } else {
        env.seconds("WATCH_SERVER_TIMEOUT")?
    };
    Ok(Refresh {
        every: every.unwrap_or(DEFAULT_REFRESH).max(MIN_REFRESH),
        only_failed: env.flag("IGNORE_ALREADY_PROCESSED"),
    })
}

fn health_address(env: &Environment<'_>) -> Result<String> {
    let port = env.parsed("HEALTH_PORT", "a port", |word| word.parse().ok())?;
    let port = port.unwrap_or(DEFAULT_HEALTH_PORT);
    let host = env.word("HEALTH_HOST").unwrap_or_default();
    if host.parse::<Ipv6Addr>().is_ok() {
        Ok(format!("[{host}]:{port}"))
    } else {
        Ok(format!("{host}:{port}"))
    }
}
