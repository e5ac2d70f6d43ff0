//! Compares a workload's sources with what it last saw of them.

use std::collections::{BTreeMap, BTreeSet};

use super::rotation::find_rotation;
use crate::{
    kind::SourceType,
    model::{
        CsiMount, KeySelection, ReloadRule, Seen, SeenByType, SeenSources, SourceDigests, Workload,
    },
    options::ReloaderOptions,
};

/// The sources that exist and that a workload covers, by type and name. Nothing is known of a type that is missing.
pub type CurrentSources<'a> = BTreeMap<SourceType, BTreeMap<&'a str, CurrentSource<'a>>>;

pub enum CurrentSource<'a> {
    /// Ignored, excluded, or not marked for a search.
    Skipped,
    Unreadable,
    /// With the keys that count.
    Content(&'a SourceDigests, &'a KeySelection),
    Mounts(Vec<&'a CsiMount>),
}

/// A reason to roll.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceChange {
    pub source_type: SourceType,
    pub name: String,
    /// The hash of the new content, or `None` if the source was deleted.
    pub hash: Option<String>,
    /// The index of the container to mark.
    pub container: usize,
}

pub struct SourceDiff {
    /// What the workload's pods would see if they started now.
    pub seen: SeenByType,
    pub changes: Vec<SourceChange>,
}

impl SourceDiff {
    pub fn between(
        last: &SeenByType,
        current: &CurrentSources,
        workload: &Workload,
        options: &ReloaderOptions,
    ) -> Self {
        let mut seen = SeenByType::new();
        let mut changes = Vec::new();
        for (&source_type, rule) in &workload.rules {
            let last = last.get(&source_type);
            let Some(current) = current.get(&source_type) else {
                // Nothing is known of this type for now, so what was recorded stands.
                if let Some(last) = last {
                    seen.insert(source_type, last.clone());
                }
                continue;
            };
            let comparison = Comparison {
                source_type,
                rule,
                last,
                options,
                changes: &mut changes,
            };
            seen.insert(source_type, comparison.compare_all(current));
        }
        Self { seen, changes }
    }

    /// Takes the changes out and puts back what was `last` seen of their sources, so that a later diff finds them again.
    pub fn postpone_changes(&mut self, last: &SeenByType) -> Vec<SourceChange> {
        for change in &self.changes {
            let recorded = last.get(&change.source_type);
            let before = recorded.and_then(|sources| sources.seen.get(&change.name));
            let sources = self.seen.entry(change.source_type).or_default();
            let before = before.cloned().unwrap_or(Seen::Absent);
            sources.seen.insert(change.name.clone(), before);
        }
        std::mem::take(&mut self.changes)
    }
}

/// The comparison of the sources of one type.
struct Comparison<'a> {
    source_type: SourceType,
    rule: &'a ReloadRule,
    last: Option<&'a SeenSources>,
    options: &'a ReloaderOptions,
    changes: &'a mut Vec<SourceChange>,
}

impl<'a> Comparison<'a> {
    fn compare_all(mut self, current: &BTreeMap<&str, CurrentSource>) -> SeenSources {
        // The name of a deleted source that only a regex matched is not kept, or such names would pile up.
        let mut names_to_keep: BTreeSet<&str> = self.rule.known_names().collect();
        names_to_keep.extend(current.keys());
        let mut names = names_to_keep.clone();
        if let Some(last) = self.last {
            let recorded = last.seen.keys().map(String::as_str);
            names.extend(recorded.filter(|name| self.rule.covers(name)));
        }

        let mut seen = BTreeMap::new();
        for name in names {
            let seen_now = match current.get(name) {
                Some(source) => self.compare_existing(name, source),
                None => self.compare_missing(name),
            };
            if names_to_keep.contains(name) {
                seen.insert(name.to_owned(), seen_now);
            }
        }
        SeenSources {
            patterns: self.rule.patterns.as_str().to_owned(),
            seen,
        }
    }

    fn compare_existing(&mut self, name: &str, source: &CurrentSource) -> Seen {
        let before = self.seen_before(name);
        match source {
            CurrentSource::Skipped => Seen::Skipped,
            CurrentSource::Unreadable => before.cloned().unwrap_or(Seen::Skipped),
            &CurrentSource::Content(digests, keys_in_use) => {
                let has_changed = match before {
                    // Compare the recorded keys: if the workload now uses others, its own edit has rolled it.
                    Some(Seen::Content { keys, digest }) => !digests.matches(keys, digest),
                    Some(Seen::Absent) => self.options.reload_on_create,
                    _ => false,
                };
                if has_changed {
                    self.add_change(name, Some(&digests.hash));
                }
                Seen::Content {
                    keys: keys_in_use.clone(),
                    digest: digests.digest(keys_in_use),
                }
            }
            CurrentSource::Mounts(mounts) => {
                let (hashes, rotated) = find_rotation(before, mounts);
                if let Some(mount) = rotated {
                    self.add_change(name, Some(&mount.hash));
                }
                Seen::Mounts(hashes)
            }
        }
    }

    fn compare_missing(&mut self, name: &str) -> Seen {
        let delete_rolls = self.options.reload_on_delete && !self.rule.excludes(name);
        match self.seen_before(name) {
            Some(Seen::Content { .. }) if delete_rolls => {
                self.add_change(name, None);
                Seen::Absent
            }
            // The pods still run on the old content, so the source is compared with that if it comes back.
            Some(old @ (Seen::Content { .. } | Seen::Mounts(_))) => old.clone(),
            _ => Seen::Absent,
        }
    }

    /// Returns `None` if the workload did not follow this source when the record was made.
    fn seen_before(&self, name: &str) -> Option<&'a Seen> {
        let last = self.last?;
        if let Some(seen) = last.seen.get(name) {
            return Some(seen);
        }
        let patterns = &self.rule.patterns;
        if last.patterns == patterns.as_str() && patterns.matches(name) {
            return Some(&Seen::Absent);
        }
        None
    }

    fn add_change(&mut self, name: &str, hash: Option<&str>) {
        self.changes.push(SourceChange {
            source_type: self.source_type,
            name: name.to_owned(),
            hash: hash.map(str::to_owned),
            container: self.rule.container_for(name),
        });
    }
}
