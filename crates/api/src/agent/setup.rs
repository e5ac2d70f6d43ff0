//! What an agent is told in its spec, since an ephemeral container can be given no new volume.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvVar, EphemeralContainer};
use serde::{Deserialize, Serialize};

use super::{AttachError, SETUP_VARIABLE};
use crate::Labels;

/// Linux starts no program with a variable of twice this size.
pub(super) const MAX_BYTES: usize = 64 * 1024;

/// It stays in the Pod, where a later release reads it to make a successor. So new fields must be optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setup {
    pub number: u32,
    pub namespace: String,
    pub pod: String,
    pub uid: String,
    /// The pod's, as they were when the agent was attached.
    pub labels: Labels,
    /// The pod's annotations that are addressed to Configurator.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The name of the app's container.
    pub app: String,
    /// The text of each config file, by its name.
    pub config: BTreeMap<String, String>,
    /// Whether the agent sees the app's process, and a config's paths mean the app's files.
    pub target: bool,
    pub idle_seconds: u64,
    /// Whether the agent before has died owing an undo, and so has left a journal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expects_journal: bool,
}

impl Setup {
    pub(super) fn of(container: &EphemeralContainer) -> Option<Self> {
        let mut variables = container.env.iter().flatten();
        let variable = variables.find(|variable| variable.name == SETUP_VARIABLE)?;
        serde_json::from_str(variable.value.as_ref()?).ok()
    }

    pub(super) fn to_variable(&self) -> Result<EnvVar, AttachError> {
        // The kubelet would rewrite `$$` and `$(NAME)`.
        let json = serde_json::json!(self).to_string().replace('$', "\\u0024");
        if json.len() > MAX_BYTES {
            return Err(AttachError::LargeConfig(json.len().div_ceil(1024)));
        }
        Ok(EnvVar {
            name: SETUP_VARIABLE.to_owned(),
            value: Some(json),
            value_from: None,
        })
    }
}
