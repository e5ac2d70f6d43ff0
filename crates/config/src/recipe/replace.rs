//! Replaces words in each text of a parsed recipe.

use std::collections::BTreeMap;

use serde_json::Value;

/// The new text for each old one.
pub type Replacements = BTreeMap<String, String>;

/// All are made in one pass, so what one puts in is never replaced by another. Of two that match, the longer counts.
pub fn replace_in_tree(tree: &mut Value, replacements: &Replacements) {
    match tree {
        Value::String(text) => *text = replace_in_text(text, replacements),
        Value::Array(items) => {
            for item in items {
                replace_in_tree(item, replacements);
            }
        }
        Value::Object(entries) => {
            for value in entries.values_mut() {
                replace_in_tree(value, replacements);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn replace_in_text(text: &str, replacements: &Replacements) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        // A word sorts after those that it starts with, so the last match is the longest.
        let longest = replacements.iter().rfind(|(old, _)| rest.starts_with(*old));
        if let Some((old, new)) = longest {
            result.push_str(new);
            rest = &rest[old.len()..];
        } else {
            result.push(character);
            rest = &rest[character.len_utf8()..];
        }
    }
    result
}
