//! Whether the sidecars can read their programs' values. One that cannot will hardly be able to set them.

use std::collections::BTreeMap;

use configurator_api::{reading::READ_FAILED, status::ReportingPod};
use configurator_util::text::abridged;

use crate::{
    commands::doctor::{
        commands::Commands,
        finding::{Check, Finding, Remedy},
    },
    output::format::short_list,
};

/// For all the pods of a namespace. It finds nothing if all is well.
pub fn check(pods: &[ReportingPod], commands: &Commands) -> Vec<Finding> {
    let mut pods_by_failure = BTreeMap::<_, Vec<&str>>::new();
    for pod in pods {
        for service in pod.services() {
            if service.reason.as_deref() == Some(READ_FAILED) {
                let failure = (&service.name, &service.message);
                pods_by_failure.entry(failure).or_default().push(pod.name);
            }
        }
    }
    let failures = pods_by_failure.into_iter();
    failures
        .map(|((service, message), pods)| unreadable(&pods, service, message, commands))
        .collect()
}

/// `pods` are at least one.
pub fn unreadable(pods: &[&str], service: &str, message: &str, commands: &Commands) -> Finding {
    let message = format!("{}: {service}: {}", short_list(pods), abridged(message));
    // This also reads again at once, so it shows whether a fix has worked.
    let get = commands.configurator(&["get", "--pod", pods[0]]);
    Check::Readings.problem(message, Remedy::See(get))
}
