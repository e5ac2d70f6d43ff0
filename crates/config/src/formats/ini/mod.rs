//! `key = value` lines under `[section]` headers.

mod dialect;

use std::ops::Range;

use configurator_api::Scalar;

use self::dialect::IniDialect;
use super::{
    document::{Document, Occurrence, ValueType},
    error::FormatError,
    lines,
};

pub struct IniFile<'a> {
    text: &'a [u8],
    section_name: Option<&'a str>,
    name: String,
    dialect: IniDialect,
    /// The key's section. Where it comes in several pieces, the one with the key, or else the last.
    section: Option<Section>,
    /// The entry whose style an added line follows: the last of the section, or else of the file.
    model: Option<Entry>,
    found: Option<Entry>,
    occurrence: Option<Occurrence>,
}

/// A header and what follows it, or what comes before the first header.
#[derive(Clone, Default)]
struct Section {
    header: Option<Range<usize>>,
    entries: usize,
    marked_entries: usize,
    /// Where the last entry ends.
    end: Option<usize>,
    /// Whether it is laid out as an added section is: after an empty line or first, and without comments.
    looks_added: bool,
}

#[derive(Clone)]
struct Entry {
    name: Range<usize>,
    value: Range<usize>,
}

enum Line<'a> {
    Empty,
    /// A comment, or a directive such as `!includedir` or `%include`.
    Ignored,
    Header(&'a [u8]),
    Entry(Entry),
}

pub fn check_key(key: &[String]) -> Result<(), FormatError> {
    let (section, name) = split_key(key);
    if section.is_some_and(|section| section.contains(['[', ']']) || section != section.trim()) {
        return Err(FormatError::BadKey(
            "a section's name cannot hold brackets, or start or end with a space",
        ));
    }
    if name.contains(['=', ':', ';', '#', '"', '\'', '\\'])
        || name.starts_with(['[', '!', '%'])
        || name != name.trim()
    {
        return Err(FormatError::BadKey(
            "a name in ini cannot hold any of =:;#\"'\\, start with any of [!%, or start or end with a space",
        ));
    }
    Ok(())
}

fn split_key(key: &[String]) -> (Option<&str>, String) {
    match key {
        [section, name @ ..] if !name.is_empty() => (Some(section), name.join(".")),
        _ => (None, key.concat()),
    }
}

pub fn parse<'a>(text: &'a [u8], key: &'a [String]) -> Result<IniFile<'a>, FormatError> {
    let (section_name, name) = split_key(key);
    let headers = lines::ranges(text).filter_map(|line| header_name(&text[line]));
    let mut file = IniFile {
        text,
        section_name,
        name,
        dialect: IniDialect::detect(section_name, headers),
        section: None,
        model: None,
        found: None,
        occurrence: None,
    };
    file.read_sections()?;
    file.occurrence = file.found.as_ref().map(|entry| Occurrence {
        after_key: entry.name.end..entry.value.end,
        value: file.dialect.unquote(&text[entry.value.clone()]),
        value_type: ValueType::Untyped,
    });
    Ok(file)
}

fn header_name(line: &[u8]) -> Option<&[u8]> {
    let rest = line.trim_ascii().strip_prefix(b"[")?;
    let close = rest.iter().position(|&byte| byte == b']')?;
    match rest[close + 1..].trim_ascii() {
        [] | [b';' | b'#', ..] => Some(rest[..close].trim_ascii()),
        _ => None,
    }
}

impl<'a> IniFile<'a> {
    fn read_sections(&mut self) -> Result<(), FormatError> {
        let text = self.text;
        let mut section = Section::default();
        let mut is_wanted = self.section_name.is_none();
        let mut model_is_wanted = false;
        let mut offset = 0;
        while offset < text.len() {
            let mut line = offset..lines::end(text, offset);
            match self.read_line(line.clone())? {
                Line::Empty => {}
                Line::Ignored => section.looks_added = false,
                Line::Header(name) => {
                    let follows_empty_line =
                        lines::previous(text, offset).is_some_and(|line| line.is_empty());
                    let next = Section {
                        header: Some(line.clone()),
                        looks_added: follows_empty_line || section.header.is_none(),
                        ..Section::default()
                    };
                    if is_wanted {
                        self.offer_section(section);
                    }
                    section = next;
                    is_wanted = self.section_name.map(str::as_bytes) == Some(name);
                }
                Line::Entry(entry) => {
                    line.end = lines::end(text, entry.value.end);
                    section.entries += 1;
                    section.end = Some(line.end);
                    if &text[entry.value.end..line.end] == b" " {
                        section.marked_entries += 1;
                    }
                    if is_wanted {
                        self.offer_entry(&entry)?;
                    }
                    if self.has_separator(&entry) && (is_wanted || !model_is_wanted) {
                        model_is_wanted = is_wanted;
                        self.model = Some(entry);
                    }
                }
            }
            offset = lines::next_start(text, line.end);
        }
        if is_wanted {
            self.offer_section(section);
        }
        Ok(())
    }

