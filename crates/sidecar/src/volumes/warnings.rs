//! Warns of files that outlive the journal, and that no undo record covers.

use std::path::Path;

use configurator_config::Service;

use super::mounts::{is_on_no_volume, is_persistent};

/// A folder of selected objects is no Generic's doing, so only a `journal` tells the next pod which files are ours.
pub fn lasting_folder_warning(service: &Service, state_dir: Option<&Path>) -> Option<String> {
    let mut folders = service.selected_folders();
    let Some(folder) = folders.find(|folder| is_persistent(&folder.path)) else {
        return unmounted_journal_warning(service);
    };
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

fn unmounted_journal_warning(service: &Service) -> Option<String> {
    let folder = service.journal.as_deref()?;
    if !service.needs_lasting_journal() || !is_on_no_volume(folder) {
        return None;
    }
    Some(format!(
        "the `journal` folder {} is on none of the sidecar's volumes, so the next pod cannot undo what this one leaves; \
         choose a folder on the app's volume, and mount that volume in the sidecar too",
        folder.display()
    ))
}
