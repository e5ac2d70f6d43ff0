//! Names the file for one key of an object.

use std::path::{self, Path};

use configurator_api::Item;
use configurator_config::{File, Scope};
use configurator_util::text::quoted;
use minijinja::Value;

/// Linux's limit on one part of a path.
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

/// Relative to the folder.
pub fn file_name(file: &File, object: &Item, key: &str, scope: &Scope) -> Result<String, String> {
    // A name that a template makes of a Secret may be a part of it, so no message repeats it.
    let has_secret = || scope.service.has_secret_source();
    let name = match file.template() {
        None => key.to_owned(),
        Some(template) => {
            let scope = Scope {
                entry: Some((object.value(), Value::from(key))),
                ..scope.clone()
            };
            match template.render(&scope) {
                Ok(name) => name,
                Err(_) if has_secret() => return Err("its name cannot be rendered".into()),
                Err(error) => return Err(error.to_string()),
            }
        }
    };
    match relative_path(&name, &file.path) {
        Some(path) => Ok(path),
        None if has_secret() => Err("its name is not a path within the folder".into()),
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
