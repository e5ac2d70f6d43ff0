//! Reads one field of an object's JSON, and describes a wrong type in the words of someone who wrote YAML.

use std::collections::BTreeMap;

use configurator_util::text::quoted;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Clone, Debug, thiserror::Error)]
pub enum FieldError {
    #[error("{path} is missing")]
    Missing { path: String },
    #[error("{path}: expected {expected}, not {found}{remedy}")]
    WrongType {
        path: String,
        expected: &'static str,
        found: String,
        remedy: &'static str,
    },
}

/// A value that is not decoded yet, and its path, such as `spec.podNames[0]`.
pub struct Field<'a> {
    path: String,
    json: &'a str,
}

pub struct Mapping<'a> {
    path: String,
    entries: BTreeMap<String, &'a RawValue>,
}

impl<'a> Field<'a> {
    pub fn new(path: impl Into<String>, json: &'a RawValue) -> Self {
        Self {
            path: path.into(),
            json: json.get(),
        }
    }

    pub fn json(&self) -> &'a str {
        self.json
    }

    pub fn is_null(&self) -> bool {
        self.json == "null"
    }

    pub fn text(&self) -> Result<String, FieldError> {
        // YAML reads `8080`, `1.10` and `true` as something else unless they are quoted.
        let is_bare_word = !self.is_null() && !self.json.starts_with(['[', '{']);
        let remedy = if is_bare_word { "; quote it" } else { "" };
        self.decode().ok_or_else(|| self.wrong_type("text", remedy))
    }

    pub fn integer(&self) -> Result<i64, FieldError> {
        if let Some(integer) = self.decode() {
            return Ok(integer);
        }
        let text = self.decode::<String>().unwrap_or_default();
        let remedy = if text.parse::<i64>().is_ok() {
            "; remove the quotes"
        } else if self.decode::<f64>().is_some_and(is_too_large) {
            "; it does not fit in 64 bits"
        } else {
            ""
        };
        Err(self.wrong_type("an integer", remedy))
    }

    /// Decodes any other type. `expected` says what that is, with an example.
    pub fn parse<T: Deserialize<'a>>(&self, expected: &'static str) -> Result<T, FieldError> {
        self.decode().ok_or_else(|| self.wrong_type(expected, ""))
    }

    pub fn list(&self) -> Result<Vec<Self>, FieldError> {
        let items: Vec<&RawValue> = self.parse("a list")?;
        let fields = items
            .into_iter()
            .enumerate()
            .map(|(index, json)| Self::new(format!("{}[{index}]", self.path), json));
        Ok(fields.collect())
    }

    pub fn texts(&self) -> Result<Vec<String>, FieldError> {
        self.list()?.iter().map(Self::text).collect()
    }

    pub fn mapping(&self) -> Result<Mapping<'a>, FieldError> {
        Ok(Mapping {
            path: self.path.clone(),
            entries: self.parse("a mapping")?,
        })
    }

    fn decode<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.json).ok()
    }

    fn wrong_type(&self, expected: &'static str, remedy: &'static str) -> FieldError {
        FieldError::WrongType {
            path: self.path.clone(),
            expected,
            found: self.describe(),
            remedy,
        }
    }

    fn describe(&self) -> String {
        match self.json.chars().next() {
            Some('{') => "a mapping".to_owned(),
            Some('[') => "a list".to_owned(),
            Some('n') => "an empty value".to_owned(),
            Some('t' | 'f') => format!("the boolean {}", self.json),
            Some('"') => {
                let text = self.decode::<String>().unwrap_or_default();
                format!("the text {}", quoted(&text))
            }
            _ => format!("the number {}", self.json),
        }
    }
}

fn is_too_large(number: f64) -> bool {
    number.abs() >= i64::MAX as f64
}

impl<'a> Mapping<'a> {
    /// A null counts as absent, as it does for the API server.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let field = Field::new(self.path_of(key), self.entries.get(key)?);
        if field.is_null() { None } else { Some(field) }
    }

    pub fn require(&self, key: &str) -> Result<Field<'a>, FieldError> {
        self.get(key).ok_or_else(|| FieldError::Missing {
            path: self.path_of(key),
        })
    }

    /// Every entry in the order of the keys, nulls included.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, Field<'a>)> {
        self.entries.iter().map(|(key, json)| {
            let path = format!("{}[{}]", self.path, quoted(key));
            (key.as_str(), Field::new(path, json))
        })
    }

    fn path_of(&self, key: &str) -> String {
        format!("{}.{key}", self.path)
    }
}