    fn offer_section(&mut self, section: Section) {
        let start = section.header.as_ref().map_or(0, |header| header.start);
        let key_is_earlier = matches!(&self.found, Some(entry) if entry.name.start < start);
        if !key_is_earlier {
            self.section = Some(section);
        }
    }

    fn offer_entry(&mut self, entry: &Entry) -> Result<(), FormatError> {
        let name = &self.text[entry.name.clone()];
        if !self.dialect.is_same_name(name, self.name.as_bytes()) {
            return Ok(());
        }
        match self.found.replace(entry.clone()) {
            Some(first) => Err(lines::duplicate_error(
                self.text,
                first.name.start,
                entry.name.start,
            )),
            None => Ok(()),
        }
    }

    fn read_line(&self, line: Range<usize>) -> Result<Line<'a>, FormatError> {
        let text = self.text;
        let start = lines::skip_blanks(text, line.start);
        let content = &text[start..line.end];
        let (read, cause) = match content {
            [] => return Ok(Line::Empty),
            [b';' | b'#' | b'!' | b'%', ..] => return Ok(Line::Ignored),
            [b'[', ..] => (
                header_name(content).map(Line::Header),
                "a section's header is not of the form [name]",
            ),
            _ => (
                self.read_entry(start..line.end).map(Line::Entry),
                "it is not a section's header, a comment or key = value with its quotes closed",
            ),
        };
        read.ok_or_else(|| lines::syntax_error(text, start, cause))
    }

    fn read_entry(&self, line: Range<usize>) -> Option<Entry> {
        let text = &self.text[..line.end];
        let Some(separator) = find_separator(&text[line.clone()]) else {
            return self.read_flag(line);
        };
        let separator = line.start + separator;
        let name = line.start..lines::trimmed_end(text, line.start..separator);
        if name.is_empty() {
            return None;
        }
        let start = lines::skip_blanks(text, separator + 1);
        let end = self
            .dialect
            .value_end(&text[name.clone()], self.text, start..line.end)?;
        let mut value = start..end;
        if value.is_empty() {
            // The blanks may be what sets a comment off, or a mark, so they stay after the value.
            value = separator + 1..separator + 1;
        }
        if let Some(end) = self.continuation_end(line.start, &value) {
            value.end = end;
        }
        Some(Entry { name, value })
    }

    /// A name without a value, such as MySQL's `skip-name-resolve`.
    fn read_flag(&self, line: Range<usize>) -> Option<Entry> {
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let end = line.start + self.text[line.clone()].iter().take_while(is_name).count();
        match self.text[end..line.end].trim_ascii() {
            [] | [b';' | b'#', ..] => Some(Entry {
                name: line.start..end,
                value: end..end,
            }),
            _ => None,
        }
    }

    /// Where a value ends that goes on in lines that are indented further, as Python's configparser reads them.
    fn continuation_end(&self, name_start: usize, value: &Range<usize>) -> Option<usize> {
        if self.dialect != IniDialect::Common {
            return None;
        }
        let text = self.text;
        let depth = lines::indentation(text, name_start).len();
        let mut end = None;
        let mut offset = lines::next_start(text, value.end);
        while offset < text.len() {
            let line = offset..lines::end(text, offset);
            offset = lines::next_start(text, line.end);
            let content = text[line.clone()].trim_ascii();
            if matches!(content, [] | [b';' | b'#', ..]) {
                continue;
            }
            // Other readers take an indented `key = value` or header as one, and people indent unevenly.
            let is_entry = !value.is_empty() && end.is_none() && content.contains(&b'=');
            let is_deeper = lines::indentation(text, line.start).len() > depth;
            if !is_deeper || is_entry || header_name(content).is_some() {
                break;
            }
            end = Some(lines::trimmed_end(text, line));
        }
        end
    }

    fn has_separator(&self, entry: &Entry) -> bool {
        entry.name.end < entry.value.start
    }

    /// The separator of `entry`, completed if no value follows it: `key =` gives ` = `.
    fn separator(&self, entry: &Entry) -> Vec<u8> {
        let mut separator = self.text[entry.name.end..entry.value.start].to_vec();
        let lacks_space = separator.ends_with(b" =") || separator.ends_with(b":");
        let is_empty = entry.value.is_empty() || b"\r\n".contains(&self.text[entry.value.start]);
        if is_empty && lacks_space {
            separator.push(b' ');
        }
        separator
    }

    /// The separator of a new entry: the model's, without the padding that aligns a column.
    fn new_separator(&self) -> Vec<u8> {
        let Some(model) = &self.model else {
            return b" = ".to_vec();
        };
        lines::without_padding(self.separator(model))
    }
}

