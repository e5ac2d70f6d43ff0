//! Many keys at once, and keys that were set under another format.

use serde_json::json;

use super::{key, new_key, text};
use crate::{
    KeyEdit,
    formats::{Format, Key, OriginalKey},
};

/// A cost of keys × size would take this test many minutes.
#[test]
fn thousands_of_keys_are_set_and_restored_at_once() {
    let lines = |line: fn(usize) -> String| (0..2000).map(line).collect::<String>();
    let files = [
        (Format::Properties, lines(|n| format!("s{n}.a=1\n"))),
        (Format::Ini, lines(|n| format!("[s{n}]\na = 1\n"))),
        (Format::Toml, lines(|n| format!("[s{n}]\na = 1\n"))),
        (Format::Yaml, lines(|n| format!("s{n}:\n  a: 1\n"))),
        (
            Format::Json,
            format!("{{{}\"z\":1}}", lines(|n| format!("\"s{n}\":{{\"a\":1}},"))),
        ),
    ];
    let names = (1500..2500).flat_map(|n| [format!("s{n}.a"), format!("s{n}.b")]);
    let parts: Vec<_> = names.map(|name| key(&name)).collect();
    let value = text("new");
    for (format, before) in files {
        let editor = format.editor();
        let values: Vec<_> = parts.iter().map(|parts| (new_key(parts), &value)).collect();
        let edited = editor.set_all(before.as_bytes(), &values).unwrap();

        let pairs = parts.iter().zip(&edited.originals);
        let keys: Vec<_> = pairs
            .map(|(parts, original)| Key {
                parts,
                original: Some(original),
            })
            .collect();
        let read = editor.get_all(&edited.file, &keys);
        assert_eq!(read, vec![Ok(Some("new".to_owned())); keys.len()]);
        assert!(
            editor.restore_all(&edited.file, &keys).unwrap() == before.as_bytes(),
            "{format:?}"
        );
    }
}

#[test]
fn a_value_that_0_1_0_set_stays_until_it_or_the_format_changes() {
    let state = json!({"present": {"value": "/srv/old", "text": "=/srv/old", "overrides": 0}});
    let original: OriginalKey =
        serde_json::from_value(json!({"state": state, "dialect": "postgres"})).unwrap();
    let parts = &key("data_dir");
    for (format, value, expected) in [
        (Format::Kv, "/srv/new", "data_dir='/srv/new'\n"),
        (Format::Kv, "/srv/newer", "data_dir=/srv/newer\n"),
        (Format::Properties, "/srv/new", "data_dir=/srv/new\n"),
    ] {
        let set_before = Key {
            parts,
            original: Some(&original),
        };
        let edited = format
            .editor()
            .set_all(b"data_dir='/srv/new'\n", &[(set_before, &text(value))])
            .unwrap();
        assert_eq!(edited.file, expected.as_bytes());
        let restored = format.restore(&edited.file, parts, &edited.originals[0]);
        assert_eq!(restored.unwrap(), b"data_dir=/srv/old\n");
    }
}

#[test]
fn the_journal_names_a_format_that_0_1_0_knows_beside_the_exact_one() {
    let stored = json!({"path": "f", "format": "ini", "exact_format": "pgbouncer", "key": ["a"], "in_place": false});
    let edit: KeyEdit = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(edit.format, Format::Pgbouncer);
    assert_eq!(json!(edit), stored);
}
