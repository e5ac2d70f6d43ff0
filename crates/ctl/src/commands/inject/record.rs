//! What a run chose for a workload, kept in an annotation so that the next run keeps it.

use serde::{Deserialize, Serialize};

use super::{
    manifest::{Node, ShapeError},
    problem::Refusal,
    recipe_use::RecipeUse,
};

/// It is on the workload and not on its pods, so that a change to it replaces none. Later releases must be able to read it.
pub const INJECTED_WITH: &str = "rtcfg.dvext.io/injected-with";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub container: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipes: Vec<RecipeUse>,
    /// Whether the config has more than those recipes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own_config: bool,
    /// The flags of `Options` that were given, such as `--port=9800`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
}

impl Record {
    pub fn read(workload: &Node) -> Result<Option<Self>, Refusal> {
        let annotation = workload.at(&["metadata", "annotations", INJECTED_WITH]);
        let record = annotation.text().map(serde_json::from_str).transpose();
        record.map_err(|_| Refusal::BadRecord)
    }

    pub fn write(&self, workload: &mut Node) -> Result<(), ShapeError> {
        let annotations = workload.ensure_map("metadata")?.ensure_map("annotations")?;
        annotations.set(INJECTED_WITH, serde_json::json!(self).to_string());
        Ok(())
    }

    pub fn remove(workload: &mut Node) {
        let Some(metadata) = workload.get_mut("metadata") else {
            return;
        };
        if let Some(annotations) = metadata.get_mut("annotations")
            && annotations.has(INJECTED_WITH)
        {
            annotations.remove(INJECTED_WITH);
            metadata.remove_if_empty("annotations");
        }
    }
}
