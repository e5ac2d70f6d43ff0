//! The names of an ini file's sections, which decide where a new key goes.

use std::collections::{HashMap, HashSet};

use super::{
    line::header_name,
    names::{self, Names},
};
use crate::formats::{
    dialect::{IniDialect, Rules},
    error::FormatError,
    lines,
    sections::{ROOT, Target},
};

/// What comes before the first dot in the names of a php-fpm pool.
const POOL_PREFIXES: [&str; 6] = ["access", "apparmor", "listen", "ping", "pm", "process"];

pub struct Outline {
    names: Names,
    /// Where a section comes in several pieces, the last.
    sections: HashMap<String, usize>,
    /// Each section and what comes before the first dot of a name in it.
    prefixes: HashSet<(usize, String)>,
    /// The sections with settings other than PHP's extensions.
    filled: HashSet<usize>,
    /// What comes before the first dot in the name of a section, also of one that is commented out.
    section_prefixes: HashSet<String>,
    /// Whether a setting's name has a dot, also if it is commented out.
    has_dotted_names: bool,
}

/// Where the middle of the key `a.b.c` belongs.
#[derive(PartialEq)]
enum Dots {
    InSection,
    InName,
    Unclear,
}

/// Where a new key goes, and its name there.
pub struct Place {
    pub target: Target,
    pub name: String,
}

impl Outline {
    pub fn new(names: Names) -> Self {
        Self {
            names,
            sections: HashMap::new(),
            prefixes: HashSet::new(),
            filled: HashSet::new(),
            section_prefixes: HashSet::new(),
            has_dotted_names: false,
        }
    }

    pub fn note_section(&mut self, index: usize, name: &str) {
        self.sections.insert(self.names.section_id(name), index);
        self.note_section_prefix(name);
    }

    fn note_section_prefix(&mut self, name: &str) {
        if let Some((prefix, _)) = name.split_once('.') {
            self.section_prefixes.insert(self.names.section_id(prefix));
        }
    }

    /// A header or a setting that is commented out shows the file's style too.
    pub fn note_comment(&mut self, line: &[u8]) {
        let line = lines::decode(line);
        let content = line.trim_start_matches([';', '#', ' ', '\t']);
        if let Some(name) = header_name(content.as_bytes()).map(lines::decode) {
            if is_dotted_word(&name) {
                self.note_section_prefix(&name);
            }
        } else if let Some((name, _)) = content.split_once('=') {
            self.has_dotted_names |= is_dotted_word(name.trim_end());
        }
    }

    pub fn note_entry(&mut self, section: usize, name: &str) {
        if let Some((prefix, _)) = name.split_once('.') {
            self.prefixes.insert((section, prefix.to_owned()));
            self.has_dotted_names = true;
        }
        if !name.ends_with("extension") {
            self.filled.insert(section);
        }
    }

    pub fn has_settings_outside_sections(&self) -> bool {
        self.filled.contains(&ROOT)
    }

    /// The directive that a key such as `PHP.memory_limit` or `Date.date.timezone` names after a section of php.ini.
    pub fn php_directive(&self, key: &[String]) -> Option<String> {
        let (Some(section), name) = names::split_key(key) else {
            return None;
        };
        if (self.names.rules, self.names.dialect) != (Rules::Current, IniDialect::Php) {
            return None;
        }
        let lower = section.to_lowercase();
        let is_repeated = name.starts_with(&format!("{lower}."));
        // No directive starts as `Pdo_mysql` or `mail function` does.
        let is_title = section != lower || section.contains(' ');
        let is_stock_title = is_title && self.find("PHP").and(self.find(section)).is_some();
        let is_label = section == "PHP" || is_repeated || is_stock_title;
        (is_label && !names::is_for_some_requests(section)).then_some(name)
    }

    pub fn place(&self, key: &[String]) -> Result<Place, FormatError> {
        match (self.names.rules, self.names.dialect) {
            (Rules::Legacy, _) => Ok(self.by_first_part(key)),
            (Rules::Current, IniDialect::Php) => Ok(self.place_in_php_ini(key)),
            (Rules::Current, IniDialect::PhpFpm) => self.place_in_pool(key),
            (Rules::Current, IniDialect::Grafana) => Ok(self.place_for_grafana(key)),
            (Rules::Current, _) => Ok(self.place_in_sections(key)),
        }
    }

    /// Refuses to add a key whose section would be a guess.
    pub fn check_new_key(&self, key: &[String]) -> Result<(), FormatError> {
        if self.names.dialect == IniDialect::Unknown
            && key.len() > 2
            && self.dots(key) == Dots::Unclear
        {
            return Err(FormatError::BadKey(
                "the file does not show where the section's name ends; write the key as a list of section and name, such as [a.b, c] or [a, b.c]",
            ));
        }
        Ok(())
    }

