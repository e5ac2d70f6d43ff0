//! Where an agent has the app's `subPath` mounts, of which it can mount only the whole volume.

use std::{
    env,
    path::{Path, PathBuf},
};

use configurator_api::agent::MOUNTS_VARIABLE;

/// What the app has of the volume that is mounted here. Other pods may have other parts of it.
pub fn parts_of_volume(mount_point: &Path) -> Vec<PathBuf> {
    let moved = env::var(MOUNTS_VARIABLE).unwrap_or_default();
    let mut parts = Vec::new();
    for (_app_path, own_path) in moved.lines().filter_map(|line| line.split_once('\t')) {
        if Path::new(own_path).starts_with(mount_point) {
            parts.push(own_path.into());
        }
    }
    if parts.is_empty() {
        parts.push(mount_point.to_owned());
    }
    parts
}
