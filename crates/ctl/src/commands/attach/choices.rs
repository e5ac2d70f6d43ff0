//! Decides what one pod's agent is like, or why the pod can have none.

use anyhow::{Error, Result, bail};
use configurator_api::agent::{self, AttachError, Choices};
use configurator_cluster::agent::grant_name;
use configurator_config::{Control, Service};
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};

use super::plan::Order;
use crate::commands::{
    app_files,
    inject::{RunFrom, running::Picked},
};

/// The kubelet puts it on the API server's copy of a static pod.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
/// Their commands need no more than the BusyBox of Configurator's image.
const RECIPES_WITHOUT_APP_TOOLS: [&str; 3] = ["haproxy", "jvm", "nginx"];

pub fn choose(pod: &Pod, picked: &Picked, order: &Order, image: &str) -> Result<Choices> {
    let missing = || AttachError::NoContainer(picked.app.clone());
    let spec = pod.spec.as_ref().ok_or_else(missing)?;
    let mut containers = spec.containers.iter();
    let app = containers.find(|container| container.name == picked.app);
    let app = app.ok_or_else(missing)?;
    let services = picked.config.services();

    check_pod(pod, spec)?;
    if picked.needs.cluster_sources {
        bail!(
            "the config reads objects of the cluster, to which an agent gets no rights; leave those sources out, or use `configurator inject`"
        );
    }
    if picked.needs.jvm && !can_write_to_tmp(app) {
        bail!(
            "a JVM takes an agent only if it can write to /tmp, and its root is read-only; mount an emptyDir there, as `configurator inject` does"
        );
    }
    app_files::check(spec, app, services, order.parameters).map_err(Error::msg)?;
    for service in services {
        if service.needs_lasting_journal() {
            agent::check_journal(pod, &app.name, service.journal.as_deref())?;
        }
    }

    let mut choices = Choices::new(&app.name, image, picked.config.files().clone());
    choices.target = picked.needs.signal
        || services.iter().any(|service| needs_process(service))
        || app_files::needs_target(app, services);
    let names_user = agent::user_in_spec(spec, app).is_some();
    choices.from_app_image = match order.flags.run_from {
        Some(run_from) => run_from == RunFrom::App,
        None => needs_app_image(picked, choices.target, names_user),
    };
    if !agent::mounts_token(pod) {
        choices.token_secret = Some(grant_name(pod));
    }
    choices.env.clone_from(&picked.variables);
    choices.mounts.clone_from(&picked.mounts);
    if let Some(idle) = order.flags.idle {
        choices.idle = idle;
    }
    // What the containers cannot be made from is refused now, and not once other pods have been touched.
    agent::first(pod, &choices)?;
    Ok(choices)
}

fn check_pod(pod: &Pod, spec: &PodSpec) -> Result<()> {
    let annotations = pod.metadata.annotations.as_ref();
    if annotations.is_some_and(|annotations| annotations.contains_key(MIRROR_ANNOTATION)) {
        bail!(
            "it is a static pod, to which Kubernetes adds no container; add the sidecar to its manifest on the node"
        );
    }
    if spec.host_pid == Some(true) {
        bail!(
            "with hostPID an agent could mistake any process on the node for the app; if the app does not need it, remove hostPID"
        );
    }
    if spec.host_ipc == Some(true) {
        bail!(
            "with hostIPC its /dev/shm, where an agent keeps its journal, is the whole node's; use `configurator inject`"
        );
    }
    Ok(())
}

fn can_write_to_tmp(app: &Container) -> bool {
    let context = app.security_context.as_ref();
    let is_read_only = context.is_some_and(|it| it.read_only_root_filesystem == Some(true));
    let mut mounts = app.volume_mounts.iter().flatten();
    !is_read_only || mounts.any(|mount| mount.mount_path.trim_matches('/') == "tmp")
}

/// Without the process, only a parameter's `get` shows that the app has restarted and lost a value.
fn needs_process(service: &Service) -> bool {
    let mut parameters = service.definitions();
    let has_unread_value =
        parameters.any(|it| it.control != Control::Templates && it.reader().is_none());
    service.dependencies().reads_process() || (service.process.is_some() && has_unread_value)
}

/// Configurator's own image starts sooner, and works for an app that has no shell.
fn needs_app_image(picked: &Picked, has_target: bool, names_user: bool) -> bool {
    let needs_no_tools = picked.only_recipes.as_ref().is_some_and(|recipes| {
        let mut recipes = recipes.iter();
        recipes.all(|name| RECIPES_WITHOUT_APP_TOOLS.contains(name))
    });
    if picked.needs.commands && !needs_no_tools {
        return true;
    }
    // An agent with a target finds out who the app's user is. One without has only the app's image to tell it.
    picked.needs.app_user() && !names_user && !has_target
}
