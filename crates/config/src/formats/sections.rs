//! Adds and removes lines under `[headers]`, for INI and TOML alike.

use std::{collections::BTreeMap, ops::Range};

use super::{
    error::{FormatError, MAX_MEMBERS},
    lines,
    splice::{self, Splice},
};

/// The index of what comes before the first header.
pub const ROOT: usize = 0;

pub struct Sections<'a> {
    text: &'a [u8],
    list: Vec<Section>,
}

#[derive(Default)]
struct Section {
    header: Option<Range<usize>>,
    entries: usize,
    marked_entries: usize,
    /// Where the last entry ends, or else the header.
    end: Option<usize>,
    /// Whether it is laid out as an added section is: after an empty line or first, and without comments.
    looks_added: bool,
}

/// Where a new line goes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Existing(usize),
    /// A section to add, with what stands between its brackets.
    New(String),
}

pub struct RemovedEntry {
    pub section: usize,
    pub range: Range<usize>,
    pub keeps_section: bool,
}

impl<'a> Sections<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let list = vec![Section::default()];
        Self { text, list }
    }

    /// The index of the section that is being read.
    pub fn current(&self) -> usize {
        self.list.len() - 1
    }

    pub fn note_header(&mut self, header: Range<usize>) -> Result<(), FormatError> {
        if self.list.len() > MAX_MEMBERS {
            return Err(FormatError::TooManyMembers);
        }
        let previous = lines::previous(self.text, header.start);
        self.list.push(Section {
            end: Some(header.end),
            header: Some(header),
            looks_added: previous.is_some_and(|line| line.is_empty()) || self.current() == ROOT,
            ..Section::default()
        });
        Ok(())
    }

    pub fn note_comment(&mut self) {
        let index = self.current();
        self.list[index].looks_added = false;
    }

    pub fn note_entry(&mut self, value_end: usize) {
        let index = self.current();
        let section = &mut self.list[index];
        section.entries += 1;
        section.end = Some(value_end);
        if &self.text[value_end..lines::end(self.text, value_end)] == b" " {
            section.marked_entries += 1;
        }
    }

    /// 1 if the section cannot have been added for a key, or else 0.
    pub fn kept_parents(&self, target: &Target) -> usize {
        let Target::Existing(index) = target else {
            return 0;
        };
        let section = &self.list[*index];
        usize::from(!section.looks_added || section.needs_marks())
    }

    /// Each line goes at the end of its section, and new sections at the end of the file.
    pub fn add(&self, added: Vec<(Target, Vec<u8>)>) -> Vec<Splice> {
        let text = self.text;
        let mut by_target: BTreeMap<Target, Vec<Vec<u8>>> = BTreeMap::new();
        for (target, line) in added {
            by_target.entry(target).or_default().push(line);
        }
        let mut splices = Vec::new();
        for (target, mut added) in by_target {
            let offset = match target {
                Target::Existing(index) => {
                    let section = &self.list[index];
                    if section.needs_marks() {
                        added.iter_mut().for_each(|line| line.push(b' '));
                    }
                    section.end.map_or(0, |end| lines::next_start(text, end))
                }
                Target::New(name) => {
                    added.insert(0, format!("[{name}]").into_bytes());
                    if !text.is_empty() || !splices.is_empty() {
                        added.insert(0, Vec::new());
                    }
                    text.len()
                }
            };
            splices.push(Splice::insert_lines(text, offset, &added));
        }
        splices
    }

    pub fn remove(&self, entries: Vec<RemovedEntry>) -> Vec<Splice> {
        let mut ranges = Vec::new();
        let mut emptying: BTreeMap<usize, usize> = BTreeMap::new();
        for entry in entries {
            if !entry.keeps_section {
                *emptying.entry(entry.section).or_default() += 1;
            }
            ranges.push(entry.range);
        }
        for (index, removed) in emptying {
            let section = &self.list[index];
            if let Some(header) = &section.header
                && removed == section.entries
            {
                ranges.extend(lines::previous(self.text, header.start).filter(Range::is_empty));
                ranges.push(header.clone());
            }
        }
        splice::delete_lines(self.text, ranges)
    }
}

impl Section {
    /// Whether only a mark on its entries can tell it from an added section.
    fn needs_marks(&self) -> bool {
        self.looks_added && self.marked_entries == self.entries
    }
}
