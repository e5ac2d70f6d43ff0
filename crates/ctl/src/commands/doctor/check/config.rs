//! Whether the config exists and loads.

use configurator_api::WorkloadKind;
use configurator_config::Recipe;
use serde_json::json;

use super::workload::Workload;
use crate::commands::{
    doctor::{
        config_files::{ConfigFault, ConfigPath},
        finding::{Check, Finding, Remedy},
    },
    inject::INJECT_LABEL,
};

pub fn check(workload: Workload) -> Vec<Finding> {
    let config = match &workload.setup.config {
        Ok(config) => config,
        Err(fault) => return vec![explain(fault, workload)],
    };
    let mut warnings = Vec::new();
    for warning in &config.warnings {
        warnings.push(Check::Config.warning(warning.to_string(), edit(workload)));
    }
    let names: Vec<_> = config
        .services
        .iter()
        .map(|service| service.name.as_str())
        .collect();
    Check::Config.faults_or_ok(
        warnings,
        format!("it loads, and defines {}", names.join(", ")),
    )
}

/// Opens the ConfigMaps of the config in an editor.
pub fn edit(workload: Workload) -> Remedy {
    let paths = ConfigPath::all_of(&workload.setup.sidecar, workload.pod()).unwrap_or_default();
    let mut names: Vec<_> = paths.iter().map(ConfigPath::config_map).collect();
    names.dedup();
    if names.is_empty() {
        return Remedy::See(workload.commands.manifest_of(&workload.subject.owner));
    }
    workload.commands.edit_config_maps(&names)
}

fn explain(fault: &ConfigFault, workload: Workload) -> Finding {
    let commands = workload.commands;
    match fault {
        ConfigFault::OutOfSight(reason) => Check::Config.unknown(format!(
            "the config cannot be read from here, so it is not checked: {reason}"
        )),
        ConfigFault::NoConfigMap { config_map, key } => {
            if let Some(finding) = label_means_recipe(config_map, workload) {
                return finding;
            }
            let create = commands.kubectl(&["create", "configmap", config_map, "--from-file", key]);
            let message =
                format!("there is no ConfigMap {config_map}; write the config into {key}");
            Check::Config.problem(message, Remedy::Fix(create))
        }
        ConfigFault::NoFile { config_map, key } => Check::Config.problem(
            format!("the ConfigMap {config_map} has no key that the sidecar reads, such as {key}"),
            commands.edit_config_maps(&[config_map]),
        ),
        ConfigFault::Invalid { config_map, error } => {
            Check::Config.problem(error.to_string(), commands.edit_config_maps(&[config_map]))
        }
    }
}

/// The label's value is a ConfigMap's name unless it starts with `recipe.`, which is easily left out.
fn label_means_recipe(value: &str, workload: Workload) -> Option<Finding> {
    let owner = &workload.subject.owner;
    // A copy of a pod would keep the sidecar that it has.
    if !owner.injects_by_label || owner.kind == Some(WorkloadKind::Pod) {
        return None;
    }
    let label = format!("recipe.{}", Recipe::named(value).ok()?.name);
    let template = json!({"metadata": {"labels": {INJECT_LABEL: label}}});
    Some(Check::Config.problem(
        format!("there is no ConfigMap {value}; for the recipe, the label's value is {label}"),
        workload.commands.change_template(owner, template),
    ))
}
