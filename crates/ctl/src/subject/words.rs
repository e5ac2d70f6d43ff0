//! Sorts the words that are not flags by their form. clap could tell them apart only by their place.

use std::fmt;

use anyhow::{Result, bail};
use configurator_api::{GROUP, WorkloadKind};
use configurator_util::text::quoted;

use crate::targets::{TargetFlags, TargetWords};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Words {
    /// Services, parameters, Generics or pods. Only the cluster can tell which.
    pub names: Vec<String>,
    /// `NAME=VALUE`
    pub assignments: Vec<(String, String)>,
    /// `generic/NAME` and `configrollout/NAME`, as commands print them.
    pub changes: Vec<(ChangeKind, String)>,
    pub target: TargetWords,
}

/// The kinds of object that store a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeKind {
    Generic,
    ConfigRollout,
}

impl ChangeKind {
    /// The kind that kubectl takes `word` for: `generic`, `Generics`, `generic.rtcfg.dvext.io`.
    pub fn called(word: &str) -> Option<Self> {
        let word = word.to_ascii_lowercase();
        let name = word.strip_suffix(&format!(".{GROUP}")).unwrap_or(&word);
        match name {
            "generic" | "generics" => Some(Self::Generic),
            "configrollout" | "configrollouts" => Some(Self::ConfigRollout),
            _ => None,
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Generic => "Generic",
            Self::ConfigRollout => "ConfigRollout",
        })
    }
}

impl Words {
    pub fn parse(given: &[String], flags: &TargetFlags) -> Result<Self> {
        let mut words = Self::default();
        for word in given {
            words.add(word)?;
        }
        flags.check(&words.target)?;
        Ok(words)
    }

    /// For every command but `set`.
    pub fn parse_without_values(given: &[String], flags: &TargetFlags) -> Result<Self> {
        let mut words = Self::parse(given, flags)?;
        for (name, value) in std::mem::take(&mut words.assignments) {
            let word = format!("{name}={value}");
            // The key of a family's member may hold a `=`.
            if !name.contains('.') {
                bail!(has_value(&word));
            }
            words.names.push(word);
        }
        Ok(words)
    }

    fn add(&mut self, word: &str) -> Result<()> {
        if let Some((name, value)) = word.split_once('=')
            && !name.is_empty()
        {
            self.assignments.push((name.to_owned(), value.to_owned()));
            return Ok(());
        }
        let Some((kind, name)) = word.split_once('/') else {
            self.names.push(word.to_owned());
            return Ok(());
        };
        if let Some(kind) = ChangeKind::called(kind) {
            self.changes.push((kind, name.to_owned()));
        } else if WorkloadKind::called(kind).is_none() && kind.contains('.') {
            // The key of a family's member may hold a slash, as in `drain.app/web-3`.
            self.names.push(word.to_owned());
        } else {
            let hint = "Write a target as KIND/NAME, such as deployment/web or pod/web-0";
            self.target.add(word, hint)?;
        }
        Ok(())
    }
}

/// The message for `NAME=VALUE` where only a name belongs.
pub(super) fn has_value(word: &str) -> String {
    let name = word.split('=').next().unwrap_or_default();
    format!(
        "{} has a value, and only `set` changes a value; write {}",
        quoted(word),
        quoted(name)
    )
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn split(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn each_word_is_known_by_its_form_wherever_it_stands() {
        let expected = Words {
            names: split("haproxy drain.app/web-4"),
            assignments: vec![("drain.app/web-3".into(), "a/b=c".into())],
            changes: vec![(ChangeKind::Generic, "g".into())],
            target: TargetWords {
                workload: Some("deployment/lb".parse().unwrap()),
                pods: split("x"),
            },
        };
        for line in [
            "haproxy drain.app/web-3=a/b=c drain.app/web-4 deploy/lb Pod/x generic/g",
            "deployment.apps/lb po/x generics.rtcfg.dvext.io/g drain.app/web-3=a/b=c haproxy drain.app/web-4",
        ] {
            let words = Words::parse(&split(line), &TargetFlags::default());
            assert_eq!(words.unwrap(), expected, "{line}");
        }
    }

    #[test]
    fn a_word_that_fits_nowhere_is_told_what_to_write() {
        let table = [
            ("web level=debug", "`set` changes a value; write \"level\""),
            ("web deploymnet/web", "did you mean `deployment`?"),
            ("deploy/a sts/b", "two workloads"),
            ("web pod/..", "is not a name"),
        ];
        for (line, words) in table {
            let parsed = Words::parse_without_values(&split(line), &TargetFlags::default());
            let error = parsed.unwrap_err().to_string();
            assert!(error.contains(words), "{line}: {error}");
        }
    }
}
