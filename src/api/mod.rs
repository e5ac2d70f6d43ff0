//! The objects that operators and sidecars exchange through Kubernetes.

pub mod generic;
pub mod offer;
pub mod report;
pub mod selector;
pub mod status;

use std::collections::BTreeMap;

pub use generic::Generic;
use kube::core::{ApiResource, GroupVersionKind};
pub use offer::{Offer, Scalar};
pub use selector::Selector;

pub type Labels = BTreeMap<String, String>;

pub const GROUP: &str = "rtcfg.dvext.io";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "rtcfg.dvext.io/v1alpha1";

/// Both CRDs, as one YAML stream.
pub const CRDS: &str = concat!(include_str!("generic.crd.yaml"), "---\n", include_str!("report.crd.yaml"));

pub fn generics() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, "Generic"))
}

pub fn reports() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, "ConfigReport"))
}
