//! Tells the cluster autoscaler that the sidecar's emptyDirs are no reason to keep a node.

use super::manifest::Node;

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/// Adds the emptyDirs among the `volumes` to those that the pod's annotations name.
pub fn allow(annotations: &mut Node, volumes: &[Node]) {
    let empty_dirs = volumes.iter().filter(|volume| volume.has("emptyDir"));
    let mut names = Vec::from_iter(annotations.get(SAFE_TO_EVICT).scalar());
    names.retain(|_| annotations.has(SAFE_TO_EVICT));
    names.extend(empty_dirs.map(Node::name));
    let names = names.join(",");
    annotations.set(SAFE_TO_EVICT, names);
}

/// Takes the names of the sidecar's volumes out again. If none is left, the key is left as null.
pub fn take_out(annotations: &mut Node, is_own: fn(&str) -> bool) {
    let Some(names) = annotations.get(SAFE_TO_EVICT).text() else {
        return;
    };
    let others: Vec<&str> = names.split(',').filter(|name| !is_own(name)).collect();
    let others = match others[..] {
        [] => Node::null(),
        _ => others.join(",").into(),
    };
    annotations.set(SAFE_TO_EVICT, others);
}

pub fn remove_if_unused(annotations: &mut Node) {
    if !annotations.has(SAFE_TO_EVICT) {
        annotations.remove(SAFE_TO_EVICT);
    }
}
