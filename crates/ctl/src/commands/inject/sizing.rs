//! Derives the sidecar's resources from the app's, so that what admitted the pod still does.
//!
//! The sidecar names a resource only if the app does. A quota that demands one is then met, a LimitRange gives both the
//! same defaults, a HorizontalPodAutoscaler finds a request on each container, and the pod keeps its QoS class. The
//! ratio of limit to request is never above the app's.

use super::{
    Options,
    manifest::{Node, map},
    needs::Needs,
    problem::Warning,
    resources::{amount, is_guaranteed},
    workload::all_containers,
};

const CPU: &str = "cpu";
const MEMORY: &str = "memory";
const STORAGE: &str = "ephemeral-storage";

/// Without a limit, the request only has to be there.
const UNLIMITED_MILLICORES: u64 = 10;
/// With one, it must be enough for commands to finish in time.
const FEW_MILLICORES: u64 = 50;
const MILLICORES: u64 = 100;
const MAX_MILLICORES: u64 = 1000;
const MEBIBYTES: u64 = 64;
/// Prometheus's config is checked by promtool, which is a large program.
const PROMETHEUS_MEBIBYTES: u64 = 192;
/// For the program and the sidecar's log.
const STORAGE_QUANTITY: &str = "128Mi";

/// Of one resource, as quantities.
#[derive(Default)]
struct Size {
    request: Option<String>,
    limit: Option<String>,
}

/// What the app has of one resource, in thousandths.
#[derive(Clone, Copy)]
struct AppSize {
    request: u64,
    limit: Option<u64>,
}

/// The `resources` of each container that is added.
pub fn resources(
    spec: &Node,
    app: &Node,
    needs: &Needs,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Node {
    let (mut requests, mut limits) = (map! {}, map! {});
    for name in [CPU, MEMORY, STORAGE] {
        let of_app = AppSize::of(app, name);
        let derived = match of_app {
            _ if name == STORAGE => storage(spec),
            _ if is_shared_by_pod(spec, name) => Size::default(),
            Some(of_app) if name == CPU => cpu(of_app),
            Some(of_app) => memory(of_app, memory_limit(needs)),
            None => Size::default(),
        };
        let size = with_flags(name, derived, of_app, options);
        if let Some(request) = size.request {
            requests.set(name, request);
        }
        if let Some(limit) = size.limit {
            limits.set(name, limit);
        }
    }
    let mut resources = map! {"requests": requests, "limits": limits};
    resources.remove_if_empty("requests");
    resources.remove_if_empty("limits");
    warnings.extend(warning(spec, app, &resources));
    resources
}

pub fn memory_limit(needs: &Needs) -> u64 {
    if needs.prometheus {
        PROMETHEUS_MEBIBYTES
    } else {
        MEBIBYTES
    }
}

impl AppSize {
    fn of(app: &Node, name: &str) -> Option<Self> {
        let read = |kind| thousandths(app.at(&["resources", kind, name]).text()?);
        let limit = read("limits");
        // Kubernetes takes the limit for a missing request.
        let request = read("requests").or(limit)?;
        Some(Self { request, limit })
    }
}

/// With pod-level `resources` the sidecar shares the pod's, and a request of its own might not fit into them.
/// Given any such limit, Kubernetes also makes pod-level requests from the containers'.
fn is_shared_by_pod(spec: &Node, name: &str) -> bool {
    let resources = spec.get("resources");
    resources.get("requests").has(name) || !resources.get("limits").entries().is_empty()
}

fn cpu(app: AppSize) -> Size {
    let usual = match app.limit {
        None => UNLIMITED_MILLICORES,
        Some(_) if app.request < 2 * MILLICORES => FEW_MILLICORES,
        Some(_) => MILLICORES,
    };
    let request = usual.min(app.request);
    let in_proportion = |limit: u64| {
        let limit = request.saturating_mul(limit).checked_div(app.request);
        format!("{}m", limit.unwrap_or(MILLICORES).min(MAX_MILLICORES))
    };
    Size {
        request: Some(format!("{request}m")),
        limit: app.limit.map(in_proportion),
    }
}

fn memory(app: AppSize, limit: u64) -> Size {
    let ratio = app.limit.and_then(|limit| limit.checked_div(app.request));
    let request = match ratio {
        Some(ratio) => limit.div_ceil(ratio.max(1)).max(MEBIBYTES),
        None => MEBIBYTES,
    };
    Size {
        request: Some(format!("{request}Mi")),
        limit: Some(format!("{limit}Mi")),
    }
}

/// The kubelet evicts a pod whose emptyDirs and logs exceed the sum of its containers' limits, if any has one.
fn storage(spec: &Node) -> Size {
    let has_limit = |container: &Node| container.at(&["resources", "limits"]).has(STORAGE);
    let quantity = all_containers(spec)
        .any(has_limit)
        .then(|| STORAGE_QUANTITY.to_owned());
    Size {
        request: quantity.clone(),
        limit: quantity,
    }
}

/// A flag wins. If only one of the two is given, the other is made to agree with it.
fn with_flags(name: &str, derived: Size, app: Option<AppSize>, options: &Options) -> Size {
    let is_fixed = app.is_some_and(|app| app.limit == Some(app.request));
    let is_below = |low: &str, high: &str| amount(low) < amount(high);
    let (request, limit) = match (options.requests.get(name), options.limits.get(name)) {
        (None, None) => return derived,
        (Some(request), Some(limit)) => (request, Some(limit)),
        (Some(request), None) => match derived.limit.as_deref() {
            Some(limit) if is_fixed || is_below(limit, request) => (request, Some(request)),
            limit => (request, limit),
        },
        (None, Some(limit)) => {
            let small = if name == CPU { "5m" } else { "16Mi" };
            let request = derived.request.as_deref().unwrap_or(small);
            if is_fixed || is_below(limit, request) {
                (limit, Some(limit))
            } else {
                (request, Some(limit))
            }
        }
    };
    Size {
        request: Some(request.to_owned()),
        limit: limit.map(str::to_owned),
    }
}

fn warning(spec: &Node, app: &Node, resources: &Node) -> Option<Warning> {
    let was_guaranteed = all_containers(spec).all(|other| is_guaranteed(other.get("resources")));
    if was_guaranteed && !is_guaranteed(resources) && !spec.has("resources") {
        return Some(Warning::NoLongerGuaranteed);
    }
    let request = resources.at(&["requests", CPU]).text()?;
    let is_over_a_third = thousandths(request)? > AppSize::of(app, CPU)?.request / 3;
    is_over_a_third.then(|| Warning::LowersUtilization(request.to_owned()))
}

fn thousandths(quantity: &str) -> Option<u64> {
    Some((amount(quantity)? * 1000.0).round() as u64)
}
