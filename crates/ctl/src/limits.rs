//! The `maxTTL` that the pods would hold a change to.

use configurator_api::{
    Generic, ParameterSchema, lifetime::Limit, report::ServiceReport, status::ReportingPod,
};

/// The strictest on any pod that the Generic selects. Pods differ while their config is rolled out.
pub fn limit_on<'a>(generic: &'a Generic, pods: &[ReportingPod]) -> Option<Limit<'a>> {
    let (Ok(service), Ok(selector)) = (&generic.service, &generic.selector) else {
        return None;
    };
    pods.iter()
        .filter(|pod| selector.matches(pod.name, pod.labels))
        .filter_map(|pod| pod.service(service))
        .flat_map(|report| {
            generic
                .parameter_names()
                .filter_map(|name| limit_of(name, report))
        })
        .min()
}

/// The report has the `maxTTL` of offered settings, so this needs no catalog.
fn limit_of<'a>(parameter: &'a str, service: &ServiceReport) -> Option<Limit<'a>> {
    let max_ttl = match ParameterSchema::find(&service.parameters, |schema| schema, parameter) {
        Ok(schema) => schema.max_ttl?,
        Err(_) => service.offer.as_ref()?.max_ttl?,
    };
    Some(Limit { max_ttl, parameter })
}
