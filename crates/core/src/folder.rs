//! Lays the keys of one source, or of several, out as the files of a folder.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{self, Path},
};

use configurator_api::{Blob, Item, Key};
use configurator_config::{File, Scope};
use configurator_util::text::quoted;
use minijinja::Value;

use crate::{
    applied::{has_separate_files, is_plain_folder},
    artifact::{Artifact, Artifacts, Content, Provenance},
    inputs::SourceVersions,
};

/// Linux's limit on one part of a path.
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

/// Each file's object and content, by relative path.
type Layout<'a> = BTreeMap<String, (Object<'a>, &'a Blob)>;

/// An object, and the entry under `files` that brings it into the folder.
#[derive(Clone, Copy)]
struct Object<'a> {
    entry: &'a File,
    source: &'a String,
    key: &'a Key,
    item: &'a Item,
}

/// A key that has no file, in a folder whose files do not belong together.
pub(super) struct LeftOutKey {
    pub source: String,
    pub object: Key,
    pub message: String,
}

/// Renders the `entries` of one folder, of which there is at least one. Unless the files belong
/// together, a key that cannot become one is added to `left_out`.
pub(super) fn render(
    entries: &[&File],
    sources: &SourceVersions,
    scope: &Scope,
    left_out: &mut Vec<LeftOutKey>,
) -> Result<Artifacts, String> {
    let folder = entries[0];
    let mut layout = Layout::new();
    // When two objects want one name, the oldest gets it.
    for object in oldest_first(entries, sources) {
        for (key, blob) in &object.item.data {
            let name = file_name(object.entry, object.item, key, scope);
            match name.and_then(|name| check_free(name, &layout)) {
                Ok(name) => {
                    layout.insert(name, (object, blob));
                }
                Err(error) if has_separate_files(folder, &scope.service) => {
                    let path = folder.path.display();
                    left_out.push(LeftOutKey {
                        source: object.source.clone(),
                        object: object.key.clone(),
                        message: format!("{path}: left out {key} of {}: {error}", object.key),
                    });
                }
                Err(error) => return Err(format!("the key {key}: {error}")),
            }
        }
    }

    if is_plain_folder(folder, &scope.service) {
        let is_shared = scope.service.is_shared_folder(&folder.path);
        Ok(as_plain_files(layout, is_shared))
    } else {
        Ok(as_one_unit(folder, layout))
    }
}

fn oldest_first<'a>(entries: &[&'a File], sources: &'a SourceVersions) -> Vec<Object<'a>> {
    let mut objects = Vec::new();
    for &entry in entries {
        if let Some(source) = entry.source()
            && let Some(items) = sources.get(source)
        {
            objects.extend(items.iter().map(|(key, item)| Object {
                entry,
                source,
                key,
                item,
            }));
        }
    }
    objects.sort_by_key(|object| object.item.created);
    objects
}

fn as_plain_files(layout: Layout<'_>, is_shared: bool) -> Artifacts {
    let mut artifacts = Vec::new();
    for (name, (object, blob)) in layout {
        let mut artifact = Artifact::new(Content::File(blob.clone()), object.entry);
        artifact.provenance = Some(Provenance {
            object: object.key.clone(),
            shared_source: is_shared.then(|| object.source.clone()),
        });
        artifacts.push((object.entry.path.join(name), artifact));
    }
    // Paths are slow to compare. These are all but sorted, so collecting them takes a tenth of the comparisons of inserting each.
    artifacts.into_iter().collect()
}

fn as_one_unit(file: &File, layout: Layout<'_>) -> Artifacts {
    let files = layout
        .into_iter()
        .map(|(name, (_, blob))| (name, blob.clone()));
    let artifact = Artifact::new(Content::Folder(files.collect()), file);
    [(file.path.clone(), artifact)].into()
}

fn file_name(file: &File, object: &Item, key: &str, scope: &Scope) -> Result<String, String> {
    // A name that a template makes of a Secret may be a part of it, so no message repeats it.
    let has_secret = scope.service.has_secret_source();
    let name = match file.template() {
        None => key.to_owned(),
        Some(template) => {
            let scope = Scope {
                entry: Some((object.value(), Value::from(key))),
                ..scope.clone()
            };
            match template.render(&scope) {
                Ok(name) => name,
                Err(_) if has_secret => return Err("its name cannot be rendered".into()),
                Err(error) => return Err(error.to_string()),
            }
        }
    };
    match relative_path(&name, &file.path) {
        Some(path) => Ok(path),
        None if has_secret => Err("its name is not a path within the folder".into()),
        None => Err(format!("{} is not a path within the folder", quoted(&name))),
    }
}

/// The file that `name` means within `folder`, without any `./` or doubled slash.
fn relative_path(name: &str, folder: &Path) -> Option<String> {
    let names_a_folder = name.ends_with('/') || name.ends_with("/.");
    if names_a_folder || name.len() > MAX_PATH_BYTES {
        return None;
    }
    let mut relative = name;
    if name.starts_with('/') {
        let folder = path::absolute(folder).ok()?;
        relative = Path::new(name).strip_prefix(folder).ok()?.to_str()?;
    }
    let parts: Vec<&str> = relative
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let is_valid = !parts.is_empty() && parts.iter().all(|part| is_valid_part(part));
    is_valid.then(|| parts.join("/"))
}

fn is_valid_part(part: &str) -> bool {
    // Names that start with two dots are ours, as they are the kubelet's in its volumes.
    !part.starts_with("..") && !part.contains('\0') && part.len() <= MAX_NAME_BYTES
}

/// A name is taken by a file of that name, by a file above it and by a file below it.
fn check_free(name: String, layout: &Layout<'_>) -> Result<String, String> {
    let clash = |other: &Object<'_>| format!("its name clashes with a file of {}", other.key);
    let parents = name.match_indices('/').map(|(end, _)| &name[..end]);
    for path in parents.chain([name.as_str()]) {
        if let Some((other, _)) = layout.get(path) {
            return Err(clash(other));
        }
    }
    let prefix = format!("{name}/");
    let mut following = layout.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
    match following.next() {
        Some((path, (other, _))) if path.starts_with(&prefix) => Err(clash(other)),
        _ => Ok(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_taken_in_any_spelling_that_stays_within_the_folder() {
        let path = |name| relative_path(name, Path::new("/srv/out"));
        for name in [
            "a/f",
            "./a/f",
            "a//f",
            "a/./f",
            "/srv/out/a/f",
            "//srv/./out//a/f",
        ] {
            assert_eq!(path(name).as_deref(), Some("a/f"), "{name}");
        }
        let outside = ["/f", "/srv/outer/f", "/srv/out/../f", "../f", "a/../../f"];
        let no_file = ["", ".", "a/", "a/.", "/srv/out", "..data", "a\0"];
        for name in outside.into_iter().chain(no_file) {
            assert_eq!(path(name), None, "{name}");
        }
    }
}
