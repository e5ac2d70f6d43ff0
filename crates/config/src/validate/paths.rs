//! Checks that what a service writes does not overlap with what it edits or reads.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use configurator_util::yaml::ConfigError;

use crate::{
    key_edit::KeyEdit,
    service::{Origin, Service},
    spec,
};

/// The paths as the config has them, by their absolute form.
type Outputs<'a> = BTreeMap<PathBuf, &'a Path>;

/// Refuses what can never work, and returns warnings for what may.
pub fn check(spec: &spec::Service, service: &Service) -> Result<Vec<ConfigError>, ConfigError> {
    check_edits(spec, service)?;

    let files = service.files.iter().map(|file| file.path.as_path());
    let outputs = files.chain(service.edited_paths());
    let outputs: Outputs = outputs.map(|path| (absolute(path), path)).collect();
    let mut warnings = Vec::new();
    for ((name, definition), source) in spec.sources().zip(service.sources.values()) {
        let Origin::Path(path) = &source.origin else {
            continue;
        };
        let path = absolute(path);
        if let Some(output) = outputs.get(&path) {
            let shown = output.display();
            return Err(definition.error(format!(
                "{shown} is both the source `{name}` and an output, so a change to it could never be undone; \
                 write to another path"
            )));
        }
        for output in above_or_below(&path, &outputs) {
            let shown = output.display();
            warnings.push(definition.error(format!(
                "the source `{name}` overlaps the output {shown}, so each change causes another; \
                 write the output outside the source"
            )));
        }
    }
    Ok(warnings)
}

fn above_or_below<'a>(path: &Path, outputs: &Outputs<'a>) -> Vec<&'a Path> {
    let above = path.ancestors().filter_map(|folder| outputs.get(folder));
    // What is inside a folder sorts right after it.
    let later = outputs.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
    let below = later.take_while(|(output, _)| output.starts_with(path));
    above
        .chain(below.map(|(_, shown)| shown))
        .copied()
        .collect()
}

fn check_edits(spec: &spec::Service, service: &Service) -> Result<(), ConfigError> {
    let mut earlier: Vec<&KeyEdit> = Vec::new();
    let declared = spec.parameters().map(|(_, keys)| keys.with_value(()));
    let of_offer = spec.offer.iter().map(|offer| offer.with_value(()));
    for (definition, parameter) in declared.chain(of_offer).zip(service.definitions()) {
        let Some(edit) = &parameter.edit else {
            continue;
        };
        let path = edit.path.display();
        if service
            .files
            .iter()
            .any(|file| are_nested(&file.path, &edit.path))
        {
            return Err(definition.error(format!(
                "{path} is already written under `files`, so a parameter cannot also `edit` it"
            )));
        }
        if edit
            .from
            .as_ref()
            .is_some_and(|base| are_nested(base, &edit.path))
        {
            return Err(definition.error(format!(
                "{path} cannot be a copy of itself; give `path` another file than `from`"
            )));
        }
        for other in earlier.iter().filter(|other| other.path == edit.path) {
            if other.from != edit.from {
                return Err(definition.error(format!("all edits of {path} need the same `from`")));
            }
            if other.format != edit.format || other.in_place != edit.in_place {
                return Err(definition.error(format!(
                    "all edits of {path} need the same `format` and `inPlace`"
                )));
            }
            if other.is_same_key(edit) {
                return Err(definition.error(format!("another parameter edits {edit} already")));
            }
        }
        earlier.push(edit);
    }
    Ok(())
}

/// Whether one of the two is the other, or lies within it.
fn are_nested(first: &Path, second: &Path) -> bool {
    let first = absolute(first);
    let second = absolute(second);
    first.starts_with(&second) || second.starts_with(&first)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
