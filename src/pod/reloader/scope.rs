//! The flags that say what the reloader watches.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use configurator_api::{Selector, WorkloadKind, name};
use configurator_reloader::{SourceType, WatchScope};
use configurator_util::text::quoted;
use tracing::warn;

use super::pflag::{CsvList, lenient_switch, list_items};
use crate::pod::variable;

const NAMESPACE_VARIABLE: &str = "KUBERNETES_NAMESPACE";

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Watch only these namespaces [default: KUBERNETES_NAMESPACE, or else all]
    #[arg(long, value_name = "NAMES")]
    namespaces: Vec<CsvList>,
    /// Ignore these namespaces
    #[arg(long, value_name = "NAMES")]
    namespaces_to_ignore: Vec<CsvList>,
    /// Watch only namespaces with these labels
    #[arg(long, value_name = "SELECTOR")]
    namespace_selector: Vec<CsvList>,
    /// Watch only ConfigMaps and Secrets with these labels
    #[arg(long, value_name = "SELECTOR")]
    resource_label_selector: Vec<CsvList>,
    /// Do not watch this kind: configmaps or secrets
    #[arg(long, value_name = "TYPE")]
    resources_to_ignore: Vec<CsvList>,
    /// Do not watch these kinds of workload: jobs, cronjobs or both
    #[arg(long, value_name = "KINDS")]
    ignored_workload_types: Vec<CsvList>,
    /// Also restart Argo Rollouts
    #[arg(long = "is-Argo-Rollouts", value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    argo_rollouts: Option<String>,
    /// Also restart when the Secrets Store CSI driver rotates a secret
    #[arg(long)]
    enable_csi_integration: bool,
}

impl ScopeFlags {
    pub fn into_scope(self) -> Result<WatchScope> {
        let namespaces = self.namespaces()?;
        Ok(WatchScope {
            source_types: self.source_types()?,
            ignored_namespaces: self.ignored_namespaces(&namespaces),
            namespaces,
            namespace_selector: parse_selector("--namespace-selector", &self.namespace_selector)?,
            source_selector: parse_selector(
                "--resource-label-selector",
                &self.resource_label_selector,
            )?,
            workload_kinds: self.into_workload_kinds(),
        })
    }

    fn source_types(&self) -> Result<Vec<SourceType>> {
        let mut types = vec![SourceType::ConfigMap, SourceType::Secret];
        for name in list_items(&self.resources_to_ignore) {
            let ignored = match name.to_lowercase().as_str() {
                "configmaps" => SourceType::ConfigMap,
                "secrets" => SourceType::Secret,
                _ => bail!(
                    "--resources-to-ignore: {} is unknown; write configmaps or secrets",
                    quoted(name)
                ),
            };
            types.retain(|&source_type| source_type != ignored);
        }
        if self.enable_csi_integration {
            types.push(SourceType::SecretProviderClass);
        }
        if types.is_empty() {
            bail!(
                "--resources-to-ignore leaves nothing to watch; name configmaps or secrets, not both"
            );
        }
        Ok(types)
    }

    fn into_workload_kinds(self) -> Vec<WorkloadKind> {
        use WorkloadKind::{CronJob, DaemonSet, Deployment, Job, Rollout, StatefulSet};

        let mut kinds = vec![Deployment, StatefulSet, DaemonSet, CronJob, Job];
        for name in list_items(&self.ignored_workload_types) {
            match name.to_lowercase().as_str() {
                "jobs" => kinds.retain(|&kind| kind != Job),
                "cronjobs" => kinds.retain(|&kind| kind != CronJob),
                _ => warn!(
                    "--ignored-workload-types: {} has no effect; write jobs, cronjobs or both",
                    quoted(name)
                ),
            }
        }
        if lenient_switch(self.argo_rollouts.as_deref(), "--is-Argo-Rollouts") {
            kinds.push(Rollout);
        }
        kinds
    }

    /// Empty for all namespaces.
    fn namespaces(&self) -> Result<Vec<String>> {
        let parse = |origin: &str, name| {
            name::namespace(name).map_err(|error| anyhow!("{origin}: {error}"))
        };
        let listed: BTreeSet<_> = list_items(&self.namespaces).into_iter().collect();
        if !listed.is_empty() {
            return listed
                .into_iter()
                .map(|name| parse("--namespaces", name))
                .collect();
        }
        let from_variable = variable(NAMESPACE_VARIABLE).unwrap_or_default();
        match from_variable.trim() {
            "" => Ok(Vec::new()),
            name => Ok(vec![parse(NAMESPACE_VARIABLE, name)?]),
        }
    }

    fn ignored_namespaces(&self, watched: &[String]) -> Vec<String> {
        let mut ignored = Vec::new();
        for name in list_items(&self.namespaces_to_ignore) {
            match name::namespace(name) {
                Ok(namespace) => ignored.push(namespace),
                Err(error) => warn!("--namespaces-to-ignore: {error}"),
            }
        }
        // Reloader heeds this flag only cluster-wide, so its users may have it on a reloader for that very namespace.
        if !watched.is_empty() && watched.iter().all(|name| ignored.contains(name)) {
            warn!(
                "--namespaces-to-ignore has no effect, since it names every namespace that is watched"
            );
            ignored.clear();
        }
        ignored
    }
}

/// Reads kubectl's syntax, and Reloader's `k:v`, `k:*` and `k=*`.
fn parse_selector(flag: &str, lists: &[CsvList]) -> Result<Selector> {
    let mut terms = Vec::new();
    // Reloader's chart puts a whole selector in quotes, which makes it one item.
    for term in list_items(lists).join(",").split(',') {
        let term = term.trim().replacen(':', "=", 1);
        terms.push(term.strip_suffix("=*").unwrap_or(&term).to_owned());
    }
    let selector = terms.join(",").parse();
    selector.map_err(|error| anyhow!("{flag}: {error}"))
}

#[cfg(test)]
mod tests {
    use configurator_util::testing::seeded;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn reloaders_selectors_mean_what_kubectls_do(
            key in r"([a-z]{1,5}\.io/)?[a-z]{1,5}",
            value in "[a-z0-9]{1,5}",
            quote in "\"?",
        ) {
            let flags = [
                format!("{quote}{key}:{value}, {key}:*{quote}"),
                format!("{key}=*,{quote}{key} in (a,{value}){quote}"),
            ];
            let lists = flags.map(|flag| flag.parse().unwrap());
            let for_kubectl = format!("{key}={value},{key},{key},{key} in (a,{value})");

            let selector = parse_selector("", &lists).unwrap();

            prop_assert_eq!(selector, for_kubectl.parse::<Selector>().unwrap());
        }
    }
}
