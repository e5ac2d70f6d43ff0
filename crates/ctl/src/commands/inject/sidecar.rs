//! Puts the sidecar into a pod, and takes it out.
//!
//! The chart's templates/injection.yaml does the same for the label, so a change here needs one there.

use configurator_api::TOKEN_PATH;

use super::{
    copies,
    copies::CopiedMount,
    eviction,
    folders::OWN_FOLDER,
    host::matches,
    manifest::{Node, ShapeError, map},
    passwords,
    paths::is_within,
    workload::mount_path,
};

/// Marks a pod that has the sidecar. Its value lists what was added, and later releases must be able to read it.
pub const INJECTED: &str = "rtcfg.dvext.io/injected";
const SHARE_PROCESSES: &str = "shareProcessNamespace";
/// Among what was added: the pod had said `shareProcessNamespace: false`.
const WAS_FALSE: &str = "wasFalse";

const SIDECAR: &str = "configurator";
const INSTALLER: &str = "configurator-install";
const SEEDER: &str = "configurator-seed";
const COPIER: &str = "configurator-copy";

const BINARY_VOLUME: &str = "configurator-binary";
const CONFIG_VOLUME: &str = "configurator-config";
const JOURNAL_VOLUME: &str = "configurator-journal";
const POD_VOLUME: &str = "configurator-pod";
const TOKEN_VOLUME: &str = "configurator-token";
const SHARED_VOLUME_PREFIX: &str = "configurator-shared-";

const BINARY_PATH: &str = "/configurator";
const CONFIG_PATH: &str = "/etc/configurator";
pub const JOURNAL_PATH: &str = "/var/lib/configurator";
const POD_PATH: &str = "/configurator-pod";
const SEED_PATH: &str = "/configurator-seed";
pub const OWN_PATHS: [&str; 4] = [BINARY_PATH, CONFIG_PATH, JOURNAL_PATH, POD_PATH];
/// Where Configurator's own image has the program.
const PROGRAM_IN_IMAGE: &str = "/usr/local/bin/configurator";

/// The sidecar reads these itself, so it does not get the app's.
const OWN_VARIABLES: [&str; 3] = ["POD_NAME", "POD_NAMESPACE", "KUBECONFIG"];

/// A file that waits for its source holds the app back. The sidecar is restarted only after this long.
const STARTUP_SECONDS: u16 = 600;
/// The probe is a process, which starts slowly under a low CPU limit.
const PROBE_TIMEOUT_SECONDS: u16 = 10;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum RunFrom {
    App,
    Configurator,
}

/// All that can differ between two injected sidecars.
#[derive(Debug)]
pub struct Sidecar {
    pub config_map: String,
    /// The app's place among the pod's `containers`.
    pub app_index: usize,
    /// Configurator's image.
    pub image: String,
    pub run_from: RunFrom,
    pub shares_processes: bool,
    /// Where the sidecar writes for the app. Those that the app does not mount get an emptyDir.
    pub folders: Vec<String>,
    /// The files that it writes in a folder of the app's image.
    pub files: Vec<String>,
    /// Whether a new emptyDir starts with the files that the app's image has in that folder.
    pub copies_from_image: bool,
    /// Whether the emptyDirs and the journal stay off the node's disk.
    pub in_memory: bool,
    /// The app's read-only mounts in which the sidecar edits a file.
    pub copies: Vec<CopiedMount>,
    /// Other containers' mounts that hold a password which the config names.
    pub password_mounts: Vec<Node>,
    /// Without one, the sidecar listens on a Unix socket.
    pub port: Option<u16>,
    pub resources: Node,
}

