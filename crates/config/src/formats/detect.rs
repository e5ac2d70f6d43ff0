//! Tells which kind of program reads a file: by the config's `format`, or else by the file's name and plain signs in it.

use std::path::Path;

pub use super::ini::detect::{by_headers as ini_by_headers, legacy as legacy_ini};
use super::{
    Format,
    dialect::{Dialect, IniDialect, KvDialect},
    error::MAX_FILE_BYTES,
    ini, kv, lines, spring, toml,
};

/// What a file's path tells.
#[derive(Clone, Copy, Debug)]
pub struct Hint {
    /// For `ini` and `kv`, the format that such files have.
    format: Option<Format>,
    is_spring: bool,
}

impl Hint {
    pub fn new(format: Format, path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let is_named = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let is_within = |starts: &[&str]| {
            let mut parts = path.iter().map(|part| part.to_string_lossy());
            parts.any(|part| starts.iter().any(|start| part.starts_with(start)))
        };
        let format = match (format, extension) {
            (Format::Ini | Format::Kv, Some("toml")) => Some(Format::Toml),
            (Format::Kv, Some("properties")) => Some(Format::Properties),
            (Format::Kv, Some("env")) => Some(Format::Env),
            (Format::Kv, Some("conf")) if is_named(&["postgresql."]) => Some(Format::Postgresql),
            (Format::Kv, Some("conf")) if is_named(&["redis.", "valkey.", "sentinel."]) => {
                Some(Format::Redis)
            }
            (Format::Ini, Some("cnf")) if is_within(&["my.", ".my.", "mysql", "mariadb"]) => {
                Some(Format::Mysql)
            }
            (Format::Ini, Some("ini")) if is_named(&["pgbouncer."]) => Some(Format::Pgbouncer),
            (Format::Ini, Some("ini")) if is_grafanas(path) => Some(Format::Grafana),
            (Format::Ini, _) if is_named(&["php.ini", ".user.ini"]) || is_in_php_folder(path) => {
                Some(Format::Php)
            }
            _ => None,
        };
        let is_spring = is_named(&["application.", "application-", "bootstrap.", "bootstrap-"]);
        Self { format, is_spring }
    }
}

fn is_grafanas(path: &Path) -> bool {
    let folder = path.parent().unwrap_or(path);
    path.ends_with("grafana.ini")
        || folder.ends_with("etc/grafana")
        || folder.ends_with("grafana/conf")
}

/// Whether `path` is in a folder such as `etc/php`, `etc/php83` or `etc/php-fpm.d`.
fn is_in_php_folder(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts.windows(3).any(|parts| {
        let folder = parts[1].trim_end_matches(|last: char| last.is_ascii_digit());
        parts[0] == "etc" && ["php", "php.d", "php-fpm.d"].contains(&folder)
    })
}

/// The dialect of `text`, in which `keys` are to be edited.
pub fn dialect(format: Format, hint: Hint, text: &[u8], keys: &[&[String]]) -> Dialect {
    // A larger file is refused whatever its dialect.
    let text = &text[..text.len().min(MAX_FILE_BYTES)];
    let is_spring = || hint.is_spring || has_spring_keys(text, keys);
    let properties = || {
        if is_spring() {
            Dialect::Kv(KvDialect::SpringProperties)
        } else {
            Dialect::Kv(KvDialect::Properties)
        }
    };
    match hint.format.unwrap_or(format) {
        Format::Ini => match ini::detect::dialect(text, keys) {
            IniDialect::Unknown if toml::is_toml_with(text, b"\"'[") => Dialect::LikeToml,
            dialect => Dialect::Ini(dialect),
        },
        Format::Kv => match kv::detect::dialect(text, keys) {
            KvDialect::Properties => properties(),
            KvDialect::Unknown if is_toml_without_tables(text) => Dialect::LikeToml,
            dialect => Dialect::Kv(dialect),
        },
        Format::Json => Dialect::Json,
        Format::Jsonc => Dialect::Jsonc,
        Format::Yaml if is_spring() => Dialect::SpringYaml,
        Format::Yaml => Dialect::Yaml,
        Format::Toml => Dialect::Toml,
        Format::Properties => properties(),
        Format::Env => Dialect::Kv(kv::env::dialect(text)),
        Format::Postgresql => Dialect::Kv(KvDialect::Postgres),
        Format::Redis => Dialect::Kv(KvDialect::Redis),
        Format::Mysql => Dialect::Ini(IniDialect::MySql),
        Format::Pgbouncer => Dialect::Ini(IniDialect::PgBouncer),
        Format::Grafana => Dialect::Ini(IniDialect::Grafana),
        Format::Php => Dialect::Ini(ini::detect::php(text)),
    }
}

fn has_spring_keys(text: &[u8], keys: &[&[String]]) -> bool {
    let is_springs = |name: &[u8]| name.starts_with(b"spring.") || name.starts_with(b"spring:");
    let mut names = keys.iter().map(|key| key.join("."));
    names.any(|name| is_springs(name.as_bytes()) || spring::split_logger(&name).is_some())
        || lines::ranges(text).any(|line| is_springs(&text[line]))
}

/// Single quotes alone tell nothing here, since PostgreSQL has them too.
fn is_toml_without_tables(text: &[u8]) -> bool {
    let has_header = lines::ranges(text).any(|line| text[line].starts_with(b"["));
    !has_header && toml::is_toml_with(text, b"\"[")
}
