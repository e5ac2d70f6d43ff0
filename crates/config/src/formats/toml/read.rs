//! Finds the tables and values on the way to the keys, by the spans of the parser's events.

use std::{collections::HashMap, iter::Peekable, ops::Range, vec};

use toml::de::DeTable;
use toml_parser::{
    Source,
    decoder::ScalarKind,
    parser::{Event, EventKind, RecursionGuard, parse_document},
};

use crate::formats::{
    document::ValueType,
    error::{FormatError, MAX_TOKENS},
    lines,
    neighbours::Neighbours,
    paths::Paths,
    sections::{ROOT, Sections},
    tree::{Content, Member},
};

/// The `toml` crate refuses deeper values.
const MAX_DEPTH: u32 = 100;

pub struct Outline<'a> {
    pub paths: Paths,
    pub sections: Sections<'a>,
    /// The tables on the way to a key, by their names.
    pub tables: HashMap<Vec<String>, Table>,
    /// The names of those tables, by their id.
    pub table_names: HashMap<String, Vec<Vec<String>>>,
    /// The values and arrays that are a key or on the way to one, by their id.
    pub values: HashMap<String, Vec<Value>>,
    pub inline_tables: Vec<InlineTable>,
    /// The last entry of each section, whose style an added line follows.
    pub models: HashMap<usize, Member>,
    /// A name that is defined twice. It is told only if it is not a key's, for which both lines can be named.
    pub redefinition: Option<FormatError>,
}

pub struct Table {
    /// Where its own keys are written. `None` if it is only implied, as `a` is by `[a.b]`.
    pub home: Option<Home>,
    pub neighbours: Neighbours,
    pub offset: usize,
}

#[derive(Clone, Copy)]
pub struct Home {
    pub container: Container,
    /// How many names lead to the container. The others of a table in it are written as a dotted key.
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub enum Container {
    Section(usize),
    Inline(usize),
}

pub struct InlineTable {
    pub open: usize,
    pub members: Vec<Member>,
}

pub struct Value {
    pub member: Member,
    pub container: Container,
    /// Its index among the members of an inline table.
    pub index: usize,
}

/// The events of `text` but for white space, and the error if a name is defined twice.
pub fn events(text: &[u8]) -> Result<(Vec<Event>, Option<FormatError>), FormatError> {
    let source = lines::utf8(text)?;
    let tokens: Vec<_> = Source::new(source).lex().take(MAX_TOKENS + 1).collect();
    if tokens.len() > MAX_TOKENS {
        return Err(FormatError::TooManyTokens);
    }
    let mut redefinition = None;
    if let Err(error) = DeTable::parse(source) {
        let offset = error.span().map_or(0, |span| span.start.min(text.len()));
        let syntax_error = lines::syntax_error(text, offset, error.message());
        if error.message() != "duplicate key" {
            return Err(syntax_error);
        }
        redefinition = Some(syntax_error);
    }
    let mut events = Vec::new();
    let mut receive = |event: Event| {
        if !matches!(event.kind(), EventKind::Whitespace | EventKind::Newline) {
            events.push(event);
        }
    };
    parse_document(
        &tokens,
        &mut RecursionGuard::new(&mut receive, MAX_DEPTH),
        &mut (),
    );
    Ok((events, redefinition))
}

pub fn outline(text: &[u8], paths: Paths) -> Result<Outline<'_>, FormatError> {
    let (events, redefinition) = events(text)?;
    let mut reader = Reader {
        source: Source::new(lines::utf8(text)?),
        events: events.into_iter().peekable(),
        outline: Outline {
            paths,
            sections: Sections::new(text),
            tables: HashMap::new(),
            table_names: HashMap::new(),
            values: HashMap::new(),
            inline_tables: Vec::new(),
            models: HashMap::new(),
            redefinition,
        },
    };
    reader.read_document()?;
    Ok(reader.outline)
}

struct Reader<'a> {
    source: Source<'a>,
    events: Peekable<vec::IntoIter<Event>>,
    outline: Outline<'a>,
}

