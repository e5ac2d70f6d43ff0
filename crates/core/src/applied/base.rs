//! The inputs other than the Generics.

use std::sync::Arc;

use configurator_config::{Pod, Service};
use serde::{Deserialize, Serialize};

use crate::inputs::SourceVersions;

/// One version of each input other than the Generics. The journal stores it as it serializes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BaseInputs {
    pub service: Arc<Service>,
    /// The pod as templates see it.
    pub pod: Arc<Pod>,
    pub sources: SourceVersions,
}

impl BaseInputs {
    /// What a rollback from `later` returns to. A source's first version stays, since there is no
    /// earlier one.
    pub(crate) fn with_first_versions_from(&self, later: &Self) -> Self {
        let mut base = self.clone();
        for (name, objects) in &later.sources {
            let is_same_source = self.service.sources.get(name) == later.service.sources.get(name);
            if is_same_source && !base.sources.contains_key(name) {
                base.sources.insert(name.clone(), Arc::clone(objects));
            }
        }
        base
    }
}