impl Sidecar {
    pub fn add_to(&self, pod: &mut Node) -> Result<(), ShapeError> {
        let sharing = pod.at(&["spec", SHARE_PROCESSES]);
        let starts_sharing = self.shares_processes && !sharing.is_true();
        let mut added = vec!["sidecar"];
        if starts_sharing {
            added.push(SHARE_PROCESSES);
            added.extend(sharing.is_false().then_some(WAS_FALSE));
        }
        let annotations = pod.ensure_map("metadata")?.ensure_map("annotations")?;
        annotations.set(INJECTED, added.join(","));

        let spec = pod.ensure_map("spec")?;
        if starts_sharing {
            spec.set(SHARE_PROCESSES, true);
        } else if !spec.has(SHARE_PROCESSES) {
            spec.remove(SHARE_PROCESSES);
        }
        let app = &mut spec.ensure_list("containers")?[self.app_index];
        let new_mounts = self.new_mounts(app);
        let seeded_mounts = self.seeded_mounts(app);
        let installs = self.needs_app_image(app);
        let app_mounts = app.ensure_list("volumeMounts")?;
        for copy in &self.copies {
            copy.put_in_place(app_mounts);
        }
        app_mounts.extend(new_mounts.clone());
        app_mounts.extend(copies::single_file_mounts(&self.files));
        app.remove_if_empty("volumeMounts");
        // After the pod's own init containers, which may fill its volumes or start a mesh's proxy.
        let mut containers = Vec::new();
        if installs {
            containers.push(self.installer(app));
        }
        if !seeded_mounts.is_empty() {
            containers.push(self.seeder(app, &seeded_mounts));
        }
        if self.has_copies() {
            containers.push(self.copier(app));
        }
        containers.push(self.sidecar(app));
        spec.ensure_list("initContainers")?.extend(containers);
        let volumes = self.volumes(&new_mounts, installs);
        spec.ensure_list("volumes")?.extend(volumes.clone());
        let annotations = pod.ensure_map("metadata")?.ensure_map("annotations")?;
        eviction::allow(annotations, &volumes);
        Ok(())
    }

    fn has_copies(&self) -> bool {
        !self.copies.is_empty() || !self.files.is_empty()
    }

    /// Whether the program must run from the app's image, to be the sidecar or to seed a volume.
    pub fn needs_app_image(&self, app: &Node) -> bool {
        self.run_from == RunFrom::App || !self.seeded_mounts(app).is_empty()
    }

    fn new_mounts(&self, app: &Node) -> Vec<Node> {
        let mounts = app.get("volumeMounts").items();
        let mounted: Vec<String> = mounts.iter().map(mount_path).collect();
        let folders = self.folders.iter().filter(|path| !mounted.contains(path));
        folders
            .enumerate()
            .map(|(index, path)| mount(&format!("{SHARED_VOLUME_PREFIX}{index}"), path))
            .collect()
    }

    /// The new mounts that may cover files of the image which the app sees so far.
    fn seeded_mounts(&self, app: &Node) -> Vec<Node> {
        let app_mounts = app.get("volumeMounts").items();
        let mut mounts = self.new_mounts(app);
        mounts.retain(|new| {
            let folder = mount_path(new);
            let covers = |other: &Node| is_within(&folder, &mount_path(other));
            self.copies_from_image
                && !matches(OWN_FOLDER, &folder)
                && !app_mounts.iter().any(covers)
        });
        mounts
    }

    fn installer(&self, app: &Node) -> Node {
        let mut container = map! {
            "name": INSTALLER,
            "image": self.image.as_str(),
            "args": vec!["install", BINARY_PATH],
            "resources": self.resources.clone(),
            "volumeMounts": vec![mount(BINARY_VOLUME, BINARY_PATH)],
        };
        copy_keys(&["securityContext"], app, &mut container);
        container
    }

    /// It mounts the volumes elsewhere, so that it sees the image's own folders.
    fn seeder(&self, app: &Node, seeded_mounts: &[Node]) -> Node {
        let mut args = vec!["seed".to_owned(), format!("--into={SEED_PATH}")];
        let mut mounts = vec![binary_mount()];
        for seeded in seeded_mounts {
            let folder = mount_path(seeded);
            mounts.push(mount(seeded.name(), &format!("{SEED_PATH}{folder}")));
            args.push(folder);
        }
        let mut container = map! {"name": SEEDER};
        run_from_app(app, &mut container);
        container.set("args", args);
        container.set("resources", self.resources.clone());
        container.set("volumeMounts", mounts);
        copy_keys(&["securityContext"], app, &mut container);
        container
    }

    /// It is the sidecar in all else, so that the copies are that user's, and a `subPathExpr` finds its variables.
    fn copier(&self, app: &Node) -> Node {
        let (args, mut mounts) =
            copies::first_copy(&self.copies, &self.files, app.get("volumeMounts").items());
        if self.run_from == RunFrom::App {
            mounts.insert(0, binary_mount());
        }
        let mut container = self.sidecar(app);
        container.set("name", COPIER);
        container.set("args", args);
        container.set("volumeMounts", mounts);
        for key in ["restartPolicy", "ports", "startupProbe"] {
            container.remove(key);
        }
        container
    }

