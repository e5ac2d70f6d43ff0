//! What holds for any file, keys and values.

use std::collections::BTreeMap;

use configurator_api::Scalar;
use configurator_util::testing::seeded;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
};
use serde_json::{Value, json};
use strum::VariantNames;

use super::{key, new_key};
use crate::formats::{Format, FormatError, Key, OriginalKey};

/// Whole lines, which make a file of the format in almost any order.
#[rustfmt::skip]
const LINES: [(Format, &[&str]); 18] = [
    (Format::Ini, &["[a]", "[b] ; c", "", "", "; x = 1", "x = 1", "y=\"p;q\" ; c", "z =", "w: 1 ", "  v = 1", "flag"]),
    (Format::Ini, &["[mysqld]\n[a]", "[b]", "", "x = 'p' # c", "y", "z=1#c", "!include f"]),
    (Format::Ini, &["[pgbouncer]", "[a]", "", "x = \"p", "y = 1 ; c"]),
    (Format::Kv, &["work_mem = 1MB # c", "x = 'p''q'", "#y = 1", "", "Y = on\t# c", "a.x = 1 # c"]),
    (Format::Kv, &["port 1", "x \"p q\"", "y 1 2", "# z 1", "", "w ''"]),
    (Format::Kv, &["a.b.x=p q", "a.x: p\\\n  q", "! c", "", "a.b.y =", "b.x=\\u00e9 "]),
    (Format::Php, &["[PHP]", "[a]", "", "; x = 1", "x = Off", "a.x = \"p;q\" ; c", "y = E_ALL & ~E_NOTICE", "z ="]),
    (Format::Grafana, &["[a]", "[a.b]", "", ";x = 1", "x = p;c", "y = `p\nq` # c", "z =", "w = \"p\""]),
    (Format::Mysql, &["[mysqld]", "[a]", "", "x = 'p' # c", "loose-y", "Z=1#c"]),
    (Format::Env, &["x=1", "export y='p q' # c", "z=\"p\nq\"", "# c", "", "w=; export w"]),
    (Format::Env, &["x=p q", "y=1", "# c", "Z"]),
    (Format::Postgresql, &["x = 'p''q'", "#y = 1", "", "Y = on\t# c", "a.x 1 # c"]),
    (Format::Properties, &["x=p q", "a.x: p\\\n  q", "! c", "", "a.b.y =", "#---", "spring.profiles=p"]),
    (Format::Toml, &["[a]", "[a.b] # c", "[b]", "", "# c", "x = 1", "y='p' # c", "b.x = \"\"\"\np\"\"\"", "a = {}", "b = { y = 1, c = {} }", "  l = [\n1, # c\n]", "[[m]]", "\"b.y\" = 1"]),
    (Format::Jsonc, &["\"a\": { // c\n}", "/* c */ \"b\": {\n \"y\": 1 // c\n }", "\"a\": {\n \"x\": 1, /* c */\n}", "\"x\": 1 /* c */", "// c\n\"b\": {\"x\": 1,}"]),
    (Format::Yaml, &["---\nspring.profiles: p\nx: 1\na: {x: 1}", "---\nspring.profiles: q\nb:\n  y: |\n    p", "---\ny: 1", "a:\n  x: 2", "z: 1", "# c"]),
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
            Format::Json | Format::Jsonc => format!("{{{}}}", lines.join(",\n")),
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
        // Documents are merged by their program, and not by a parser.
        Format::Yaml
            if !file
                .windows(4)
                .any(|word| word == b"\n---" || word == b"---\n" || word == b"---\r") =>
        {
            serde_saphyr::from_slice(file).ok()
        }
        _ => None,
    }
}

/// Whether the error tells of the file, the key or the value, and not of an edit that went wrong.
fn is_refusal(error: &FormatError) -> bool {
    *error != FormatError::DoesNotReadBack
}

/// A file and the keys that are set in it, as the sidecar keeps them.
struct EditedFile {
    format: Format,
    text: Vec<u8>,
    keys: BTreeMap<&'static str, (Scalar, OriginalKey)>,
}

