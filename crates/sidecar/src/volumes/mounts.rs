//! What a container has mounted, from its `/proc/PID/mountinfo`. Anyone who sees a process may read that.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use procfs::process::MountInfo;

use crate::roots;

/// How the kernel marks the source of a mount that has been replaced or removed.
const DELETED: &str = "//deleted";
const CONFIG_MAP_VOLUMES: &str = "kubernetes.io~configmap";
/// The kubelet's folders for the volumes that it deletes with the pod.
const POD_VOLUMES: [&str; 3] = [
    "kubernetes.io~empty-dir",
    CONFIG_MAP_VOLUMES,
    "kubernetes.io~git-repo",
];
/// Where containerd and CRI-O keep what they make for one container, such as a `VOLUME` that its image declares.
const RUNTIME_FOLDERS: [&str; 2] = ["io.containerd.grpc.v1.cri", "overlay-containers"];
const NETWORK_FILE_SYSTEMS: [&str; 8] = [
    "nfs", "cifs", "smb3", "ceph", "fuse", "lustre", "9p", "virtiofs",
];

static OWN: LazyLock<Mounts> = LazyLock::new(|| Mounts::read("self").unwrap_or_default());

#[derive(Default)]
pub struct Mounts(Vec<Mount>);

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub mount_point: PathBuf,
    source: Source,
    /// Whether another file has taken the name of the mounted one.
    pub is_replaced: bool,
    file_system: String,
    pub is_writable: bool,
}

/// Which container a process is in, as the kubelet's path for its termination log tells.
pub struct Container {
    /// The pod's UID.
    pub pod: String,
    pub name: String,
    /// Differs for each start.
    pub instance: String,
}

/// A place in a file system, which is the same in every container.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    device: String,
    path: PathBuf,
}

