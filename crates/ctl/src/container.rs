//! What `attach` and `doctor` read from a container's spec.

use k8s_openapi::api::core::v1::{Container, VolumeMount};

use crate::commands::inject::paths::{is_within, segments};

pub fn mounts(container: &Container) -> impl Iterator<Item = &VolumeMount> {
    container.volume_mounts.iter().flatten()
}

/// The innermost mount that holds the path.
pub fn mount_of<'a>(container: &'a Container, path: &str) -> Option<&'a VolumeMount> {
    let holders = mounts(container).filter(|mount| is_within(path, &mount.mount_path));
    holders.max_by_key(|mount| segments(&mount.mount_path).len())
}

pub fn has_read_only_root(container: &Container) -> bool {
    let context = container.security_context.as_ref();
    context.is_some_and(|context| context.read_only_root_filesystem == Some(true))
}

/// For a capability that runtimes give to root unless it is dropped, such as `KILL`.
pub fn keeps_capability(container: &Container, capability: &str) -> bool {
    let is_in = |list: &Option<Vec<String>>| {
        let mut names = list.iter().flatten().map(|name| name.to_uppercase());
        names.any(|name| name == "ALL" || name.trim_start_matches("CAP_") == capability)
    };
    let context = container.security_context.as_ref();
    let capabilities = context.and_then(|context| context.capabilities.as_ref());
    capabilities.is_none_or(|given| is_in(&given.add) || !is_in(&given.drop))
}
