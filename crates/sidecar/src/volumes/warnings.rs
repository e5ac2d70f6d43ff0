//! Warns of files that outlive the journal, and that no undo record covers.

use std::path::Path;

use configurator_config::Service;

use super::mounts::{Mounts, resolve};

/// A folder of selected objects is no Generic's doing, so only a `journal` tells the next pod which files are ours.
pub fn lasting_folder_warning(service: &Service, state_dir: Option<&Path>) -> Option<String> {
    let is_persistent = |path: &Path| Mounts::own().is_persistent(&resolve(path));
    let folder = service.files.iter().find(|file| {
        let source = file.source().and_then(|name| service.sources.get(name));
        source.is_some_and(|source| source.is_selected()) && is_persistent(&file.path)
    })?;
    let mut journals = service.journal.as_deref().into_iter().chain(state_dir);
    if journals.any(is_persistent) {
        return None;
    }
    Some(format!(
        "{} outlives the pod, but the journal does not, so the next pod would keep the files of objects that are \
         deleted meanwhile; give the service a `journal` folder on that volume",
        folder.path.display()
    ))
}
