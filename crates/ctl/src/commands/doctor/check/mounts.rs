//! Whether the sidecar can write its files and its journal, and the app can see the files.

use configurator_config::{Body, Service};
use configurator_util::digest::Digest;
use k8s_openapi::api::core::v1::{Container, VolumeMount};
use serde_json::{Value as Json, json};

use super::{config, workload::Workload};
use crate::{
    commands::{
        doctor::finding::{Check, Finding, Remedy},
        inject::{
            INJECTED, USUAL_FOLDER,
            paths::{self, clean, relative_to},
        },
    },
    container::{has_read_only_root, mount_of, mounts},
};

const FOLDERS_ANNOTATION: &str = "rtcfg.dvext.io/inject-folders";
const EDITS_ANNOTATION: &str = "rtcfg.dvext.io/inject-edits";
/// Images keep nothing below these, so a new volume there hides nothing.
const SCRATCH_FOLDERS: [&str; 3] = ["/run", "/var/run", "/tmp"];

/// A path that a service writes.
struct Output {
    path: String,
    /// The folder that must be on a shared volume.
    folder: String,
    /// Whether an empty volume may take the folder's place. Over `/etc`, one would break the app.
    may_start_empty: bool,
    /// Whether it is the app's own file, in which a key is edited.
    is_edited: bool,
}

pub fn check(workload: Workload) -> Vec<Finding> {
    let mut faults = Vec::new();
    for output in workload
        .setup
        .services()
        .iter()
        .flat_map(|service| outputs(service))
    {
        if let Some(fault) = check_output(&output, workload)
            && !faults.contains(&fault)
        {
            faults.push(fault);
        }
    }
    faults.extend(check_journal(workload));
    let message = match workload.setup.config {
        Ok(_) => "the sidecar can write its journal and all its files",
        Err(_) => "the journal is on a volume",
    };
    Check::Mounts.faults_or_ok(faults, message)
}

fn outputs(service: &Service) -> Vec<Output> {
    let mut outputs = Vec::new();
    for file in &service.files {
        let path = file.path.to_string_lossy().into_owned();
        let (folder, may_start_empty) = match file.body {
            Body::From { .. } => (path.clone(), true),
            Body::Template(_) => (parent(&path), is_scratch(&parent(&path))),
        };
        outputs.push(Output {
            path,
            folder,
            may_start_empty,
            is_edited: false,
        });
    }
    for edit in service.edits() {
        let path = edit.path.to_string_lossy().into_owned();
        outputs.push(Output {
            folder: parent(&path),
            may_start_empty: edit.from.is_some() && is_scratch(&parent(&path)),
            is_edited: edit.from.is_none(),
            path,
        });
    }
    // Where these lead depends on the image and on the processes.
    outputs.retain(|output| output.path.starts_with('/') && !output.path.starts_with("/proc/"));
    outputs
}

fn parent(path: &str) -> String {
    paths::parent(&clean(path)).to_owned()
}

fn is_scratch(folder: &str) -> bool {
    SCRATCH_FOLDERS
        .iter()
        .any(|scratch| relative_to(folder, scratch).is_some_and(|rest| !rest.is_empty()))
}

fn check_output(output: &Output, workload: Workload) -> Option<Finding> {
    let folder = &output.folder;
    let sidecar = workload.sidecar();
    let apps = workload.apps();
    if let Some(finding) = check_edit_needs_copy(output, workload) {
        return Some(finding);
    }
    let Some(mount) = mount_of(sidecar, &output.path) else {
        if apps.is_empty() && !has_read_only_root(sidecar) {
            return None;
        }
        let message = format!("the sidecar writes in {folder}, and has no volume there");
        return Some(share(message, output, workload));
    };

    if !workload.pod().is_writable(mount) {
        let message = format!(
            "{folder} is on the volume {}, which is of a read-only type",
            mount.name
        );
        return Some(share(message, output, workload));
    }
    if mount.read_only == Some(true) {
        let writable =
            json!({"mountPath": mount.mount_path, "readOnly": false, "recursiveReadOnly": null});
        let patch = workload
            .pod()
            .set_in(&[sidecar], "volumeMounts", &json!([writable]));
        let message = format!("the sidecar mounts {} read-only", mount.mount_path);
        let remedy = change_mounts(patch, &mount.mount_path, workload);
        return Some(Check::Mounts.problem(message, remedy));
    }

    let app = *apps.first()?;
    let mut app_mounts = apps.iter().flat_map(|app| mounts(app));
    if app_mounts.any(|other| other.name == mount.name) {
        return None;
    }
    // A warning, since a file may be meant for the sidecar's own commands.
    let message = format!(
        "no other container mounts the volume {}, which holds {folder}",
        mount.name
    );
    let hides_nothing = is_scratch(&mount.mount_path)
        || (output.may_start_empty && clean(&mount.mount_path) == clean(folder));
    let remedy = if hides_nothing && mount_of(app, &output.path).is_none() {
        let patch = workload
            .pod()
            .set_in(&[app], "volumeMounts", &copy_of(mount));
        change_mounts(patch, &mount.mount_path, workload)
    } else {
        config::edit(workload)
    };
    Some(Check::Mounts.warning(message, remedy))
}

