//! What the reloader is told to do.

use std::num::NonZeroUsize;

use configurator_api::{Selector, WorkloadKind};

use crate::{kind::SourceType, webhook::Webhook};

pub struct ReloaderOptions {
    pub scope: WatchScope,
    pub annotations: AnnotationNames,
    pub auto_reload_all: bool,
    pub reload_on_create: bool,
    pub reload_on_delete: bool,
    pub strategy: ReloadStrategy,
    pub max_concurrent: Option<NonZeroUsize>,
    /// If there is one, it is called for a change and the workload is left as it is.
    pub webhook: Option<Webhook>,
}

/// What is watched.
pub struct WatchScope {
    pub workload_kinds: Vec<WorkloadKind>,
    pub source_types: Vec<SourceType>,
    /// Empty for all namespaces.
    pub namespaces: Vec<String>,
    pub ignored_namespaces: Vec<String>,
    pub namespace_selector: Selector,
    pub source_selector: Selector,
}

/// What is changed in a pod template to make it roll.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ReloadStrategy {
    EnvVars,
    Annotations,
}

/// The names of the annotations that can be renamed.
#[derive(clap::Args)]
#[command(next_help_heading = "Other names for annotations")]
pub struct AnnotationNames {
    /// The annotation that lists ConfigMaps to follow, by name
    #[arg(
        long,
        value_name = "NAME",
        default_value = "configmap.reloader.stakater.com/reload"
    )]
    configmap_annotation: String,
    /// The annotation that lists Secrets to follow, by name
    #[arg(
        long,
        value_name = "NAME",
        default_value = "secret.reloader.stakater.com/reload"
    )]
    secret_annotation: String,
    /// The annotation that follows every source that the pod template references
    #[arg(
        long = "auto-annotation",
        value_name = "NAME",
        default_value = "reloader.stakater.com/auto"
    )]
    pub auto: String,
    /// The annotation that follows every ConfigMap that the pod template references
    #[arg(
        long,
        value_name = "NAME",
        default_value = "configmap.reloader.stakater.com/auto"
    )]
    configmap_auto_annotation: String,
    /// The annotation that follows every Secret that the pod template references
    #[arg(
        long,
        value_name = "NAME",
        default_value = "secret.reloader.stakater.com/auto"
    )]
    secret_auto_annotation: String,
    /// The annotation that follows only the referenced sources that have the match annotation
    #[arg(
        long = "auto-search-annotation",
        value_name = "NAME",
        default_value = "reloader.stakater.com/search"
    )]
    pub search: String,
    /// The match annotation, which goes on a source
    #[arg(
        long = "search-match-annotation",
        value_name = "NAME",
        default_value = "reloader.stakater.com/match"
    )]
    pub search_match: String,
    /// The annotation that keeps a source from rolling any workload
    #[arg(
        long = "ignore-annotation",
        value_name = "NAME",
        default_value = "reloader.stakater.com/ignore"
    )]
    pub ignore: String,
    /// The annotation that says how long a Deployment is paused to gather changes
    #[arg(long = "pause-deployment-annotation", value_name = "NAME")]
    #[arg(default_value = "deployment.reloader.stakater.com/pause-period")]
    pub pause_period: String,
    /// The annotation that records when a Deployment was paused
    #[arg(long = "pause-deployment-time-annotation", value_name = "NAME")]
    #[arg(default_value = "deployment.reloader.stakater.com/paused-at")]
    pub paused_at: String,
}

impl AnnotationNames {
    /// The annotation that lists sources of this type by name or regex.
    pub fn reload(&self, source_type: SourceType) -> &str {
        match source_type {
            SourceType::ConfigMap => &self.configmap_annotation,
            SourceType::Secret => &self.secret_annotation,
            SourceType::SecretProviderClass => "secretproviderclass.reloader.stakater.com/reload",
        }
    }

    /// The annotation that follows all referenced sources of this type.
    pub fn typed_auto(&self, source_type: SourceType) -> &str {
        match source_type {
            SourceType::ConfigMap => &self.configmap_auto_annotation,
            SourceType::Secret => &self.secret_auto_annotation,
            SourceType::SecretProviderClass => "secretproviderclass.reloader.stakater.com/auto",
        }
    }

    /// The annotation that lists the sources of this type that never roll the workload.
    pub fn exclude(&self, source_type: SourceType) -> String {
        format!(
            "{}.exclude.reloader.stakater.com/reload",
            source_type.plural()
        )
    }
}