impl Mounts {
    pub fn own() -> &'static Self {
        &OWN
    }

    pub fn read(pid: impl std::fmt::Display) -> Option<Self> {
        let table = fs::read(format!("/proc/{pid}/mountinfo")).ok()?;
        Some(Self::parse(&String::from_utf8_lossy(&table)))
    }

    fn parse(table: &str) -> Self {
        Self(table.lines().filter_map(Mount::parse).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// The mount that a path without links is on.
    pub fn holding(&self, path: &Path) -> Option<&Mount> {
        let holders = self
            .0
            .iter()
            .filter(|mount| path.starts_with(&mount.mount_point));
        holders.max_by_key(|mount| mount.mount_point.components().count())
    }

    pub fn source_of(&self, path: &Path) -> Option<Source> {
        let mount = self.holding(path)?;
        Some(Source {
            device: mount.source.device.clone(),
            path: roots::below(
                &mount.source.path,
                path.strip_prefix(&mount.mount_point).ok()?,
            ),
        })
    }

    /// Whether any path leads to `source`, with no other mount on top.
    pub fn shows(&self, source: &Source) -> bool {
        let mut paths = self.paths_toward(source);
        paths.any(|path| self.source_of(&path).as_ref() == Some(source))
    }

    /// Whether something is mounted right on top of `source`. Replacing it would end that mount.
    pub fn covers(&self, source: &Source) -> bool {
        let mut paths = self.paths_toward(source);
        paths.any(|path| self.has(&path) && self.source_of(&path).as_ref() != Some(source))
    }

    fn paths_toward(&self, source: &Source) -> impl Iterator<Item = PathBuf> {
        let mounts = self.0.iter().filter(|mount| !mount.is_replaced);
        mounts.filter_map(|mount| {
            Some(roots::below(
                &mount.mount_point,
                source.within(&mount.source)?,
            ))
        })
    }

    /// The mounts of `source` itself or of something in it, each with its path from `source`.
    pub fn of_parts<'a>(
        &'a self,
        source: &'a Source,
    ) -> impl Iterator<Item = (&'a Path, &'a Mount)> {
        let mounts = self.0.iter();
        mounts.filter_map(move |mount| Some((mount.source.within(source)?, mount)))
    }

    /// After a `chroot`, a process's table lacks what it could read before.
    pub fn is_whole(&self) -> bool {
        self.has("/") && self.has("/proc")
    }

    pub fn is_of_pod(&self) -> bool {
        let mut sources = self.0.iter().map(|mount| &mount.source.path);
        self.has("/dev/termination-log") || sources.any(|path| path.ends_with("etc-hosts"))
    }

    pub fn container(&self) -> Option<Container> {
        self.0.iter().rev().find_map(|mount| {
            let path = mount.source.path.to_str()?;
            let names: Vec<&str> = path.split('/').collect();
            let [.., "pods", pod, "containers", name, instance] = names[..] else {
                return None;
            };
            Some(Container {
                pod: pod.to_owned(),
                name: name.to_owned(),
                instance: instance.to_owned(),
            })
        })
    }

    /// For our own mounts: whether they are a pod's, and the path is in the container itself. It need not exist.
    pub fn is_on_no_volume(&self, path: &Path) -> bool {
        let mut existing = path.ancestors().flat_map(fs::canonicalize);
        let mount = existing.next().and_then(|path| self.holding(&path));
        self.is_of_pod() && mount.is_some_and(Mount::ends_with_container)
    }

    /// The writable mounts of a pod that are known to outlive it. Some are single files.
    pub fn persistent(&self) -> impl Iterator<Item = &Mount> {
        let is_of_pod = self.is_of_pod();
        self.0
            .iter()
            .filter(move |mount| is_of_pod && mount.is_persistent())
    }

    fn has(&self, mount_point: impl AsRef<Path>) -> bool {
        self.0
            .iter()
            .any(|mount| mount.mount_point == mount_point.as_ref())
    }
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let info = MountInfo::from_line(line).ok()?;
        let root = info.root.strip_suffix(DELETED);
        Some(Self {
            mount_point: unescape(&info.mount_point.to_string_lossy()),
            source: Source {
                device: info.majmin,
                path: unescape(root.unwrap_or(&info.root)),
            },
            is_replaced: root.is_some(),
            file_system: info.fs_type,
            is_writable: info.mount_options.contains_key("rw"),
        })
    }

    /// An emptyDir in memory looks like any tmpfs, and so is not known to.
    pub fn ends_with_pod(&self) -> bool {
        let mut folders = self.source.path.iter();
        folders.any(|folder| POD_VOLUMES.iter().any(|kind| folder == *kind))
    }

    pub fn is_config_map(&self) -> bool {
        let mut folders = self.source.path.iter();
        folders.any(|folder| folder == CONFIG_MAP_VOLUMES)
    }

    pub fn is_in_memory(&self) -> bool {
        self.file_system == "tmpfs"
    }

    /// Whether it is a `subPath` of a volume in memory, whose files the kubelet keeps in a folder such as `..2027_01_02`.
    pub fn is_part_of_projection(&self) -> bool {
        self.source.path.to_string_lossy().starts_with("/..")
    }

    /// Other nodes do not see a lock on its folders, and see their attributes late.
    pub fn is_on_network(&self) -> bool {
        NETWORK_FILE_SYSTEMS
            .iter()
            .any(|kind| self.file_system.starts_with(kind))
    }

    fn is_persistent(&self) -> bool {
        let path = &self.mount_point;
        let is_of_system = ["/proc", "/sys", "/dev"]
            .iter()
            .any(|top| path.starts_with(top));
        let ends = self.is_in_memory() || self.ends_with_pod() || self.ends_with_container();
        self.is_writable && !is_of_system && !ends
    }

    fn ends_with_container(&self) -> bool {
        let mut folders = self.source.path.iter();
        self.mount_point == Path::new("/")
            || folders.any(|folder| RUNTIME_FOLDERS.iter().any(|name| folder == *name))
    }
}

impl Source {
    fn within(&self, outer: &Self) -> Option<&Path> {
        let rest = self.path.strip_prefix(&outer.path).ok()?;
        (self.device == outer.device).then_some(rest)
    }
}

/// The mount that a path without links is on, in whichever container that is.
pub fn mount_of(path: &Path) -> Option<Mount> {
    match roots::split(path) {
        Some((pid, path)) => Mounts::read(pid)?.holding(&path).cloned(),
        None => Mounts::own().holding(path).cloned(),
    }
}

/// Whether a path without links is mounted by itself.
pub fn is_mount_point(path: &Path) -> bool {
    let in_its_root = roots::split(path).map_or(path.to_owned(), |(_, path)| path);
    mount_of(path).is_some_and(|mount| mount.mount_point == in_its_root)
}

/// Whether the path is known to be on a volume that is deleted with the pod.
pub fn ends_with_pod(path: &Path) -> bool {
    mount_of(&resolve(path)).is_some_and(|mount| mount.ends_with_pod())
}

