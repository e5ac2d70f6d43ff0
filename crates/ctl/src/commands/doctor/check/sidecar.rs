//! Whether there is a sidecar, whether it keeps running beside the app, and whether it knows its pod's name.

use serde_json::json;

use super::workload::Workload;
use crate::commands::{
    doctor::{
        commands::Commands,
        facts::{Installation, Subject},
        finding::{Check, Finding, Level, Remedy},
        pod::{has_our_image, has_variable, image_name, restarts_always},
    },
    inject,
    inject::{INJECT_LABEL, INJECTED},
};

/// The policy lets a pod that cannot take the sidecar run without it, and gives the reason here.
const NOT_INJECTED: &str = "rtcfg.dvext.io/not-injected";
/// The kubelet cuts a pod's name to this for its host name.
const MAX_HOST_NAME_BYTES: usize = 63;

pub fn present(workload: Workload) -> Vec<Finding> {
    let faults = [
        blocks_the_app(workload),
        wrong_pod_name(workload),
        outdated_image(workload),
    ];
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
    let patch = workload
        .pod()
        .set_in(&[sidecar], "restartPolicy", &json!("Always"));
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
    let patch = workload.pod().set_in(&[workload.sidecar()], "env", &env);
    Some(Check::Sidecar.problem(
        "the host name is not the pod's name, and POD_NAME is not set",
        workload.patch(patch),
    ))
}

/// `kubectl set image` changes only the app's container, and not those that `inject` has given the same image.
fn outdated_image(workload: Workload) -> Option<Finding> {
    let (pod, sidecar, apps) = (workload.pod(), workload.sidecar(), workload.apps());
    let runs_from_app = pod.annotation(INJECTED).is_some() && sidecar.command.is_some();
    if !runs_from_app || apps.iter().any(|app| app.image == sidecar.image) {
        return None;
    }
    let app = apps
        .iter()
        .find(|app| image_name(app) == image_name(sidecar));
    let app = app.or(apps.first())?;
    let mut outdated: Vec<_> = pod.all_containers().collect();
    outdated.retain(|it| it.name.starts_with(&sidecar.name) && it.image == sidecar.image);
    Some(Check::Sidecar.warning(
        format!(
            "it takes its tools from {}, but {} now runs {}",
            sidecar.image.as_ref()?,
            app.name,
            app.image.as_ref()?
        ),
        workload.patch(pod.set_in(&outdated, "image", &json!(app.image))),
    ))
}

pub fn absent(subject: &Subject, installation: &Installation, commands: &Commands) -> Finding {
    let mut finding = why_absent(subject, installation, commands);
    let has_pods = subject.pods.as_ref().is_ok_and(|pods| !pods.is_empty());
    if has_pods && finding.level == Level::Problem {
        let attach = commands.configurator(&["attach", &subject.name]);
        finding.message += &format!(". To keep the running pods, use `{attach}`");
    }
    finding
}

fn why_absent(subject: &Subject, installation: &Installation, commands: &Commands) -> Finding {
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
        return offer_inject(
            format!("{name} has no sidecar"),
            subject,
            installation,
            commands,
        );
    }

    if installation.has_injection_policy == Ok(false) {
        let message =
            format!("{name} has the label {INJECT_LABEL}, but no policy is installed for it");
        let Some(release) = installation.helm_release() else {
            return offer_inject(message, subject, installation, commands);
        };
        let upgrade = commands.helm_upgrade(&release, &["--set", "injection.enabled=true"]);
        return Check::Sidecar.problem(message, Remedy::Fix(upgrade));
    }
    if let Some(reason) = pods.iter().find_map(|pod| pod.annotation(NOT_INJECTED)) {
        return Check::Sidecar.problem(
            format!("the label {INJECT_LABEL} cannot add the sidecar to {name}: {reason}"),
            Remedy::See(commands.manifest_of(&subject.owner)),
        );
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

/// Tries `inject` first, so that the fix is never a command that it refuses.
fn offer_inject(
    mut message: String,
    subject: &Subject,
    installation: &Installation,
    commands: &Commands,
) -> Finding {
    let owner = &subject.owner;
    let mut flags = Vec::new();
    if let Err(obstacle) = inject::try_on(&owner.manifest) {
        let Some(working) = obstacle.flags else {
            let see = if obstacle.needs_config {
                commands.configurator_offline(&["recipes"])
            } else {
                commands.manifest_of(owner)
            };
            message += &format!(", and inject refuses {}", obstacle.cause);
            return Check::Sidecar.problem(message, Remedy::See(see));
        };
        message += &format!(", and inject needs a flag for {}", obstacle.cause);
        flags = working;
    }
    let mut arguments = vec!["inject"];
    arguments.extend(flags.iter().map(String::as_str));
    if let Some(image) = installation.image() {
        arguments.extend(["--image", image]);
    }
    let remedy = commands.filter_manifest(owner, &commands.configurator_offline(&arguments));
    if matches!(remedy, Remedy::See(_)) {
        message += "; pass its manifest through `configurator inject`, and create it again";
    }
    Check::Sidecar.problem(message, remedy)
}
