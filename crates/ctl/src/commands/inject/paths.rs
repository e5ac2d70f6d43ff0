//! Paths within a container. They are text, since the command line also runs where `Path` has other rules.

/// Without a doubled or a final slash, and without `.`.
pub fn clean(path: &str) -> String {
    format!("/{}", segments(path).join("/"))
}

/// Of a clean path.
pub fn parent(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) | None => "/",
        Some((parent, _)) => parent,
    }
}

/// Whether the path is that folder, or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    relative_to(path, folder).is_some()
}

/// What follows `folder` in `path`, if the path is within it.
pub fn relative_to<'a>(path: &'a str, folder: &'a str) -> Option<Vec<&'a str>> {
    Some(segments(path).strip_prefix(&*segments(folder))?.to_vec())
}

pub fn segments(path: &str) -> Vec<&str> {
    path.split('/')
        .filter(|segment| !matches!(*segment, "" | "."))
        .collect()
}
