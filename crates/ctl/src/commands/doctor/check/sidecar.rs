//! Whether there is a sidecar, whether it keeps running beside the app, and whether it knows its pod's name.

use configurator_config::RECIPES;
use serde_json::json;

use super::workload::Workload;
use crate::commands::doctor::{
    commands::Commands,
    facts::{Installation, Subject},
    finding::{Check, Finding, Remedy},
    pod::{INJECT_LABEL, has_our_image, has_variable, image_name, restarts_always},
};

/// The kubelet cuts a pod's name to this for its host name.
const MAX_HOST_NAME_BYTES: usize = 63;

pub fn present(workload: Workload) -> Vec<Finding> {
    let faults = [blocks_the_app(workload), wrong_pod_name(workload)];
    let message = format!(
        "{} runs the sidecar in the container {}",
        workload.subject.name,
        workload.sidecar().name
    );
    Check::Sidecar.faults_or_ok(faults.into_iter().flatten().collect(), message)
}

fn blocks_the_app(workload: Workload) -> Option<Finding> {
    let sidecar = workload.sidecar();
    if workload.pod().list_of(sidecar) != "initContainers" || restarts_always(sidecar) {
        return None;
    }
    let patch = workload.set_in(&[sidecar], "restartPolicy", &json!("Always"));
    Some(Check::Sidecar.problem(
        "it is an init container without restartPolicy: Always, so the app never starts",
        workload.patch(patch),
    ))
}

fn wrong_pod_name(workload: Workload) -> Option<Finding> {
    if has_variable(workload.sidecar(), "POD_NAME") || workload.setup.sidecar.has_flag("podname") {
        return None;
    }
    let template = workload.pod();
    let host_name = template.spec.hostname.as_deref().unwrap_or_default();
    let mut pods = workload.subject.pods.iter().flatten();
    let has_other_host_name = template.spec.host_network == Some(true)
        // A StatefulSet gives each pod its own name as `hostname`.
        || (!host_name.is_empty() && host_name != template.name())
        || pods.any(|pod| pod.name().len() > MAX_HOST_NAME_BYTES);
    if !has_other_host_name {
        return None;
    }
    let env =
        json!([{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    let patch = workload.set_in(&[workload.sidecar()], "env", &env);
    Some(Check::Sidecar.problem(
        "the host name is not the pod's name, and POD_NAME is not set",
        workload.patch(patch),
    ))
}

pub fn absent(subject: &Subject, installation: &Installation, commands: &Commands) -> Finding {
    let name = &subject.name;
    let pods = subject.pods.as_deref().unwrap_or_default();
    if pods.iter().any(|pod| subject.report_of(pod).is_some()) {
        return Check::Sidecar.unknown(format!(
            "no container of {name} has configurator as its command, so only the pods' reports are checked"
        ));
    }
    if !subject.template.asks_for_injection() {
        if subject.template.all_containers().any(has_our_image) {
            return Check::Sidecar.unknown(format!(
                "{name} has Configurator's image, but no --config in a container's command, and no report"
            ));
        }
        return Check::Sidecar.problem(
            format!("{name} has no sidecar"),
            inject(subject, installation, commands),
        );
    }

    if installation.has_injection_policy == Ok(false) {
        let fix = match installation.helm_release() {
            Some(release) => {
                Remedy::Fix(commands.helm_upgrade(&release, &["--set", "injection.enabled=true"]))
            }
            None => inject(subject, installation, commands),
        };
        let message =
            format!("{name} has the label {INJECT_LABEL}, but no policy is installed for it");
        return Check::Sidecar.problem(message, fix);
    }
    if pods.is_empty() {
        return Check::Sidecar.unknown(format!(
            "the label {INJECT_LABEL} adds the sidecar to new pods, but {name} has no pod to check"
        ));
    }
    Check::Sidecar.problem(
        format!("{name} has the label {INJECT_LABEL} but no sidecar; only new pods get one"),
        commands.replace_pods(&subject.owner),
    )
}

/// With the recipe that the app's image suggests, or else with a config that the operator must have at hand.
fn inject(subject: &Subject, installation: &Installation, commands: &Commands) -> Remedy {
    let containers = subject.template.containers_beside("");
    let image = containers.first().map(|app| match image_name(app) {
        "postgres" => "postgresql",
        "mariadb" => "mysql",
        name => name,
    });
    let mut arguments = match RECIPES.iter().find(|recipe| Some(recipe.name) == image) {
        Some(recipe) => vec!["inject", "--recipe", recipe.name],
        None => vec!["inject", "--config", "config.yaml"],
    };
    if let Some(image) = installation.image() {
        arguments.extend(["--image", image]);
    }
    commands.filter_manifest(&subject.owner, &commands.configurator_offline(&arguments))
}