/// Whether the path is known to be on a volume that outlives the pod.
pub fn is_persistent(path: &Path) -> bool {
    Mounts::own().is_of_pod() && mount_of(&resolve(path)).is_some_and(|mount| mount.is_persistent())
}

/// Whether the sidecar is in a pod, and the path in a container itself. The path need not exist.
pub fn is_on_no_volume(path: &Path) -> bool {
    let Ok(path) = roots::reach(path).and_then(std::path::absolute) else {
        return true;
    };
    if roots::split(&path).is_none() {
        return Mounts::own().is_on_no_volume(&path);
    }
    Mounts::own().is_of_pod() && mount_of(&path).is_some_and(|mount| mount.ends_with_container())
}

/// Where a path of a config's is reached, without links as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let path = roots::reach(path).unwrap_or_else(|_| path.to_owned());
    let resolved = roots::canonicalize(&path).or_else(|_| std::path::absolute(&path));
    resolved.unwrap_or(path)
}

/// The kernel writes these four characters in octal.
fn unescape(path: &str) -> PathBuf {
    let path = path
        .replace("\\040", " ")
        .replace("\\011", "\t")
        .replace("\\012", "\n");
    path.replace("\\134", "\\").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIDECAR: &str = r"1 0 0:50 / / ro - overlay overlay rw
2 1 0:51 / /proc rw - proc proc rw
3 1 8:1 /var/lib/kubelet/pods/u/volumes/kubernetes.io~empty-dir/conf /run/my\040conf rw - ext4 /dev/sda1 rw
4 1 8:16 / /data rw - ext4 /dev/sdb rw
5 1 0:60 / /shared rw - nfs4 server:/ rw
6 1 0:61 / /cache rw - tmpfs tmpfs rw
7 1 8:1 /var/lib/kubelet/pods/u/containers/c/1 /dev/termination-log rw - ext4 /dev/sda1 rw
8 1 8:1 /var/lib/containerd/io.containerd.grpc.v1.cri/containers/c/volumes/v /var/lib/postgresql rw - ext4 /dev/sda1 rw";

    const APP: &str = "1 0 0:70 / / rw - overlay overlay rw
2 1 8:1 /var/lib/kubelet/pods/u/volumes/kubernetes.io~empty-dir/conf/a /etc/a ro - ext4 /dev/sda1 rw
3 1 8:1 /var/lib/kubelet/pods/u/volumes/kubernetes.io~empty-dir/conf/b//deleted /etc/b ro - ext4 /dev/sda1 rw
4 1 8:16 /app /srv rw - ext4 /dev/sdb rw
5 4 8:1 /var/lib/kubelet/pods/u/volumes/kubernetes.io~configmap/m/..1/c /srv/covered ro - ext4 /dev/sda1 rw";

    #[test]
    fn only_a_pods_real_volumes_are_known_to_outlive_it() {
        let mounts = Mounts::parse(SIDECAR);
        let persistent: Vec<_> = mounts
            .persistent()
            .map(|mount| &mount.mount_point)
            .collect();
        assert_eq!(persistent, ["/data", "/shared"].map(Path::new));

        let mount_of = |path: &str| mounts.holding(Path::new(path)).unwrap();
        assert!(mount_of("/run/my conf/a").ends_with_pod());
        assert!(!mount_of("/cache/a").ends_with_pod());
        assert!(mount_of("/shared/a").is_on_network());
    }

    #[test]
    fn the_termination_log_names_the_container() {
        let container = Mounts::parse(SIDECAR).container().unwrap();
        assert_eq!(
            [container.pod, container.name, container.instance],
            ["u", "c", "1"]
        );
        assert!(Mounts::parse(APP).container().is_none());
    }

    #[test]
    fn the_app_sees_a_file_under_any_path_unless_it_is_covered_or_replaced() {
        let (own, app) = (Mounts::parse(SIDECAR), Mounts::parse(APP));
        for (path, is_seen) in [
            ("/run/my conf/a", true),
            ("/run/my conf/b", false),
            ("/run/my conf/c", false),
            ("/data/app/deep/file", true),
            ("/data/app/covered", false),
            ("/data/application", false),
            ("/etc/a", false),
        ] {
            let source = own.source_of(Path::new(path)).unwrap();
            assert_eq!(app.shows(&source), is_seen, "{path}");
        }
    }
}
