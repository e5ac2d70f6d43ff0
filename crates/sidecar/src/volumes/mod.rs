//! What the pod's volumes mean for a service: which outlive the pod, which the app sees, and what is kept on them.
//!
//! All of it is learnt from `/proc`, and nothing from the pod's spec.

mod app_files;
mod app_volumes;
mod folder_lock;
mod mounts;
mod record_store;
mod undo_records;
mod warnings;

pub use app_files::{AppFiles, MountedFiles};
pub use app_volumes::check_room_for_record;
pub use folder_lock::{FolderLock, FolderLocks};
pub use mounts::{Mounts, ends_with_pod, is_mount_point, is_on_no_volume, mount_of, resolve};
pub use record_store::RecordStore;
pub use undo_records::UndoRecords;
pub use warnings::lasting_folder_warning;
