//! Finds a key in YAML, by the spans of the parser's events. Aliases are never expanded.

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
    error::{FormatError, MAX_MEMBERS},
    lines,
    tree::{Content, Layout, Mapping, Member, Syntax, Tree},
};

const SYNTAX: Syntax = Syntax {
    quote: scalar::quote,
    needs_space_after_colon: true,
};

pub fn parse<'a>(text: &'a [u8], key: &'a [String]) -> Result<Tree<'a>, FormatError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut reader = Reader {
        text,
        parser: Parser::new_from_str_with_options(lines::utf8(text)?, options),
        path: Vec::new(),
        members: 0,
        end: 0,
        ends_in_block_scalar: false,
        anchored_scalars: BTreeMap::new(),
        anchors_on_path: Vec::new(),
        aliased: BTreeSet::new(),
    };
    reader.read_document(key)?;
    for (anchor, offset) in &reader.anchors_on_path {
        if reader.aliased.contains(anchor) {
            let cause = "an alias repeats this value, so an edit would change other keys too";
            return Err(reader.unsupported(*offset, cause));
        }
    }
    reader.path.reverse();
    Tree::new(text, key, SYNTAX, reader.path)
}

struct Reader<'a> {
    text: &'a [u8],
    parser: Parser<'a, StrInput<'a>>,
    /// The mappings on the way to the key, from the innermost.
    path: Vec<Mapping>,
    /// How many members those mappings have.
    members: usize,
    /// Where the last text of the nodes read so far ends.
    end: usize,
    ends_in_block_scalar: bool,
    anchored_scalars: BTreeMap<usize, (String, ValueType)>,
    /// The anchors of the key's value and its parents, and where they are.
    anchors_on_path: Vec<(usize, usize)>,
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
    fn read_document(&mut self, key: &[String]) -> Result<(), FormatError> {
        loop {
            let node = self.next()?;
            match node.event {
                Event::StreamEnd => break,
                Event::DocumentStart(..) if !self.path.is_empty() => {
                    let cause = "a second document starts here, and only a file with one document can be edited";
                    return Err(self.unsupported(node.range.start, cause));
                }
                Event::MappingStart(style, ..) => {
                    self.read_mapping(style, node.range.start, key)?
                }
                _ if node.is_omitted(self.text) => self.path.push(Mapping::new(Layout::Block)),
                _ if node.event.is_node() => {
                    let line = lines::number(self.text, node.range.start);
                    return Err(FormatError::NotAMapping { line });
                }
                _ => {}
            }
        }
        if self.path.is_empty() {
            self.path.push(Mapping::new(Layout::Block));
        }
        Ok(())
    }

    /// Reads the mapping that has just started at `open`, and goes into the member that `key` starts with.
    fn read_mapping(
        &mut self,
        style: StructureStyle,
        open: usize,
        key: &[String],
    ) -> Result<(), FormatError> {
        let mut mapping = Mapping::new(match style {
            StructureStyle::Block => Layout::Block,
            StructureStyle::Flow => Layout::Flow { open },
        });
        loop {
            let name = self.next()?;
            if matches!(name.event, Event::MappingEnd) {
                self.close(style, &name);
                self.path.push(mapping);
                return Ok(());
            }
            self.members += 1;
            if self.members > MAX_MEMBERS {
                return Err(FormatError::TooManyMembers);
            }
            let start = name.range.start;
            if name.is_omitted(self.text) {
                return Err(self.unsupported(start, "a value has no key"));
            }
            let mut inner_key = None;
            match name.event.scalar() {
                Some(("<<", ScalarStyle::Plain)) => mapping.merge_key = Some(start),
                Some((name, _)) if name == key[0] => {
                    mapping.select_next(self.text, start)?;
                    inner_key = Some(&key[1..]);
                }
                _ => {}
            }
            self.skip(name)?;
            let member = self.read_member(start..self.end.max(start), mapping.layout, inner_key)?;
            mapping.members.push(member);
        }
    }

    /// Reads the value after `key`. If the member is on the way, `inner_key` is the rest of the way.
    fn read_member(
        &mut self,
        key: Range<usize>,
        layout: Layout,
        inner_key: Option<&[String]>,
    ) -> Result<Member, FormatError> {
        let colon = lines::skip_blanks(self.text, key.end);
        let has_colon = self.text.get(colon) == Some(&b':');
        let after_colon = if has_colon { colon + 1 } else { key.end };
        self.end = after_colon;

        let node = self.next()?;
        let is_omitted = node.is_omitted(self.text);
        let content = self.content(&node, inner_key.is_some());
        let has_properties = node.event.anchor_id().is_some() || node.event.tag().is_some();
        if inner_key.is_some() {
            if !has_colon || (is_omitted && has_properties) {
                let cause = "the key is not of the form key: value";
                return Err(self.unsupported(key.start, cause));
            }
            if let Some(anchor) = node.event.anchor_id() {
                self.anchors_on_path.push((anchor, key.start));
            }
        }
        match (&node.event, inner_key) {
            (Event::MappingStart(style, ..), Some(inner_key @ [_, ..])) => {
                self.read_mapping(*style, node.range.start, inner_key)?;
            }
            (Event::Alias(_), Some([_, ..])) => {
                let cause = "the key's parent is an alias, so an edit would change other keys too";
                return Err(self.unsupported(key.start, cause));
            }
            (_, Some([_, ..])) if is_omitted && layout == Layout::Block => {
                self.path.push(Mapping::new(Layout::Block));
            }
            _ => self.skip(node)?,
        }
        let end = self.end.max(after_colon);
        Ok(Member {
            key,
            value: value_start(&self.text[..end], after_colon)..end,
            content,
            ends_in_block_scalar: self.ends_in_block_scalar,
        })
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

    fn unsupported(&self, offset: usize, cause: &'static str) -> FormatError {
        let line = lines::number(self.text, offset);
        FormatError::Unsupported { line, cause }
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
