//! Each parameter on each pod, and which of them stand out. The field names are those of `-o json`.

use std::collections::BTreeMap;

use configurator_api::{
    ParameterSchema,
    parameter::Domain,
    reading::{ONLY_WRITTEN, OwnerChange, ParameterNames, READ_FAILED},
    report::{ServiceReport, ServiceState},
    spelling::{Comparison, compare},
    status::ReportingPod,
};
use jiff::Timestamp;
use serde::Serialize;

use crate::readings::{Freshness, reading_of};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodValue<'a> {
    pub service: &'a str,
    pub parameter: &'a str,
    pub pod: &'a str,
    /// `None` if it is unknown. `reason` and `message` then say why.
    pub value: Option<String>,
    pub reason: Option<String>,
    pub message: Option<String>,
    /// The file whose key it was read from, if the program was not asked.
    pub file: Option<String>,
    /// What the sidecar wrote into its files, for a parameter that cannot be read.
    pub written: Option<String>,
    pub read_at: Option<Timestamp>,
    /// Whether the pod has answered this command.
    pub fresh: bool,
    pub original: Option<String>,
    pub generic: Option<String>,
    /// What the Generic has set.
    pub set: Option<&'a str>,
    pub owner_change: Option<OwnerChange>,
    pub differs_from_generic: bool,
    pub differs_from_other_pods: bool,
    #[serde(skip)]
    /// `None` for a setting whose catalog is not known.
    schema: Option<&'a ParameterSchema>,
}

/// By service, then by parameter, then by pod.
pub fn collect<'a>(
    pods: &[ReportingPod<'a>],
    names: &'a ParameterNames,
    freshness: &Freshness,
) -> Vec<PodValue<'a>> {
    let mut values = Vec::new();
    for (service, parameters) in names {
        for parameter in parameters {
            let mut of_parameter = Vec::new();
            for pod in pods {
                if let Some(report) = pod.service(service) {
                    of_parameter.extend(PodValue::new(pod.name, report, parameter, freshness));
                }
            }
            mark_outliers(&mut of_parameter);
            values.extend(of_parameter);
        }
    }
    values
}

impl<'a> PodValue<'a> {
    /// `None` if the pod does not offer the parameter.
    fn new(
        pod: &'a str,
        service: &'a ServiceReport,
        parameter: &'a str,
        freshness: &Freshness,
    ) -> Option<Self> {
        let exact = service
            .parameters
            .iter()
            .find(|schema| schema.name == parameter);
        let schema = exact.or_else(|| service.find_schema(parameter));
        if schema.is_none() && !service.lacks_catalog() {
            return None;
        }
        let mut reading = reading_of(service, parameter);
        let has_failed = reading.reason.as_deref() == Some(READ_FAILED);
        if exact.is_some_and(|schema| schema.family().is_some()) && !has_failed {
            reading.reason = Some("Family".to_owned());
            reading.message = Some("no member is set; name one to read it".to_owned());
        }
        let in_effect = service.in_effect.iter().find(|set| set.name == parameter);
        let set = in_effect.map(|set| set.value.as_str());

        let mut written = None;
        // While a service waits, its files may hold a value that is not in effect yet.
        if reading.reason.as_deref() == Some(ONLY_WRITTEN) && service.state != ServiceState::Waiting
        {
            let default = schema.and_then(|it| it.default.as_ref().map(ToString::to_string));
            written = set.map(str::to_owned).or(default);
        }
        Some(Self {
            service: &service.name,
            parameter,
            pod,
            value: reading.value,
            reason: reading.reason,
            message: reading.message,
            file: reading.file,
            written,
            read_at: reading.time,
            fresh: freshness.has_answered(pod, &service.name),
            original: reading.original,
            generic: reading.generic,
            set,
            owner_change: reading.owner_change,
            differs_from_generic: reading.differs,
            differs_from_other_pods: false,
            schema,
        })
    }

    fn compared_text(&self) -> Option<&String> {
        self.value.as_ref().or(self.written.as_ref())
    }
}

/// Marks the pods that do not have the most common value, or all if two values are equally common.
fn mark_outliers(values: &mut [PodValue]) {
    let mut counts = BTreeMap::<String, usize>::new();
    for text in values.iter().filter_map(PodValue::compared_text) {
        *counts.entry(text.clone()).or_default() += 1;
    }
    let Some((usual, &most)) = counts.iter().max_by_key(|(_, count)| **count) else {
        return;
    };
    let any_text = Domain::text(None);
    let domain = values[0].schema.map_or(&any_text, |schema| &schema.domain);
    let is_usual = |text: &String| text == usual || is_same(domain, text, usual);
    let is_tie = counts
        .iter()
        .any(|(text, count)| *count == most && !is_usual(text));
    for value in values {
        let text = value.compared_text();
        value.differs_from_other_pods = text.is_some_and(|text| is_tie || !is_usual(text));
    }
}

/// Two pods spell a value differently if one has it from its own file. Letter case may matter, as in a path.
fn is_same(domain: &Domain, one: &str, other: &str) -> bool {
    let is_text = matches!(domain, Domain::String { .. })
        && !one.starts_with(|first: char| first.is_ascii_digit());
    !(is_text && one.eq_ignore_ascii_case(other)) && compare(domain, one, other) == Comparison::Same
}
