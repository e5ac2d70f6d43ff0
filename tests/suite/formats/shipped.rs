//! The files that Debian's packages ship.

use std::{fs, process::Command};

use super::{
    Trial, assert_only_these_values_change, read,
    readers::{self, Reader},
};
use crate::support::{finish, repository};

/// Values that no program takes without quotes or escapes, and that all do.
const SPECIAL: &str = "p #q;r='s' \"$t\" é";
const PLAIN: &str = "/srv/new";

/// The files that a shell's `pattern` names.
fn files(pattern: &str) -> Vec<String> {
    let names = finish(
        Command::new("sh").args(["-c", &format!("ls -d {pattern}")]),
        "",
    )
    .ok();
    names
        .lines()
        .map(|name| fs::read_to_string(name).unwrap())
        .collect()
}

/// Sets `keys` in each file, with a special value in its own format and a plain one in any other of `formats`.
fn check(reader: Reader, formats: &[&'static str], files: &[(String, Vec<String>)]) {
    let mut edits = Vec::new();
    for (file, keys) in files {
        for (&format, value) in formats.iter().zip([SPECIAL, PLAIN]) {
            let trial = Trial {
                format,
                before: file.clone(),
                values: keys
                    .iter()
                    .map(|key| (key.clone(), value.to_owned()))
                    .collect(),
            };
            let after = trial
                .edit()
                .unwrap_or_else(|error| panic!("as {format}, {error}: {file:.300}"));
            edits.push((trial, after));
        }
    }
    assert_only_these_values_change(reader, &edits);
}

fn check_keys(reader: Reader, formats: &[&'static str], pattern: &str, keys: &[&str]) {
    let keys: Vec<String> = keys.iter().map(|key| key.to_string()).collect();
    let with_keys: Vec<_> = files(pattern)
        .into_iter()
        .map(|file| (file, keys.clone()))
        .collect();
    check(reader, formats, &with_keys);
}

/// Sets every second single value that `reader` finds, and `new_key`.
fn check_found_keys(reader: Reader, formats: &[&'static str], pattern: &str, new_key: &str) {
    let files = files(pattern);
    let settings = read(
        reader,
        &files.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    let mut with_keys = Vec::new();
    for (file, settings) in files.into_iter().zip(settings) {
        let single = settings
            .into_iter()
            .filter(|(key, value)| file.contains(last_part(key)) && !value.starts_with('['));
        let mut keys: Vec<String> = single.map(|(key, _)| key).step_by(2).collect();
        keys.push(new_key.to_owned());
        with_keys.push((file, keys));
    }
    check(reader, formats, &with_keys);
}

fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap()
}

#[test]
fn javas_properties() {
    let pattern = "/etc/java-*/net.properties /etc/java-*/sound.properties /etc/java-*/security/java.security";
    check_found_keys(readers::java, &["properties", "kv"], pattern, "new.key");
}

#[test]
fn the_variables_of_services() {
    let pattern = "/etc/os-release /etc/default/nginx /etc/default/haproxy /etc/default/prometheus /etc/default/redis-server";
    check_keys(
        readers::shell,
        &["env", "kv"],
        pattern,
        &["NAME", "ID", "ARGS", "ULIMIT"],
    );
}

#[test]
fn phps_files() {
    check_found_keys(
        readers::php,
        &["php", "ini"],
        "/usr/lib/php/*/php.ini-*",
        "opcache.jit",
    );
    let keys = [
        "www.env[DB]",
        "www.php_admin_value[error_log]",
        "www.access.format",
    ];
    check_keys(
        readers::php_fpm,
        &["php", "ini"],
        "/etc/php/*/fpm/pool.d/www.conf",
        &keys,
    );
}

#[test]
fn the_configs_of_databases() {
    let pattern = "/usr/share/postgresql/*/postgresql.conf.sample";
    check_keys(
        readers::postgres,
        &["postgresql", "kv"],
        pattern,
        &readers::POSTGRES_KEYS,
    );
    check_keys(
        readers::redis,
        &["redis", "kv"],
        "/etc/redis/redis.conf",
        &["masterauth", "syslog-ident"],
    );
    let keys = ["mysqldump.max_allowed_packet", "mysqld.init_connect"];
    check_keys(
        readers::mysql,
        &["mysql", "ini"],
        "/etc/mysql/conf.d/*.cnf",
        &keys,
    );
    let keys = ["pgbouncer.server_reset_query"];
    check_keys(
        readers::pgbouncer,
        &["pgbouncer", "ini"],
        "/etc/pgbouncer/pgbouncer.ini",
        &keys,
    );
}

#[test]
fn yaml_toml_and_json() {
    check_found_keys(
        readers::yaml,
        &["yaml"],
        "/etc/prometheus/prometheus.yml",
        "global.new",
    );
    let in_repository = |path| repository(path).to_str().unwrap().to_owned();
    let keys = [
        "package.name",
        "workspace.dependencies.clap.version",
        "profile.dev.package.ring.new",
        "new.key",
    ];
    check_keys(
        readers::toml,
        &["toml", "ini"],
        &in_repository("Cargo.toml"),
        &keys,
    );
    check_keys(
        readers::json,
        &["json"],
        &in_repository("config/schema.json"),
        &["title", "properties.new.type"],
    );
}

#[test]
fn files_with_blocks_are_refused() {
    for file in files("/etc/nginx/nginx.conf /etc/nginx/fastcgi_params /etc/haproxy/haproxy.cfg") {
        for format in ["kv", "ini", "env", "toml"] {
            let trial = Trial {
                format,
                before: file.clone(),
                values: [("user".to_owned(), "www".to_owned())].into(),
            };
            let message = trial.edit().expect_err(format).to_string();
            assert!(message.starts_with("line "), "{message}");
        }
    }
}
