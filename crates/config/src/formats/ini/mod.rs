//! `key = value` lines under `[section]` headers.

pub mod detect;
mod grafana;
mod line;
mod names;
mod outline;
mod php;
mod value;

use std::collections::{BTreeSet, HashMap};

use configurator_api::Scalar;

use self::{
    line::{Entry, Lexer, Line},
    names::Names,
    outline::Outline,
    value::Evidence,
};
use super::{
    dialect::{IniDialect, Rules},
    document::{Addition, Document, Found, Occurrence, Removal, ValueType},
    error::FormatError,
    lines, plain,
    sections::{RemovedEntry, Sections, Target},
    splice::Splice,
};

pub struct IniFile<'a> {
    text: &'a [u8],
    names: Names,
    sections: Sections<'a>,
    outline: Outline,
    /// The first two lines with each id that a key may have.
    settings: HashMap<String, Vec<Setting>>,
    /// The entry whose style an added line follows, for each section and for the whole file.
    models: HashMap<usize, Entry>,
    last_model: Option<Entry>,
    /// Where the entries start that some readers join with the line before or after.
    doubtful: BTreeSet<usize>,
    evidence: Evidence,
}

struct Setting {
    entry: Entry,
    section: usize,
}

pub fn check_key(key: &[String]) -> Result<(), FormatError> {
    let (section, name) = names::split_key(key);
    // A name such as `php_value[session.name]` is cut at its dot too.
    let section = section.filter(|section| !section.contains('[') || section.contains(']'));
    if section.is_some_and(|section| section.contains(['[', ']']) || section != section.trim()) {
        return Err(FormatError::BadKey(
            "a section's name cannot hold brackets, or start or end with a space",
        ));
    }
    check_name(&name)
}

fn check_name(name: &str) -> Result<(), FormatError> {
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

pub fn parse<'a>(
    text: &'a [u8],
    dialect: IniDialect,
    rules: Rules,
    keys: &[&[String]],
) -> Result<IniFile<'a>, FormatError> {
    let names = Names { dialect, rules };
    let mut settings = HashMap::new();
    for key in keys {
        let mut ids = names.of_key(key);
        ids.extend(names.in_versioned_group(key));
        ids.push(names.in_any_section(key));
        // Only the whole file tells whether php.ini's sections make this the key's id.
        ids.push(names.id(None, &names::split_key(key).1));
        settings.extend(ids.into_iter().map(|id| (id, Vec::new())));
    }
    let mut file = IniFile {
        text,
        names,
        sections: Sections::new(text),
        outline: Outline::new(names),
        settings,
        models: HashMap::new(),
        last_model: None,
        doubtful: BTreeSet::new(),
        evidence: Evidence::default(),
    };
    file.read_lines(Lexer {
        text,
        dialect,
        rules,
    })?;
    Ok(file)
}