/// A file on a volume of a read-only type can be edited only in a copy.
fn check_edit_needs_copy(output: &Output, workload: Workload) -> Option<Finding> {
    let path = &output.path;
    let mut containers = [workload.sidecar()].into_iter().chain(workload.apps());
    let mount = containers.find_map(|container| mount_of(container, path))?;
    if !output.is_edited || workload.pod().is_writable(mount) {
        return None;
    }
    let (advice, remedy) = if workload.subject.owner.injects_by_label {
        let named = workload.pod().annotation(EDITS_ANNOTATION);
        let edits = named.map_or_else(|| path.clone(), |named| format!("{named},{path}"));
        (
            format!("name it in the annotation {EDITS_ANNOTATION}"),
            workload.patch_or_annotate(json!({}), EDITS_ANNOTATION, &edits),
        )
    } else if workload.pod().annotation(INJECTED).is_some() {
        (
            "run `configurator inject` again, with the config as it is now".to_owned(),
            Remedy::See(workload.commands.manifest_of(&workload.subject.owner)),
        )
    } else {
        (
            format!(
                "give the `edit` this file as `from`, and a `path` under {USUAL_FOLDER} for the app to read"
            ),
            config::edit(workload),
        )
    };
    let message = format!(
        "{path} is on the read-only volume {}, so it can be edited only in a copy; {advice}",
        mount.name
    );
    Some(Check::Mounts.problem(message, remedy))
}

/// The problem, with the way to a volume that the sidecar can write and the app can read.
fn share(message: String, output: &Output, workload: Workload) -> Finding {
    let sidecar = workload.sidecar();
    let apps = workload.apps();
    let app_mount = apps.iter().find_map(|app| mount_of(app, &output.path));
    if let Some(mount) = app_mount
        && workload.pod().is_writable(mount)
    {
        let patch = workload
            .pod()
            .set_in(&[sidecar], "volumeMounts", &copy_of(mount));
        return Check::Mounts.problem(message, change_mounts(patch, &mount.mount_path, workload));
    }

    let is_on_a_volume = app_mount.is_some() || mount_of(sidecar, &output.path).is_some();
    if output.may_start_empty && !is_on_a_volume {
        let containers: Vec<_> = [sidecar].into_iter().chain(apps.first().copied()).collect();
        let patch = new_volume(&output.folder, &containers, workload);
        return Check::Mounts.problem(message, change_mounts(patch, &output.folder, workload));
    }
    let message = format!(
        "{message}; a new volume would hide what the app has there, so use a path under {USUAL_FOLDER}"
    );
    Check::Mounts.problem(message, config::edit(workload))
}

fn check_journal(workload: Workload) -> Option<Finding> {
    let folder = workload.setup.sidecar.state_dir();
    let sidecar = workload.sidecar();
    if !folder.starts_with('/') || mount_of(sidecar, folder).is_some() {
        return None;
    }
    Some(Check::Mounts.warning(
        format!(
            "{folder} is not on a volume, so a journal there ends with the sidecar's container; unless the sidecar has \
             fallen back to /dev/shm, a restart leaves it only the originals in its ConfigReport and its undo records"
        ),
        workload.patch(new_volume(folder, &[sidecar], workload)),
    ))
}

/// A list of one mount, which can write.
fn copy_of(mount: &VolumeMount) -> Json {
    let mut copy = json!({"name": mount.name, "mountPath": mount.mount_path});
    if let Some(sub_path) = &mount.sub_path {
        copy["subPath"] = json!(sub_path);
    }
    json!([copy])
}

fn new_volume(folder: &str, containers: &[&Container], workload: Workload) -> Json {
    let name = format!("configurator-{}", Digest::of(folder.as_bytes()).short());
    let mounts = json!([{"name": name, "mountPath": folder}]);
    let mut patch = workload.pod().set_in(containers, "volumeMounts", &mounts);
    patch["volumes"] = json!([{"name": name, "emptyDir": {}}]);
    patch
}

/// Where the label adds the sidecar, naming the folder in an annotation does what the patch would.
fn change_mounts(patch: Json, folder: &str, workload: Workload) -> Remedy {
    let folders = workload
        .pod()
        .annotation(FOLDERS_ANNOTATION)
        .unwrap_or(USUAL_FOLDER);
    let folders = format!("{folders},{}", clean(folder));
    workload.patch_or_annotate(patch, FOLDERS_ANNOTATION, &folders)
}
