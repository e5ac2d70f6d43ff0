//! Reaches an app that mounts a file which has been replaced since, as an editor or an earlier release does.

use std::{fs, io, path::Path};

use tracing::debug;

use super::{Swaps, entry::Attributes, in_place::overwrite};

impl Swaps {
    /// Gives the app's own file what `path` now holds. If its mount is read-only, the report says that it is behind.
    pub(super) fn update_replaced(&self, path: &Path) {
        if let Some(apps) = self.mounted.replaced.get(path)
            && let Err(error) = copy_into(path, apps)
        {
            debug!("cannot write {}: {error}", apps.display());
        }
    }
}

fn copy_into(ours: &Path, apps: &Path) -> io::Result<()> {
    let attributes = Attributes::of(&fs::metadata(apps)?);
    overwrite(apps, &fs::read(ours)?, attributes)
}
