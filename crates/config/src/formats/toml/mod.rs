//! TOML, whose tables are edited as INI's sections are, and whose inline tables as JSON's objects.

mod read;
mod scalar;

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::Scalar;
use toml_parser::parser::EventKind;

use self::read::{Container, Home, Outline, Value};
use super::{
    dialect::Dialect,
    document::{Addition, Document, Found, Occurrence, Removal},
    error::FormatError,
    lines,
    neighbours::Naming,
    paths::Paths,
    sections::{RemovedEntry, Target},
    splice::Splice,
    tree::{Braces, Content, Member, NewMember, Style},
};

pub struct TomlFile<'a> {
    text: &'a [u8],
    dialect: Dialect,
    outline: Outline<'a>,
}

/// Where a new key goes, and its dotted name there.
enum Place {
    Line(Target, String),
    Inline(usize, String),
}

pub fn parse(text: &[u8], dialect: Dialect, paths: Paths) -> Result<TomlFile<'_>, FormatError> {
    Ok(TomlFile {
        text,
        dialect,
        outline: read::outline(text, paths)?,
    })
}

/// Whether `text` is valid TOML with a value that starts with one of `signs`. Numbers alone are valid in any format.
pub fn is_toml_with(text: &[u8], signs: &[u8]) -> bool {
    match read::events(text) {
        Ok((events, None)) => events.windows(2).any(|pair| {
            let first_byte = text.get(pair[1].span().start());
            pair[0].kind() == EventKind::KeyValSep
                && first_byte.is_some_and(|byte| signs.contains(byte))
        }),
        // The limit is told later, unless the file starts as something else.
        Err(FormatError::TooManyTokens) => {
            let head = &text[..lines::start(text, text.len().min(64 * 1024))];
            is_toml_with(head, signs)
        }
        _ => false,
    }
}

impl TomlFile<'_> {
    /// The one value that `key` names.
    fn value(&self, key: &[String]) -> Result<Option<&Value>, FormatError> {
        let outline = &self.outline;
        let line_at = |offset| lines::number(self.text, offset);
        let mut lineage = outline.paths.lineage(key);
        let id = lineage.pop().unwrap_or_default();
        let mut parents = lineage.iter().flat_map(|id| self.values(id));
        if let Some(array) = parents.find(|value| is_array(value)) {
            let line = line_at(array.member.key.start);
            return Err(FormatError::NotAMapping { line });
        }
        let value = match self.values(&id) {
            [array, ..] if is_array(array) => {
                let line = line_at(array.member.key.start);
                return Err(FormatError::NotAScalar { line });
            }
            [first, second, ..] => {
                let [first, second] = [first, second].map(|value| value.member.key.start);
                return Err(lines::duplicate_error(self.text, first, second));
            }
            values => values.first(),
        };
        if let Some(error) = &outline.redefinition {
            return Err(error.clone());
        }
        if let (None, [names, ..]) = (value, self.table_names(&id))
            && !outline.paths.steps(key).is_logger()
        {
            let line = line_at(outline.tables[names].offset);
            return Err(FormatError::NotAScalar { line });
        }
        Ok(value)
    }

    fn values(&self, id: &str) -> &[Value] {
        self.outline.values.get(id).map_or(&[], Vec::as_slice)
    }

    fn table_names(&self, id: &str) -> &[Vec<String>] {
        self.outline.table_names.get(id).map_or(&[], Vec::as_slice)
    }

    fn place(&self, key: &[String]) -> Result<Place, FormatError> {
        let paths = &self.outline.paths;
        let steps = paths.steps(key);
        for depth in (0..steps.parts.len()).rev() {
            let Some(outer) = self.table_names(&paths.id(&steps.parts[..depth])).first() else {
                continue;
            };
            let table = &self.outline.tables[outer];
            match table.neighbours.name(&steps, depth, paths.spelling) {
                Naming::Names(names) => return Ok(place_in(outer, table.home, &names)),
                Naming::Outside => {}
                Naming::OtherCase(offset) => {
                    return Err(lines::other_case_error(self.text, offset));
                }
                Naming::Blocked => break,
            }
        }
        let lineage = paths.lineage(key);
        let in_the_way = lineage.iter().flat_map(|id| self.values(id)).next_back();
        let offset = in_the_way.map_or(0, |value| value.member.key.start);
        let line = lines::number(self.text, offset);
        Err(FormatError::NotAMapping { line })
    }

    /// The entry whose style a new one follows.
    fn model(&self, place: &Place) -> Option<&Member> {
        match place {
            Place::Line(Target::Existing(section), _) => self.outline.models.get(section),
            Place::Line(Target::New(_), _) => None,
            Place::Inline(table, _) => self.outline.inline_tables[*table].members.last(),
        }
    }

    fn braces(&self, table: usize) -> Braces<'_> {
        let table = &self.outline.inline_tables[table];
        Braces {
            text: self.text,
            open: table.open,
            members: &table.members,
        }
    }
}

