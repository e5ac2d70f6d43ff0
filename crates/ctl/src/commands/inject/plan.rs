//! Decides how the sidecar fits into one pod, or why it does not.

use super::{
    Options, copies, folders,
    folders::innermost_mount,
    host,
    manifest::Node,
    needs::{Needs, PathUse},
    passwords,
    problem::{Refusal, Warning},
    sidecar,
    sidecar::{RunFrom, Sidecar},
    sizing, workload,
    workload::{Mount, Storage, all_containers},
};

const USUAL_PORT: u16 = 9797;

pub fn plan(
    pod: &Node,
    config_map: String,
    app_index: usize,
    needs: &Needs,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Sidecar, Refusal> {
    let spec = pod.get("spec");
    let app = &spec.get("containers").items()[app_index];
    let mounts = workload::mounts(spec, app);
    check_config(needs)?;
    host::check(spec, needs)?;
    check_names(spec)?;
    check_own_paths(&mounts)?;
    warnings.extend(lasting_config(needs, &mounts));

    let run_from = choose_image(spec, app, needs, &mounts, options.run_from)?;
    let mut shared = folders::shared(&needs.paths, &mounts, options.copy_from_image, warnings)?;
    shared
        .files
        .extend(folders::placeholders(needs, spec, app, &mounts));
    let temporary = folders::temporary_for_jvm(needs, app, &mounts);
    if let Some(folder) = temporary.filter(|it| !shared.folders.contains(it)) {
        if !options.copy_from_image {
            warnings.push(Warning::HidesFolder(folder.clone()));
        }
        shared.folders.push(folder);
    }
    let copies = copies::needed(needs, app, &mounts, &shared.folders);
    let copies_a_secret = copies.iter().any(|copy| copy.may_hold_secrets);
    let sidecar = Sidecar {
        config_map,
        app_index,
        image: options.image.clone(),
        run_from,
        shares_processes: needs.process,
        folders: shared.folders,
        files: shared.files,
        copies_from_image: options.copy_from_image,
        in_memory: needs.secrets || copies_a_secret || edits_a_secret(needs, &mounts),
        copies,
        password_mounts: passwords::mounts_of_others(&needs.password_files, spec, app),
        port: choose_port(spec, options.port)?,
        resources: sizing::resources(spec, app, needs, options, warnings),
    };
    if sidecar.needs_app_image(app) && !app.has("image") {
        return Err(Refusal::NoImage(app.name().to_owned()));
    }
    let app_has_no_token = spec.get("automountServiceAccountToken").is_false();
    if app_has_no_token && needs.process && needs.cluster_sources {
        warnings.push(Warning::TokenExposed);
    }
    Ok(sidecar)
}

/// The sidecar gets the app's `securityContext`. Where that names no user, only the app's image gives it the app's.
fn choose_image(
    spec: &Node,
    app: &Node,
    needs: &Needs,
    mounts: &[Mount],
    asked_for: Option<RunFrom>,
) -> Result<RunFrom, Refusal> {
    let names_user = |owner: &Node| owner.get("securityContext").has("runAsUser");
    let users_may_differ = !names_user(app) && !names_user(spec);
    let copies_from_image = needs
        .paths
        .iter()
        .any(|(usage, path)| *usage == PathUse::Base && innermost_mount(path, mounts).is_none());
    let run_from = match asked_for {
        Some(run_from) => run_from,
        None if copies_from_image => RunFrom::App,
        None if needs.commands || (needs.app_user() && users_may_differ) => RunFrom::App,
        None => RunFrom::Configurator,
    };
    if run_from == RunFrom::Configurator && needs.signal && users_may_differ {
        return Err(Refusal::DifferentUsers);
    }
    Ok(run_from)
}

/// The journal's folder then holds backups of the Secret's file, and a shared folder may hold its copy.
fn edits_a_secret(needs: &Needs, mounts: &[Mount]) -> bool {
    needs.paths.iter().any(|(usage, path)| {
        matches!(usage, PathUse::Edit | PathUse::Base)
            && innermost_mount(path, mounts).is_some_and(|mount| mount.may_hold_secrets)
    })
}

/// Commands leave a volume alone that other pods may read. Its files may already include the sidecar's, though.
fn lasting_config(needs: &Needs, mounts: &[Mount]) -> Option<Warning> {
    let holds_config = |mount: &&Mount| {
        let mut patterns = needs.editable.iter();
        patterns.any(|pattern| pattern.0.is_match(&mount.path))
    };
    let mut holders = mounts.iter().filter(holds_config);
    let mount = holders.find(|mount| mount.storage == Storage::OutlivesPod)?;
    Some(Warning::ConfigOutlivesPod(mount.path.clone()))
}

fn check_config(needs: &Needs) -> Result<(), Refusal> {
    if needs.supervisor {
        return Err(Refusal::Supervisor);
    }
    match &needs.relative_path {
        Some(path) => Err(Refusal::RelativePath(path.clone())),
        None => Ok(()),
    }
}

fn check_names(spec: &Node) -> Result<(), Refusal> {
    let taken = |what, node: &Node| Refusal::NameTaken {
        what,
        name: node.name().to_owned(),
    };
    if let Some(container) = all_containers(spec).find(|node| sidecar::is_own_container(node)) {
        return Err(taken("container", container));
    }
    // A mount may also name one of a StatefulSet's `volumeClaimTemplates`.
    let mounts = all_containers(spec).flat_map(|container| container.get("volumeMounts").items());
    let mut volumes = spec.get("volumes").items().iter().chain(mounts);
    match volumes.find(|node| sidecar::is_own_volume(node)) {
        Some(volume) => Err(taken("volume", volume)),
        None => Ok(()),
    }
}

/// With `hostNetwork` the port would be the node's, so two such pods could not share a node.
fn choose_port(spec: &Node, asked_for: Option<u16>) -> Result<Option<u16>, Refusal> {
    if let Some(port) = asked_for {
        check_port(spec, port)?;
        return Ok(Some(port));
    }
    let is_free = !spec.get("hostNetwork").is_true() && check_port(spec, USUAL_PORT).is_ok();
    Ok(is_free.then_some(USUAL_PORT))
}

pub fn check_port(spec: &Node, port: u16) -> Result<(), Refusal> {
    let is_the_port = |declared: &Node| {
        let is_tcp = matches!(declared.get("protocol").text(), None | Some("TCP"));
        is_tcp && declared.get("containerPort").text() == Some(&port.to_string())
    };
    for container in all_containers(spec) {
        if container.get("ports").items().iter().any(is_the_port) {
            let container = container.name().to_owned();
            return Err(Refusal::PortTaken { container, port });
        }
    }
    Ok(())
}

fn check_own_paths(mounts: &[Mount]) -> Result<(), Refusal> {
    for mount in mounts {
        if sidecar::OWN_PATHS.contains(&mount.path.as_str()) {
            return Err(Refusal::PathTaken(mount.path.clone()));
        }
    }
    Ok(())
}
