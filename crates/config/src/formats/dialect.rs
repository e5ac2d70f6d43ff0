//! The kinds of program that read config files.

use serde::{Deserialize, Serialize};

/// How a file's program reads it. The journal stores these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Ini(IniDialect),
    Kv(KvDialect),
    Json,
    Jsonc,
    Yaml,
    SpringYaml,
    Toml,
    /// An `ini` or `kv` file that is valid TOML. Its program may have other escapes, so none are written.
    LikeToml,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IniDialect {
    Unknown,
    MySql,
    /// Takes the rest of the line as it is, quotes included.
    PgBouncer,
    /// php.ini, whose sections mean nothing.
    Php,
    /// PHP's values, in a section for each pool.
    PhpFpm,
    Grafana,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KvDialect {
    Unknown,
    Postgres,
    Redis,
    Properties,
    SpringProperties,
    /// Variables with the quotes that a shell, systemd and dotenv libraries share.
    Shell,
    /// Variables whose values are the rest of the line, as for `docker --env-file`.
    EnvList,
}

/// Which release's rules find a key and the end of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rules {
    /// Those of 0.1.0, which took a key part by part. Only they can undo what it wrote.
    Legacy,
    Current,
}
