//! Seeded random files and values.

use configurator_config::formats::FormatError;
use fastrand::Rng;

use super::{
    Trial, assert_only_these_values_change,
    readers::{self, Reader},
};

/// What some reader takes for more than text.
#[rustfmt::skip]
const PIECES: [&str; 48] = [
    "a", "debug", "/srv/new", "pg://h/db?ssl=true", "p#ssw0rd", "--a --b", "None", "null", "64MB", "a.b", "PHP_EOL",
    "${HOME}", "$(id)", "é", "😀", "\n", "\t", " ", " ", "#", " #", ";", " ;", "=", ":", "'", "\"", "\\", "\\n", "`", "$",
    "%", "&", "|", "~", "!", "^", "(", ")", "{", "}", "[", "]", "*", "?", "<", ",", "//",
];

struct Sample {
    formats: &'static [&'static str],
    /// Each file has the plain lines. Each of the others, which start with `?`, it may lack.
    lines: &'static [&'static str],
    keys: &'static [&'static str],
}

impl Sample {
    fn file(&self, rng: &mut Rng) -> String {
        let mut lines = Vec::new();
        for line in self.lines {
            match line.strip_prefix('?') {
                Some(optional) if rng.bool() => lines.push(optional),
                Some(_) => {}
                None => lines.push(line),
            }
        }
        lines.join("\n") + if rng.u8(..4) == 0 { "" } else { "\n" }
    }

    /// Makes `count` edits that are not refused, and has `reader` judge them.
    fn check(&self, reader: Reader, count: usize) {
        let mut rng = Rng::with_seed(1);
        let mut edits = Vec::new();
        let mut refusals = 0;
        while edits.len() < count {
            let keys =
                (0..rng.usize(1..=self.keys.len().min(3))).map(|_| rng.choice(self.keys).unwrap());
            let keys: Vec<String> = keys.map(|key| key.to_string()).collect();
            let mut value = || {
                (0..rng.usize(..4))
                    .map(|_| rng.choice(PIECES).unwrap())
                    .collect()
            };
            let values = keys.into_iter().map(|key| (key, value())).collect();
            let trial = Trial {
                format: self.formats[edits.len() % self.formats.len()],
                before: self.file(&mut rng),
                values,
            };
            match trial.edit() {
                Ok(after) => edits.push((trial, after)),
                Err(FormatError::NeedsFormat(_)) if ["ini", "kv"].contains(&trial.format) => {
                    refusals += 1
                }
                Err(FormatError::BadValue(_)) => refusals += 1,
                Err(error) => panic!("{error}: {trial:?}"),
            }
            assert!(refusals < count * 20, "nearly every value is refused");
        }
        assert_only_these_values_change(reader, &edits);
    }
}

#[test]
#[rustfmt::skip]
fn java_reads_properties() {
    Sample {
        formats: &["properties", "kv"],
        lines: &["data_dir=/srv/old", "?# a=1", "?app.title = p q", "?list=1,\\\n  a=2", "?! c", "?app.mode: \\u00e9", "?flag", "?a=x"],
        keys: &["data_dir", "app.title", "list", "app.mode", "flag", "a", "new.key"],
    }.check(readers::java, 400);
}

#[test]
#[rustfmt::skip]
fn a_shell_reads_env() {
    Sample {
        formats: &["env", "kv"],
        lines: &["LEVEL=info", "?ARGS=\"--a\"", "?# A=1", "?export B='p q' # why", "?EMPTY=", "?", "?lower=1"],
        keys: &["LEVEL", "ARGS", "B", "EMPTY", "lower", "NEW"],
    }.check(readers::shell, 120);
}

#[test]
#[rustfmt::skip]
fn php_reads_php_ini() {
    Sample {
        formats: &["php", "ini"],
        lines: &["[PHP]", "?memory_limit = 128M ; why", "?user_agent=\"p;q\"", "?doc_root =", "?", "?[Session]", "?session.name = 'p'", "?[opcache]", "?;opcache.jit=1"],
        keys: &["memory_limit", "user_agent", "doc_root", "session.name", "opcache.jit", "new"],
    }.check(readers::php, 1000);
}

#[test]
#[rustfmt::skip]
fn php_fpm_reads_a_pool() {
    Sample {
        formats: &["php", "ini"],
        lines: &["[www]", "user = nobody", "listen = socket", "pm = static", "pm.max_children = 1", "?php_value[a] = old", "?php_admin_value[session.name] = \"p\""],
        keys: &["www.php_value[a]", "www.php_admin_value[session.name]"],
    }.check(readers::php_fpm, 12);
}

