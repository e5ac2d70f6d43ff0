//! Follows Generics that are YAML files, for running without a cluster.

mod manifest;
mod store;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_api::{Generic, snapshot::SnapshotUpdate};
use configurator_util::yaml::ConfigFileError;
use futures::{StreamExt, stream::BoxStream};
use tracing::warn;

use self::store::GenericStore;
use super::notifier::Notifier;

/// Follows the Generics in `folder`. With a `store_file`, they keep their identity across a restart.
pub fn follow_folder(
    folder: PathBuf,
    store_file: Option<PathBuf>,
) -> BoxStream<'static, SnapshotUpdate<Arc<Generic>>> {
    let changes = Notifier::new(vec![folder.clone()]).changes();
    let mut follower = FolderFollower::new(folder, store_file);
    changes.map(move |()| follower.refresh()).boxed()
}

/// The Generics in a file or folder, as if all were created now.
pub fn read_generics(path: &Path) -> Result<Vec<Arc<Generic>>, ConfigFileError> {
    let (store, errors) = GenericStore::default().refreshed(path)?;
    match errors.into_iter().next() {
        Some(error) => Err(error),
        None => Ok(store.generics().into_values().collect()),
    }
}

struct FolderFollower {
    folder: PathBuf,
    store: GenericStore,
    store_file: Option<PathBuf>,
    /// The errors of the last refresh, which are not logged again.
    logged: Vec<ConfigFileError>,
}

impl FolderFollower {
    fn new(folder: PathBuf, store_file: Option<PathBuf>) -> Self {
        let store = store_file.as_deref().map(GenericStore::load);
        Self {
            folder,
            store: store.unwrap_or_default(),
            store_file: store_file.filter(|file| !GenericStore::is_from_newer_version(file)),
            logged: Vec::new(),
        }
    }

    fn refresh(&mut self) -> SnapshotUpdate<Arc<Generic>> {
        match self.store.refreshed(&self.folder) {
            Ok((store, errors)) => {
                self.replace_store(store);
                self.log_once(errors);
                SnapshotUpdate::Listed(self.store.generics())
            }
            Err(error) => {
                let message = format!("cannot read Generics from {error}");
                self.log_once(vec![error]);
                SnapshotUpdate::Down(message)
            }
        }
    }

    fn replace_store(&mut self, store: GenericStore) {
        if store != self.store
            && let Some(file) = &self.store_file
            && let Err(error) = store.save(file)
        {
            let folder = self.folder.display();
            warn!("cannot save the Generics of {folder} in the state folder: {error}");
        }
        self.store = store;
    }

    fn log_once(&mut self, errors: Vec<ConfigFileError>) {
        for error in &errors {
            if !self.logged.contains(error) {
                warn!("{error}; the Generics that were last read from it stay in effect");
            }
        }
        self.logged = errors;
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_store_of_a_newer_version_is_left_alone_whatever_its_shape() {
        let folder = tempfile::tempdir().unwrap();
        let store_file = folder.path().join("generics.json");
        let newer = r#"{"version": 2, "files": []}"#;
        fs::write(&store_file, newer).unwrap();

        FolderFollower::new(folder.path().to_owned(), Some(store_file.clone())).refresh();

        assert_eq!(fs::read_to_string(store_file).unwrap(), newer);
    }
}