impl IniFile<'_> {
    fn read_lines(&mut self, lexer: Lexer) -> Result<(), FormatError> {
        let text = self.text;
        let mut section = None;
        let mut previous: Option<Entry> = None;
        let mut offset = 0;
        while offset < text.len() {
            let mut line = offset..lines::end(text, offset);
            match lexer.read_line(line.clone())? {
                Line::Empty => {}
                Line::Ignored => {
                    self.sections.note_comment();
                    self.outline.note_comment(&text[line.clone()]);
                    self.evidence.rules_out_php |= text[offset] == b'#';
                }
                Line::Header(name) => {
                    let name = lines::decode(name);
                    self.sections.note_header(line.clone())?;
                    self.outline.note_section(self.sections.current(), &name);
                    section = Some(name);
                    previous = None;
                }
                Line::Entry(entry) => {
                    line.end = entry.value.end;
                    self.note_entry(section.as_deref(), &entry);
                    match &previous {
                        Some(above) if self.may_continue(above, &entry) => {
                            self.doubtful.extend([above.name.start, entry.name.start]);
                        }
                        _ => {
                            self.note_model(&entry);
                            previous = Some(entry);
                        }
                    }
                }
            }
            offset = lines::next_start(text, line.end);
        }
        Ok(())
    }

    fn note_entry(&mut self, section_name: Option<&str>, entry: &Entry) {
        let name = lines::decode(&self.text[entry.name.clone()]);
        let section = self.sections.current();
        self.sections.note_entry(entry.value.end);
        self.outline.note_entry(section, &name);
        if self.names.dialect == IniDialect::Unknown {
            self.evidence.bare.note(&self.text[entry.value.clone()]);
            self.evidence.rules_out_php |= entry.separator(self.text).contains(&b':');
        }
        for id in self.names.of_line(section_name, &name) {
            if let Some(settings) = self.settings.get_mut(&id)
                && settings.len() < 2
            {
                let entry = entry.clone();
                settings.push(Setting { entry, section });
            }
        }
    }

    fn note_model(&mut self, entry: &Entry) {
        if entry.has_separator() {
            self.models.insert(self.sections.current(), entry.clone());
            self.last_model = Some(entry.clone());
        }
    }

    /// Whether some readers take `entry` for more of the value `above`: Python for its indentation, systemd for a backslash.
    fn may_continue(&self, above: &Entry, entry: &Entry) -> bool {
        let depth = |entry: &Entry| lines::indentation(self.text, entry.name.start).len();
        let follows_backslash = self.text[above.value.clone()].ends_with(b"\\")
            && lines::next_start(self.text, above.value.end)
                == lines::start(self.text, entry.name.start);
        self.names.dialect == IniDialect::Unknown
            && above.has_separator()
            && (depth(entry) > depth(above) || follows_backslash)
    }

    /// The one line that `key` names.
    fn setting(&self, key: &[String]) -> Result<Option<&Setting>, FormatError> {
        let mut ids = self.names.of_key(key);
        if let Some(directive) = self.outline.php_directive(key) {
            ids.push(self.names.id(None, &directive));
        }
        let named = ids.iter().filter_map(|id| self.settings.get(id));
        let mut settings: Vec<&Setting> = named.flatten().collect();
        settings.sort_by_key(|setting| setting.entry.name.start);
        settings.dedup_by_key(|setting| setting.entry.name.start);
        match settings[..] {
            [first, second, ..] => Err(lines::duplicate_error(
                self.text,
                first.entry.name.start,
                second.entry.name.start,
            )),
            _ => Ok(settings.first().copied()),
        }
    }

    /// The section that has `key` or would get it, and the key's name there.
    fn locate(&self, key: &[String]) -> Result<(Target, String), FormatError> {
        if let Some(Setting { entry, section }) = self.setting(key)? {
            let name = lines::decode(&self.text[entry.name.clone()]);
            return Ok((Target::Existing(*section), name));
        }
        let place = self.outline.place(key)?;
        Ok((place.target, place.name))
    }

    fn model(&self, target: &Target) -> Option<&Entry> {
        let own = match target {
            Target::Existing(section) => self.models.get(section),
            Target::New(_) => None,
        };
        own.or(self.last_model.as_ref())
    }

    /// Where the first line with `id` starts.
    fn first_with(&self, id: &str) -> Option<usize> {
        Some(self.settings.get(id)?.first()?.entry.name.start)
    }

    /// Refuses to write `key` where that may not be what its program reads.
    fn check_doubts(&self, key: &[String], entry: Option<&Entry>) -> Result<(), FormatError> {
        let versioned = self.names.in_versioned_group(key);
        if let Some(offset) = versioned.and_then(|id| self.first_with(&id)) {
            let cause = "a group that only one version of the server reads has the key; start the key with that group";
            return Err(lines::unsupported(self.text, offset, cause));
        }
        let Some(entry) = entry else {
            if let Some(offset) = self.first_with(&self.names.in_any_section(key))
                && !self.outline.has_settings_outside_sections()
            {
                let cause = "a section has this name; start the key with that section";
                return Err(lines::unsupported(self.text, offset, cause));
            }
            return self.outline.check_new_key(key);
        };
        if self.doubtful.contains(&entry.name.start) {
            let cause = "some programs join this line with the one before or after it, because of an indentation or a backslash";
            return Err(lines::unsupported(self.text, entry.name.start, cause));
        }
        let after_value = &self.text[lines::skip_blanks(self.text, entry.value.end)..];
        let is_like_colour =
            matches!(after_value, [b'#', next, ..] if next.is_ascii_alphanumeric());
        if self.names.dialect == IniDialect::Unknown && entry.value.is_empty() && is_like_colour {
            let cause = "what follows the = is a comment for some programs, and a value for others";
            return Err(lines::unsupported(self.text, entry.name.start, cause));
        }
        Ok(())
    }

    fn occurrence(&self, entry: &Entry) -> Occurrence {
        let raw = &self.text[entry.value.clone()];
        let is_php = matches!(self.names.dialect, IniDialect::Php | IniDialect::PhpFpm);
        let is_expression =
            is_php && self.names.rules == Rules::Current && php::is_expression(&lines::decode(raw));
        Occurrence {
            after_key: entry.name.end..entry.value.end,
            value: value::unquote(self.names.dialect, raw),
            value_type: if is_expression {
                ValueType::Expression
            } else {
                ValueType::Untyped
            },
        }
    }

    /// Whether PHP would read `value` as empty, in a file like those of its extensions: with names such as `apc.ttl`.
    fn may_be_phps_null(&self, name: &str, value: &str, old: &[u8]) -> bool {
        let may_be_phps = name.contains('.') && !self.evidence.rules_out_php;
        may_be_phps && php::is_null(value) && plain::quote_around(old).is_none()
    }

    fn quote(&self, name: &str, value: &Scalar, old: &[u8]) -> Result<String, FormatError> {
        let text = value.to_string();
        if text.contains(|character: char| character.is_control() && character != '\t') {
            return Err(FormatError::BadValue(
                "ini cannot hold a line break or another control character",
            ));
        }
        match self.names.dialect {
            IniDialect::Unknown if self.may_be_phps_null(name, &text, old) => {
                Err(FormatError::NeedsFormat("`format: php`"))
            }
            IniDialect::Grafana => grafana::quote(&text, old),
            IniDialect::Unknown => value::for_unknown(&text, old, &self.evidence),
            IniDialect::MySql => Ok(value::for_mysql(&text, old)),
            IniDialect::PgBouncer => value::for_pgbouncer(&text),
            php @ (IniDialect::Php | IniDialect::PhpFpm) => {
                Ok(php::quote(php, name, value, &lines::decode(old)))
            }
        }
    }
}

