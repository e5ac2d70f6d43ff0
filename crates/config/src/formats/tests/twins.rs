//! A key changes the line that the file has for it, however the two are spelled.

use std::path::Path;

use super::{assert_edits, assert_refused, key, text};
use crate::formats::Format::{Ini, Json, Kv, Mysql, Php, Properties, Redis, Toml, Yaml};

const SHOP: &str = "logging.level.org.shop";

#[test]
#[rustfmt::skip]
fn the_dots_may_be_split_in_any_way() {
    for name in [SHOP, "logging/level/org.shop"] {
        assert_edits(Yaml, &[
            ("logging:\n  level:\n    org.shop: WARN\n", name, "X", "logging:\n  level:\n    org.shop: X\n"),
            ("logging.level:\n  org:\n    shop: WARN\n", name, "X", "logging.level:\n  org:\n    shop: X\n"),
            ("logging:\n  a: 1\nlogging.level.org.shop: WARN\n", name, "X", "logging:\n  a: 1\nlogging.level.org.shop: X\n"),
            ("logging.level:\n  \"[org.shop]\": WARN\n", name, "X", "logging.level:\n  \"[org.shop]\": X\n"),
        ]);
        assert_edits(Json, &[(r#"{"logging":{"level":{"org.shop":"W"}}}"#, name, "X", r#"{"logging":{"level":{"org.shop":"X"}}}"#)]);
        assert_edits(Toml, &[
            ("[logging.level]\n\"org.shop\" = \"W\"\n", name, "X", "[logging.level]\n\"org.shop\" = \"X\"\n"),
            ("[logging]\nlevel.org = {shop = \"W\"}\n", name, "X", "[logging]\nlevel.org = {shop = \"X\"}\n"),
        ]);
        assert_edits(Properties, &[("logging.level[org.shop]=W\n", name, "X", "logging.level[org.shop]=X\n")]);
    }
    assert_edits(Ini, &[
        ("[auth]\n[auth.anonymous]\nenabled = false\n", "auth.anonymous.enabled", "true", "[auth]\n[auth.anonymous]\nenabled = true\n"),
        ("[a]\nb.c = 1\n", "a.b/c", "2", "[a]\nb.c = 2\n"),
        ("a.b = 1\n", "a.b", "2", "a.b = 2\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_name_is_compared_as_its_program_compares_it() {
    assert_edits(Ini, &[
        ("[Pool]\nMaxSize = 1\n", "pool.maxsize", "2", "[Pool]\nMaxSize = 2\n"),
        ("[PHP]\nmemory_limit = 1\n", "memory_limit", "2", "[PHP]\nmemory_limit = 2\n"),
        ("[PHP]\n[Session]\nsession.gc_maxlifetime = 1\n", "session.gc_maxlifetime", "2", "[PHP]\n[Session]\nsession.gc_maxlifetime = 2\n"),
        ("[PHP]\n[Session]\nsession.name = 1\n", "PHP.session.name", "2", "[PHP]\n[Session]\nsession.name = 2\n"),
        ("[pgbouncer]\npool_mode = a\n", "POOL_MODE", "b", "[pgbouncer]\npool_mode = b\n"),
    ]);
    assert_edits(Php, &[
        ("x = 1\n[PATH=/a]\nx = 1\n", "x", "2", "x = 2\n[PATH=/a]\nx = 1\n"),
        ("[a]\npm.max_children = 1\n[b]\npm.max_children = 1\n", "b.pm.max_children", "2", "[a]\npm.max_children = 1\n[b]\npm.max_children = 2\n"),
        ("[www]\nphp_value[session.name] = a\n", "php_value[session.name]", "b", "[www]\nphp_value[session.name] = b\n"),
    ]);
    assert_edits(Mysql, &[
        ("[mysqld]\nloose-Max-Connections = 1\n", "mysqld.max_connections", "2", "[mysqld]\nloose-Max-Connections = 2\n"),
        ("[client]\nport = 1\n[mariadb]\nport = 1\n", "port", "2", "[client]\nport = 1\n[mariadb]\nport = 2\n"),
    ]);
    assert_edits(Redis, &[("slave-read-only yes\n", "replica-read-only", "no", "slave-read-only no\n")]);
    assert_edits(Kv, &[("LogLevel INFO\n", "loglevel", "DEBUG", "LogLevel DEBUG\n")]);
    assert_edits(Yaml, &[
        ("spring:\n  pool:\n    maxSize: 1\n", "spring.pool.max-size", "2", "spring:\n  pool:\n    maxSize: 2\n"),
        ("logging.level:\n  ROOT: A\n", "logging.level.root", "B", "logging.level:\n  ROOT: B\n"),
        ("logging.level:\n  org.Shop: A\n", SHOP, "B", "logging.level:\n  org.Shop: A\n  org.shop: B\n"),
        ("maxSize: 1\n", "max-size", "2", "maxSize: 1\nmax-size: 2\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_new_key_goes_where_its_program_reads_it_in_the_style_of_its_neighbours() {
    for name in [SHOP, "logging/level/org.shop"] {
        assert_edits(Yaml, &[
            ("logging:\n  level:\n    org: INFO\n", name, "X", "logging:\n  level:\n    org: INFO\n    org.shop: X\n"),
            ("logging.level:\n  org.other: A\n", name, "X", "logging.level:\n  org.other: A\n  org.shop: X\n"),
            ("logging.level:\n  org:\n    other: A\n", name, "X", "logging.level:\n  org:\n    other: A\n    shop: X\n"),
            ("logging.level:\n  org:\n    shop:\n      db: A\n", name, "X", "logging.level:\n  org:\n    shop:\n      db: A\n  org.shop: X\n"),
            ("logging.level.root: A\n", name, "X", "logging.level.root: A\nlogging.level.org.shop: X\n"),
            ("port: 1\n", name, "X", "port: 1\nlogging:\n  level:\n    org.shop: X\n"),
        ]);
    }
    assert_edits(Yaml, &[
        ("logging.level:\n  org:\n    a: A\n", "logging.level.org", "X", "logging.level:\n  org:\n    a: A\n  \"[org]\": X\n"),
        ("cluster.name: a\n", "node.attr.rack", "b", "cluster.name: a\nnode.attr.rack: b\n"),
        ("loggers:\n  org: {level: A}\n", "loggers/org.shop/level", "B", "loggers:\n  org: {level: A}\n  org.shop:\n    level: B\n"),
        ("loggers:\n  org.a: {level: A}\n", "loggers.org.shop.level", "B", "loggers:\n  org.a: {level: A}\n  org.shop:\n    level: B\n"),
    ]);
    assert_edits(Ini, &[
        ("[auth]\na = b\n[auth.ldap]\nc = d\n", "auth.ldap.e", "f", "[auth]\na = b\n[auth.ldap]\nc = d\ne = f\n"),
        ("[auth]\n[auth.ldap]\n", "auth.basic.e", "f", "[auth]\n[auth.ldap]\n\n[auth.basic]\ne = f\n"),
    ]);
    assert_edits(Php, &[
        ("[PHP]\na = 1\n[opcache]\n;b\n", "opcache.enable", "0", "[PHP]\na = 1\n[opcache]\nopcache.enable = 0\n;b\n"),
        ("[opcache]\nzend_extension=a\n", "opcache.jit", "0", "[opcache]\nzend_extension=a\nopcache.jit=0\n"),
        ("[PHP]\na = 1\n[Date]\n", "Date.date.timezone", "0", "[PHP]\na = 1\n[Date]\ndate.timezone = 0\n"),
        ("memory_limit=1\n", "session.name", "a", "memory_limit=1\nsession.name=a\n"),
        ("[db]\nhost=a\n[cache]\nport=1\n", "db.port", "2", "[db]\nhost=a\nport=2\n[cache]\nport=1\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn two_lines_for_one_key_are_an_error_that_names_both() {
    assert_refused(&[
        (Yaml, "logging.level:\n  org.shop: A\n  org:\n    shop: B\n", SHOP, "X", "lines 2 and 4"),
        (Json, "{\"a.b\": 1,\n\"a\": {\"b\": 2}}", "a.b", "3", "lines 1 and 2"),
        (Toml, "\"a.b\" = 1\n[a]\nb = 2\n", "a.b", "3", "lines 1 and 3"),
        (Ini, "[a]\nb.c = x\n[a.b]\nc = y\n", "a.b.c", "3", "lines 2 and 4"),
        (Ini, "[a]\nx = 1\nX = 2\n", "a.x", "3", "lines 2 and 3"),
        (Php, "[PHP]\nx = 1\n[Date]\nx = 2\n", "x", "3", "lines 2 and 4"),
        (Mysql, "[mysqld]\na-b = 1\n[server]\na_b = 2\n", "mysqld.a_b", "3", "lines 2 and 4"),
        (Properties, "spring.a-b=1\nspring.aB=2\n", "spring.a-b", "3", "lines 1 and 2"),
        (Kv, "log_dest stderr\nlog_dest topic\n", "log_dest", "none", "lines 1 and 2"),
        (Kv, "a=1\nLevel=2\n", "level", "3", "line 2: the key is here in another letter case"),
        (Json, "{\"Logging\": {}}", "logging.a", "3", "line 1: the key is here in another letter case"),
        (Yaml, "a: 1\nLevel: 2\n", "level", "3", "line 2: the key is here in another letter case"),
        (Toml, "[a]\nLevel = 2\n", "a.level", "3", "line 2: the key is here in another letter case"),
        (Ini, "[pool]\nsize = 1\n", "size", "3", "line 2: a section has this name"),
        (Mysql, "[mysqld]\n[mariadb-10.11]\nx = 1\n", "x", "3", "line 3: a group that only one version"),
        (Php, "[a]\npm = static\n[b]\npm = static\n", "pm.max_children", "3", "one of the file's pools"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_value_holds_under_every_spring_profile() {
    assert_edits(Yaml, &[
        ("a: 1\n---\nspring.profiles: dev\nb: 1\n", "a", "2", "a: 2\n---\nspring.profiles: dev\nb: 1\n"),
        ("a: 1\n---\nspring.profiles: dev\nb:\n  x: 1\n", "b.z", "2", "a: 1\nb:\n  z: 2\n---\nspring.profiles: dev\nb:\n  x: 1\n"),
        ("a: 1\n---\nspring.profiles.active: dev\na: 1\n", "a", "2", "a: 1\n---\nspring.profiles.active: dev\na: 2\n"),
        (
            "a: 2\n---\nspring:\n  config.activate.on-profile: [dev]\na: 1\n", "a", "2",
            "a: 2\n---\nspring:\n  config.activate.on-profile: [dev]\na: 1\n--- # Added by Configurator, to override every profile.\na: 2\n",
        ),
    ]);
    assert_edits(Properties, &[
        ("a=1\n#---\nspring.config.activate.on-profile=dev\n", "b", "2", "a=1\nb=2\n#---\nspring.config.activate.on-profile=dev\n"),
    ]);
    assert_refused(&[
        (Properties, "a=1\n#---\nspring.config.activate.on-profile=dev\na=2\n", "a", "3", "line 4: a Spring profile"),
    ]);
}

#[test]
fn an_undo_finds_a_key_that_the_app_has_spelled_anew() {
    let original = Ini
        .original(b"[a]\nMaxSize = 1\n", &key("a.MaxSize"))
        .unwrap();
    let restored = Ini.restore(b"[a]\nmaxsize = 2\n", &key("a.MaxSize"), &original);
    assert_eq!(restored.unwrap(), b"[a]\nmaxsize = 1\n");
}

#[test]
fn two_keys_for_one_line_are_refused() {
    let [lower, upper] = [key("a.x"), key("a.X")];
    for values in [["2", "2"], ["1", "1"]] {
        let values = values.map(text);
        let keys = [&lower, &upper].map(|parts| super::new_key(parts));
        let result = Ini.editor().set_all(
            b"[a]\nx = 1\n",
            &[(keys[0], &values[0]), (keys[1], &values[1])],
        );
        let message = result.unwrap_err().to_string();
        assert!(
            message.starts_with("two parameters name the key on line 2"),
            "{message}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn a_new_ini_key_splits_as_the_file_shows_or_is_refused() {
    assert_edits(Ini, &[
        ("[a]\nx = 1\n;[d.e]\n", "a.b.c", "2", "[a]\nx = 1\n;[d.e]\n\n[a.b]\nc = 2\n"),
        ("[a]\nx = 1\n;d.e = 1\n", "a.b.c", "2", "[a]\nx = 1\nb.c = 2\n;d.e = 1\n"),
        ("[a]\nb.x = 1\n[a.d]\n", "a.b.c", "2", "[a]\nb.x = 1\nb.c = 2\n[a.d]\n"),
        ("[a]\nx = 1\n", "a/b.c", "2", "[a]\nx = 1\nb.c = 2\n"),
        ("[a]\nx = 1\n", "a.b/c", "2", "[a]\nx = 1\n\n[a.b]\nc = 2\n"),
    ]);
    assert_refused(&[
        (Ini, "[a]\nx = 1\n", "a.b.c", "2", "write the key as a list"),
        (Ini, "[a]\nx.y = 1\n[a.d]\n", "a.b.c", "2", "write the key as a list"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_key_may_be_typed_as_its_program_names_it() {
    let quoted = "quarkus.log.category.\"org.a\".level";
    let unquoted = "quarkus.log.category.org.a.level";
    let mut cases = vec![
        (Toml, "p.\"io.a\".x", "[p.\"io.a\"]\nx = \"W\"\n", "[p.\"io.a\"]\nx = \"X\"\n"),
        (Toml, "p.'io.a'.x", "", "[p.\"io.a\"]\nx = \"X\"\n"),
        (Json, "Logging:LogLevel:Default", r#"{"Logging":{"LogLevel":{"Default":"W"}}}"#, r#"{"Logging":{"LogLevel":{"Default":"X"}}}"#),
        (Json, "A:B", r#"{"A:B":"W"}"#, r#"{"A:B":"X"}"#),
        (Json, "A:B.C", r#"{"A":{"D":1}}"#, r#"{"A":{"D":1,"B.C":"X"}}"#),
        (Json, "build:prod", r#"{"build":"W"}"#, r#"{"build":"W","build:prod":"X"}"#),
    ];
    for name in [quoted, unquoted] {
        cases.extend([
            (Properties, name, "quarkus.log.category.\"org.a\".level=W\n", "quarkus.log.category.\"org.a\".level=X\n"),
            (Kv, name, "a.b=1\n", "a.b=1\nquarkus.log.category.\"org.a\".level=X\n"),
            (Yaml, name, "quarkus.log.category:\n  \"org.a\":\n    level: W\n", "quarkus.log.category:\n  \"org.a\":\n    level: X\n"),
            (Yaml, name, "quarkus:\n  a: 1\n", "quarkus:\n  a: 1\n  log:\n    category:\n      org.a:\n        level: X\n"),
        ]);
    }
    for (format, name, before, after) in cases {
        let parts = format.split_key(name, Path::new("file"));
        let parts: Vec<String> = parts.into_iter().map(str::to_owned).collect();
        let edited = format.set(before.as_bytes(), &parts, &text("X")).unwrap();
        assert_eq!(String::from_utf8_lossy(&edited), after, "{name}");
        let original = format.original(before.as_bytes(), &parts).unwrap();
        assert_eq!(format.restore(&edited, &parts, &original).unwrap(), before.as_bytes());
    }
}

#[test]
#[rustfmt::skip]
fn a_new_dotnet_logger_stays_in_one_piece() {
    assert_edits(Json, &[
        (
            r#"{"Serilog":{"MinimumLevel":{"Override":{"A":"W"}}}}"#, "Serilog.MinimumLevel.Override.A.B", "X",
            r#"{"Serilog":{"MinimumLevel":{"Override":{"A":"W","A.B":"X"}}}}"#,
        ),
        (r#"{"Logging":{"A":1}}"#, "Logging.Console.LogLevel.A.B", "X", r#"{"Logging":{"A":1,"Console":{"LogLevel":{"A.B":"X"}}}}"#),
    ]);
}
