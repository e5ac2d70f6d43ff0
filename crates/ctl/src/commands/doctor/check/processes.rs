//! Whether the sidecar can see the app's process, and may signal it.

use configurator_api::agent::user_in_spec;
use configurator_config::{Absence, Form, Service};
use k8s_openapi::api::core::v1::Container;
use serde_json::json;

use super::workload::Workload;
use crate::{
    commands::doctor::{
        finding::{Check, Finding, Remedy},
        pod::has_our_image,
    },
    container::keeps_capability,
};

const OUR_IMAGE_UID: i64 = 65532;
const RUN_FROM: &str = "rtcfg.dvext.io/inject-run-from";

/// Whom a container runs as.
#[derive(Clone, Copy, PartialEq)]
enum User<'a> {
    Uid(i64),
    /// The pod's spec leaves it to this image.
    OfImage(&'a str),
}

/// `None` if no service looks for a process in another container.
pub fn namespace(workload: Workload) -> Option<Finding> {
    let mut services = workload.setup.services().iter();
    let service = &services.find(|service| needs_process(service))?.name;
    let spec = &workload.pod().spec;
    if workload.apps().is_empty() {
        return None;
    }
    if spec.share_process_namespace == Some(true) || spec.host_pid == Some(true) {
        return Some(Check::Processes.ok("the PID namespace is shared"));
    }
    let patch = json!({"shareProcessNamespace": true});
    Some(Check::Processes.problem(
        format!("the sidecar cannot see the process of {service} without shareProcessNamespace"),
        workload.patch_or_annotate(patch, "rtcfg.dvext.io/inject-share-processes", "true"),
    ))
}

/// `None` if no service sends a signal to another container.
pub fn uid(workload: Workload) -> Option<Finding> {
    let mut services = workload.setup.services().iter();
    let service = &services.find(|service| sends_signals(service))?.name;
    let apps = workload.apps();
    let app = *apps.first()?;
    let own_user = user_of(workload.sidecar(), workload);

    if let Some(app) = apps.iter().find(|app| user_of(app, workload) == own_user) {
        return Some(Check::Uid.ok(format!("the sidecar runs as the same user as {}", app.name)));
    }
    if own_user == User::Uid(0) && keeps_capability(workload.sidecar(), "KILL") {
        return Some(Check::Uid.ok("the sidecar runs as root, with the capability KILL"));
    }
    let app_user = user_of(app, workload);
    let message = format!(
        "{service} sends signals, but the sidecar runs as {} and {} as {}",
        own_user.describe(),
        app.name,
        app_user.describe()
    );
    let remedy = run_as(app, app_user, workload);
    Some(match (own_user, app_user) {
        (User::Uid(_), User::Uid(_)) => Check::Uid.problem(message, remedy),
        _ => Check::Uid.warning(message + "; give both the same runAsUser", remedy),
    })
}

fn run_as(app: &Container, app_user: User, workload: Workload) -> Remedy {
    let patch = match app_user {
        User::Uid(uid) => workload.pod().set_in(
            &[workload.sidecar()],
            "securityContext",
            &json!({"runAsUser": uid}),
        ),
        User::OfImage(_) if workload.subject.owner.injects_by_label => json!({}),
        User::OfImage(_) => {
            let id = [
                "exec",
                &workload.subject.name,
                "-c",
                &app.name,
                "--",
                "id",
                "-u",
            ];
            return Remedy::See(workload.commands.kubectl(&id));
        }
    };
    workload.patch_or_annotate(patch, RUN_FROM, "app")
}

fn needs_process(service: &Service) -> bool {
    let is_optional = service.absence == Absence::Proceed
        && !service.actions().any(|action| action.needs_process());
    service.process.is_some() && !is_optional
}

fn sends_signals(service: &Service) -> bool {
    let is_signal = |form: &Form| matches!(form, Form::Signal(_));
    service.actions().any(|action| action.any_form(&is_signal))
}

fn user_of<'a>(container: &'a Container, workload: Workload) -> User<'a> {
    match user_in_spec(&workload.pod().spec, container) {
        Some(uid) => User::Uid(uid),
        None if has_our_image(container) => User::Uid(OUR_IMAGE_UID),
        None => User::OfImage(container.image.as_deref().unwrap_or_default()),
    }
}

impl User<'_> {
    fn describe(self) -> String {
        match self {
            Self::Uid(uid) => format!("UID {uid}"),
            Self::OfImage(image) => format!("the user of the image {image}"),
        }
    }
}
