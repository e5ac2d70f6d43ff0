//! The `maxTTL` that the pods would hold a change to.

use configurator_api::{Generic, lifetime::Limit, status::ReportingPod};

/// The strictest on any pod that the Generic selects. Pods differ while their config is rolled out.
pub fn limit_on<'a>(generic: &'a Generic, pods: &[ReportingPod]) -> Option<Limit<'a>> {
    let (Ok(service), Ok(selector)) = (&generic.service, &generic.selector) else {
        return None;
    };
    pods.iter()
        .filter(|pod| selector.matches(pod.name, pod.labels))
        .filter_map(|pod| {
            let offered = &pod.service(service)?.parameters;
            Limit::strictest(offered, |schema| schema, generic.parameter_names())
        })
        .min()
}