    fn dots(&self, key: &[String]) -> Dots {
        if self.find(&key[..key.len() - 1].join(".")).is_some() {
            return Dots::InSection;
        }
        let has_dotted_sections = !self.section_prefixes.is_empty();
        let has_sibling_section = self
            .section_prefixes
            .contains(&self.names.section_id(&key[0]));
        match (has_dotted_sections, self.has_dotted_names) {
            (true, false) => Dots::InSection,
            (false, false) => Dots::Unclear,
            (true, true) if has_sibling_section && !self.has_sibling_name(key) => Dots::Unclear,
            (_, true) => Dots::InName,
        }
    }

    /// Whether the file has a name such as `b.d` in `[a]`, for the key `a.b.c`.
    fn has_sibling_name(&self, key: &[String]) -> bool {
        (1..key.len()).any(|length| {
            let section = self.find(&key[..length].join("."));
            section.is_some_and(|index| self.prefixes.contains(&(index, key[length].clone())))
        })
    }

    /// Grafana has dots in the names of sections, and of settings only among its feature toggles.
    fn place_for_grafana(&self, key: &[String]) -> Place {
        match key.join(".").rsplit_once('.') {
            Some((section, name)) if key[0] != "feature_toggles" => {
                self.in_section(Some(section), name)
            }
            _ => self.by_first_part(key),
        }
    }

    fn place_in_sections(&self, key: &[String]) -> Place {
        if let [section @ .., name] = key
            && !section.is_empty()
            && self.names.dialect == IniDialect::Unknown
            && self.dots(key) == Dots::InSection
        {
            return self.in_section(Some(&section.join(".")), name);
        }
        if let Some(place) = self.in_longest_section(key) {
            return place;
        }
        match self.names.main_section() {
            Some(main) if key.len() == 1 => self.in_section(Some(main), &key[0]),
            None if self.sections.is_empty() && self.has_dotted_names => {
                self.in_section(None, &key.join("."))
            }
            _ => self.by_first_part(key),
        }
    }

    fn place_in_php_ini(&self, key: &[String]) -> Place {
        let first = &key[0];
        let section = self.find(first);
        // `[opcache]` holds `opcache.enable`, but an app that reads its own file with sections has `host` in `[db]`.
        let is_apps_section = section.is_some_and(|index| {
            self.find("PHP").is_none()
                && self.filled.contains(&index)
                && !self.prefixes.contains(&(index, first.clone()))
        });
        if is_apps_section || names::is_for_some_requests(first) {
            return self.by_first_part(key);
        }
        let index = section.or(self.find("PHP")).unwrap_or(ROOT);
        Place {
            target: Target::Existing(index),
            name: self.php_directive(key).unwrap_or_else(|| key.join(".")),
        }
    }

    fn place_in_pool(&self, key: &[String]) -> Result<Place, FormatError> {
        if let Some(place) = self.in_longest_section(key) {
            return Ok(place);
        }
        let first = key[0].as_str();
        if first == "global" {
            return Ok(self.by_first_part(key));
        }
        let is_directive = key.len() == 1 || first.contains('[') || POOL_PREFIXES.contains(&first);
        if !is_directive || self.sections.len() > 1 {
            return Err(FormatError::BadKey(
                "start it with one of the file's pools, as in www.pm.max_children",
            ));
        }
        let only_section = self.sections.values().next();
        Ok(Place {
            target: Target::Existing(only_section.copied().unwrap_or(ROOT)),
            name: key.join("."),
        })
    }

    fn in_longest_section(&self, key: &[String]) -> Option<Place> {
        let dotted = key.join(".");
        // A first part with dots was written as a list, to say where the section's name ends.
        let is_whole = |section: &str| key.len() == 1 || section.len() >= key[0].len();
        let (section, name) = names::splits(&dotted)
            .rfind(|(section, _)| is_whole(section) && self.find(section).is_some())?;
        Some(self.in_section(Some(section), name))
    }

    fn by_first_part(&self, key: &[String]) -> Place {
        let (section, name) = names::split_key(key);
        self.in_section(section, &name)
    }

    fn in_section(&self, section: Option<&str>, name: &str) -> Place {
        let target = match section {
            None => Target::Existing(ROOT),
            Some(section) => match self.find(section) {
                Some(index) => Target::Existing(index),
                None => Target::New(section.to_owned()),
            },
        };
        let name = name.to_owned();
        Place { target, name }
    }

    fn find(&self, section: &str) -> Option<usize> {
        self.sections.get(&self.names.section_id(section)).copied()
    }
}

/// Whether `text` is like `a.b`, and no prose or address.
fn is_dotted_word(text: &str) -> bool {
    let is_allowed = |next: char| next.is_ascii_alphanumeric() || "_-.".contains(next);
    text.trim_matches('.').contains('.') && text.chars().all(is_allowed)
}
