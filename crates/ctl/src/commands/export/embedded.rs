//! Finds an app's file inside YAML that holds it, such as the manifest of a ConfigMap.

use std::{ops::Range, path::Path};

use anyhow::{Result, bail};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// What a YAML file has of the app's file.
pub enum Holding {
    /// It may be that file itself.
    Nothing,
    /// It is a manifest or names the file, but has no lines that could be edited in place.
    OutOfReach,
    Block(Block),
}

/// The text after `NAME: |`.
pub struct Block {
    /// Counted from 0.
    lines: Range<usize>,
    indent: String,
    /// Without the indentation, and with a line feed after each line.
    pub text: String,
}

pub fn has_yaml_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "yaml" || extension == "yml")
}

/// `name` is the app's file's, without its folder.
pub fn find(yaml: &str, name: &str) -> Result<Holding> {
    let lines: Vec<&str> = yaml.lines().collect();
    let mut blocks = Vec::new();
    let mut is_holder = false;
    let mut previous: Option<(String, usize)> = None;
    let events = Parser::new_from_str(yaml.trim_start_matches('\u{feff}'));
    // A Helm template is no YAML. What comes before its first error still tells what it is.
    for (event, span) in events.map_while(Result::ok) {
        let (value, style) = match event {
            Event::Scalar(value, style, ..) => (value, style),
            Event::Comment(..) => continue,
            _ => {
                previous = None;
                continue;
            }
        };
        match previous {
            Some((key, line)) if key == name && style == ScalarStyle::Literal => {
                is_holder = true;
                blocks.extend(Block::below(line, &value, &lines));
            }
            Some((key, _)) if key == name && style == ScalarStyle::DoubleQuoted => {
                is_holder |= value.contains('\n');
            }
            Some((key, _)) if key == "kind" => {
                is_holder |= ["ConfigMap", "Secret"].contains(&&*value);
            }
            _ => {}
        }
        previous = Some((value.into_owned(), span.start.line()));
    }

    if let [first, second, ..] = &blocks[..] {
        let (first, second) = (first.lines.start, second.lines.start);
        bail!("the lines {first} and {second} both begin a file named {name}");
    }
    Ok(match blocks.pop() {
        Some(block) => Holding::Block(block),
        None if is_holder => Holding::OutOfReach,
        None => Holding::Nothing,
    })
}

impl Block {
    /// `None` unless the lines after `key_line`, which counts from 1, are those of `value`.
    fn below(key_line: usize, value: &str, file: &[&str]) -> Option<Self> {
        let own: Vec<&str> = value.lines().collect();
        let lines = key_line..key_line + own.len();
        let pairs = || Some(file.get(lines.clone())?.iter().zip(&own));
        let (indented, plain) = pairs()?.find(|(_, plain)| !plain.is_empty())?;
        let indent = indented.strip_suffix(plain)?;
        for (indented, plain) in pairs()? {
            if indented.strip_prefix(indent).unwrap_or(indented.trim()) != *plain {
                return None;
            }
        }
        Some(Self {
            indent: indent.to_owned(),
            text: own.join("\n") + "\n",
            lines,
        })
    }

    /// `yaml` with `text` in place of this block's. The lines that are the same keep their bytes.
    pub fn replace(&self, yaml: &str, text: &str) -> String {
        let lines: Vec<&str> = yaml.split_inclusive('\n').collect();
        let old_lines = &lines[self.lines.clone()];
        let is_crlf = lines[self.lines.start - 1].ends_with("\r\n");
        let line_end = if is_crlf { "\r\n" } else { "\n" };

        let mut result = lines[..self.lines.start].concat();
        for change in similar::TextDiff::from_lines(self.text.as_str(), text).iter_all_changes() {
            if change.new_index().is_none() {
                continue;
            }
            // The file's last line may have had no line break.
            if !result.ends_with('\n') {
                result += line_end;
            }
            match (change.old_index(), change.value().trim_end_matches('\n')) {
                (Some(index), _) => result += old_lines[index],
                (None, "") => result += line_end,
                (None, line) => result += &format!("{}{line}{line_end}", self.indent),
            }
        }
        result + &lines[self.lines.end..].concat()
    }
}
