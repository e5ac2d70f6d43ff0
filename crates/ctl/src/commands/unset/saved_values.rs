//! Warns of a value that may have outlived its pod on a volume, where the next pod has nothing that would undo it.

use std::collections::BTreeSet;

use configurator_api::{Generic, status::Silence};
use configurator_cluster::index::Index;
use configurator_config::{Config, Reapply, Recipe, Role};

use crate::{cluster::ClusterOptions, output::format::short_list};

/// `None` unless one of the `generics` sets such a value on a pod with no report.
pub fn warning(
    generics: &[Generic],
    index: &Index,
    namespace: &str,
    cluster: &ClusterOptions,
) -> Option<String> {
    let mut pods = BTreeSet::new();
    for generic in generics.iter().filter(|generic| is_saved(generic)) {
        for unreported in index.unreported(namespace, generic) {
            if matches!(unreported.reason, Silence::NoReport | Silence::Pending) {
                pods.insert(unreported.pod);
            }
        }
    }
    // Such an agent has undone what it found on the volume.
    for pod in index.pods_that_agents_left(Some(namespace)) {
        pods.remove(pod.name);
    }
    if pods.is_empty() {
        return None;
    }
    let pods = Vec::from_iter(pods);
    let attach = cluster.command_line(&["attach", "--pod", &pods.join(",")]);
    Some(format!(
        "no sidecar or agent runs in {}. If an earlier pod has saved the value on its volume, it is still in effect. To undo that: {attach}",
        short_list(&pods)
    ))
}

/// With no pod to report the service, only the recipe of that name can tell.
fn is_saved(generic: &Generic) -> bool {
    let Ok(name) = &generic.service else {
        return false;
    };
    let Ok(recipe) = Recipe::named(name) else {
        return false;
    };
    let text = format!("recipe: {}", recipe.name);
    let mut config = Config::default();
    if config
        .add_file(&text, name.as_ref(), Role::ANY_AGENT)
        .is_err()
    {
        return false;
    }
    let mut parameters = config.services.iter().flat_map(|it| it.parameters.iter());
    parameters.any(|parameter| parameter.reapply == Reapply::Never)
}
