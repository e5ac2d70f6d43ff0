use std::path::Path;

use configurator_util::testing::seeded;
use proptest::prelude::*;
use serde_json::Value;

use super::{Document, Node, parse, print, write};

fn documents(text: &str) -> Vec<Document> {
    parse(text, Path::new("in.yaml")).unwrap()
}

fn rewritten(text: &str) -> String {
    write(&documents(text)[0].root)
}

fn error(text: &str) -> String {
    let error = parse(text, Path::new("in.yaml")).err().unwrap();
    error.to_string()
}

#[test]
fn unchanged_documents_come_back_as_they_were() {
    let text =
        "# About\n---\na:   1 # one\nb: &b [x,\n  y]\n--- # two\n\n---\nc: |\n  ---\n  d\n...\n";
    assert_eq!(print(&documents(text)), text);
}

#[test]
fn files_are_kept_apart() {
    let mut both = documents("a: 1");
    both.extend(documents("# two\r\nb: 2\r\n"));
    assert_eq!(print(&both), "a: 1\n---\n# two\nb: 2\n");
}

#[test]
fn a_changed_document_keeps_its_first_comments_and_its_order() {
    let mut changed = documents("---\n# Source: web.yaml\nz: 1\na: [b]\n");
    changed[0].root.set("m", true);
    assert_eq!(
        print(&changed),
        "---\n# Source: web.yaml\nz: 1\na:\n- b\nm: true\n"
    );
}

#[test]
fn scalars_keep_their_type_for_every_reader() {
    let table = [
        ("a: 0755", "a: 0755\n"),
        ("a: '0755'", "a: \"0755\"\n"),
        ("a: on", "a: on\n"),
        ("a: 'on'", "a: \"on\"\n"),
        ("n: 1.10", "n: 1.10\n"),
        ("'n': ''", "\"n\": \"\"\n"),
        ("a:", "a: null\n"),
        ("a: !!str 1", "a: !!str \"1\"\n"),
        ("a: >\n  b\n  c\n", "a: |\n  b c\n"),
        ("a: b\n\n  c", "a: |-\n  b\n  c\n"),
    ];
    for (text, expected) in table {
        let once = rewritten(text);
        assert_eq!(rewritten(&once), once, "{text}");
        assert_eq!(once, expected);
    }
}

#[test]
fn aliases_and_merge_keys_are_filled_in() {
    let text = "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a\n";
    let expected = "a:\n  x: 1\n  y: 2\nb:\n  x: 1\n  y: 3\nc:\n  x: 1\n  y: 2\n";
    assert_eq!(rewritten(text), expected);
}

#[test]
fn json_becomes_yaml() {
    let text = "{\n\t\"a\": \"\\ud83d\\ude00\"\n}\n{\"b\": [1, null, \"1\"]}";
    assert_eq!(
        print(&documents(text)),
        "a: \"😀\"\n---\nb:\n- 1\n- null\n- \"1\"\n"
    );
    assert_eq!(
        print(&documents("{a: b}\n---\nc: d\n")),
        "a: b\n---\nc: d\n"
    );
}

#[test]
fn errors_name_the_line_of_the_file() {
    assert!(error("a: 1\n---\nb: 1\nc: 'x\n").starts_with("in.yaml:4: "));
    assert_eq!(
        error("a: 1\n---\nimage: {{ .Values.image }}\n"),
        "in.yaml:3: a key is itself a mapping or a list; if this is a template, render it first"
    );
    assert!(error("a: &a [*a]").contains("within its own anchor"));
}

#[test]
fn aliases_and_nesting_have_limits() {
    let mut wide = "a0: &a0 [x]\n".to_owned();
    let mut deep = wide.clone();
    for level in 1..30 {
        let alias = format!("*a{}", level - 1);
        wide += &format!("a{level}: &a{level} [{}]\n", [alias.as_str(); 9].join(", "));
        deep += &format!(
            "a{level}: &a{level} {}{alias}{}\n",
            "[".repeat(50),
            "]".repeat(50)
        );
    }
    assert!(error(&wide).contains("over the limit of 16 MiB"));
    assert!(error(&deep).contains("over the limit of 200"));
    assert!(error(&"- ".repeat(10_000)).contains("limit"));
}

fn any_value() -> impl Strategy<Value = Value> {
    const PIECES: [&str; 24] = [
        "a", "on", "0755", "1", ".", "e3", " ", "\n", "\t", "\r", ":", "#", "-", "---", "'", "\"",
        "\\", "|", "{", "<<", "null", "\u{85}", "\u{a0}", "é",
    ];
    let pieces = prop::collection::vec(prop::sample::select(&PIECES[..]), 0..6);
    let text = pieces.prop_map(|pieces| pieces.concat());
    let scalar = prop_oneof![
        4 => text.clone().prop_map(Value::from),
        1 => any::<i32>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 24, 4, move |inner| {
        let entries = prop::collection::vec((text.clone(), inner.clone()), 0..4);
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::from),
            entries.prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn what_is_written_reads_back_the_same(value in any_value()) {
        let value = serde_json::json!({"root": value});
        let text = write(&Node::from(value.clone()));
        prop_assert_eq!(serde_saphyr::from_str::<Value>(&text).unwrap(), value, "{}", text);
        prop_assert_eq!(rewritten(&text), text);
    }
}
