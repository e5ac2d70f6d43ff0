//! `-o json` and `-o yaml`, which have the same fields.

use std::io;

use configurator_util::console::print;
use serde::Serialize;

use super::escape::{is_unsafe, json_text};
use crate::commands::inject::to_yaml;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataFormat {
    Json,
    Yaml,
}

impl DataFormat {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "json" => Some(Self::Json),
            "yaml" => Some(Self::Yaml),
            _ => None,
        }
    }

    pub fn print(self, value: &impl Serialize) -> io::Result<()> {
        print(&self.text(value)?)
    }

    pub fn text(self, value: &impl Serialize) -> io::Result<String> {
        if self == Self::Yaml {
            let yaml = to_yaml(serde_json::to_value(value)?);
            // JSON is YAML too, and has an escape in every place for what a terminal would act on.
            if !yaml.contains(is_unsafe) {
                return Ok(yaml);
            }
        }
        json_text(value)
    }

    /// The text of one value among several that follow each other.
    pub fn document(self, value: &impl Serialize) -> io::Result<String> {
        match self {
            Self::Json => self.text(value),
            Self::Yaml => Ok(format!("---\n{}", self.text(value)?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn yaml_reads_back_and_cannot_act_on_a_terminal() {
        for text in ["on", "0755", "a\nb\n", "x\x1b[2J\u{9b}", "a\u{202e}b"] {
            let value = json!({"values": [text]});
            let yaml = DataFormat::Yaml.text(&value).unwrap();
            assert!(!yaml.contains(is_unsafe), "{yaml:?}");
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value);
        }
    }
}
