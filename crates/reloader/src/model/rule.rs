//! Reads from a workload's annotations which sources of one type it follows.

use std::collections::BTreeMap;

use configurator_api::Labels;
use configurator_util::go::parse_bool;

use super::{
    name_patterns::{NamePatterns, split_list},
    pod_template::{PodTemplate, SourceReference},
    source::{KeySelection, SourceMetadata},
};
use crate::{kind::SourceType, options::ReloaderOptions};

const ALL_KEYS: &KeySelection = &None;

pub struct ReloadRule {
    /// The sources that the workload follows whether or not it references them.
    pub patterns: NamePatterns,
    /// A comma-separated list of names.
    excluded: String,
    search: bool,
    auto: bool,
    references: BTreeMap<String, SourceReference>,
}

impl ReloadRule {
    /// Returns `None` if the workload follows no source of this type.
    pub(super) fn parse(
        source_type: SourceType,
        workload_annotations: &Labels,
        template: &PodTemplate,
        options: &ReloaderOptions,
        problems: &mut Vec<String>,
    ) -> Option<Self> {
        let names = &options.annotations;
        let reload = names.reload(source_type);
        let typed_auto = names.typed_auto(source_type);
        // The template's annotations count only if the workload has none for this type of source.
        let workload_has_own = [reload, typed_auto, &names.auto, &names.search]
            .iter()
            .any(|&name| workload_annotations.contains_key(name));
        let annotations = if workload_has_own {
            workload_annotations
        } else {
            template.annotations()
        };
        let value = |name: &str| annotations.get(name).map_or("", String::as_str);

        let (patterns, errors) = NamePatterns::parse(value(reload));
        for error in errors {
            problems.push(format!("{reload}: {error}"));
        }
        let auto = match (value(&names.auto), value(typed_auto)) {
            ("", "") => options.auto_reload_all,
            (any_type, this_type) => is_true(any_type) || is_true(this_type),
        };
        let exclude = names.exclude(source_type);
        // Reloader never reads this one from the template. Here it counts there if the others do.
        let excluded = workload_annotations
            .get(&exclude)
            .or(annotations.get(&exclude));
        if excluded.is_none() && template.annotations().contains_key(&exclude) {
            let message =
                "it has no effect on the pod template; move it to the workload's own annotations";
            problems.push(format!("{exclude}: {message}"));
        }
        let rule = Self {
            patterns,
            excluded: excluded.cloned().unwrap_or_default(),
            search: value(&names.search) == "true",
            auto,
            references: template.references(source_type),
        };
        if rule.patterns.as_str().is_empty() && rule.known_names().next().is_none() {
            return None;
        }
        Some(rule)
    }

    pub fn excludes(&self, name: &str) -> bool {
        split_list(&self.excluded).any(|excluded| excluded == name)
    }

    /// Whether a source of this name belongs in the workload's record. It may still be one that triggers nothing.
    pub fn covers(&self, name: &str) -> bool {
        let follows_references = self.auto || self.search;
        (follows_references && self.references.contains_key(name)) || self.patterns.matches(name)
    }

    /// The covered sources that the workload names in full, whether or not they exist.
    pub fn known_names(&self) -> impl Iterator<Item = &str> {
        let referenced = self.references.keys().map(String::as_str);
        referenced
            .filter(|name| self.covers(name))
            .chain(self.patterns.plain_names())
    }

    /// The keys of a covered source whose change rolls the workload, or `None` if no change does.
    pub fn triggering_keys(&self, name: &str, source: &SourceMetadata) -> Option<&KeySelection> {
        if source.ignored || self.excludes(name) {
            return None;
        }
        if self.patterns.matches(name) || (self.search && source.matches_search) {
            return Some(ALL_KEYS);
        }
        if self.auto {
            return Some(&self.references.get(name)?.keys);
        }
        None
    }

    /// The index of the container that is marked when this source changes.
    pub fn container_for(&self, name: &str) -> usize {
        self.references
            .get(name)
            .map_or(0, |reference| reference.container)
    }
}

fn is_true(value: &str) -> bool {
    parse_bool(value) == Ok(true)
}
