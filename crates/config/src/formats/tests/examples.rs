//! What each format writes and refuses, case by case.

use serde_json::json;

use super::{assert_edits, key, text};
use crate::formats::{
    Format,
    Format::{Ini, Json, Jsonc, Kv, Postgresql, Properties, Redis, Toml, Yaml},
    FormatError, OriginalKey,
    error::{MAX_FILE_BYTES, MAX_MEMBERS, MAX_TOKENS},
};

#[test]
#[rustfmt::skip]
fn ini_edits() {
    assert_edits(Ini, &[
        ("[a]\nx  =  1 ; why\n[b]\nx = 1\n", "a.x", "2", "[a]\nx  =  2 ; why\n[b]\nx = 1\n"),
        ("[a]\n;x=1\n\ty=1\n\n; b\n[b]\n", "a.x", "2", "[a]\n;x=1\n\ty=1\n\tx=2\n\n; b\n[b]\n"),
        ("[a]\ny.z: 1", "b.x.z", "2", "[a]\ny.z: 1\n\n[b]\nx.z: 2"),
        ("[a]\ny = 1\n", "x", "2", "x = 2\n[a]\ny = 1\n"),
        ("", "a.x", "2", "[a]\nx = 2\n"),
        ("[a]\n", "a.x", "2", "[a]\nx = 2 \n"),
        ("[a]\n; x = 1\n", "a.x", "2", "[a]\nx = 2\n; x = 1\n"),
        ("[a]\nx =\n", "a.x", "2", "[a]\nx = 2\n"),
        ("[a]\nx = ; why\n", "a.x", "2", "[a]\nx = 2 ; why\n"),
        ("[a]\nx = \"1\"\n", "a.x", "1", "[a]\nx = \"1\"\n"),
        ("[a]\nx =\n  p==1\n  q\ny = 1\n", "a.x", "2", "[a]\nx = 2\ny = 1\n"),
        ("[databases]\nd = x\n", "databases.d", "host=h user='u'", "[databases]\nd = host=h user='u'\n"),
        ("[pgbouncer]\nserver_reset_query = A ; B\n", "pgbouncer.server_reset_query", "C; D", "[pgbouncer]\nserver_reset_query = C; D\n"),
        ("[mysqld]\nmax-connections=1#why\n", "mysqld.max_connections", "2", "[mysqld]\nmax-connections=2#why\n"),
        ("[mysqld]\ngeneral_log\n!includedir /d\n", "mysqld.general_log", "0", "[mysqld]\ngeneral_log = 0\n!includedir /d\n"),
        ("[mysqld]\nx = 1\n", "mysqld.x", r"a#\", "[mysqld]\nx = \"a#\\\\\"\n"),
        ("[PHP]\nx = 1\n", "PHP.x", "E_ALL & ~E_NOTICE", "[PHP]\nx = E_ALL & ~E_NOTICE\n"),
        ("[PHP]\nx = 1\n", "PHP.x", "a=b", "[PHP]\nx = \"a=b\"\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn postgresql_edits() {
    assert_edits(Postgresql, &[
        ("Work_Mem = 4MB\t# min\n", "work_mem", "64MB", "Work_Mem = 64MB\t# min\n"),
        ("#work_mem = 4MB # min\n", "work_mem", "1.5GB", "#work_mem = 4MB # min\nwork_mem = '1.5GB'\n"),
        ("a_b = 1\na_b = 2\n", "a_b", "-1", "a_b = 1\na_b = -1\n"),
        ("a = 'it''s # \\'' # why\n", "a", "b", "a = 'b' # why\n"),
        ("port = 1", "auto_explain.x", "a.b", "port = 1\nauto_explain.x = 'a.b'"),
        ("a_b=1\n", "a_b", "'\\\nc = 1", "a_b='''\\\\\\nc = 1'\n"),
        ("a_b 1\n", "c", "", "a_b 1\nc ''\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn redis_edits() {
    assert_edits(Redis, &[
        ("port 1\n# maxmemory <bytes>\n", "maxmemory", "1gb", "port 1\n# maxmemory <bytes>\nmaxmemory 1gb\n"),
        ("# maxmemory <bytes>\n", "maxmemory", "1gb", "# maxmemory <bytes>\nmaxmemory 1gb\n"),
        ("save \"\"\n", "save", "900 1", "save 900 1\n"),
        ("bind ::1 a\n", "bind", "::1", "bind ::1\n"),
        ("requirepass #a\n", "requirepass", "a \"b\n", "requirepass \"a \\\"b\\x0a\"\n"),
        ("masterauth =a\n", "masterauth", ":b", "masterauth :b\n"),
        ("port 1\nport 2\n", "port", "3", "port 1\nport 3\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn java_properties_edits() {
    assert_edits(Properties, &[
        ("a.b=x # y\n", "a.b", "it's p q", "a.b=it's p q\n"),
        ("a.b=x,\\\n  c=y\nd=1\n", "a.b", "z", "a.b=z\nd=1\n"),
        ("a.b=x,\\\n  c=y\n", "c", "z", "a.b=x,\\\n  c=y\nc=z\n"),
        ("a.b: 1\n", "A.b", " é\\\n", "a.b: 1\nA.b: \\ \\u00e9\\\\\\n\n"),
        ("name = x\napp.title = y\n", "name", "p q", "name = p q\napp.title = y\n"),
        ("a.b.c = 1\nflag\n", "flag", "true", "a.b.c = 1\nflag = true\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn json_edits() {
    assert_edits(Json, &[
        ("{ \"a\" : 1.0e1 , \"b\": 2 }", "a", "x\"", "{ \"a\" : \"x\\\"\" , \"b\": 2 }"),
        ("{\"\\u0061\": \"5\"}", "a", "5", "{\"\\u0061\": 5}"),
        ("{\"a\": \"\\u0078\"}", "a", "x", "{\"a\": \"\\u0078\"}"),
        ("{\"a\":1}", "b.c", "true", "{\"a\":1,\"b\":{\"c\":true}}"),
        ("{\n\t\"a\": 1\n}\n", "b.c", "2", "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": 2\n\t}\n}\n"),
        ("{\n}\n", "a", "1", "{\n  \"a\": 1\n}\n"),
        ("{\"a\": {}}", "a.b", "1", "{\"a\": {\"b\" : 1}}"),
    ]);
}

#[test]
#[rustfmt::skip]
fn json_with_comments_edits() {
    for format in [Json, Jsonc] {
        assert_edits(format, &[
            ("// é\n{\"a\": /* was 0 */ 1 // \"b\": 1\n}", "a", "2", "// é\n{\"a\": /* was 0 */ 2 // \"b\": 1\n}"),
            ("{\n  \"a\": \"//\" // why \n}\n", "b", "2", "{\n  \"a\": \"//\", // why \n  \"b\": 2\n}\n"),
            ("{\n  // \"a\": 1\n}\n", "a", "2", "{\n  \"a\": 2\n  // \"a\": 1\n}\n"),
        ]);
    }
    assert_edits(Jsonc, &[
        ("{\n  \"a\": [1,],\n}\n", "b", "2", "{\n  \"a\": [1,],\n  \"b\": 2,\n}\n"),
        ("{\n  \"a\": 1, /* why */\n}\n", "b", "2", "{\n  \"a\": 1, /* why */\n  \"b\": 2,\n}\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn toml_edits() {
    assert_edits(Toml, &[
        ("[a]\nx  =  'p' # why\n", "a.x", "q\\", "[a]\nx  =  'q\\' # why\n"),
        ("[a]\nx = 1\n", "a.x", "debug", "[a]\nx = \"debug\"\n"),
        ("x = \"\"\"\np\n\"\"\"\ny = 1\n", "x", "p\nq", "x = \"p\\nq\"\ny = 1\n"),
        ("x = 0.5\n", "x", "0.75", "x = 0.75\n"),
        ("x = \"0.5\"\n", "x", "0.75", "x = \"0.75\"\n"),
        ("[a]\n  l = [\n    1,\n  ]\n\n[b]\n", "a.x", "true", "[a]\n  l = [\n    1,\n  ]\n  x = true\n\n[b]\n"),
        ("[a]\ny = 1\n", "x", "2", "x = 2\n[a]\ny = 1\n"),
        ("[a.b]\ny = 1\n", "a.x", "2", "[a.b]\ny = 1\n\n[a]\nx = 2\n"),
        ("[a]\ny = 1", "a.b.x y", "2", "[a]\ny = 1\n\n[a.b]\n\"x y\" = 2"),
        ("[a]\nb.y=1\n", "a.b.c.x", "2", "[a]\nb.y=1\nb.c.x=2\n"),
        ("a = { y = 1 }\n", "a.b.x", "2", "a = { y = 1, b.x = 2 }\n"),
        ("a = {}\n", "a.x", "2", "a = {x = 2}\n"),
        ("[[l]]\nx = 1\n", "a.x", "2", "[[l]]\nx = 1\n\n[a]\nx = 2\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn yaml_edits() {
    assert_edits(Yaml, &[
        ("---\né:\n    b:   'x'  # why\n", "é.b", "it's", "---\né:\n    b:   'it''s'  # why\n"),
        ("a: \"x\"  # why\n", "a", "y z", "a: \"y z\"  # why\n"),
        ("a: 1\n", "a", "on", "a: \"on\"\n"),
        ("a: 1\n", "a", "1.10", "a: \"1.10\"\n"),
        ("a: 1\n", "a", "x\nb: #", "a: \"x\\nb: #\"\n"),
        ("a: 1\n", "on", "15s", "a: 1\n\"on\": 15s\n"),
        ("a: # why\nb: 1\n", "a", "2", "a: 2 # why\nb: 1\n"),
        ("a: !!str 1\n", "a", "2", "a: 2\n"),
        ("a: &x 1\nb: *x\n", "b", "2", "a: &x 1\nb: 2\n"),
        ("a: p\n  q\nb: 1\n", "a", "2", "a: 2\nb: 1\n"),
        ("a: |\n  p\n\n  q\n\n# b\nb: 1\n", "a", "2", "a: 2\n\n# b\nb: 1\n"),
        ("a: >- # why\n  p\nb: 1\n", "a", "2", "a: 2\nb: 1\n"),
        ("a: |\nb: 1\n", "a", "2", "a: 2\nb: 1\n"),
        ("a: 1\nb: |+\n  p\n\n", "c", "2", "a: 1\nc: 2\nb: |+\n  p\n\n"),
        ("a:\n    b: 1\n# end", "c.d", "2", "a:\n    b: 1\nc:\n    d: 2\n# end"),
        ("a:\n- b:\n-\n...\n", "c", "2", "a:\n- b:\n-\nc: 2\n...\n"),
        ("a: [\n  1,\n  ] # why\n", "c", "2", "a: [\n  1,\n  ] # why\nc: 2\n"),
        ("a:\n  # b: 1\n", "a.b", "2", "a:\n  b: 2 \n  # b: 1\n"),
        ("a: {b: 1} # why\n", "a.c", "p,q", "a: {b: 1, c: \"p,q\"} # why\n"),
        ("a: {b: 1, }\n", "a.c", "2", "a: {b: 1, c: 2, }\n"),
        ("x: &x {b: 1}\na:\n  <<: *x\n", "a.b", "2", "x: &x {b: 1}\na:\n  <<: *x\n  b: 2\n"),
        ("# nothing\n---\n", "a", "1", "# nothing\n---\na: 1\n"),
        ("", "a.b", "1", "a:\n  b: 1\n"),
        ("a: 1\n---\nb: 1\n---\n", "b", "2", "a: 1\n---\nb: 2\n---\n"),
        ("a:\n  x: 1\n---\nb: 1\n", "a.z", "2", "a:\n  x: 1\n  z: 2\n---\nb: 1\n"),
        ("a: 1\n---\n", "b", "2", "a: 1\nb: 2\n---\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn errors_name_the_cause_and_the_line_but_not_the_content() {
    let cases = [
        (Ini, "[a]\nx=1\n[b]\n[a]\nx=secret\n", "a.x", "twice, on lines 2 and 5"),
        (Ini, "[a]\n[secret\n", "a.x", "line 2 does not parse"),
        (Ini, "[a]\nsecret words\n", "a.x", "line 2 does not parse"),
        (Postgresql, "a_b = 1\nc = 'secret\n", "a_b", "line 2 does not parse: a quote"),
        (Kv, "save 1 1\nsave 2 2\n", "save", "twice, on lines 1 and 2"),
        (Kv, "a\0=\0", "a", "NUL"),
        (Kv, "a=1\rb=2\r", "a", "carriage return"),
        (Kv, "a.b=secret\\\n", "c", "would not read back as it was written"),
        (Kv, "", "a b", "the key cannot be written"),
        (Json, "{\n\"a\": secret}", "a", "line 2 does not parse"),
        (Json, "", "a", "line 1 does not parse"),
        (Json, "{\"a\": {},\n\"a\": {}}", "a.b", "twice, on lines 1 and 2"),
        (Json, "{\"a\": \"secret\"}", "a.b", "not a mapping"),
        (Json, "{\"a\": []}", "a", "not a single value"),
        (Yaml, "a: 1\nb: \"secret\n", "a", "does not parse"),
        (Yaml, "a: 1\n'a': 2\n", "a", "twice, on lines 1 and 2"),
        (Yaml, "a: 1\n---\na: 2\n", "a", "twice, on lines 1 and 3"),
        (Yaml, "a: &x {b: 1}\nc: *x\n", "a.b", "line 1: an alias repeats"),
        (Yaml, "a: &x {b: 1}\nc: *x\n", "c.b", "line 2: the key's parent is an alias"),
        (Yaml, "a: &x {b: {}}\nc: {<<: *x}\n", "c.b.d", "could hide"),
        (Yaml, "a: 1\n---\nb: secret\n", "c", "line 2: another document starts here"),
        (Json, "{\"a\": \"secret\",\n}", "a", "needs `format: jsonc`"),
        (Jsonc, "{\"a\": 1 /* secret\n}", "a", "line 1 does not parse"),
        (Toml, "a = 1\nb = secret\n", "a", "line 2 does not parse"),
        (Toml, "a = 1\na = 'secret'\n", "a", "twice, on lines 1 and 2"),
        (Toml, "a = 1\na = 'secret'\n", "b", "line 2 does not parse"),
        (Toml, "[[a]]\nb = 'secret'\n", "a.b", "line 1: the key's parent is not a mapping"),
        (Toml, "a = 'secret'\n", "a.b", "line 1: the key's parent is not a mapping"),
        (Toml, "a = ['secret']\n", "a", "not a single value"),
        (Toml, "[a]\n", "a", "not a single value"),
        (Yaml, "- secret\n", "a", "not a mapping"),
    ];
    for (format, file, name, expected) in cases {
        let result = format.set(file.as_bytes(), &key(name), &text("v"));
        let message = result.expect_err(file).to_string();
        assert!(message.contains(expected), "{file:?}: {message}");
        assert!(!message.contains("secret"), "{message}");
    }
}

#[test]
fn ini_refuses_what_its_reader_cannot_hold() {
    for (name, value) in [("a.x", "1\ny = 2"), ("pgbouncer.x", "1 ")] {
        let result = Ini.set(b"", &key(name), &text(value));
        assert!(matches!(result, Err(FormatError::BadValue(_))), "{value}");
    }
}

#[test]
#[rustfmt::skip]
fn restoring_keeps_what_others_changed() {
    // The file before, the key, the file as someone left it after the key was set to 2, and the file restored.
    let cases = [
        (Ini, "[a]\nx = 1\n", "a.x", "; new\n[a]\nx = 2 ; why\n", "; new\n[a]\nx = 1 ; why\n"),
        (Ini, "", "a.x", "[a]\nx = 2\ny = 3\n", "[a]\ny = 3\n"),
        (Ini, "[a]\n; c\ny = 1\n", "a.x", "[a]\n; c\nx = 2\n", "[a]\n; c\n"),
        (Kv, "a_b = '1'\n", "a_b", "c = 3\n", "c = 3\na_b = '1'\n"),
        (Kv, "a_b = 1\n", "a_b", "a_b = 2\nc = 3\na_b = 4\n", "a_b = 1\nc = 3\n"),
        (Kv, "c = 1", "a", "c = 1\na = 2\nd = 3\n", "c = 1\nd = 3\n"),
        (Json, "{}", "a.x", "{\n \"a\": {\n  \"x\": 2,\n  \"y\": 3\n }\n}", "{\n \"a\": {\n  \"y\": 3\n }\n}"),
        (Json, "{}", "a.x", "{\"a\": 3}", "{\"a\": 3}"),
        (Yaml, "b: 1\n", "a.x", "a:\n  # why\n  x: 2\nb: 3\n", "  # why\nb: 3\n"),
        (Yaml, "{b: 1}", "a", "{b: 1, # why\n a: 2}", "{b: 1, # why\n }"),
    ];
    for (format, before, name, changed, expected) in cases {
        let original = format.original(before.as_bytes(), &key(name)).unwrap();
        let restored = format.restore(changed.as_bytes(), &key(name), &original).unwrap();
        assert_eq!(String::from_utf8_lossy(&restored), expected);
    }
}

#[test]
fn bytes_that_are_not_utf8_survive_the_journal() {
    let file = b"# caf\xe9\na = caf\xe9\n";
    for format in [Ini, Kv] {
        let original = format.original(file, &key("a")).unwrap();
        assert_eq!(original.value(), Some("café"));
        let stored = serde_json::to_string(&original).unwrap();
        let original: OriginalKey = serde_json::from_str(&stored).unwrap();
        let edited = format.set(file, &key("a"), &text("x")).unwrap();
        assert_eq!(edited, b"# caf\xe9\na = x\n");
        assert_eq!(format.restore(&edited, &key("a"), &original).unwrap(), file);
    }
}

#[test]
fn the_stored_form_does_not_change() {
    let stored = |format: Format, file| json!(format.original(file, &key("a")).unwrap());
    let present = json!({"present": {"value": "x", "text": " = 'x'", "overrides": 0}});
    let absent = json!({"absent": {"kept_parents": 0}});
    let read_as = |format, dialect| json!({"format": format, "dialect": dialect, "overridden": 0});
    assert_eq!(
        stored(Postgresql, b"a = 'x'"),
        json!({"state": present, "dialect": "postgres", "read_as": read_as("postgresql", json!({"kv": "postgres"}))})
    );
    assert_eq!(
        stored(Json, b"{}"),
        json!({"state": absent, "read_as": read_as("json", json!("json"))})
    );
}

#[test]
fn deep_or_huge_files_are_edited_or_refused() {
    let deep = format!("{{\"a\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert!(Json.set(deep.as_bytes(), &key("b"), &text("x")).is_ok());
    for file in [deep, format!("a:\n{}x", "- ".repeat(100_000))] {
        let result = Yaml.get(file.as_bytes(), &key("b"));
        assert!(matches!(result, Err(FormatError::Syntax { .. })));
    }
    let wide = format!("{{{}\"b\":1}}", "\"\":1,".repeat(MAX_MEMBERS));
    assert_eq!(
        Json.get(wide.as_bytes(), &key("b")),
        Err(FormatError::TooManyMembers)
    );
    let deep = format!("a = {}{}", "[".repeat(100_000), "]".repeat(100_000));
    let result = Toml.get(deep.as_bytes(), &key("b"));
    assert!(matches!(result, Err(FormatError::Syntax { .. })));
    let long = format!("a = [{}]", "1,".repeat(MAX_TOKENS));
    assert_eq!(
        Toml.get(long.as_bytes(), &key("b")),
        Err(FormatError::TooManyTokens)
    );
    let huge = vec![b'\n'; MAX_FILE_BYTES + 1];
    assert_eq!(Kv.get(&huge, &key("a")), Err(FormatError::FileTooLarge));
}