/// The first `=` or `: `, or else the first `:`, before any comment.
fn find_separator(line: &[u8]) -> Option<usize> {
    let comment = line.iter().position(|byte| b";#".contains(byte));
    let line = &line[..comment.unwrap_or(line.len())];
    let is_separator = |&index: &usize| matches!(line[index..], [b'=', ..] | [b':', b' ', ..]);
    let clear = (0..line.len()).find(is_separator);
    clear.or_else(|| line.iter().position(|&byte| byte == b':'))
}

impl Section {
    /// Whether only a mark on its entries can tell it from an added section.
    fn needs_marks(&self) -> bool {
        self.looks_added && self.marked_entries == self.entries
    }
}

impl Document for IniFile<'_> {
    fn occurrences(&self) -> &[Occurrence] {
        self.occurrence.as_slice()
    }

    fn write_value(&self, value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let (separator, old) = match &self.found {
            Some(entry) if self.has_separator(entry) => {
                (self.separator(entry), &self.text[entry.value.clone()])
            }
            _ => (self.new_separator(), &[][..]),
        };
        let quoted = self.dialect.quote(&self.name, &value.to_string(), old)?;
        if quoted.is_empty() {
            return Ok(separator.trim_ascii_end().to_vec());
        }
        Ok([&separator, quoted.as_bytes()].concat())
    }

    fn add(&self, after_key: &[u8]) -> Result<Vec<u8>, FormatError> {
        let text = self.text;
        let last_entry_end = self.section.as_ref().and_then(|section| section.end);
        let indentation = match &self.model {
            Some(model) => lines::indentation(text, model.name.start),
            None => &[],
        };
        let mut line = [indentation, self.name.as_bytes(), after_key].concat();

        let Some(section) = &self.section else {
            let header = format!("[{}]", self.section_name.unwrap_or_default());
            let mut added = vec![header.into_bytes(), line];
            if !text.is_empty() {
                added.insert(0, Vec::new());
            }
            return Ok(lines::insert(text, text.len(), &added));
        };
        if section.needs_marks() {
            line.push(b' ');
        }
        let offset = match (last_entry_end, &section.header) {
            (Some(end), _) => lines::next_start(text, end),
            (None, Some(header)) => lines::next_start(text, header.end),
            (None, None) => 0,
        };
        Ok(lines::insert(text, offset, &[line]))
    }

    fn remove(&self, first: usize, kept_parents: usize) -> Vec<u8> {
        let (0, Some(entry), Some(section)) = (first, &self.found, &self.section) else {
            return self.text.to_vec();
        };
        let mut removed = Vec::new();
        if let Some(header) = &section.header
            && section.entries == 1
            && kept_parents == 0
        {
            if let Some(line) = lines::previous(self.text, header.start)
                && line.is_empty()
            {
                removed.push(line);
            }
            removed.push(header.clone());
        }
        removed.push(entry.name.start..entry.value.end);
        lines::remove(self.text, removed)
    }

    fn kept_parents(&self) -> usize {
        match &self.section {
            Some(section) if !section.looks_added || section.needs_marks() => 1,
            _ => 0,
        }
    }
}
