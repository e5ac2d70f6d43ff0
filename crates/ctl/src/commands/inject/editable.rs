//! Which of the app's mounts a config's `editable` takes in.

use super::{
    folders::innermost_mount,
    host::matches,
    manifest::Node,
    needs::Needs,
    workload::{Mount, Storage, command_line},
};

pub const CONFIG_FILE: &str = "[.](conf|cfg|cnf|ini|ya?ml|toml|json|xml|properties)$";
/// A path or a volume whose name says that it holds certificates, credentials, scripts or a site.
pub const NOT_CONFIG: &str = "(^|[/_.-])(certs?|certificates?|tls|ssl|pki|secrets?|serviceaccount|scripts?|html|www|htdocs|static|crt|key|pem|sh)([_.-][^/]*)?$";

/// By its path, or because the app's command line names a config in it.
pub fn takes_in(mount: &Mount, needs: &Needs, app: &Node, mounts: &[Mount]) -> bool {
    if needs.editable.is_empty() || mount.storage == Storage::OutlivesPod {
        return false;
    }
    let may_hold_config = matches(CONFIG_FILE, &mount.path)
        || !(matches(NOT_CONFIG, &mount.path) || matches(NOT_CONFIG, &mount.volume));
    let mut patterns = needs.editable.iter();
    if may_hold_config && patterns.any(|pattern| pattern.0.is_match(&mount.path)) {
        return true;
    }
    let is_config = |path: &str| {
        matches(CONFIG_FILE, path)
            || (may_hold_config && !mount.may_hold_secrets && !matches(NOT_CONFIG, path))
    };
    let is_on_mount =
        |path: &str| innermost_mount(path, mounts).is_some_and(|holder| holder.path == mount.path);
    named_paths(app).any(|path| is_on_mount(path) && is_config(path))
}

/// Those in a script or after a flag's `=` too.
fn named_paths(app: &Node) -> impl Iterator<Item = &str> {
    let ends_path = |next: char| !next.is_ascii_alphanumeric() && !"_./-".contains(next);
    command_line(app)
        .into_iter()
        .flat_map(move |word| word.split(ends_path))
        .filter(|word| word.starts_with('/'))
}
