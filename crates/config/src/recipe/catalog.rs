//! Each recipe, and its settings.

use super::{
    Recipe,
    setting::{Setting, Syntax, Target},
};

macro_rules! recipe {
    ($name:literal, $summary:literal, $settings:expr) => {
        Recipe {
            name: $name,
            summary: $summary,
            text: include_str!(concat!("../../../../config/", $name, ".yaml")),
            settings: &$settings,
        }
    };
}

#[rustfmt::skip]
pub static RECIPES: &[Recipe] = &[
    recipe!("envoy", "the level of all loggers or of any one, also in Istio's proxy", [
        found("port", Syntax::Port, "WITH_PORT", "the port of the admin interface, if it is not 9901 or Istio's"),
        MAX_TTL,
    ]),
    recipe!("haproxy", "drain a server, and the connection limit", [
        SHARED_FOLDER,
        found("config", Syntax::Path, "WITH_CONFIG", "HAProxy's own config"),
        MAX_TTL,
    ]),
    recipe!("jvm", "the level of any logger in a JVM that was not prepared for it", [
        found("command", Syntax::Name, "WITH_COMMAND", "a part of the app's command line, if the pod has other JVMs"),
        MAX_TTL,
    ]),
    recipe!("logback", "the level of any logger", [
        SHARED_FOLDER,
        MAX_TTL,
    ]),
    recipe!("mysql", "the slow and the general log, and the connection limit; also MariaDB", [
        found("host", Syntax::Name, "MYSQL_HOST", "the server's host, or `localhost` for its socket"),
        found("port", Syntax::Port, "MYSQL_TCP_PORT", "the server's port"),
        found("user", Syntax::Name, "MYSQL_USER", "a user who may SET GLOBAL"),
        password_env("MYSQL_PWD"),
        PASSWORD_FILE,
        TLS,
        MAX_TTL,
    ]),
    recipe!("nginx", "the log level, a rate limit and a maintenance page", [
        SHARED_FOLDER,
        found("config", Syntax::Path, "WITH_CONFIG", "nginx's main config file"),
        found("port", Syntax::Port, "WITH_PORT", "accepted and ignored, since the recipe needs no port"),
        MAX_TTL,
    ]),
    recipe!("pgbouncer", "the pools' mode and sizes", [
        path("config", "/etc/pgbouncer/pgbouncer.ini", "the file to edit"),
        found("host", Syntax::Name, "PGHOST", "the server's host, or the folder of its socket"),
        found("port", Syntax::Port, "PGPORT", "PgBouncer's port"),
        found("user", Syntax::Name, "PGUSER", "a user in PgBouncer's stats_users or admin_users"),
        password_env("PGPASSWORD"),
        PASSWORD_FILE,
        TLS,
        MAX_TTL,
    ]),
    recipe!("postgresql", "slow-query and statement logging, timeouts and work_mem", [
        found("host", Syntax::Name, "PGHOST", "the server's host, or the folder of its socket"),
        found("port", Syntax::Port, "PGPORT", "the server's port"),
        found("user", Syntax::Name, "PGUSER", "a superuser"),
        found("database", Syntax::Name, "PGDATABASE", "any database that the user may connect to"),
        password_env("PGPASSWORD"),
        PASSWORD_FILE,
        TLS,
        JOURNAL,
        MAX_TTL,
    ]),
    recipe!("prometheus", "rule files from labelled ConfigMaps", [
        path("folder", "/run/configurator/rules", "where the rule files go"),
        text("selector", Syntax::Selector, "prometheus_rule=1", "the label selector for the ConfigMaps"),
        found("port", Syntax::Port, "WITH_PORT", "Prometheus's port"),
        found("config", Syntax::Path, "WITH_CONFIG", "Prometheus's own config"),
    ]),
    recipe!("redis", "the memory limit and the slow log", [
        found("port", Syntax::Port, "WITH_PORT", "the server's port"),
        found("user", Syntax::Name, "WITH_USER", "an ACL user who may run INFO and CONFIG"),
        password_env("REDISCLI_AUTH"),
        PASSWORD_FILE,
        TLS,
        MAX_TTL,
    ]),
    recipe!("s6", "the log level of a program that s6 restarts", [
        path("folder", "/run/configurator/env", "the folder that the program's s6-envdir reads"),
        path("service_folder", "/run/service/agent", "the program's service directory"),
        MAX_TTL,
    ]),
    recipe!("spring-boot", "the level of any logger", [
        port("port", "8080", "the actuator's port"),
        path("path", "/actuator/loggers", "the path of the loggers endpoint"),
        MAX_TTL,
    ]),
    recipe!("zap", "the log level of a Go program", [
        port("port", "8080", "the port on which the program serves its AtomicLevel"),
        path("path", "/log/level", "the URL path of the AtomicLevel handler"),
        MAX_TTL,
    ]),
];

