//! Passes on what the pods say, once for each message however many pods say it.

use std::collections::BTreeMap;

use configurator_api::{report::ServiceReport, status::ReportingPod};
use configurator_util::{console::complain, text::abridged};

use crate::output::{format::Width, style::Cell};

/// Messages may differ from pod to pod by no more than an address.
const MAX_WARNINGS: usize = 10;

pub fn warn_of_dead_agents(pods: &[ReportingPod], width: Width) {
    let dead = pods.iter().filter(|pod| pod.dead_agent().is_some());
    let services = dead.flat_map(|pod| pod.services().iter().map(|service| (pod.name, service)));
    warn_of_services(services, width);
}

/// Each service comes with the name of its pod.
pub fn warn_of_services<'a>(
    services: impl IntoIterator<Item = (&'a str, &'a ServiceReport)>,
    width: Width,
) {
    let mut pods_by_message = BTreeMap::<_, Vec<&str>>::new();
    for (pod, service) in services {
        if !service.message.is_empty() {
            let message = (&service.name, &service.message);
            pods_by_message.entry(message).or_default().push(pod);
        }
    }
    let count = pods_by_message.len();
    let shown = match width {
        Width::Normal => count.min(MAX_WARNINGS),
        Width::Wide => count,
    };
    for ((service, message), pods) in pods_by_message.into_iter().take(shown) {
        let line = format!(
            "warning: {service} on {}: {}",
            width.list(&pods),
            abridged(message)
        );
        complain(&Cell::new(line).into_text());
    }
    if count > shown {
        complain(&format!(
            "warning: and {} more, which `status` shows",
            count - shown
        ));
    }
}
