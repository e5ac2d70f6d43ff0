//! Whether the cluster serves each kind, with every field that this version knows.

use std::collections::BTreeMap;

use configurator_api as api;
use configurator_util::yaml;
use serde_json::Value as Json;

use crate::{
    commands::doctor::{
        commands::Commands,
        facts::Fact,
        finding::{Check, Finding, Remedy},
    },
    output::format::short_list,
};

/// The CRDs that `configurator crd` prints.
pub fn own_crds() -> Vec<Json> {
    yaml::documents(api::CRDS, |_| {}).unwrap_or_default()
}

pub fn check(schemas: &Fact<BTreeMap<String, Json>>, commands: &Commands) -> Finding {
    let schemas = match schemas {
        Ok(schemas) => schemas,
        Err(reason) => return Check::Crds.unknown(reason),
    };
    let crds = own_crds();
    let mut kinds = Vec::new();
    let mut missing_kinds = Vec::new();
    let mut missing_fields = Vec::new();
    for crd in &crds {
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap_or_default();
        let own = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        kinds.push(kind);
        match schemas.get(kind) {
            Some(served) => find_missing(kind, own, served, &mut missing_fields),
            None => missing_kinds.push(kind),
        }
    }

    let apply = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
    let fix = Remedy::Fix(format!(
        "{} | {}",
        commands.configurator_offline(&["crd"]),
        commands.kubectl_in(None, &apply)
    ));
    if !missing_kinds.is_empty() {
        let message = format!("not installed: {}", missing_kinds.join(", "));
        return Check::Crds.problem(message, fix);
    }
    if !missing_fields.is_empty() {
        let fields = short_list(&missing_fields);
        let message = format!("older than this version, so the API server drops {fields}");
        return Check::Crds.warning(message, fix);
    }
    Check::Crds.ok(format!("installed and current: {}", kinds.join(", ")))
}

/// Collects the fields of `own` that `served` lacks. A newer CRD has more, and must not be replaced by ours.
fn find_missing(path: &str, own: &Json, served: &Json, missing: &mut Vec<String>) {
    for (name, field) in own["properties"].as_object().into_iter().flatten() {
        // The API server publishes its own schema for an object's metadata.
        if name == "metadata" {
            continue;
        }
        let path = format!("{path}.{name}");
        match served["properties"].get(name) {
            Some(served) => find_missing(&path, field, served, missing),
            None => missing.push(path),
        }
    }
    for key in ["items", "additionalProperties"] {
        if let Some(element) = own.get(key) {
            find_missing(path, element, &served[key], missing);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_older_schema_lacks_fields() {
        let list_of =
            |properties| json!({"properties": {"list": {"items": {"properties": properties}}}});
        let older = list_of(json!({"a": {}}));
        let newer = list_of(json!({"a": {}, "b": {}}));
        let mut missing = Vec::new();
        find_missing("Kind", &older, &newer, &mut missing);
        assert!(missing.is_empty());
        find_missing("Kind", &newer, &older, &mut missing);
        assert_eq!(missing, ["Kind.list.b"]);
    }
}
