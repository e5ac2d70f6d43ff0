//! What holds for any file, keys and values.

use configurator_api::Scalar;
use configurator_util::testing::seeded;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::key;
use crate::formats::{Format, FormatError};

/// Whole lines, which make a file of the format in almost any order.
#[rustfmt::skip]
const LINES: [(Format, &[&str]); 8] = [
    (Format::Ini, &["[a]", "[b] ; c", "", "", "; x = 1", "x = 1", "y=\"p;q\" ; c", "z =", "w: 1 ", "  v = 1", "flag"]),
    (Format::Ini, &["[mysqld]\n[a]", "[b]", "", "x = 'p' # c", "y", "z=1#c", "!include f"]),
    (Format::Ini, &["[pgbouncer]", "[a]", "", "x = \"p", "y = 1 ; c"]),
    (Format::Kv, &["work_mem = 1MB # c", "x = 'p''q'", "#y = 1", "", "Y = on\t# c", "a.x = 1 # c"]),
    (Format::Kv, &["port 1", "x \"p q\"", "y 1 2", "# z 1", "", "w ''"]),
    (Format::Kv, &["a.b.x=p q", "a.x: p\\\n  q", "! c", "", "a.b.y =", "b.x=\\u00e9 "]),
    (Format::Yaml, &["a:", "a: {}", "a: {x: 1, b: { }}", "a:\n  x: 'p' # c\n  b:", "b:\n    y: |+\n      p\n", "# c", "", "x: >\n  p\n  q", "y: # c", "l:\n- 1\n- k:\n-", "z: !!str &z 1", "w:\n  p\n  q", "m: [1,\n  {k: v}, k: ]"]),
    (Format::Json, &["\"a\": {}", "\"a\":{\"x\":1,\"b\":{ }}", "\"b\": {\n }", "\"b\" : {\"y\" : null}", "\"x\": \"p\"", "  \"l\": [{}]"]),
];

const KEYS: [&str; 12] = [
    "x", "y", "z", "w", "a.x", "a.y", "a.z", "a.b.x", "a.b.y", "b.x", "b.y", "b.c.x",
];

fn files() -> impl Strategy<Value = (Format, String)> {
    let lines = select(&LINES[..])
        .prop_flat_map(|(format, lines)| (Just(format), vec(select(lines), 0..5)));
    (lines, any::<[bool; 2]>()).prop_map(|((format, lines), [has_final_newline, has_crlf])| {
        let mut file = match format {
            Format::Json => format!("{{{}}}", lines.join(",\n")),
            _ => lines.join("\n"),
        };
        if has_final_newline {
            file.push('\n');
        }
        if has_crlf {
            file = file.replace('\n', "\r\n");
        }
        (format, file)
    })
}

fn values() -> impl Strategy<Value = Scalar> {
    let words = select(
        &[
            "on", "1.10", "null", "~", "1e3", "0x1f", "64MB", "a b", "- a", "---",
        ][..],
    );
    prop_oneof![
        any::<bool>().prop_map(Scalar::Boolean),
        any::<i64>().prop_map(Scalar::Integer),
        words.prop_map(|word| Scalar::Text(word.to_owned())),
        "[ -~]{0,6}".prop_map(Scalar::Text),
        "[a1 \t\r\n#;:='\"\\\\é😀\u{85}\u{2028}]{0,4}".prop_map(Scalar::Text),
    ]
}

/// The file as a parser that knows nothing of editing reads it.
fn read_whole(format: Format, file: &[u8]) -> Option<Value> {
    match format {
        Format::Json => serde_json::from_slice(file).ok(),
        Format::Yaml => serde_saphyr::from_slice(file).ok(),
        Format::Ini | Format::Kv => None,
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn keys_that_are_restored_in_any_order_give_the_file_back(
        (format, before) in files(),
        steps in vec((select(&KEYS[..]), proptest::option::weighted(0.8, values())), 1..8),
        ranks in any::<[u8; 8]>(),
    ) {
        let mut file = before.clone().into_bytes();
        let mut originals = Vec::new();
        for (name, value) in steps {
            let key = key(name);
            let index = originals.iter().position(|(other, _)| *other == key);
            let Some(value) = value else {
                if let Some(index) = index {
                    let (_, original) = originals.remove(index);
                    file = format.restore(&file, &key, &original)?;
                }
                continue;
            };
            if format.get(before.as_bytes(), &key).is_err() {
                continue;
            }
            let original = format.original(&file, &key)?;
            file = match format.set(&file, &key, &value) {
                Err(FormatError::BadValue(_)) => continue,
                edited => edited?,
            };
            if index.is_none() {
                originals.push((key, original));
            }
        }
        for rank in ranks {
            if originals.is_empty() {
                break;
            }
            let (key, original) = originals.remove(usize::from(rank) % originals.len());
            file = format.restore(&file, &key, &original)?;
            prop_assert_eq!(&format.restore(&file, &key, &original)?, &file);
        }
        prop_assert_eq!(String::from_utf8(file)?, before);
    }

    #[test]
    fn a_value_reads_back_and_changes_no_other(
        (format, before) in files(),
        name in select(&KEYS[..]),
        value in values(),
    ) {
        let before = before.as_bytes();
        if format == Format::Kv || read_whole(format, before).is_some() {
            let result = format.get(before, &key(name));
            prop_assert!(!matches!(result, Err(FormatError::Syntax { .. })), "{result:?}");
        }
        let after = match format.set(before, &key(name), &value) {
            Err(FormatError::BadValue(_)) => return Ok(()),
            Err(_) if format.get(before, &key(name)).is_err() => return Ok(()),
            after => after?,
        };
        prop_assert_eq!(format.get(&after, &key(name))?, Some(value.to_string()));
        prop_assert_eq!(&format.set(&after, &key(name), &value)?, &after);
        for other in KEYS {
            if other != name && let Ok(expected) = format.get(before, &key(other)) {
                prop_assert_eq!(format.get(&after, &key(other))?, expected);
            }
        }
        if let Some(mut expected) = read_whole(format, before) {
            let mut member = &mut expected;
            for part in key(name) {
                member = &mut member[part];
            }
            *member = json!(value);
            prop_assert_eq!(read_whole(format, &after), Some(expected));
        }
    }

    #[test]
    fn any_text_is_refused_or_comes_back(
        format in select(&[Format::Ini, Format::Kv, Format::Json, Format::Yaml][..]),
        before in r#"(a|x|a: |x: |\n|\n  |\n|\r\n|\[a\]\n|[ \t=:#;'"\\\[\]{},&*!|>?~é-]){0,10}"#,
        name in select(&["x", "a.x"][..]),
        value in values(),
    ) {
        let key = key(name);
        if let Ok(after) = format.set(before.as_bytes(), &key, &value) {
            let original = format.original(before.as_bytes(), &key)?;
            let restored = format.restore(&after, &key, &original)?;
            prop_assert_eq!(String::from_utf8(restored)?, before);
        }
    }
}
