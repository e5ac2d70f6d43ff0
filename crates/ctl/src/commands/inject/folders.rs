//! Works out which folders the app and the sidecar must share.

use super::{
    host::matches,
    java,
    manifest::Node,
    needs::{Needs, PathUse},
    paths::{is_within, parent},
    problem::{Refusal, Warning},
    sidecar::OWN_PATHS,
    workload::{Mount, Storage},
};

/// Where the recipes put their files. No image has anything there.
pub const USUAL_FOLDER: &str = "/run/configurator";

/// These hold too much of an image for a volume to take their place.
pub const SYSTEM_FOLDERS: [&str; 14] = [
    "/",
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr",
    "/usr/local",
    "/var",
    "/var/lib",
    "/var/run",
];

/// Folders in which an image has no files of its own.
pub const OWN_FOLDER: &str = "/configurator(/|$)";
pub const RUNTIME_FOLDER: &str = "^/(run|var/run|tmp|dev/shm)/";
/// Folders in which it must be expected to have some.
const IMAGE_FOLDER: &str = "^/(app|etc|home|opt|srv|usr|var/www)(/|$)";

/// What the sidecar must be able to write for the app.
pub struct Shared {
    /// Each is a mount of the app's, or needs a new volume.
    pub folders: Vec<String>,
    /// Each is mounted by itself, so that the app still sees the rest of its image's folder.
    pub files: Vec<String>,
}

/// With `copy_from_image`, a new volume may start as a copy of the image's folder.
pub fn shared(
    paths: &[(PathUse, String)],
    mounts: &[Mount],
    copy_from_image: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Shared, Refusal> {
    let mut existing = Vec::new();
    let mut new = Vec::new();
    let mut files = Vec::new();
    for (usage, path) in paths {
        let mount = innermost_mount(path, mounts);
        warnings.extend(warning(*usage, path, mount, mounts));
        let place = match mount {
            _ if OWN_PATHS.iter().any(|own| is_within(path, own)) => Place::NotShared,
            Some(mount) => place_on_mount(*usage, path, mount)?,
            None => place_in_image(*usage, path, copy_from_image, warnings)?,
        };
        match place {
            Place::AppMount(folder) => existing.push(folder),
            Place::NewVolume(folder) => new.push(folder),
            Place::SingleFile => files.push(path.clone()),
            Place::NotShared => {}
        }
    }

    let holds_another = |outer: &str, inner: &str| outer != inner && is_within(inner, outer);
    let outermost = new
        .iter()
        .filter(|inner| !new.iter().any(|outer| holds_another(outer, inner)));
    let mut folders: Vec<String> = Vec::new();
    for &folder in outermost.chain(&existing) {
        if !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_owned());
        }
    }
    files.retain(|file| !new.iter().any(|folder| is_within(file, folder)));
    Ok(Shared { folders, files })
}

enum Place<'a> {
    AppMount(&'a str),
    NewVolume(&'a str),
    SingleFile,
    NotShared,
}

fn place_on_mount<'a>(
    usage: PathUse,
    path: &'a str,
    mount: &'a Mount,
) -> Result<Place<'a>, Refusal> {
    let folder = folder_of(usage, path);
    match usage {
        PathUse::Source | PathUse::Base => Ok(Place::NotShared),
        // The edit goes into a copy of that mount.
        PathUse::Edit if mount.is_read_only => Ok(Place::NotShared),
        _ if mount.storage != Storage::ReadOnly => Ok(Place::AppMount(&mount.path)),
        // A new volume can lie below a read-only one, but cannot take its place.
        _ if is_within(&mount.path, folder) => Err(Refusal::ReadOnlyVolume {
            path: path.to_owned(),
            volume: mount.volume.clone(),
        }),
        _ => Ok(Place::NewVolume(folder)),
    }
}

