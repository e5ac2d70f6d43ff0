//! What k8s-sidecar's variables ask for.

use std::{path::PathBuf, time::Duration};

use configurator_api::Selector;
use configurator_config::Namespaces;
use configurator_util::url::Url;
use http::Method;
use strum::{Display, EnumString};

pub struct Settings {
    pub mode: Mode,
    pub objects: Objects,
    pub files: Files,
    pub script: Option<PathBuf>,
    pub request: Option<ReloadRequest>,
    pub http: HttpSettings,
    pub refresh: Refresh,
    /// As `host:port`, or `:port` for every interface.
    pub health_address: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Sync once and exit.
    List,
    Watch,
}

/// Which objects are collected.
pub struct Objects {
    pub kinds: Vec<Kind>,
    pub scope: Namespaces,
    pub selector: Selector,
    /// In each namespace and for each kind that any of these fits, they take the selector's place.
    pub names: Vec<ObjectName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Kind {
    ConfigMap,
    Secret,
}

/// A part that is `None` fits all.
#[derive(Debug, PartialEq)]
pub struct ObjectName {
    pub namespace: Option<String>,
    pub kind: Option<Kind>,
    pub name: String,
}

#[derive(Clone)]
pub struct Files {
    /// Absolute.
    pub folder: PathBuf,
    pub folder_annotation: String,
    pub unique_names: bool,
    pub mode: u32,
}

/// Tells the app that its files have changed.
pub struct ReloadRequest {
    pub method: Method,
    pub url: Url,
    pub json_body: Option<String>,
    pub skips_first_sync: bool,
}

/// For that request and for downloads.
#[derive(Clone)]
pub struct HttpSettings {
    /// Of one try.
    pub timeout: Duration,
    pub retries: Retries,
    pub credentials: Credentials,
    pub accepts_server_errors: bool,
    pub skips_tls_verify: bool,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Retries {
    pub total: u32,
    pub connect: u32,
    pub read: u32,
    pub backoff_factor: Duration,
}

#[derive(Clone, Default)]
pub struct Credentials {
    pub user: Credential,
    pub password: Credential,
    pub encoding: Encoding,
}

/// The file counts, if it can be read.
#[derive(Clone, Default)]
pub struct Credential {
    pub text: Option<String>,
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, Default)]
pub enum Encoding {
    #[default]
    Latin1,
    Utf8,
}

/// When the `.url` keys of an unchanged object are downloaded again, and its files are compared with the disk.
#[derive(Clone, Copy)]
pub struct Refresh {
    pub every: Duration,
    pub only_failed: bool,
}
