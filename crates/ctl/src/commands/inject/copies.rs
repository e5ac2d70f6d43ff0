//! Puts a copy that the sidecar can edit in the place of one of the app's read-only mounts.
//!
//! The app's own mount only moves to another path, so `--remove` finds all of it there.

use super::{
    editable,
    folders::innermost_mount,
    manifest::{Node, map},
    needs::{Needs, PathUse},
    workload::{Mount, mount_path},
};

/// Holds each copy under its number, and each file that is mounted by itself.
pub const VOLUME: &str = "configurator-copies";
/// Where the init container that makes the first copies mounts that volume.
const VOLUME_PATH: &str = "/configurator-copies";
const BASES_PATH: &str = "/configurator-base";

/// One of the app's mounts that is replaced by a copy.
#[derive(Debug)]
pub struct CopiedMount {
    number: usize,
    /// Where the app reads it.
    path: String,
    pub may_hold_secrets: bool,
}

/// The read-only mounts that hold an edited file, except for the `folders` that the sidecar must write to anyway.
pub fn needed(needs: &Needs, app: &Node, mounts: &[Mount], folders: &[String]) -> Vec<CopiedMount> {
    let editable = mounts
        .iter()
        .filter(|mount| editable::takes_in(mount, needs, app, mounts));
    let mut holders: Vec<&String> = editable.map(|mount| &mount.path).collect();
    for (usage, path) in &needs.paths {
        if *usage == PathUse::Edit
            && let Some(mount) = innermost_mount(path, mounts)
        {
            holders.push(&mount.path);
        }
    }
    let mut copies = Vec::new();
    for mount in mounts {
        if mount.is_read_only && holders.contains(&&mount.path) && !folders.contains(&mount.path) {
            copies.push(CopiedMount {
                number: copies.len(),
                path: mount.path.clone(),
                may_hold_secrets: mount.may_hold_secrets,
            });
        }
    }
    copies
}

impl CopiedMount {
    /// Tells the sidecar to keep the copy up to date.
    pub fn sidecar_flag(&self) -> String {
        format!("--copy={}={}", base_path(self.number), self.path)
    }

    /// Moves the app's mount aside, and mounts the copy where it was.
    pub fn put_in_place(&self, app_mounts: &mut Vec<Node>) {
        let mut mounts = app_mounts.iter_mut();
        let Some(mount) = mounts.find(|mount| mount_path(mount) == self.path) else {
            return;
        };
        let copy = map! {
            "name": VOLUME,
            "mountPath": mount.get("mountPath").clone(),
            "subPath": self.number.to_string(),
            "readOnly": true,
        };
        let mut base = std::mem::replace(mount, copy);
        base.set("mountPath", base_path(self.number));
        app_mounts.push(base);
    }
}

/// The mounts of files that the sidecar writes into a folder of the app's image.
pub fn single_file_mounts(files: &[String]) -> Vec<Node> {
    let mount = |(number, path): (usize, &String)| {
        map! {"name": VOLUME, "mountPath": path.as_str(), "subPath": file_name(number)}
    };
    files.iter().enumerate().map(mount).collect()
}

/// The arguments and the mounts of the init container that makes the first copies. A `subPath` must exist before the
/// container that mounts it is made, and the sidecar is such a container too.
pub fn first_copy(
    copies: &[CopiedMount],
    files: &[String],
    app_mounts: &[Node],
) -> (Vec<String>, Vec<Node>) {
    let mut args = vec!["copy".to_owned()];
    let mut mounts = vec![map! {"name": VOLUME, "mountPath": VOLUME_PATH}];
    for copy in copies {
        let base = base_path(copy.number);
        args.push(format!("{base}={VOLUME_PATH}/{}", copy.number));
        let of_base = app_mounts.iter().find(|mount| mount_path(mount) == base);
        mounts.extend(of_base.cloned());
    }
    for number in 0..files.len() {
        args.push(format!("--blank={VOLUME_PATH}/{}", file_name(number)));
    }
    (args, mounts)
}

/// Moves each of the app's mounts back to where its copy is.
pub fn take_out(mounts: &mut Vec<Node>) {
    let mut copies = mounts.clone();
    copies.retain(|mount| mount.name() == VOLUME);
    for copy in copies {
        let base = base_path(copy.get("subPath").text().unwrap_or_default());
        if let Some(base_index) = mounts.iter().position(|mount| mount_path(mount) == base)
            && let Some(copy_index) = mounts.iter().position(|mount| *mount == copy)
        {
            mounts[base_index].set("mountPath", copy.get("mountPath").clone());
            mounts.swap(base_index, copy_index);
            mounts.remove(base_index);
        }
    }
}

fn file_name(number: usize) -> String {
    format!("file-{number}")
}

fn base_path(number: impl std::fmt::Display) -> String {
    format!("{BASES_PATH}/{number}")
}