impl Document for IniFile<'_> {
    fn find(&self, key: &[String]) -> Result<Found, FormatError> {
        let setting = self.setting(key)?;
        let kept_parents = match self.locate(key) {
            Ok((target, _)) => self.sections.kept_parents(&target),
            Err(_) => 0,
        };
        Ok(Found {
            occurrences: Vec::from_iter(setting.map(|setting| self.occurrence(&setting.entry))),
            is_overridden: false,
            kept_parents,
        })
    }

    fn write_value(&self, key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let entry = self.setting(key)?.map(|setting| &setting.entry);
        self.check_doubts(key, entry)?;
        let (target, name) = self.locate(key)?;
        let (separator, old) = match (entry, self.model(&target)) {
            (Some(entry), _) if entry.has_separator() => {
                (entry.separator(self.text), &self.text[entry.value.clone()])
            }
            (_, Some(model)) => (lines::without_padding(model.separator(self.text)), &[][..]),
            (_, None) => (b" = ".to_vec(), &[][..]),
        };
        let quoted = self.quote(&name, value, old)?;
        if quoted.is_empty() {
            return Ok(separator.trim_ascii_end().to_vec());
        }
        Ok([&separator, quoted.as_bytes()].concat())
    }

    fn check_replacement(&self, key: &[String], _: &Scalar) -> Result<(), FormatError> {
        let Some(Setting { entry, .. }) = self.setting(key)? else {
            return Ok(());
        };
        let name = lines::decode(&self.text[entry.name.clone()]);
        if self.names.dialect == IniDialect::Php && php::adds_up(&name) {
            return Err(lines::adds_up_error(self.text, entry.name.start));
        }
        Ok(())
    }

    fn add(&self, additions: &[Addition]) -> Result<Vec<Splice>, FormatError> {
        let mut added = Vec::new();
        for Addition { key, after_key } in additions {
            let (target, name) = self.locate(key)?;
            check_name(&name)?;
            let indentation = match self.model(&target) {
                Some(model) => lines::indentation(self.text, model.name.start),
                None => &[],
            };
            added.push((target, [indentation, name.as_bytes(), after_key].concat()));
        }
        Ok(self.sections.add(added))
    }

    fn remove(&self, removals: &[Removal]) -> Result<Vec<Splice>, FormatError> {
        let mut entries = Vec::new();
        for removal in removals {
            if let Some(Setting { entry, section }) = self.setting(removal.key)? {
                entries.push(RemovedEntry {
                    section: *section,
                    range: entry.name.start..entry.value.end,
                    keeps_section: removal.kept_parents > 0,
                });
            }
        }
        Ok(self.sections.remove(entries))
    }
}