impl Reader<'_> {
    fn read_document(&mut self) -> Result<(), FormatError> {
        let mut section_names = Vec::new();
        self.note_table(&[], Some(home(Container::Section(ROOT), &[])), 0);
        while let Some(event) = self.events.peek().copied() {
            match event.kind() {
                EventKind::StdTableOpen | EventKind::ArrayTableOpen => {
                    section_names = self.read_header(event)?;
                }
                EventKind::SimpleKey => {
                    let section = self.outline.sections.current();
                    let member = self.read_entry(&section_names, Container::Section(section), 0);
                    self.outline.sections.note_entry(member.value.end);
                    self.outline.models.insert(section, member);
                }
                kind => {
                    if kind == EventKind::Comment {
                        self.outline.sections.note_comment();
                    }
                    self.events.next();
                }
            }
        }
        Ok(())
    }

    fn read_header(&mut self, open: Event) -> Result<Vec<String>, FormatError> {
        self.events.next();
        let (names, key) = self.read_key();
        self.outline
            .sections
            .note_header(open.span().start()..key.end)?;
        let container = Container::Section(self.outline.sections.current());
        for depth in 1..names.len() {
            self.note_table(&names[..depth], None, key.start);
        }
        if open.kind() == EventKind::StdTableOpen {
            self.note_table(&names, Some(home(container, &names)), key.start);
            return Ok(names);
        }
        let member = Member {
            value: key.end..key.end,
            key,
            content: Content::List,
            ends_in_block_scalar: false,
        };
        self.note_value(&names, &member, container, 0);
        Ok(names)
    }

    /// Reads `key = value` in the container that `outer` names.
    fn read_entry(&mut self, outer: &[String], container: Container, index: usize) -> Member {
        let (own_names, key) = self.read_key();
        let names = [outer, &own_names].concat();
        for depth in outer.len() + 1..names.len() {
            self.note_table(&names[..depth], Some(home(container, outer)), key.start);
        }
        self.events
            .next_if(|event| event.kind() == EventKind::KeyValSep);
        let (value, content) = match self.events.next() {
            Some(open) if open.kind() == EventKind::InlineTableOpen => {
                (self.read_inline_table(&names, open), Content::Mapping)
            }
            Some(open) if open.kind() == EventKind::ArrayOpen => {
                (self.skip_array(open), Content::List)
            }
            Some(scalar) => (range(scalar), self.decode(scalar)),
            None => (key.end..key.end, Content::List),
        };
        let member = Member {
            key,
            value,
            content,
            ends_in_block_scalar: false,
        };
        if !matches!(member.content, Content::Mapping) {
            self.note_value(&names, &member, container, index);
        }
        member
    }

    fn read_inline_table(&mut self, names: &[String], open: Event) -> Range<usize> {
        let mut span = range(open);
        let id = self.outline.inline_tables.len();
        self.outline.inline_tables.push(InlineTable {
            open: span.start,
            members: Vec::new(),
        });
        let container = Container::Inline(id);
        self.note_table(names, Some(home(container, names)), span.start);
        let mut members = Vec::new();
        while let Some(event) = self.events.peek().copied() {
            if event.kind() == EventKind::SimpleKey {
                members.push(self.read_entry(names, container, members.len()));
                continue;
            }
            self.events.next();
            span.end = event.span().end();
            if event.kind() == EventKind::InlineTableClose {
                break;
            }
        }
        self.outline.inline_tables[id].members = members;
        span
    }

    fn skip_array(&mut self, open: Event) -> Range<usize> {
        let mut span = range(open);
        let mut depth = 1;
        while depth > 0
            && let Some(event) = self.events.next()
        {
            span.end = event.span().end();
            match event.kind() {
                EventKind::ArrayOpen => depth += 1,
                EventKind::ArrayClose => depth -= 1,
                _ => {}
            }
        }
        span
    }

    fn read_key(&mut self) -> (Vec<String>, Range<usize>) {
        let start = self.events.peek().map_or(0, |event| event.span().start());
        let mut names = Vec::new();
        let mut end = start;
        while let Some(event) = self
            .events
            .next_if(|event| event.kind() == EventKind::SimpleKey)
        {
            let mut name = String::new();
            if let Some(raw) = self.source.get(event) {
                raw.decode_key(&mut name, &mut ());
            }
            names.push(name);
            end = event.span().end();
            if self
                .events
                .next_if(|event| event.kind() == EventKind::KeySep)
                .is_none()
            {
                break;
            }
        }
        (names, start..end)
    }

    fn decode(&self, scalar: Event) -> Content {
        let Some(raw) = self.source.get(scalar) else {
            return Content::List;
        };
        let mut value = String::new();
        match raw.decode_scalar(&mut value, &mut ()) {
            ScalarKind::String => Content::Scalar(value, ValueType::String),
            _ => Content::Scalar(raw.as_str().to_owned(), ValueType::Other),
        }
    }

    fn note_table(&mut self, names: &[String], home: Option<Home>, offset: usize) {
        self.note_name(names, offset, true);
        let outline = &mut self.outline;
        if let Some(table) = outline.tables.get_mut(names) {
            table.home = table.home.or(home);
            return;
        }
        let id = outline.paths.wanted_id(names);
        if id.is_some() || names.is_empty() {
            let table = Table {
                home,
                neighbours: Neighbours::default(),
                offset,
            };
            outline.tables.insert(names.to_vec(), table);
            let same_id = outline.table_names.entry(id.unwrap_or_default());
            same_id.or_default().push(names.to_vec());
        }
    }

    fn note_value(
        &mut self,
        names: &[String],
        member: &Member,
        container: Container,
        index: usize,
    ) {
        self.note_name(names, member.key.start, false);
        if let Some(id) = self.outline.paths.wanted_id(names) {
            let values = self.outline.values.entry(id).or_default();
            // Two are enough to tell that the key is given twice.
            if values.len() < 2 {
                values.push(Value {
                    member: member.clone(),
                    container,
                    index,
                });
            }
        }
    }

    fn note_name(&mut self, names: &[String], offset: usize, is_parent: bool) {
        if let Some((name, outer)) = names.split_last()
            && let Some(table) = self.outline.tables.get_mut(outer)
        {
            table.neighbours.note(name, offset, is_parent);
        }
    }
}

fn home(container: Container, names: &[String]) -> Home {
    let depth = names.len();
    Home { container, depth }
}

fn range(event: Event) -> Range<usize> {
    event.span().start()..event.span().end()
}
