//! Finds keys in YAML, by the spans of the parser's events. Aliases are never expanded.

pub mod scalar;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde_saphyr::granit_parser::{
    Event, Options, Parser, ScalarStyle, Span, StrInput, StructureStyle,
};

use super::{
    document::ValueType,
    error::FormatError,
    lines,
    paths::Paths,
    tree::{Content, Index, Layout, Member, Problem, Syntax, Tree, Wanted},
};

const SYNTAX: Syntax = Syntax {
    quote: scalar::quote,
    needs_space_after_colon: true,
};

pub fn parse(text: &[u8], paths: Paths) -> Result<Tree<'_>, FormatError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut reader = Reader {
        text,
        parser: Parser::new_from_str_with_options(lines::utf8(text)?, options),
        index: Index::new(paths),
        end: 0,
        ends_in_block_scalar: false,
        anchored_scalars: BTreeMap::new(),
        anchors_on_path: BTreeMap::new(),
        aliased: BTreeSet::new(),
    };
    reader.read_documents()?;
    let cause = "an alias repeats this value, so an edit would change other keys too";
    reader.index.flag(Problem::Unsupported(cause), |offset| {
        let anchor = reader.anchors_on_path.get(&offset);
        anchor.is_some_and(|anchor| reader.aliased.contains(anchor))
    });
    Ok(Tree::new(text, SYNTAX, reader.index))
}

struct Reader<'a> {
    text: &'a [u8],
    parser: Parser<'a, StrInput<'a>>,
    index: Index,
    /// Where the last text of the nodes read so far ends.
    end: usize,
    ends_in_block_scalar: bool,
    anchored_scalars: BTreeMap<usize, (String, ValueType)>,
    /// The anchors of the keys' values and of their parents, by where the member's key starts.
    anchors_on_path: BTreeMap<usize, usize>,
    aliased: BTreeSet<usize>,
}

/// An event and the bytes that it covers.
struct Located<'a> {
    event: Event<'a>,
    range: Range<usize>,
}

impl Located<'_> {
    /// Whether this is the null that stands for a missing value.
    fn is_omitted(&self, text: &[u8]) -> bool {
        match &self.event {
            Event::Scalar(value, ScalarStyle::Plain, ..) => {
                value.is_empty() || (value == "~" && &text[self.range.clone()] != b"~")
            }
            _ => false,
        }
    }
}

impl<'a> Reader<'a> {
    fn read_documents(&mut self) -> Result<(), FormatError> {
        let mut start = 0;
        loop {
            let node = self.next()?;
            match node.event {
                Event::StreamEnd => break,
                Event::DocumentStart(..) => start = node.range.start,
                Event::MappingStart(style, ..) => {
                    let root = self.index.open_root(layout(style, &node), start)?;
                    self.read_mapping(style, root)?;
                }
                _ if node.is_omitted(self.text) => {
                    self.index.open_root(Layout::Block, start)?;
                }
                _ if node.event.is_node() => {
                    let line = lines::number(self.text, node.range.start);
                    return Err(FormatError::NotAMapping { line });
                }
                _ => {}
            }
        }
        if self.index.documents.is_empty() {
            self.index.open_root(Layout::Block, 0)?;
        }
        Ok(())
    }

    /// Reads the members of `mapping`, which has just started.
    fn read_mapping(&mut self, style: StructureStyle, mapping: usize) -> Result<(), FormatError> {
        loop {
            let key = self.next()?;
            if matches!(key.event, Event::MappingEnd) {
                self.close(style, &key);
                return Ok(());
            }
            let start = key.range.start;
            if key.is_omitted(self.text) {
                return Err(lines::unsupported(self.text, start, "a value has no key"));
            }
            let name = match key.event.scalar() {
                Some(("<<", ScalarStyle::Plain)) => {
                    self.index.mappings[mapping].merge_key = Some(start);
                    None
                }
                scalar => scalar.map(|(name, _)| name.to_owned()),
            };
            self.skip(key)?;
            self.read_member(mapping, name.as_deref(), start..self.end.max(start))?;
        }
    }

    /// Reads the value after `key`, and goes into it if it is on the way to a key.
    fn read_member(
        &mut self,
        mapping: usize,
        name: Option<&str>,
        key: Range<usize>,
    ) -> Result<(), FormatError> {
        let colon = lines::skip_blanks(self.text, key.end);
        let has_colon = self.text.get(colon) == Some(&b':');
        let after_colon = if has_colon { colon + 1 } else { key.end };
        self.end = after_colon;

        let id = name.and_then(|name| self.index.wanted_id(mapping, name));
        let name = name.unwrap_or_default();
        let node = self.next()?;
        let content = self.content(&node, id.is_some());
        let wanted = match id {
            Some(id) => {
                if let Some(anchor) = node.event.anchor_id() {
                    self.anchors_on_path.insert(key.start, anchor);
                }
                let problem = self.problem(&node, &content, has_colon);
                let inner = self.read_inner(mapping, name, node)?;
                Some(Wanted { id, inner, problem })
            }
            None => {
                self.skip(node)?;
                None
            }
        };
        let end = self.end.max(after_colon);
        let member = Member {
            key,
            value: value_start(&self.text[..end], after_colon)..end,
            content,
            ends_in_block_scalar: self.ends_in_block_scalar,
        };
        self.index.push(mapping, name, member, wanted)
    }