/// An init container can copy only from the image that it names, and `kubectl set image` changes only the app's.
fn place_in_image<'a>(
    usage: PathUse,
    path: &'a str,
    copy_from_image: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Place<'a>, Refusal> {
    let folder = folder_of(usage, path);
    let is_system_folder = SYSTEM_FOLDERS.contains(&folder);
    let loses_nothing =
        copy_from_image || matches(OWN_FOLDER, folder) || matches(RUNTIME_FOLDER, folder);
    match usage {
        // A mount point within a database's folder would keep it from being initialised.
        PathUse::Source | PathUse::Journal { .. } => Ok(Place::NotShared),
        PathUse::Base if loses_nothing => Ok(Place::NotShared),
        PathUse::Base => Err(Refusal::ImageFile(path.to_owned())),
        PathUse::File if is_system_folder || !loses_nothing => Ok(Place::SingleFile),
        _ if is_system_folder => Err(Refusal::CoversSystemFolder {
            path: path.to_owned(),
            folder: folder.to_owned(),
        }),
        _ if loses_nothing => Ok(Place::NewVolume(folder)),
        PathUse::Edit => Err(Refusal::ImageFile(path.to_owned())),
        _ if matches(IMAGE_FOLDER, folder) => Err(Refusal::ImageFile(folder.to_owned())),
        _ => {
            warnings.push(Warning::HidesFolder(folder.to_owned()));
            Ok(Place::NewVolume(folder))
        }
    }
}

/// The `placeholders` that the app gets as empty files: those in its image, if it cannot write to that.
pub fn placeholders(needs: &Needs, spec: &Node, app: &Node, mounts: &[Mount]) -> Vec<String> {
    let setting = |key| {
        let own = app.at(&["securityContext", key]);
        if own.is_null() {
            spec.at(&["securityContext", key])
        } else {
            own
        }
    };
    let is_locked = setting("readOnlyRootFilesystem").is_true()
        || setting("runAsNonRoot").is_true()
        || setting("runAsUser").text().is_some_and(|user| user != "0");
    let mut paths = needs.placeholders.clone();
    paths.retain(|path| is_locked && innermost_mount(path, mounts).is_none());
    paths
}

/// The folder that needs a new volume, if the app is a JVM that could not write to it.
pub fn temporary_for_jvm(needs: &Needs, app: &Node, mounts: &[Mount]) -> Option<String> {
    let is_read_only = app
        .at(&["securityContext", "readOnlyRootFilesystem"])
        .is_true();
    let is_in_image = innermost_mount(java::TEMPORARY_FOLDER, mounts).is_none();
    (needs.jvm && is_read_only && is_in_image).then(|| java::TEMPORARY_FOLDER.to_owned())
}

fn warning(usage: PathUse, path: &str, mount: Option<&Mount>, mounts: &[Mount]) -> Option<Warning> {
    let outlives_pod = |mount: &Mount| mount.storage == Storage::OutlivesPod;
    match usage {
        PathUse::Journal {
            is_only_record: true,
        } if !mount.is_some_and(outlives_pod) => {
            let data = mounts.iter().find(|mount| outlives_pod(mount))?;
            Some(Warning::JournalEndsWithPod {
                journal: path.to_owned(),
                data: data.path.clone(),
            })
        }
        PathUse::Source if mount.is_none() => Some(Warning::SourceOutsideVolume(path.to_owned())),
        _ => None,
    }
}

/// The folder that a new volume for this path would be mounted at.
fn folder_of(usage: PathUse, path: &str) -> &str {
    match usage {
        _ if is_within(path, USUAL_FOLDER) => USUAL_FOLDER,
        PathUse::Folder | PathUse::Journal { .. } | PathUse::Source => path,
        PathUse::File | PathUse::Edit | PathUse::Base | PathUse::Socket => parent(path),
    }
}

pub fn innermost_mount<'a>(path: &str, mounts: &'a [Mount]) -> Option<&'a Mount> {
    let holders = mounts.iter().filter(|mount| is_within(path, &mount.path));
    holders.max_by_key(|mount| mount.path.len())
}
