//! Each file is written as its own program reads it, or refused.

use std::path::Path;

use super::{assert_edit, assert_edits, assert_refused, key, new_key, text};
use crate::formats::{
    Editor,
    Format::{Env, Grafana, Ini, Kv, Mysql, Pgbouncer, Php, Properties, Redis},
    Key,
};

#[test]
#[rustfmt::skip]
fn a_file_that_is_plainly_one_programs_is_written_for_it() {
    assert_edits(Kv, &[
        ("ARGS=\"--a\"\n", "ARGS", "--a --b", "ARGS=\"--a --b\"\n"),
        ("export LOG_LEVEL=info\n", "LOG_LEVEL", "debug", "export LOG_LEVEL=debug\n"),
        ("export A=1\n", "B", "$x y", "export A=1\nexport B='$x y'\n"),
        ("#work_mem = 4MB\nport = 1\n", "ssl_key_file", "/a", "#work_mem = 4MB\nport = 1\nssl_key_file = '/a'\n"),
        ("", "work_mem", "1.5GB", "work_mem = '1.5GB'\n"),
        ("appendonly no\n", "masteruser", "a b", "appendonly no\nmasteruser \"a b\"\n"),
        ("app.title=x\n", "app.title", "é\\", "app.title=\\u00e9\\\\\n"),
        ("level = \"info\"\n", "mode", "debug", "level = \"info\"\nmode = \"debug\"\n"),
    ]);
    assert_edits(Ini, &[
        ("apc.enabled=1\n", "apc.serializer", "none", "apc.enabled=1\napc.serializer=\"none\"\n"),
        ("[PHP]\nx = 1\n", "x", "None", "[PHP]\nx = \"None\"\n"),
        ("[www]\npm = static\n", "www.env[DB]", "pg://h/db?ssl=true", "[www]\npm = static\nenv[DB] = \"pg://h/db?ssl=true\"\n"),
        ("[log]\nlevel = \"info\"\n", "log.level", "debug", "[log]\nlevel = \"debug\"\n"),
        ("[log]\ndir = \"/a\"\n", "log.level", "debug", "[log]\ndir = \"/a\"\nlevel = \"debug\"\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_files_name_tells_its_program() {
    for (format, path, before, name, after) in [
        (Ini, "/etc/app.toml", "[a]\nx = 1\n", "a.x", "[a]\nx = \"p#q r\"\n"),
        (Ini, "/usr/local/etc/php/conf.d/a.ini", "", "a.x", "a.x = \"p#q r\"\n"),
        (Ini, "/etc/mysql/conf.d/a.cnf", "[client]\nx=1\n", "client.x", "[client]\nx=\"p#q r\"\n"),
        (Ini, "/etc/grafana/grafana.ini", "[a]\nx = 1\n", "a.x", "[a]\nx = \"\"\"p#q r\"\"\"\n"),
        (Kv, "/app/a.properties", "x=1\n", "x", "x=p#q r\n"),
        (Kv, "/app/.env", "x=1\n", "x", "x=\"p#q r\"\n"),
        (Kv, "/data/postgresql.auto.conf", "x = 1\n", "x", "x = 'p#q r'\n"),
        (Kv, "/data/redis.conf", "x 1\n", "x", "x \"p#q r\"\n"),
    ] {
        let editor = Editor::new(format, Path::new(path));
        let edited = editor.set_all(before.as_bytes(), &[(new_key(&key(name)), &text("p#q r"))]);
        assert_eq!(edited.unwrap().file, after.as_bytes(), "{path}");
    }
}

#[test]
#[rustfmt::skip]
fn for_an_unknown_program_a_value_that_all_take_alike_is_written_as_it_is() {
    assert_edits(Kv, &[
        ("data_dir=/srv/old\n", "data_dir", "/srv/new", "data_dir=/srv/new\n"),
        ("log_dest file /a\n", "log_dest", "file /b", "log_dest file /b\n"),
        ("log_dest stderr\nmax_connections 5\n", "log_dest", "file /b", "log_dest file /b\nmax_connections 5\n"),
        ("listen :80\n", "listen", ":81", "listen :81\n"),
        ("net.ipv4.range = 1 2 # why\n", "net.ipv4.range", "3 4", "net.ipv4.range = 3 4 # why\n"),
        ("a = 1\n  b = 2\n", "b", "http://h:1/", "a = 1\n  b = http://h:1/\n"),
        ("a_b=1,\\\n  2\nc=3\n", "a_b", "4", "a_b=4\nc=3\n"),
    ]);
    assert_edits(Ini, &[
        ("[a]\nx = 1\n", "a.x", "two words", "[a]\nx = two words\n"),
        ("# c\n[a]\nx = 1\n", "a.x", "pg://h/db?a=1&b=2", "# c\n[a]\nx = pg://h/db?a=1&b=2\n"),
        ("[a]\nx = %(name)s\n", "a.x", "%(time)s", "[a]\nx = %(time)s\n"),
        ("[a]\nx = \"p\"\ny = q\n", "a.x", "a=b", "[a]\nx = \"a=b\"\ny = q\n"),
        ("[a]\nx = run \\\n  --p=1\ny = 1\n", "a.x", "stop", "[a]\nx = stop\ny = 1\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn for_an_unknown_program_a_value_that_needs_quotes_is_refused() {
    assert_refused(&[
        (Ini, "# c\n[security]\n;admin_password = secret\n", "security.admin_password", "p#ssw0rd", "`format: "),
        (Ini, "[a]\nx = 1\n", "a.x", "p ; q", "`format: php`"),
        (Ini, "[a]\nx = 1\n", "a.x", "pg://h/db?ssl=true", "`format: php`"),
        (Ini, "[a]\nx = 1\n", "a.x", "50%", "`format: "),
        (Ini, "[a]\nx = 1\n", "a.x", " p", "`format: "),
        (Ini, "[mysql]\npassword = secret\n", "mysql.password", "p#q", "`format: mysql`"),
        (Ini, "a.enabled=1\n", "a.serializer", "none", "`format: php`"),
        (Kv, "NAME=a b\nARGS=x\n", "ARGS", "a;b", "`format: env`"),
        (Kv, "ARGS=--a\n", "ARGS", "--a --b", "`format: env`"),
        (Kv, "dir=/srv\n", "dir", "C:\\srv", "`format: properties`"),
        (Kv, "name = x\n", "name", "é", "`format: properties`"),
        (Kv, "name = x\n", "name", "p q", "`format: postgresql`"),
        (Kv, "name x\n", "name", "=p", "`format: redis`"),
        (Kv, "name x\n", "name", "p q", "`format: redis`"),
        (Ini, "[a]\nx = 1\n  y = secret\n", "a.x", "2", "line 2: some programs join this line"),
        (Ini, "[a]\nx = run \\\ny = secret\n", "a.y", "2", "line 3: some programs join this line"),
        (Ini, "[a]\nx = #fff\n", "a.x", "red", "line 2: what follows the ="),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_file_with_blocks_is_refused() {
    let block = "at one level";
    assert_refused(&[
        (Kv, "user www;\nevents {\n}\n", "user", "2", "line 1: this belongs to a block or a statement"),
        (Kv, "gzip on; # why\n", "gzip", "off", block),
        (Kv, "server:\nverbosity: 1\nremote-control:\ncontrol-enable: no\n", "num-threads", "2", block),
        (Kv, "global\nmaxconn 1\n", "maxconn", "2", block),
        (Kv, "backend web\n  balance source\n", "balance", "first", "line 2: "),
        (Kv, "Port 22\nMatch User secret\nX11Forwarding no\n", "UseDNS", "no", "line 2: "),
        (Kv, "listener 1\nlistener 2\n", "protocol", "mqtt", "line 2: a second listener"),
        (Kv, "Timeout 1\n<Directory /secret>\n</Directory>\n", "Timeout", "2", block),
        (Kv, "a:\n  b: 1\n", "b", "2", block),
        (Kv, "a = {\nb = 1\n}\n", "b", "2", block),
        (Kv, "if true; then\nA=1\nfi\n", "A", "2", block),
        (Kv, "[a]\nx = \"secret\"\n", "x", "2", "needs `format: ini`"),
        (Redis, "http {\ngzip on;\n}\n", "gzip", "off", block),
        (Properties, "[a]\nx = 1\n", "x", "2", "needs `format: ini`"),
        (Env, "A=1\nif true; then\n  A=secret\nfi\n", "A", "2", "line 2: this belongs to a block"),
        (Env, "A=1 B=secret\n", "B", "2", "more than one assignment"),
        (Ini, "[realms]\nA = {\n  kdc = secret\n}\n", "realms.kdc", "2", "line 4 does not parse"),
        (Ini, "[a]\n[[b]]\nx = y\n", "a.x", "2", "line 2 does not parse"),
    ]);
}

#[test]
fn a_block_that_is_added_later_holds_up_neither_a_key_in_effect_nor_its_undo() {
    let parts = &key("Port");
    let original = Kv.original(b"Port 22\n", parts).unwrap();
    let set = Key {
        parts,
        original: Some(&original),
    };
    let file = b"Port 2\nMatch all\n";
    assert_eq!(
        Kv.editor()
            .set_all(file, &[(set, &text("2"))])
            .unwrap()
            .file,
        file
    );
    assert!(Kv.editor().set_all(file, &[(set, &text("3"))]).is_err());
    assert_eq!(
        Kv.restore(file, parts, &original).unwrap(),
        b"Port 22\nMatch all\n"
    );
}

#[test]
#[rustfmt::skip]
fn env_edits() {
    assert_edits(Env, &[
        ("A=1 # why\n", "A", "p q", "A=\"p q\" # why\n"),
        ("A='p'\n", "A", "it's $x", "A=\"it's \\$x\"\n"),
        ("A=\"p\nB=q\"\n", "B", "2", "A=\"p\nB=q\"\nB=2\n"),
        ("A=$(date +%s); export A\n", "A", "2", "A=2; export A\n"),
        ("A=\"$HOME\"\n", "A", "$HOME", "A='$HOME'\n"),
        ("a=1\nA=1\nA=2\n", "A", "3", "a=1\nA=1\nA=3\n"),
        // No shell can read these files, and Docker would keep any quotes.
        ("OPTS=-Xms1g -Xmx1g\nB=1\n", "B", "p q&r", "OPTS=-Xms1g -Xmx1g\nB=p q&r\n"),
        ("OPTS=-a -b\nHOME\n", "OPTS", "-c -d", "OPTS=-c -d\nHOME\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn php_edits() {
    assert_edits(Php, &[
        ("x = None\n", "x", "None", "x = \"None\"\n"),
        ("x = Lax\n", "x", "off", "x = \"off\"\n"),
        ("x = On\n", "x", "Off", "x = Off\n"),
        ("x = 1\n", "x", "false", "x = false\n"),
        ("x = 1\n", "x", "PHP_EOL", "x = \"PHP_EOL\"\n"),
        ("x = 1\n", "x", "${HOME}", "x = \"\\${HOME}\"\n"),
        ("x = \"1\"\n", "x", "E_ALL & ~(E_NOTICE | E_STRICT)", "x = E_ALL & ~(E_NOTICE | E_STRICT)\n"),
        ("x = 1\n", "x", "E_ALL &", "x = \"E_ALL &\"\n"),
        ("x = a #b ; why\n", "x", "256M", "x = 256M ; why\n"),
        ("[www]\npm = static\n", "clear_env", "no", "[www]\npm = static\nclear_env = no\n"),
        ("[www]\npm = static\n", "env[A]", "no", "[www]\npm = static\nenv[A] = \"no\"\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn only_the_programs_own_comments_end_a_value() {
    assert_edits(Mysql, &[("[mysqld]\nx = a ; b # why\n", "x", "c", "[mysqld]\nx = c # why\n")]);
    assert_edits(Pgbouncer, &[("[pgbouncer]\nx = a ; b\n", "x", "c #d", "[pgbouncer]\nx = c #d\n")]);
}

#[test]
#[rustfmt::skip]
fn grafana_edits() {
    assert_edits(Grafana, &[
        ("[a]\nx = 1;why\n", "a.x", "pg://u:p!@h/db?a=b", "[a]\nx = pg://u:p!@h/db?a=b;why\n"),
        ("[a]\nx = 1\n", "a.x", "%(domain)s $5", "[a]\nx = %(domain)s $5\n"),
        ("[a]\nx = 1 # why\n", "a.x", "p#\"", "[a]\nx = \"\"\"p#\"\"\"\" # why\n"),
        ("[a]\nx = `p\ny = q`\n", "a.y", "2", "[a]\nx = `p\ny = q`\ny = 2\n"),
        ("[a]\nx = p\\\nq\ny = 1\n", "a.x", "'r'", "[a]\nx = \"\"\"'r'\"\"\"\ny = 1\n"),
        ("[log]\nmode = a\n", "log.console.level", "b", "[log]\nmode = a\n\n[log.console]\nlevel = b\n"),
    ]);
    assert_edits(Ini, &[
        ("[unified_alerting]\nx = 1\n", "unified_alerting.x", "a!", "[unified_alerting]\nx = a!\n"),
    ]);
    assert_refused(&[
        (Grafana, "[a]\n", "a.x", "p${HOME}", "has no escape"),
        (Grafana, "[a]\n", "a.x", "$__file{/a}", "has no escape"),
        (Grafana, "[a]\ny = \"\"\"secret\n", "a.x", "2", "line 2 does not parse"),
    ]);
}

#[test]
fn a_line_that_no_shell_can_read_stays_one_variable() {
    for line in [
        "A=Host=db;Port=1",
        "A=host=db port=1",
        "A=a(b",
        "A=a;b",
        "A=Bob's",
    ] {
        let file = |level: &str| format!("{line}\nLOG={level}\nB=it's\n");
        assert_edit(Env, &file("info"), "LOG", "p q", &file("p q"));
        assert_edit(Kv, &file("info"), "LOG", "debug", &file("debug"));
        assert_edit(Env, &file("\"info\""), "LOG", "p q", &file("\"p q\""));
    }
}

#[test]
fn a_scripts_condition_holds_up_only_the_variables_in_it() {
    for command in [
        "if [ -e /a ] && [ \"$RUN\" ]; then\n\tif b; then . /a; fi\n\tB=1\nfi",
        "[ -r /a ] && B=1",
    ] {
        let file = |value: &str| format!("RUN=\"{value}\"\n{command}\n");
        for format in [Env, Kv] {
            assert_edit(format, &file("yes"), "RUN", "no", &file("no"));
            assert_refused(&[(format, &file("yes"), "B", "2", "line 2: ")]);
        }
    }
}

#[test]
#[rustfmt::skip]
fn indented_lines_continue_a_value() {
    assert_edits(Kv, &[
        ("a = 1\nrun =\n\tPATH=/bin\n\tddd & b\n", "a", "2", "a = 2\nrun =\n\tPATH=/bin\n\tddd & b\n"),
        ("rules = p,\n  q\n  r\na = 1\n", "rules", "s", "rules = s\na = 1\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_line_that_adds_up_is_not_replaced_by_another() {
    let limit = "client-output-buffer-limit";
    assert_refused(&[
        (Redis, "client-output-buffer-limit normal 0 0 0\n", limit, "pubsub 1 1 1", "line 1: lines with this name add up"),
        (Redis, "user secret on\n", "user", "other on", "add up"),
        (Php, "extension=gd\n", "extension", "redis", "add up"),
        (Kv, "server=1.1.1.1\nserver=8.8.8.8\n", "server", "9.9.9.9", "lines 1 and 2, and the program may use both"),
    ]);
    let edited = Redis.set(b"client-output-buffer-limit slave 0 0 0", &key(limit), &text("replica 1 1 1"));
    assert_eq!(edited.unwrap(), b"client-output-buffer-limit replica 1 1 1");
}
