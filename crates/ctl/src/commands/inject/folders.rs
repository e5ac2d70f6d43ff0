//! Works out which folders the app and the sidecar must share.

use super::{
    needs::PathUse,
    paths::{is_within, parent},
    problem::{Refusal, Warning},
    sidecar::OWN_PATHS,
    workload::{Mount, Storage},
};

/// Where the recipes put their files. No image has anything there.
pub const USUAL_FOLDER: &str = "/run/configurator";

/// These hold too much of an image for a volume to take their place.
const SYSTEM_FOLDERS: [&str; 14] = [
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

/// The folders that the sidecar must be able to write. Each is a mount of the app's, or needs a new volume.
pub fn shared(
    paths: &[(PathUse, String)],
    mounts: &[Mount],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<String>, Refusal> {
    let mut existing = Vec::new();
    let mut new = Vec::new();
    for (usage, path) in paths {
        let mount = innermost_mount(path, mounts);
        warnings.extend(warning(*usage, path, mount, mounts));
        match place(*usage, path, mount)? {
            Place::AppMount(folder) => existing.push(folder),
            Place::NewVolume(folder) => new.push(folder),
            Place::NotShared => {}
        }
    }

    let holds_another = |outer: &str, inner: &str| outer != inner && is_within(inner, outer);
    let outermost = new
        .iter()
        .filter(|inner| !new.iter().any(|outer| holds_another(outer, inner)));
    let mut folders: Vec<String> = outermost
        .chain(&existing)
        .map(|&it| it.to_owned())
        .collect();
    folders.sort();
    folders.dedup();
    Ok(folders)
}

enum Place<'a> {
    AppMount(&'a str),
    NewVolume(&'a str),
    NotShared,
}

fn place<'a>(
    usage: PathUse,
    path: &'a str,
    mount: Option<&'a Mount>,
) -> Result<Place<'a>, Refusal> {
    let is_only_read = matches!(usage, PathUse::Source | PathUse::Base);
    if is_only_read || OWN_PATHS.iter().any(|own| is_within(path, own)) {
        return Ok(Place::NotShared);
    }
    let folder = folder_of(usage, path);
    match mount {
        // The edit goes into a copy of that mount.
        Some(mount) if usage == PathUse::Edit && mount.is_read_only => Ok(Place::NotShared),
        // An emptyDir would not outlive the pod, and may land in a folder that the app wants empty.
        None if matches!(usage, PathUse::Journal { .. }) => Ok(Place::NotShared),
        Some(mount) if mount.storage != Storage::ReadOnly => Ok(Place::AppMount(&mount.path)),
        // A new volume can lie below a read-only one, but cannot take its place.
        Some(mount) if is_within(&mount.path, folder) => Err(Refusal::ReadOnlyVolume {
            path: path.to_owned(),
            volume: mount.volume.clone(),
        }),
        _ if SYSTEM_FOLDERS.contains(&folder) => Err(Refusal::CoversSystemFolder {
            path: path.to_owned(),
            folder: folder.to_owned(),
        }),
        _ => Ok(Place::NewVolume(folder)),
    }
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