impl EditedFile {
    fn set(&mut self, mut values: BTreeMap<&'static str, Scalar>) -> Result<(), FormatError> {
        for (name, (value, _)) in &self.keys {
            values.entry(name).or_insert_with(|| value.clone());
        }
        let parts: Vec<_> = values.keys().map(|name| key(name)).collect();
        let mut assignments = Vec::new();
        for ((name, value), parts) in values.iter().zip(&parts) {
            let original = self.keys.get(name).map(|(_, original)| original);
            assignments.push((Key { parts, original }, value));
        }
        let edited = self.format.editor().set_all(&self.text, &assignments)?;
        self.text = edited.file;
        for ((name, value), original) in values.into_iter().zip(edited.originals) {
            self.keys.insert(name, (value, original));
        }
        Ok(())
    }

    fn restore(&mut self, names: &[&'static str]) -> Result<(), FormatError> {
        let undone: Vec<_> = names
            .iter()
            .filter_map(|name| Some((key(name), self.keys.remove(name)?.1)))
            .collect();
        let keys: Vec<_> = undone
            .iter()
            .map(|(parts, original)| Key {
                parts,
                original: Some(original),
            })
            .collect();
        self.text = self.format.editor().restore_all(&self.text, &keys)?;
        assert_eq!(
            self.format.editor().restore_all(&self.text, &keys)?,
            self.text
        );
        Ok(())
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn keys_that_are_set_and_restored_in_any_groups_give_the_file_back(
        (format, before) in files(),
        steps in vec(btree_map(select(&KEYS[..]), proptest::option::weighted(0.7, values()), 1..4), 1..6),
    ) {
        let mut file = EditedFile { format, text: before.clone().into_bytes(), keys: BTreeMap::new() };
        for step in steps {
            let undone: Vec<&str> = step.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| *name).collect();
            file.restore(&undone)?;
            let values = step.into_iter().filter_map(|(name, value)| Some((name, value?)));
            match file.set(values.collect()) {
                Err(error) if is_refusal(&error) => {}
                result => result?,
            }
        }
        file.restore(&KEYS)?;
        prop_assert_eq!(String::from_utf8(file.text)?, before);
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
        let parts = &key(name);
        let editor = format.editor();
        let edited = match editor.set_all(before, &[(new_key(parts), &value)]) {
            Err(FormatError::BadValue(_) | FormatError::NeedsFormat(_)) => return Ok(()),
            Err(FormatError::BadKey(_) | FormatError::Unsupported { .. }) if read_whole(format, before).is_none() => return Ok(()),
            Err(_) if format.get(before, &key(name)).is_err() => return Ok(()),
            edited => edited?,
        };
        let after = edited.file;
        let set = Key { parts, original: edited.originals.first() };
        prop_assert_eq!(editor.get_all(&after, &[set]), [Ok(Some(value.to_string()))]);
        prop_assert_eq!(&editor.set_all(&after, &[(set, &value)])?.file, &after);
        for other in KEYS {
            // Where sections mean nothing or have a default, `x` and `a.x` may be one key.
            let is_alias = format == Format::Php && (other.ends_with(name) || name.ends_with(other));
            let other_key = [Key { parts: &key(other), ..set }];
            let expected = editor.get_all(before, &other_key);
            if other != name && !is_alias && expected[0].is_ok() {
                prop_assert_eq!(editor.get_all(&after, &other_key), expected);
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
        format in select(Format::VARIANTS).prop_map(|name| name.parse::<Format>().unwrap()),
        before in r#"(a|x|x=|x = |//|\$|a: |x: |\n|\n  |\n|\r\n|\[a\]\n|[ \t=:#;'"\\\[\]{},&*!|>?~é-]){0,10}"#,
        name in select(&["x", "a.x"][..]),
        value in values(),
    ) {
        let key = key(name);
        if let Ok(after) = format.editor().set_all(before.as_bytes(), &[(new_key(&key), &value)]) {
            let restored = format.restore(&after.file, &key, &after.originals[0])?;
            prop_assert_eq!(String::from_utf8(restored)?, before);
        }
    }
}
