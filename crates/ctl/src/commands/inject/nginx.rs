//! `--recipe nginx`, which reaches an unmodified nginx through a drop-in file in conf.d.

use super::{
    folders::innermost_mount,
    needs::Needs,
    problem::{Refusal, Warning},
    workload::{Mount, Storage},
};

pub const CONFIG: &str = include_str!("nginx.yaml");

const MAIN_FILE: &str = "/etc/nginx/nginx.conf";
const DROP_IN: &str = "/etc/nginx/conf.d/configurator.conf";
const INCLUDED: [&str; 2] = [
    "/run/configurator/http.conf",
    "/run/configurator/server.conf",
];

/// Whether nginx finds this file of the sidecar's by way of conf.d.
pub fn finds(path: &str, needs: &Needs) -> bool {
    has_drop_in(needs) && (path == DROP_IN || INCLUDED.contains(&path))
}

/// Looks for mounts that replace the image's layout, on which the drop-in relies.
pub fn check_mounts(
    needs: &Needs,
    mounts: &[Mount],
    warnings: &mut Vec<Warning>,
) -> Result<(), Refusal> {
    if !has_drop_in(needs) {
        return Ok(());
    }
    if let Some(mount) = innermost_mount(DROP_IN, mounts)
        && mount.storage == Storage::ReadOnly
    {
        return Err(Refusal::ReadOnlyNginxFolder(mount.volume.clone()));
    }
    if let Some(mount) = innermost_mount(MAIN_FILE, mounts) {
        warnings.push(Warning::OwnNginxConf(mount.volume.clone()));
    }
    Ok(())
}

fn has_drop_in(needs: &Needs) -> bool {
    needs.paths.iter().any(|(_, path)| path == DROP_IN)
}
