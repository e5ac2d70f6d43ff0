//! Turns the text of one YAML document into a [`Node`], with its aliases and merge keys filled in.

use std::collections::BTreeMap;

use configurator_config::formats::needs_yaml_escape;
use configurator_util::yaml::ConfigError;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StrInput};

use super::Node;

/// Far deeper than the schema of any CustomResourceDefinition.
const MAX_DEPTH: usize = 200;
const MAX_ALIAS_BYTES: usize = 16 * 1024 * 1024;

/// How much memory anchors and aliases have taken, in all the documents of a file.
#[derive(Default)]
pub struct AliasBytes(usize);

/// `text` starts on the line `first_line` of its file.
pub fn read(
    text: &str,
    first_line: usize,
    alias_bytes: &mut AliasBytes,
) -> Result<Node, ConfigError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text, options),
        first_line,
        line: first_line,
        anchors: BTreeMap::new(),
        alias_bytes,
    };
    reader.document()
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    first_line: usize,
    /// The line of the latest event.
    line: usize,
    anchors: BTreeMap<usize, Node>,
    alias_bytes: &'a mut AliasBytes,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Node, ConfigError> {
        let mut root = None;
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(root.unwrap_or(Node::Plain(String::new()))),
                event if !event.is_node() => {}
                _ if root.is_some() => return Err(self.error("start each document with ---")),
                event => root = Some(self.node(event, 0)?),
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, ConfigError> {
        self.check_depth(depth)?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar(value, _, _, Some(tag)) => Node::Tagged {
                tag: tag.original(),
                value: value.into_owned(),
            },
            Event::Scalar(value, ScalarStyle::Plain, ..) if stays_plain(&value) => {
                Node::Plain(value.into_owned())
            }
            Event::Scalar(value, ..) => Node::Text(value.into_owned()),
            Event::SequenceStart(..) => self.list(depth)?,
            Event::MappingStart(..) => self.map(depth)?,
            Event::Alias(anchor) => self.alias(anchor, depth)?,
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            self.count_copy(&node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Node, ConfigError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => {
                    items.shrink_to_fit();
                    return Ok(Node::List(items));
                }
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Node, ConfigError> {
        let mut entries = Vec::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(Node::from_entries(entries)),
                event => self.node(event, depth + 1)?,
            };
            if key.scalar().is_none() {
                return Err(self.error(
                    "a key is itself a mapping or a list; if this is a template, render it first",
                ));
            }
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if matches!(&key, Node::Plain(name) if name == "<<") {
                self.merge(value, &mut entries)?;
            } else {
                entries.push((key, value));
            }
        }
    }

    /// As in kubectl, what is merged wins over the keys before it, and the first of a list over the rest.
    fn merge(&self, merged: Node, entries: &mut Vec<(Node, Node)>) -> Result<(), ConfigError> {
        let maps = match merged {
            Node::List(maps) => maps,
            map => vec![map],
        };
        for map in maps.into_iter().rev() {
            let Node::Map(more) = map else {
                return Err(self.error("`<<` takes a mapping or a list of them"));
            };
            entries.extend(more);
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Node, ConfigError> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(self.error("an alias lies within its own anchor"));
        };
        self.count_copy(&node, depth)?;
        Ok(node)
    }

    /// Holds a copy of `node` at this depth to the limits.
    fn count_copy(&mut self, node: &Node, depth: usize) -> Result<(), ConfigError> {
        self.check_depth(depth)?;
        self.alias_bytes.0 += size_of::<Node>() + node.scalar().map_or(0, str::len);
        if self.alias_bytes.0 > MAX_ALIAS_BYTES {
            return Err(self.error("once expanded, the aliases are over the limit of 16 MiB"));
        }
        for (key, value) in node.entries() {
            self.count_copy(key, depth + 1)?;
            self.count_copy(value, depth + 1)?;
        }
        for item in node.items() {
            self.count_copy(item, depth + 1)?;
        }
        Ok(())
    }

    fn check_depth(&self, depth: usize) -> Result<(), ConfigError> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("the nesting is over the limit of {MAX_DEPTH}")));
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Event<'a>, ConfigError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = self.first_line + span.start.line() - 1;
                Ok(event)
            }
            Some(Err(error)) => {
                let line = self.first_line + error.marker().line() - 1;
                Err(ConfigError::on_line(line, error.info()))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn error(&self, message: &str) -> ConfigError {
        ConfigError::on_line(self.line, message)
    }
}

/// Whether a scalar that had no quotes can go without them anywhere. Those that cannot are strings.
fn stays_plain(text: &str) -> bool {
    !text.contains(needs_yaml_escape)
        && !["-", "?"].contains(&text)
        && !text.ends_with(':')
        && !text.starts_with("--- ")
        && !text.starts_with("... ")
}
