//! Which lines of an ini file a key names. A line and a key that share an id are the same setting.

use crate::formats::dialect::{IniDialect, Rules};

/// The groups of my.cnf that the server reads as one.
const SERVER_GROUPS: [&str; 4] = ["mysqld", "server", "mariadb", "mariadbd"];

/// Stands for groups such as `[mariadb-10.11]`, which only one version of the server reads.
const VERSIONED_GROUP: &str = "mysqld-*";

/// Stands for every section. No header can have this name.
const ANY_SECTION: &str = "]";

/// The first part as the section, and the rest as the name.
pub fn split_key(key: &[String]) -> (Option<&str>, String) {
    match key {
        [section, name @ ..] if !name.is_empty() => (Some(section), name.join(".")),
        _ => (None, key.concat()),
    }
}

/// Each way to read `dotted` as a section and a name, from the shortest section.
pub fn splits(dotted: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let dots = dotted.match_indices('.');
    dots.map(|(dot, _)| (&dotted[..dot], &dotted[dot + 1..]))
}

#[derive(Clone, Copy)]
pub struct Names {
    pub dialect: IniDialect,
    pub rules: Rules,
}

impl Names {
    /// What is the same for all spellings of a section's name.
    pub fn section_id(self, section: &str) -> String {
        match (self.rules, self.dialect) {
            (Rules::Current, IniDialect::Unknown | IniDialect::Grafana | IniDialect::MySql) => {
                section.to_lowercase()
            }
            _ => section.to_owned(),
        }
    }

    pub fn id(self, section: Option<&str>, name: &str) -> String {
        let mut section = self.section_id(section.unwrap_or_default());
        let mut name = name.to_owned();
        if self.dialect == IniDialect::MySql {
            name = name.to_ascii_lowercase().replace('-', "_");
        }
        match (self.rules, self.dialect) {
            (Rules::Current, IniDialect::Unknown | IniDialect::Grafana) => {
                name = name.to_lowercase()
            }
            (Rules::Current, IniDialect::MySql) => {
                name = name.trim_start_matches("loose_").to_owned();
                if SERVER_GROUPS.contains(&section.as_str()) {
                    section = SERVER_GROUPS[0].to_owned();
                }
            }
            _ => {}
        }
        format!("{section}\n{name}")
    }

    /// The ids of the line for `name` in `section`.
    pub fn of_line(self, section: Option<&str>, name: &str) -> Vec<String> {
        let mut ids = vec![self.id(section, name)];
        let (Rules::Current, Some(section)) = (self.rules, section) else {
            return ids;
        };
        match self.dialect {
            IniDialect::Php | IniDialect::PhpFpm if !is_for_some_requests(section) => {
                ids.push(self.id(None, name));
            }
            IniDialect::Unknown | IniDialect::Grafana => ids.push(self.id(Some(ANY_SECTION), name)),
            IniDialect::MySql if is_versioned(section) => {
                ids.push(self.id(Some(VERSIONED_GROUP), name));
            }
            _ => {}
        }
        ids
    }

    /// The ids of the lines that `key` may name.
    pub fn of_key(self, key: &[String]) -> Vec<String> {
        if self.rules == Rules::Legacy {
            let (section, name) = split_key(key);
            return vec![self.id(section, &name)];
        }
        let mut spellings = vec![key.join(".")];
        // These programs tell cases apart and have their own names in lower case, but users name databases and variables.
        let is_programs_name = match self.dialect {
            IniDialect::Php | IniDialect::PhpFpm => !spellings[0].contains('['),
            IniDialect::PgBouncer => key.len() == 1 || key[0].eq_ignore_ascii_case("pgbouncer"),
            IniDialect::Unknown | IniDialect::Grafana | IniDialect::MySql => false,
        };
        if is_programs_name {
            spellings.push(spellings[0].to_lowercase());
        }
        let mut ids = Vec::new();
        for dotted in &spellings {
            ids.push(self.id(self.main_section(), dotted));
            ids.extend(splits(dotted).map(|(section, name)| self.id(Some(section), name)));
        }
        ids
    }

    /// The id that `key` would have in a versioned group of my.cnf, if it is the server's.
    pub fn in_versioned_group(self, key: &[String]) -> Option<String> {
        let (section, name) = split_key(key);
        let section = self.section_id(section.or(self.main_section())?);
        let is_servers = self.dialect == IniDialect::MySql && SERVER_GROUPS.contains(&&*section);
        is_servers.then(|| self.id(Some(VERSIONED_GROUP), &name))
    }

    /// The id of the lines in any section that have the whole of `key` as their name.
    pub fn in_any_section(self, key: &[String]) -> String {
        self.id(Some(ANY_SECTION), &key.join("."))
    }

    /// The section of a key that names none, for a program that reads nothing outside sections.
    pub fn main_section(self) -> Option<&'static str> {
        match self.dialect {
            IniDialect::MySql => Some("mysqld"),
            IniDialect::PgBouncer => Some("pgbouncer"),
            IniDialect::Unknown | IniDialect::Grafana | IniDialect::Php | IniDialect::PhpFpm => {
                None
            }
        }
    }
}

/// Whether PHP applies `section` only to one folder or host.
pub fn is_for_some_requests(section: &str) -> bool {
    let start = section.get(..5).unwrap_or_default();
    start.eq_ignore_ascii_case("PATH=") || start.eq_ignore_ascii_case("HOST=")
}

fn is_versioned(group: &str) -> bool {
    group.split_once('-').is_some_and(|(program, version)| {
        SERVER_GROUPS.contains(&program)
            && version.starts_with(|first: char| first.is_ascii_digit())
    })
}
