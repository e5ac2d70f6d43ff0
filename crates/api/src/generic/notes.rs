//! What `set` and `extend` note on a Generic for the sidecars. These are annotations, so they are no part of a version.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::{Crowd, lifetime::RENEWED_AT};

/// Holds [`SetNotes::replaced`] as JSON.
const REPLACED: &str = "rtcfg.dvext.io/replaced";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SetNotes {
    /// When the expiry was last chosen. See [`Generic::start`](super::Generic::start).
    pub renewed: Option<Timestamp>,
    /// By parameter, the owner's value at the time of the `set`. A newer pod can tell from it that this has changed.
    pub replaced: BTreeMap<String, String>,
    pub crowd: Crowd,
}

impl SetNotes {
    /// A note that cannot be read counts as absent.
    pub fn of(metadata: &ObjectMeta) -> Self {
        let read = |key: &str| metadata.annotations.as_ref()?.get(key);
        let replaced = read(REPLACED).and_then(|json| serde_json::from_str(json).ok());
        Self {
            renewed: read(RENEWED_AT).and_then(|time| time.parse().ok()),
            replaced: replaced.unwrap_or_default(),
            crowd: Crowd::noted_in(metadata),
        }
    }

    /// Replaces the earlier notes, and leaves other annotations alone.
    pub fn write_to(&self, metadata: &mut ObjectMeta) {
        self.crowd.write_to(metadata);
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.remove(RENEWED_AT);
        annotations.remove(REPLACED);
        if let Some(time) = self.renewed {
            annotations.insert(RENEWED_AT.to_owned(), time.to_string());
        }
        if !self.replaced.is_empty() {
            annotations.insert(REPLACED.to_owned(), json!(self.replaced).to_string());
        }
    }
}
