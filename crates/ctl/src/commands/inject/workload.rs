//! Finds the workloads among the objects of a document, and reads their pods.

use std::fmt;

use configurator_api::WorkloadKind;

use super::{
    manifest::{Document, Node},
    out_of_reach::controller_of,
    paths,
};

/// The annotation that names the container which `kubectl logs` takes.
pub const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
pub const READ_ONLY_VOLUMES: [&str; 5] =
    ["configMap", "secret", "projected", "downwardAPI", "image"];
/// The kinds of volume that have a `readOnly` of their own.
const LOCKABLE_VOLUMES: [&str; 3] = ["persistentVolumeClaim", "csi", "nfs"];
const SECRET_VOLUMES: [&str; 3] = ["secret", "projected", "csi"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    pub kind: WorkloadKind,
    /// Its `name`, or else what its `generateName` starts with. Empty if it has neither.
    pub name: String,
    pub namespace: Option<String>,
}

/// One of the app's `volumeMounts`.
#[derive(Debug)]
pub struct Mount {
    pub path: String,
    pub volume: String,
    pub storage: Storage,
    /// By its volume's kind, or because the mount or the volume says so.
    pub is_read_only: bool,
    pub may_hold_secrets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// Filled by the kubelet, as from a ConfigMap.
    ReadOnly,
    EndsWithPod,
    OutlivesPod,
}

/// The [`objects`] of every document, in order.
pub fn objects_in(documents: &mut [Document]) -> impl Iterator<Item = &mut Node> {
    documents
        .iter_mut()
        .flat_map(|document| objects(&mut document.root))
}

/// The object itself, or those within it if it is a List.
pub fn objects(root: &mut Node) -> Vec<&mut Node> {
    if !is_list(root) {
        return vec![root];
    }
    let items = root.items_mut("items").into_iter().flatten();
    items.flat_map(objects).collect()
}

pub fn is_list(object: &Node) -> bool {
    let kind = object.get("kind").text().unwrap_or_default();
    kind.ends_with("List") && object.has("items")
}

impl Workload {
    /// `None` for any other kind, and for what a controller makes from its own template.
    pub fn of(object: &Node) -> Option<Self> {
        let api_version = object.get("apiVersion").text()?;
        let kind = WorkloadKind::of_manifest(api_version, object.get("kind").text()?)?;
        if controller_of(object).is_some() {
            return None;
        }
        let metadata = object.get("metadata");
        let prefix = metadata.get("generateName").text().unwrap_or_default();
        let name = metadata.get("name").text();
        Some(Self {
            kind,
            name: name
                .unwrap_or(prefix.trim_end_matches(['-', '.']))
                .to_owned(),
            namespace: metadata.get("namespace").text().map(str::to_owned),
        })
    }

    /// Whether `NAME` or `KIND/NAME` means this workload.
    pub fn is_called(&self, reference: &str) -> bool {
        let Some((kind, name)) = reference.split_once('/') else {
            return reference == self.name;
        };
        name == self.name && WorkloadKind::called(kind) == Some(self.kind)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind.singular(), self.name)
    }
}

/// The init containers of a pod's spec, then the others.
pub fn all_containers(spec: &Node) -> impl Iterator<Item = &Node> {
    let init_containers = spec.get("initContainers").items();
    init_containers.iter().chain(spec.get("containers").items())
}

/// The texts in a list, such as a `command`.
pub fn words(list: &Node) -> impl Iterator<Item = &str> {
    list.items().iter().filter_map(Node::text)
}

/// Its `command`, then its `args`.
pub fn command_line(container: &Node) -> Vec<&str> {
    let command = words(container.get("command"));
    command.chain(words(container.get("args"))).collect()
}

/// Whether the variable is in its `env`. Those of `envFrom` cannot be seen.
pub fn declares(container: &Node, variable: &str) -> bool {
    let mut variables = container.get("env").items().iter();
    variables.any(|declared| declared.name() == variable)
}

pub fn mount_path(mount: &Node) -> String {
    paths::clean(mount.get("mountPath").text().unwrap_or_default())
}

pub fn mounts(spec: &Node, container: &Node) -> Vec<Mount> {
    let mounts = container.get("volumeMounts").items().iter();
    mounts.map(|mount| Mount::new(mount, spec)).collect()
}

impl Mount {
    fn new(mount: &Node, spec: &Node) -> Self {
        let mut volumes = spec.get("volumes").items().iter();
        let volume = volumes.find(|volume| volume.name() == mount.name());
        let storage = storage(volume);
        let is_locked = |volume: &Node| {
            LOCKABLE_VOLUMES
                .iter()
                .any(|kind| volume.at(&[kind, "readOnly"]).is_true())
        };
        let is_secret = |volume: &Node| SECRET_VOLUMES.iter().any(|kind| volume.has(kind));
        Self {
            path: mount_path(mount),
            volume: mount.name().to_owned(),
            storage,
            is_read_only: storage == Storage::ReadOnly
                || mount.get("readOnly").is_true()
                || volume.is_some_and(is_locked),
            may_hold_secrets: volume.is_some_and(is_secret),
        }
    }
}

fn storage(volume: Option<&Node>) -> Storage {
    let Some(volume) = volume else {
        // It is one of a StatefulSet's `volumeClaimTemplates`.
        return Storage::OutlivesPod;
    };
    // Kubernetes makes an emptyDir of a volume that has only a name.
    let given = volume
        .entries()
        .iter()
        .filter(|(_, value)| !value.is_null());
    let has_only_a_name = given.count() == 1;
    if READ_ONLY_VOLUMES.iter().any(|kind| volume.has(kind)) {
        Storage::ReadOnly
    } else if volume.has("emptyDir") || volume.has("ephemeral") || has_only_a_name {
        Storage::EndsWithPod
    } else {
        Storage::OutlivesPod
    }
}