fn is_array(value: &Value) -> bool {
    matches!(value.member.content, Content::List)
}

/// The place for `names`, which are missing tables and then a key, in the table `outer`.
fn place_in(outer: &[String], home: Option<Home>, names: &[String]) -> Place {
    let mut path = [outer, names].concat();
    if let Some(Home { container, depth }) = home {
        let dotted = scalar::dotted_key(&path[depth..]);
        match container {
            Container::Inline(table) => return Place::Inline(table, dotted),
            // A table that dotted keys have made gets more of them.
            Container::Section(section) if names.len() == 1 || depth < outer.len() => {
                return Place::Line(Target::Existing(section), dotted);
            }
            Container::Section(_) => {}
        }
    }
    let name = path.split_off(path.len() - 1);
    Place::Line(
        Target::New(scalar::dotted_key(&path)),
        scalar::dotted_key(&name),
    )
}

impl Document for TomlFile<'_> {
    fn find(&self, key: &[String]) -> Result<Found, FormatError> {
        let mut found = Found::default();
        let Some(Value { member, .. }) = self.value(key)? else {
            match self.place(key) {
                Ok(Place::Line(target, _)) => {
                    found.kept_parents = self.outline.sections.kept_parents(&target)
                }
                Err(error @ FormatError::NotAMapping { .. }) => return Err(error),
                // The key is absent all the same, and an attempt to add it gives any cause.
                _ => {}
            }
            return Ok(found);
        };
        if let Content::Scalar(value, value_type) = &member.content {
            found.occurrences.push(Occurrence {
                after_key: member.key.end..member.value.end,
                value: value.clone(),
                value_type: *value_type,
            });
        }
        Ok(found)
    }

    fn write_value(&self, key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let separator_of = |member: &Member| self.text[member.key.end..member.value.start].to_vec();
        let (separator, old) = match self.value(key)? {
            Some(Value { member, .. }) => (separator_of(member), &self.text[member.value.clone()]),
            None => match self.model(&self.place(key)?) {
                Some(model) => (lines::without_padding(separator_of(model)), &[][..]),
                None => (b" = ".to_vec(), &[][..]),
            },
        };
        let quoted = match (self.dialect, old) {
            // `ini` and `kv` have no types, so a value that had quotes keeps them.
            (Dialect::LikeToml, [b'"' | b'\'', ..]) => {
                scalar::quote(&Scalar::Text(value.to_string()), &lines::decode(old))
            }
            _ => scalar::quote(value, &lines::decode(old)),
        };
        if self.dialect == Dialect::LikeToml && quoted.contains(['\\', '$', '#', ';']) {
            return Err(FormatError::NeedsFormat(
                "`format: toml`, `format: php` or `format: env`",
            ));
        }
        Ok([&separator, quoted.as_bytes()].concat())
    }

    fn add(&self, additions: &[Addition]) -> Result<Vec<Splice>, FormatError> {
        let mut added_lines = Vec::new();
        let mut by_table: BTreeMap<usize, Vec<NewMember>> = BTreeMap::new();
        for Addition { key, after_key } in additions {
            let place = self.place(key)?;
            let model = self.model(&place);
            match place {
                Place::Line(target, name) => {
                    let indentation = match model {
                        Some(model) => lines::indentation(self.text, model.key.start),
                        None => &[],
                    };
                    added_lines.push((target, [indentation, name.as_bytes(), after_key].concat()));
                }
                Place::Inline(table, name) => {
                    let names = vec![name.into_bytes()];
                    by_table
                        .entry(table)
                        .or_default()
                        .push(NewMember { names, after_key });
                }
            }
        }
        let style = Style {
            step: b"  ",
            colon: b" = ",
            is_marked: false,
        };
        let mut splices = Vec::new();
        for (table, added) in by_table {
            splices.extend(self.braces(table).add(&added, &style));
        }
        splices.extend(self.outline.sections.add(added_lines));
        Ok(splices)
    }

    fn remove(&self, removals: &[Removal]) -> Result<Vec<Splice>, FormatError> {
        let mut entries = Vec::new();
        let mut by_table: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for removal in removals {
            let Some(value) = self.value(removal.key)? else {
                continue;
            };
            match value.container {
                Container::Section(section) => entries.push(RemovedEntry {
                    section,
                    range: value.member.key.start..value.member.value.end,
                    keeps_section: removal.kept_parents > 0,
                }),
                Container::Inline(table) => {
                    by_table.entry(table).or_default().insert(value.index);
                }
            }
        }
        let mut splices = self.outline.sections.remove(entries);
        for (table, indices) in by_table {
            splices.extend(self.braces(table).remove(&indices));
        }
        Ok(splices)
    }
}
