//! Explains why a file could not be written.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

/// The error with its place and, for the usual mistakes in a pod, its remedy.
pub fn explain(path: &Path, error: &io::Error) -> String {
    match remedy(error) {
        Some(remedy) => format!("{}: {error}; {remedy}", path.display()),
        None => format!("{}: {error}", path.display()),
    }
}

pub(crate) fn explain_read_only_edit(path: &Path) -> String {
    format!(
        "cannot edit {}: it is on a read-only mount, so the app needs a copy of it; run `configurator inject` again, \
         name the file in the pod's annotation rtcfg.dvext.io/inject-edits if the label adds the sidecar, \
         or give the `edit` this file as `from` and a writable `path`",
        path.display()
    )
}

fn remedy(error: &io::Error) -> Option<String> {
    let remedy = match error.kind() {
        ErrorKind::ReadOnlyFilesystem => "mount an emptyDir there, without readOnly".to_owned(),
        ErrorKind::PermissionDenied => {
            let uid = rustix::process::geteuid().as_raw();
            format!("mount an emptyDir there, or let UID {uid} write to it")
        }
        ErrorKind::ResourceBusy => {
            "mount its folder, since a file mounted by subPath cannot be replaced".to_owned()
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "free some space, or raise the volume's sizeLimit".to_owned()
        }
        _ => return None,
    };
    Some(remedy)
}
