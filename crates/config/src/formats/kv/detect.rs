//! Tells from a `kv` file's text which program reads it, where that is plain.

use super::{
    entry::{Entry, Signs},
    env, script,
    unknown::{self, Evidence},
};
use crate::formats::{dialect::KvDialect, lines, plain};

/// Names that only PostgreSQL has, or how they start.
#[rustfmt::skip]
const POSTGRES_NAMES: &[&str] = &[
    "auto_explain.", "autovacuum", "checkpoint_completion_target", "datestyle", "default_statistics_target",
    "effective_cache_size", "hba_file", "hot_standby", "idle_in_transaction_", "listen_addresses", "log_line_prefix",
    "log_lock_waits", "log_min_duration_", "log_min_messages", "maintenance_work_mem", "max_parallel_workers",
    "max_wal_", "min_wal_size", "pg_stat", "primary_conninfo", "random_page_cost", "shared_buffers",
    "shared_preload_libraries", "synchronous_commit", "synchronous_standby_names", "unix_socket_directories",
    "wal_level", "work_mem",
];

/// Names that only Redis has, or how they start.
#[rustfmt::skip]
const REDIS_NAMES: &[&str] = &[
    "aclfile", "aof-", "appendfsync", "appendonly", "client-output-buffer-limit", "cluster-enabled", "dbfilename",
    "lazyfree-", "masterauth", "maxmemory", "notify-keyspace-events", "protected-mode", "rdbcompression", "repl-",
    "replica-", "replicaof", "requirepass", "save", "sentinel", "slave-", "slaveof", "slowlog-", "tcp-backlog",
];

/// How the names of well-known Java programs start.
#[rustfmt::skip]
const JAVA_NAMES: &[&str] = &[
    "hibernate.", "java.", "log4j", "logging.level", "management.endpoint", "quarkus.", "server.port", "spring.",
];

/// What the settings of a file have.
#[derive(Default)]
struct Survey {
    evidence: Evidence,
    settings: usize,
    /// Whether one is like `a.b=c`.
    has_java_style: bool,
    has_export: bool,
    has_quotes: bool,
    /// Whether it has a shell's condition or loop.
    has_command: bool,
}

pub fn dialect(text: &[u8], keys: &[&[String]]) -> KvDialect {
    let survey = survey(text);
    let evidence = &survey.evidence;
    let has_name = |starts: &[&str]| {
        let is_known = |name: &[u8]| {
            starts.iter().any(|start| {
                let head = name.get(..start.len());
                head.is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
            })
        };
        keys.iter().any(|key| is_known(key.join(".").as_bytes())) || names(text).any(is_known)
    };
    let is_shell = survey.has_export
        || (!evidence.rules_out_shell && (survey.has_quotes || survey.has_command));
    let has_postgres_name = !evidence.rules_out_postgres && has_name(POSTGRES_NAMES);
    let is_upper_case = |name: &[u8]| !name.iter().any(u8::is_ascii_lowercase);

    if has_postgres_name && (survey.settings == 0 || !names(text).all(is_upper_case)) {
        KvDialect::Postgres
    } else if is_shell {
        KvDialect::Shell
    } else if !evidence.rules_out_redis && has_name(REDIS_NAMES) {
        KvDialect::Redis
    } else if is_java(&survey, || has_name(JAVA_NAMES)) {
        KvDialect::Properties
    } else {
        KvDialect::Unknown
    }
}

fn is_java(survey: &Survey, has_java_name: impl Fn() -> bool) -> bool {
    let may_be_java = !survey.has_quotes && (survey.evidence.has_signs || survey.settings == 0);
    may_be_java && (survey.has_java_style || has_java_name())
}

fn survey(text: &[u8]) -> Survey {
    let mut survey = Survey::default();
    let mut offset = 0;
    let mut may_be_script = true;
    while offset < text.len() {
        if may_be_script {
            match script::command_end(text, offset) {
                Ok(Some(end)) => {
                    survey.has_command = true;
                    offset = lines::next_start(text, end);
                    continue;
                }
                Ok(None) => {}
                Err(_) => may_be_script = false,
            }
        }
        if let Some(entry) = Entry::read(text, offset, Signs::Usual) {
            offset = unknown::value_end(text, &entry);
            let raw = &text[entry.rest.start..offset];
            let name = entry.name(text);
            let is_quoted = plain::quote_around(raw).is_some();
            survey.evidence.note(text, &entry, raw);
            survey.settings += 1;
            survey.has_java_style |= name.contains(&b'.') && entry.separator(text) == b"=";
            survey.has_export |= env::is_exported_assignment(&text[entry.name.start..offset]);
            survey.has_quotes |= is_quoted;
        }
        offset = lines::next_start(text, offset);
    }
    survey
}

/// The name on each line, also if it is commented out as in `#name = value` or `# name value`.
fn names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines::ranges(text).filter_map(|line| {
        let is_comment = text[line.clone()].starts_with(b"#");
        let entry = Entry::read(text, line.start + usize::from(is_comment), Signs::Usual)?;
        let is_one_word = !entry.rest.is_empty() && !text[entry.rest.clone()].contains(&b' ');
        let is_prose = is_comment && !entry.separator(text).contains(&b'=') && !is_one_word;
        (!is_prose).then(|| entry.name(text))
    })
}