    /// Reads the value that starts with `node`, and gives its mapping if it is one or could become one.
    fn read_inner(
        &mut self,
        outer: usize,
        name: &str,
        node: Located<'a>,
    ) -> Result<Option<usize>, FormatError> {
        if let Event::MappingStart(style, ..) = node.event {
            let inner = self.index.open_inner(layout(style, &node), outer, name);
            self.read_mapping(style, inner)?;
            return Ok(Some(inner));
        }
        let is_in_block = self.index.mappings[outer].layout == Layout::Block;
        let is_empty_block = is_in_block && node.is_omitted(self.text);
        self.skip(node)?;
        Ok(is_empty_block.then(|| self.index.open_inner(Layout::Block, outer, name)))
    }

    fn problem(&self, node: &Located, content: &Content, has_colon: bool) -> Option<Problem> {
        let has_properties = node.event.anchor_id().is_some() || node.event.tag().is_some();
        let cause = match (&node.event, content) {
            _ if !has_colon || (node.is_omitted(self.text) && has_properties) => {
                "the key is not of the form key: value"
            }
            (Event::Alias(_), Content::Mapping) => {
                "the key's parent is an alias, so an edit would change other keys too"
            }
            _ => return None,
        };
        Some(Problem::Unsupported(cause))
    }

    fn content(&self, node: &Located, is_selected: bool) -> Content {
        match &node.event {
            _ if node.is_omitted(self.text) => Content::Scalar(String::new(), ValueType::Other),
            Event::Scalar(value, style, ..) => {
                Content::Scalar(value.to_string(), scalar::value_type(value, *style))
            }
            // A copy for each of many aliases could be far larger than the file.
            Event::Alias(anchor) if is_selected => match self.anchored_scalars.get(anchor) {
                Some((value, value_type)) => Content::Scalar(value.clone(), *value_type),
                None => Content::Mapping,
            },
            Event::SequenceStart(..) => Content::List,
            _ => Content::Mapping,
        }
    }

    /// Reads to the end of the node that starts with `first`, without recursion.
    fn skip(&mut self, first: Located<'a>) -> Result<(), FormatError> {
        let mut open = Vec::new();
        let mut node = first;
        loop {
            match &node.event {
                Event::MappingStart(style, ..) | Event::SequenceStart(style, ..) => {
                    open.push(*style);
                }
                Event::MappingEnd | Event::SequenceEnd => {
                    if let Some(style) = open.pop() {
                        self.close(style, &node);
                    }
                }
                _ if node.is_omitted(self.text) => self.pass_indicators(),
                Event::Scalar(_, ScalarStyle::Literal | ScalarStyle::Folded, ..) => {
                    let end = lines::trimmed_end(self.text, 0..node.range.end);
                    self.end = self.end.max(end);
                    self.ends_in_block_scalar = true;
                }
                _ => {
                    self.end = node.range.end;
                    self.ends_in_block_scalar = false;
                }
            }
            if open.is_empty() {
                return Ok(());
            }
            node = self.next()?;
        }
    }

    /// Moves the end past the dash of a list's item that has no value, for which the parser gives no span.
    fn pass_indicators(&mut self) {
        self.ends_in_block_scalar = false;
        let mut offset = self.end;
        if self.text.get(offset) == Some(&b':') {
            offset += 1;
        }
        let next = skip_comments(self.text, offset);
        if matches!(self.text[next..], [b'-'] | [b'-', b' ' | b'\r' | b'\n', ..]) {
            self.end = next + 1;
        }
    }

    fn close(&mut self, style: StructureStyle, node: &Located) {
        let bracket = self.text.get(node.range.start);
        if style == StructureStyle::Flow && matches!(bracket, Some(b'}' | b']')) {
            self.end = node.range.start + 1;
            self.ends_in_block_scalar = false;
        }
    }

    fn next(&mut self) -> Result<Located<'a>, FormatError> {
        let (event, span) = match self.parser.next_event() {
            Some(Ok(next)) => next,
            Some(Err(error)) => {
                return Err(FormatError::Syntax {
                    line: error.marker().line(),
                    cause: error.info(),
                });
            }
            None => return Err(lines::syntax_error(self.text, self.end, "it ends early")),
        };
        match &event {
            Event::Alias(anchor) => {
                self.aliased.insert(*anchor);
            }
            Event::Scalar(value, style, anchor @ 1.., _) => {
                let scalar = (value.to_string(), scalar::value_type(value, *style));
                self.anchored_scalars.insert(*anchor, scalar);
            }
            _ => {}
        }
        let range = self.range_of(&span);
        Ok(Located { event, range })
    }

    fn range_of(&self, span: &Span) -> Range<usize> {
        let range = span.byte_range().unwrap_or(self.end..self.end);
        let end = range.end.min(self.text.len());
        range.start.min(end)..end
    }
}

/// The layout of the mapping that `start` opens.
fn layout(style: StructureStyle, start: &Located) -> Layout {
    match style {
        StructureStyle::Block => Layout::Block,
        StructureStyle::Flow => Layout::Flow {
            open: start.range.start,
        },
    }
}

/// Where the value starts that follows `offset` and ends `text`. Its tag is part of it, but its anchor is not.
fn value_start(text: &[u8], offset: usize) -> usize {
    let start = skip_comments(text, offset);
    if text.get(start) != Some(&b'&') {
        return start;
    }
    let anchor = text[start..]
        .iter()
        .take_while(|byte| !byte.is_ascii_whitespace());
    skip_comments(text, start + anchor.count())
}

/// The first offset from `offset` on that is not in white space or a comment.
fn skip_comments(text: &[u8], mut offset: usize) -> usize {
    loop {
        match text.get(offset) {
            Some(b'#') => offset = lines::next_start(text, offset),
            Some(byte) if byte.is_ascii_whitespace() => offset += 1,
            _ => return offset,
        }
    }
}