#[test]
#[rustfmt::skip]
fn python_reads_a_plain_ini() {
    Sample {
        formats: &["ini"],
        lines: &["?# c", "[auth]", "?Mode = a", "?list =\n  p\n  q", "?", "[auth.guest]", "?enabled: false", "?; name = 1", "?[log]"],
        keys: &["auth.mode", "auth.list", "auth.guest.enabled", "auth.guest.name", "log.level"],
    }.check(readers::configparser, 300);
}

#[test]
#[rustfmt::skip]
fn python_reads_toml() {
    Sample {
        formats: &["toml", "ini"],
        lines: &["title = \"p\" # why", "?a.b = 'p'", "?inline = { x = 1, y.z = \"p\" }", "?", "?[log]\n  level = \"\"\"\np\"\"\"\n  l = [\n1]", "?[log.names]\n\"org.a\" = 'p'", "?[[list]]\ntitle = 1"],
        keys: &["title", "a.b", "a.c.d", "inline.x", "inline.y.w", "log.level", "log.new", "log.names.org.a", "log.names.org.b"],
    }.check(readers::toml, 600);
}

#[test]
#[rustfmt::skip]
fn python_reads_json_with_comments() {
    Sample {
        formats: &["jsonc"],
        lines: &["?// c", "{", "?  \"a.b\": 1, // why", "?  \"log\": {\"org.a\": \"p\", /* c */},", "?  \"x\": {\n    \"y\": [] // c\n  },", "?  \"e\": {} /* c */", "}"],
        keys: &["a.b", "a.c", "log.org.a", "log.org.b", "x.z", "e.f.g", "new"],
    }.check(readers::json, 400);
}

#[test]
#[rustfmt::skip]
fn spring_reads_the_value_under_any_profile() {
    let sample = Sample {
        formats: &["yaml"],
        lines: &[
            "?---", "spring.application.name: shop", "?server:\n  port: 80 # why", "?logging:\n  level:\n    org: INFO\n    org.shop: 'WARN'",
            "?---\nspring:\n  config:\n    activate:\n      on-profile: prod\nlogging.level:\n  org:\n    shop: ERROR",
            "?---\nspring.config.activate.on-profile: dev\nserver: {port: 81}", "?---\nserver.address: a", "?---",
        ],
        keys: &["server.port", "server.address", "logging.level.org", "logging.level.org.shop", "logging.level.org.shop.db"],
    };
    sample.check(readers::spring, 100);
    sample.check(readers::spring_in_production, 100);
}

#[test]
#[rustfmt::skip]
fn postgresql_reads_its_config() {
    Sample {
        formats: &["postgresql", "kv"],
        lines: &["work_mem = 4MB\t# min", "?Event_Source = old", "?#ssl_ca_file = ''", "?log_line_prefix = '%m ''#'' ' # why", "?event_source 'later'"],
        keys: &readers::POSTGRES_KEYS,
    }.check(readers::postgres, 14);
}

#[test]
#[rustfmt::skip]
fn redis_reads_its_config() {
    Sample {
        formats: &["redis", "kv"],
        lines: &["appendonly no", "?masterauth #old", "?# syslog-ident redis", "?Syslog-Ident \"p q\"", "?masteruser ''"],
        keys: &["masterauth", "masteruser", "syslog-ident"],
    }.check(readers::redis, 14);
}

#[test]
#[rustfmt::skip]
fn mysql_reads_its_config() {
    Sample {
        formats: &["mysql", "ini"],
        lines: &["?[client]\nuser = p", "[mysqld]", "?init-connect = SET a=1 ; SET b=2 # why", "?loose-plugin_dir=\"p#q\"", "?general_log", "?# user = q"],
        keys: &["mysqld.init_connect", "mysqld.plugin_dir", "mysqld.general_log", "mysqld.user", "client.user"],
    }.check(readers::mysql, 40);
}

#[test]
#[rustfmt::skip]
fn pgbouncer_reads_its_config() {
    Sample {
        formats: &["pgbouncer", "ini"],
        lines: &["?[databases]", "[pgbouncer]", "?server_reset_query = A ; B", "?;server_check_query = 1", "?ignore_startup_parameters = \"p #q"],
        keys: &["pgbouncer.server_reset_query", "pgbouncer.server_check_query", "pgbouncer.ignore_startup_parameters"],
    }.check(readers::pgbouncer, 20);
}