    fn sidecar(&self, app: &Node) -> Node {
        let mut container = map! {"name": SIDECAR, "image": self.image.as_str()};
        let mut program = PROGRAM_IN_IMAGE.to_owned();
        if self.run_from == RunFrom::App {
            run_from_app(app, &mut container);
            program = installed_program();
        }
        let address = match self.port {
            Some(port) => format!(":{port}"),
            None => format!("unix:{JOURNAL_PATH}/admin.sock"),
        };
        let mut args = vec![
            "run".to_owned(),
            format!("--config={CONFIG_PATH}"),
            "--wait-for-config".to_owned(),
            format!("--listen={address}"),
            format!("--pod-info={POD_PATH}"),
        ];
        args.extend(self.copies.iter().map(CopiedMount::sidecar_flag));
        // A mesh would send any other kind of probe through its proxy, which may start only after the sidecar.
        let startup_probe = map! {
            "exec": map! {"command": vec![program, "ready".to_owned(), address]},
            "timeoutSeconds": PROBE_TIMEOUT_SECONDS,
            "periodSeconds": 1,
            "failureThreshold": STARTUP_SECONDS,
        };
        container.set("args", args);
        // A native sidecar starts before the app, and lets a Job complete.
        container.set("restartPolicy", "Always");
        container.set("env", variables(app));
        if let Some(port) = self.port {
            container.set("ports", vec![map! {"name": SIDECAR, "containerPort": port}]);
        }
        container.set("startupProbe", startup_probe);
        container.set("resources", self.resources.clone());
        container.set("volumeMounts", self.sidecar_mounts(app));
        // The app's security context gives the sidecar its UID, and meets each policy that the app meets.
        copy_keys(&["envFrom", "securityContext"], app, &mut container);
        container
    }

    /// Its own, and the app's, so that commands such as `nginx -t` see what the app sees.
    fn sidecar_mounts(&self, app: &Node) -> Vec<Node> {
        let mut mounts = vec![
            mount(CONFIG_VOLUME, CONFIG_PATH),
            mount(JOURNAL_VOLUME, JOURNAL_PATH),
            mount(TOKEN_VOLUME, TOKEN_PATH),
            mount(POD_VOLUME, POD_PATH),
        ];
        if self.run_from == RunFrom::App {
            mounts.push(binary_mount());
        }
        for mut mount in app.get("volumeMounts").items().iter().cloned() {
            let path = mount_path(&mount);
            if self.folders.contains(&path) || mount.name() == copies::VOLUME {
                mount.remove("readOnly");
                mount.remove("recursiveReadOnly");
            }
            if path != TOKEN_PATH {
                mounts.push(mount);
            }
        }
        mounts.extend(self.password_mounts.clone());
        mounts
    }

    fn volumes(&self, new_mounts: &[Node], installs: bool) -> Vec<Node> {
        // Optional, so that a missing config does not keep the pod from starting.
        let config = map! {"name": self.config_map.as_str(), "optional": true};
        let mut volumes = vec![
            map! {"name": CONFIG_VOLUME, "configMap": config},
            token_volume(),
            pod_volume(),
            empty_dir(JOURNAL_VOLUME, self.in_memory),
        ];
        if installs {
            volumes.push(empty_dir(BINARY_VOLUME, false));
        }
        for mount in new_mounts {
            volumes.push(empty_dir(mount.name(), self.in_memory));
        }
        if self.has_copies() {
            // Any of the copies may hold a Secret, and all of them are small.
            volumes.push(empty_dir(copies::VOLUME, true));
        }
        volumes
    }
}

pub fn is_injected(pod: &Node) -> bool {
    pod.at(&["metadata", "annotations"]).has(INJECTED)
}

/// Takes an injected sidecar out, and leaves its keys in their places for the next one.
pub fn vacate(pod: &mut Node) {
    let Some(added) = pod.at(&["metadata", "annotations", INJECTED]).text() else {
        return;
    };
    let was_added = |word| added.split(',').any(|part| part == word);
    let former_sharing = match (was_added(SHARE_PROCESSES), was_added(WAS_FALSE)) {
        (false, _) => None,
        (true, false) => Some(Node::null()),
        (true, true) => Some(false.into()),
    };
    if let Some(annotations) = pod.at_mut(&["metadata", "annotations"]) {
        eviction::take_out(annotations, is_own_volume_name);
    }
    let Some(spec) = pod.get_mut("spec") else {
        return;
    };
    if let Some(sharing) = former_sharing {
        spec.set(SHARE_PROCESSES, sharing);
    }
    remove_items(spec, "initContainers", is_own_container);
    remove_items(spec, "volumes", is_own_volume);
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list).into_iter().flatten() {
            if let Some(mounts) = container.items_mut("volumeMounts") {
                copies::take_out(mounts);
            }
            remove_items(container, "volumeMounts", is_own_volume);
        }
    }
}

