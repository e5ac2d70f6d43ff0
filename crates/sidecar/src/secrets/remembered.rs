//! Finds the passwords that commands have kept with `remember`, of config/functions/passwords.sh.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::process::geteuid;

/// Those of all this pod's services.
pub(super) fn password_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in folders() {
        let passwords = entries(&folder).filter(|(name, _)| name.ends_with("password"));
        files.extend(passwords.map(|(_, file)| file));
    }
    files
}

/// Removes all that commands have remembered.
pub fn forget_remembered() {
    for folder in folders() {
        // It goes with the pod at the latest.
        let _ = fs::remove_dir_all(folder);
    }
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let prefix = format!(
        "configurator_{}_{}_",
        variable("POD_NAMESPACE"),
        variable("POD_NAME")
    );
    entries(Path::new("/dev/shm"))
        .filter(move |(name, folder)| name.starts_with(&prefix) && is_own_folder(folder))
        .map(|(_, folder)| folder)
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| {
        (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        )
    })
}

/// With a folder of its own, another user could have any word hidden from messages.
fn is_own_folder(path: &Path) -> bool {
    fs::symlink_metadata(path)
        .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == geteuid().as_raw())
}