/// For each recipe, the names of the images that run its program, without a registry or a tag.
///
/// These regexes also run in the API server, for the label, so both RE2 and Rust must take them.
#[rustfmt::skip]
pub(super) static IMAGE_NAMES: &[(&str, &[&str])] = &[
    ("envoy", &["envoy(-alpine|-contrib|-distroless)*"]),
    ("haproxy", &["haproxy(-alpine|-debian|-ubuntu)?(-quic)?"]),
    ("mysql", &["mysql(-server)?", "mysql/community-server", "mariadb(-galera)?", "percona(-server|-server-mysql|-xtradb-cluster)?"]),
    ("nginx", &["nginx(-unprivileged)?", "openresty"]),
    ("pgbouncer", &["pgbouncer(-docker)?"]),
    ("postgresql", &["postgres(ql)?", "postgresql-repmgr", "postgis", "pgvector", "timescaledb(-ha)?", "percona-distribution-postgresql", "harbor-db"]),
    ("prometheus", &["prometheus"]),
    ("redis", &["redis(-cluster|-photon|-stack|-stack-server)?", "valkey(-bundle|-cluster|-photon)?"]),
];

/// The recipes whose program need not read their `files`, so that an agent can keep those to itself.
pub(super) static WITH_PRIVATE_FILES: &[&str] = &["haproxy", "nginx"];

pub(super) const SHARED_PATH: &str = "/run/configurator";

const SHARED_FOLDER: Setting = path(
    "folder",
    SHARED_PATH,
    "the volume that both containers mount",
);

const MAX_TTL: Setting = Setting {
    name: "max_ttl",
    description: "the longest time for which a Generic may set a parameter",
    syntax: Syntax::Duration,
    target: Target::Key("maxTTL"),
};

const JOURNAL: Setting = Setting {
    name: "journal",
    description: "a folder on the data's volume, to undo a parameter that leaves the config between two pods",
    syntax: Syntax::Path,
    target: Target::Key("journal"),
};

const fn password_env(client_variable: &'static str) -> Setting {
    Setting {
        name: "password_env",
        description: "the sidecar's environment variable that holds the password",
        syntax: Syntax::Variable,
        target: Target::Password(client_variable),
    }
}

const PASSWORD_FILE: Setting = found(
    "password_file",
    Syntax::Path,
    "WITH_PASSWORD_FILE",
    "the file that holds the password",
);

const TLS: Setting = found(
    "tls",
    Syntax::Boolean,
    "WITH_TLS",
    "whether to connect with TLS",
);

const fn port(name: &'static str, default: &'static str, description: &'static str) -> Setting {
    text(name, Syntax::Port, default, description)
}

const fn path(name: &'static str, default: &'static str, description: &'static str) -> Setting {
    text(name, Syntax::Path, default, description)
}

const fn text(
    name: &'static str,
    syntax: Syntax,
    default: &'static str,
    description: &'static str,
) -> Setting {
    Setting {
        name,
        description,
        syntax,
        target: Target::Text(default),
    }
}

/// A setting that the recipe's commands get as `variable`, in place of what they would find.
const fn found(
    name: &'static str,
    syntax: Syntax,
    variable: &'static str,
    description: &'static str,
) -> Setting {
    Setting {
        name,
        description,
        syntax,
        target: Target::Override(variable),
    }
}
