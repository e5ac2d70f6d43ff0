//! Tells from an ini file's text which program reads it.

use super::{line::header_name, names};
use crate::formats::{dialect::IniDialect, lines};

/// Names that only PHP has, or how they start.
const PHP_NAMES: [&str; 17] = [
    "apc.enable",
    "apc.shm_",
    "date.timezone",
    "display_errors",
    "error_reporting",
    "expose_php",
    "max_input_vars",
    "opcache.",
    "open_basedir",
    "post_max_size",
    "realpath_cache_",
    "session.cookie_samesite",
    "session.gc_",
    "session.save_",
    "upload_max_filesize",
    "xdebug.",
    "zend_extension",
];

/// Names that other programs have too, but in a section.
const SECTIONLESS_PHP_NAMES: [&str; 2] = ["max_execution_time", "memory_limit"];

/// Names that only a php-fpm pool has, or how they start.
const POOL_NAMES: [&str; 10] = [
    "catch_workers_output",
    "clear_env",
    "env[",
    "listen.owner",
    "php_admin_flag[",
    "php_admin_value[",
    "php_flag[",
    "php_value[",
    "pm.max_",
    "request_terminate_timeout",
];

/// Sections that only Grafana has, or how they start.
const GRAFANA_SECTIONS: [&str; 6] = [
    "auth.anonymous",
    "auth.generic_oauth",
    "auth.grafana_com",
    "grafana_com",
    "grafana_net",
    "unified_alerting",
];

pub fn dialect(text: &[u8], keys: &[&[String]]) -> IniDialect {
    let of_keys = keys.iter().filter_map(|key| names::split_key(key).0);
    let mut sections: Vec<&[u8]> = contents(text).filter_map(header_name).collect();
    sections.extend(of_keys.map(str::as_bytes));
    let has_section = |name: &str| sections.contains(&name.as_bytes());
    let is_phps = |line: &[u8]| starts_with_any(line, &PHP_NAMES);
    let mut before_headers = contents(text).take_while(|line| !line.starts_with(b"["));
    let has_only_databases =
        has_section("databases") && sections.iter().all(|name| name == b"databases");

    if has_section("pgbouncer") || has_only_databases {
        IniDialect::PgBouncer
    } else if sections
        .iter()
        .any(|name| starts_with_any(name, &GRAFANA_SECTIONS))
    {
        IniDialect::Grafana
    } else if is_mysql(&sections) {
        IniDialect::MySql
    } else if has_pool_name(text) || (has_section("www") && has_name(text, b"listen")) {
        IniDialect::PhpFpm
    } else if has_section("PHP")
        || contents(text).any(is_phps)
        || before_headers.any(|line| starts_with_any(line, &SECTIONLESS_PHP_NAMES))
    {
        IniDialect::Php
    } else {
        IniDialect::Unknown
    }
}

/// Many programs have a section `[mysql]` or `[mariadb]`, for their connection.
fn is_mysql(sections: &[&[u8]]) -> bool {
    let is_group = |name: &&[u8]| starts_with_any(name, &["client", "mariadb", "mysql", "server"]);
    let has_any = |starts| sections.iter().any(|name| starts_with_any(name, starts));
    has_any(&["mysqld", "mariadbd", "mariadb-", "client-server", "galera"])
        || (has_any(&["mariadb"]) && sections.iter().all(is_group))
}

/// Which of PHP's two kinds of file `text` is.
pub fn php(text: &[u8]) -> IniDialect {
    let has_fpm_section = contents(text).any(|line| line == b"[www]" || line == b"[global]");
    if has_fpm_section || has_pool_name(text) || has_name(text, b"listen") {
        IniDialect::PhpFpm
    } else {
        IniDialect::Php
    }
}

/// The dialect that release 0.1.0 took from the first telling header.
pub fn by_headers(text: &[u8]) -> Option<IniDialect> {
    contents(text).filter_map(header_name).find_map(by_section)
}

/// The dialect in which release 0.1.0 edited `key`.
pub fn legacy(by_headers: Option<IniDialect>, key: &[String]) -> IniDialect {
    let section = names::split_key(key).0.unwrap_or("PHP");
    let dialect = by_headers.or_else(|| by_section(section.as_bytes()));
    dialect.unwrap_or(IniDialect::Unknown)
}

fn by_section(name: &[u8]) -> Option<IniDialect> {
    match name {
        b"pgbouncer" | b"databases" => Some(IniDialect::PgBouncer),
        b"PHP" => Some(IniDialect::Php),
        b"mysql" | b"client-server" | b"galera" => Some(IniDialect::MySql),
        _ if starts_with_any(name, &["mysqld", "mariadb"]) => Some(IniDialect::MySql),
        _ => None,
    }
}

fn has_pool_name(text: &[u8]) -> bool {
    has_name(text, b"pm") || contents(text).any(|line| starts_with_any(line, &POOL_NAMES))
}

fn has_name(text: &[u8], name: &[u8]) -> bool {
    let mut rests = contents(text).filter_map(|line| line.strip_prefix(name));
    rests.any(|rest| rest.trim_ascii().starts_with(b"="))
}

fn contents(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines::ranges(text).map(|line| text[line].trim_ascii())
}

fn starts_with_any(name: &[u8], starts: &[&str]) -> bool {
    starts
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}
