//! Replaces words in each text of a parsed recipe.

use serde_json::Value;

/// All are made in one pass, so what one puts in is never replaced by another. Of two that match, the longer counts.
#[derive(Default)]
pub struct Replacements(Vec<Replacement>);

struct Replacement {
    old: String,
    new: String,
}

impl Replacements {
    pub fn add(&mut self, old: &str, new: &str) {
        self.0.push(Replacement {
            old: old.to_owned(),
            new: new.to_owned(),
        });
    }

    /// Guards a word from the replacement of a shorter one that it starts with.
    pub fn keep(&mut self, word: &str) {
        self.add(word, word);
    }

    pub fn apply(&self, tree: &mut Value) {
        match tree {
            Value::String(text) => *text = self.apply_to_text(text),
            Value::Array(items) => {
                for item in items {
                    self.apply(item);
                }
            }
            Value::Object(entries) => {
                for value in entries.values_mut() {
                    self.apply(value);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn apply_to_text(&self, text: &str) -> String {
        let mut result = String::new();
        let mut rest = text;
        while let Some(character) = rest.chars().next() {
            if let Some(replacement) = self.longest_at_start(rest) {
                result.push_str(&replacement.new);
                rest = &rest[replacement.old.len()..];
            } else {
                result.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        result
    }

    fn longest_at_start(&self, text: &str) -> Option<&Replacement> {
        self.0
            .iter()
            .filter(|replacement| text.starts_with(&replacement.old))
            .max_by_key(|replacement| replacement.old.len())
    }
}