/// Takes an injected sidecar out, with the keys that were there only for it.
pub fn remove(pod: &mut Node) {
    vacate(pod);
    if let Some(metadata) = pod.get_mut("metadata") {
        if let Some(annotations) = metadata.get_mut("annotations") {
            annotations.remove(INJECTED);
            eviction::remove_if_unused(annotations);
        }
        metadata.remove_if_empty("annotations");
    }
    pod.remove_if_empty("metadata");
    let Some(spec) = pod.get_mut("spec") else {
        return;
    };
    if !spec.has(SHARE_PROCESSES) {
        spec.remove(SHARE_PROCESSES);
    }
    spec.remove_if_empty("initContainers");
    spec.remove_if_empty("volumes");
    for container in spec.items_mut("containers").into_iter().flatten() {
        container.remove_if_empty("volumeMounts");
    }
}

pub fn is_own_container(container: &Node) -> bool {
    [SIDECAR, INSTALLER, SEEDER, COPIER].contains(&container.name())
}

/// Takes a volume or a mount.
pub fn is_own_volume(volume: &Node) -> bool {
    is_own_volume_name(volume.name())
}

fn is_own_volume_name(name: &str) -> bool {
    match name.strip_prefix(SHARED_VOLUME_PREFIX) {
        Some(index) => index.parse::<usize>().is_ok(),
        None => [
            BINARY_VOLUME,
            CONFIG_VOLUME,
            JOURNAL_VOLUME,
            POD_VOLUME,
            TOKEN_VOLUME,
            copies::VOLUME,
        ]
        .contains(&name),
    }
}

/// Its own, and the app's, among which are the passwords that its commands need.
fn variables(app: &Node) -> Vec<Node> {
    let from_field = |name: &str, path: &str| {
        map! {"name": name, "valueFrom": map! {"fieldRef": map! {"fieldPath": path}}}
    };
    let mut variables = vec![
        from_field("POD_NAME", "metadata.name"),
        from_field("POD_NAMESPACE", "metadata.namespace"),
    ];
    for variable in app.get("env").items() {
        if !OWN_VARIABLES.contains(&variable.name()) {
            variables.push(variable.clone());
        }
    }
    // Last, since it may refer to any of those.
    variables.extend(passwords::from_command_line(app));
    variables
}

/// What Kubernetes mounts by itself, unless the pod or its service account has turned that off.
fn token_volume() -> Node {
    let ca = map! {"key": "ca.crt", "path": "ca.crt"};
    let namespace =
        map! {"path": "namespace", "fieldRef": map! {"fieldPath": "metadata.namespace"}};
    let sources = vec![
        map! {"serviceAccountToken": map! {"path": "token"}},
        map! {"configMap": map! {"name": "kube-root-ca.crt", "items": vec![ca]}},
        map! {"downwardAPI": map! {"items": vec![namespace]}},
    ];
    map! {"name": TOKEN_VOLUME, "projected": map! {"sources": sources}}
}

/// With these the sidecar needs no right to read Pods.
fn pod_volume() -> Node {
    let item = |name: &str| map! {"path": name, "fieldRef": map! {"fieldPath": format!("metadata.{name}")}};
    let items = vec![item("labels"), item("annotations"), item("uid")];
    map! {"name": POD_VOLUME, "downwardAPI": map! {"items": items}}
}

fn empty_dir(name: &str, in_memory: bool) -> Node {
    let mut empty_dir = map! {};
    if in_memory {
        empty_dir.set("medium", "Memory");
    }
    map! {"name": name, "emptyDir": empty_dir}
}

fn mount(volume: &str, path: &str) -> Node {
    map! {"name": volume, "mountPath": path}
}

fn binary_mount() -> Node {
    map! {"name": BINARY_VOLUME, "mountPath": BINARY_PATH, "readOnly": true}
}

/// Has the container run the installed program within the app's image.
fn run_from_app(app: &Node, container: &mut Node) {
    copy_keys(&["image", "imagePullPolicy"], app, container);
    container.set("command", vec![installed_program()]);
}

fn installed_program() -> String {
    format!("{BINARY_PATH}/configurator")
}

fn copy_keys(keys: &[&str], from: &Node, to: &mut Node) {
    for key in keys {
        if from.has(key) {
            to.set(key, from.get(key).clone());
        }
    }
}

fn remove_items(parent: &mut Node, list: &str, is_removed: fn(&Node) -> bool) {
    if let Some(items) = parent.items_mut(list) {
        items.retain(|item| !is_removed(item));
    }
}
