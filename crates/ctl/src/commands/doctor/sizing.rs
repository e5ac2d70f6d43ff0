//! Works out resources for a sidecar that a namespace's quotas and LimitRanges admit.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Container;
use serde_json::{Value as Json, json};

use crate::commands::inject::amount;

const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// A resource, with amounts in its unit.
struct Resource {
    name: &'static str,
    unit: &'static str,
    /// The unit, in cores or bytes.
    scale: f64,
    usual_request: f64,
    usual_limit: f64,
    /// With less, the sidecar would not work.
    least_limit: f64,
}

#[rustfmt::skip]
const RESOURCES: [Resource; 2] = [
    Resource { name: "cpu", unit: "m", scale: 0.001, usual_request: 5.0, usual_limit: 200.0, least_limit: 20.0 },
    Resource { name: "memory", unit: "Mi", scale: MEBIBYTE, usual_request: 16.0, usual_limit: 64.0, least_limit: 32.0 },
];

#[derive(Debug, Default, serde::Serialize)]
pub struct Size {
    pub requests: BTreeMap<&'static str, String>,
    pub limits: BTreeMap<&'static str, String>,
}

/// `sidecar` is `None` if admission adds it. Gives `None` if the `limits` leave no room beside the `others`.
pub fn fit(sidecar: Option<&Container>, others: &[&Container], limits: &[Json]) -> Option<Size> {
    let current = json!(sidecar.and_then(|sidecar| sidecar.resources.as_ref()));
    let mut size = Size::default();
    for resource in &RESOURCES {
        let (request, limit) = resource.fit(&current, others, limits)?;
        size.requests
            .insert(resource.name, format!("{request}{}", resource.unit));
        size.limits
            .insert(resource.name, format!("{limit}{}", resource.unit));
    }
    Some(size)
}

impl Size {
    pub fn is_that_of(&self, container: &Container) -> bool {
        let current = json!(container.resources);
        let has = |key: &str, amounts: &BTreeMap<&str, String>| {
            let mut amounts = amounts.iter();
            amounts.all(|(name, text)| current[key][name].as_str().and_then(amount) == amount(text))
        };
        has("requests", &self.requests) && has("limits", &self.limits)
    }
}

/// As `inject --requests` and the label's annotations take them.
pub fn as_list(amounts: &BTreeMap<&str, String>) -> String {
    let pairs = amounts.iter().map(|(name, text)| format!("{name}={text}"));
    pairs.collect::<Vec<_>>().join(",")
}

impl Resource {
    /// The request and the limit, as near to the current ones as the bounds allow.
    fn fit(&self, current: &Json, others: &[&Container], limits: &[Json]) -> Option<(f64, f64)> {
        let bounds = |kind: &str, key: &str| -> Vec<f64> {
            let of_kind = limits.iter().filter(|limit| limit["type"] == kind);
            of_kind.filter_map(|limit| self.read(&limit[key])).collect()
        };
        let min = bounds("Container", "min")
            .into_iter()
            .fold(0.0, f64::max)
            .ceil();
        let default_limit = bounds("Container", "default").pop().unwrap_or(0.0);
        let limit_of = |other: &&Container| self.read(&json!(other.resources)["limits"]);
        let taken: f64 = others
            .iter()
            .map(|it| limit_of(it).unwrap_or(default_limit))
            .sum();
        let room_in_pod = bounds("Pod", "max").into_iter().map(|max| max - taken);
        let maxima = bounds("Container", "max").into_iter().chain(room_in_pod);
        let max = maxima.fold(f64::INFINITY, f64::min).floor();
        if max < min.max(self.least_limit) {
            return None;
        }

        let request = self
            .read(&current["requests"])
            .unwrap_or(self.usual_request);
        let limit = self.read(&current["limits"]).unwrap_or(self.usual_limit);
        let limit = limit.max(request).ceil().clamp(min, max);
        let ratios = limits
            .iter()
            .filter_map(|it| amount(it["maxLimitRequestRatio"][self.name].as_str()?));
        let ratio = ratios.fold(f64::INFINITY, f64::min);
        let request = request.max(limit / ratio).ceil().clamp(min, limit);
        Some((request, limit))
    }

    /// Its amount in a mapping of quantities, rounded so that `100m` is not a hair over 100.
    fn read(&self, quantities: &Json) -> Option<f64> {
        let units = amount(quantities[self.name].as_str()?)? / self.scale;
        Some((units * 1e6).round() / 1e6)
    }
}
