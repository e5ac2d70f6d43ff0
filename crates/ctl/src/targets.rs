//! The pods that a command is about: how the command line names them, and whether the cluster has them.

use std::{collections::BTreeSet, fmt::Display};

use anyhow::{Error, Result, anyhow, bail};
use configurator_api::{
    Selector,
    generic::PodSelector,
    name::object_name,
    status::{Candidate, ReportingPod, describe_unreported, unreported_pods},
};
use configurator_cluster::index::Index;
use configurator_util::text::suggest;

use crate::{
    cluster::{Cluster, NamespaceScope},
    not_found::require_service,
    workload::{Workload, is_pod_kind},
};

#[derive(Default, clap::Args)]
#[command(group = clap::ArgGroup::new("pods").multiple(true))]
pub struct TargetFlags {
    /// Select the pods with these labels, such as app=web,tier!=canary
    #[arg(short = 'l', long, group = "pods", value_parser = nonempty_selector)]
    selector: Option<Selector>,
    /// Select this pod; repeat it or use commas for several. With -l or a workload, the pod must match that too
    #[arg(long, group = "pods", value_delimiter = ',', value_parser = object_name)]
    pod: Vec<String>,
    /// Select every pod in the namespace that has the service
    #[arg(long, group = "pods", conflicts_with_all = ["selector", "pod"])]
    all: bool,
}

/// The words of the form `KIND/NAME`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetWords {
    pub workload: Option<Workload>,
    pub pods: Vec<String>,
}

/// How closely the command line says which pods it means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// A workload or pods, by name.
    Named,
    Labelled,
    Namespace,
}

/// It has a type of its own, since the caller can ask the cluster whether the pod has ended.
#[derive(Debug, thiserror::Error)]
#[error("no live pod {pod} has the service {service}; {hint}")]
struct UnknownPod {
    pod: String,
    service: String,
    hint: String,
}

impl TargetFlags {
    pub fn check(&self, words: &TargetWords) -> Result<()> {
        if self.all && *words != TargetWords::default() {
            bail!("--all cannot be used with a workload or a pod");
        }
        Ok(())
    }

    /// Whether the command line says which pods it means.
    pub fn has_target(&self, words: &TargetWords) -> bool {
        self.all || self.reach(words) != Reach::Namespace
    }

    pub fn reach(&self, words: &TargetWords) -> Reach {
        if words.workload.is_some() || !words.pods.is_empty() || !self.pod.is_empty() {
            Reach::Named
        } else if self.selector.is_some() {
            Reach::Labelled
        } else {
            Reach::Namespace
        }
    }

    pub async fn resolve_if_given(
        &self,
        words: &TargetWords,
        cluster: &Cluster,
    ) -> Result<Option<PodSelector>> {
        if !self.has_target(words) {
            return Ok(None);
        }
        self.resolve(words, cluster).await.map(Some)
    }

    /// The pods that the flags and the words all select. It does not depend on their order.
    pub async fn resolve(&self, words: &TargetWords, cluster: &Cluster) -> Result<PodSelector> {
        let of_workload = match &words.workload {
            Some(workload) => pods_of(workload, cluster).await?,
            None => Selector::default(),
        };
        let names: BTreeSet<&String> = self.pod.iter().chain(&words.pods).collect();
        Ok(PodSelector {
            selector: of_workload.and(&self.selector.clone().unwrap_or_default()),
            pod_names: (!names.is_empty()).then(|| names.into_iter().cloned().collect()),
        })
    }
}

impl TargetWords {
    /// `hint` follows the error for a word that names no workload.
    pub fn add(&mut self, word: &str, hint: &str) -> Result<()> {
        if let Some((kind, name)) = word.split_once('/')
            && is_pod_kind(kind)
        {
            self.pods.push(object_name(name)?);
            return Ok(());
        }
        let workload = word.parse().map_err(|cause| anyhow!("{cause}\n{hint}"))?;
        if let Some(earlier) = self.workload.take() {
            bail!(
                "{earlier} and {workload} are two workloads; take them one at a time, or choose their pods with -l"
            );
        }
        self.workload = Some(workload);
        Ok(())
    }
}

/// An empty selector is most often a shell variable that was never set, and would select every pod.
fn nonempty_selector(text: &str) -> Result<Selector> {
    let selector: Selector = text.parse()?;
    if selector.selects_all() {
        bail!("it is empty; for every pod use --all");
    }
    Ok(selector)
}

async fn pods_of(workload: &Workload, cluster: &Cluster) -> Result<Selector> {
    match workload.selector(cluster).await? {
        Some(selector) => Ok(selector),
        None => bail!(
            "{workload} has no labels that tell its pods from others; choose them with -l or --pod"
        ),
    }
}

/// The selected pods that have the service. Fails if there are none, or if one that is named is not among them.
pub fn select<'a>(
    service: &str,
    target: &PodSelector,
    pods: &[Candidate<'a>],
    scope: &NamespaceScope,
) -> Result<Vec<ReportingPod<'a>>> {
    let mut serving: Vec<ReportingPod> = pods.iter().filter_map(|pod| pod.reporting).collect();
    require_service(service, &serving, scope)?;
    serving.retain(|pod| pod.service(service).is_some());
    check_named_pods(service, target, &serving, pods)?;

    let mut selected = serving.clone();
    selected.retain(|pod| target.matches(pod.name, pod.labels));
    if selected.is_empty() {
        return Err(no_pod_selected(service, target, &serving, pods));
    }
    Ok(selected)
}

/// Whether one of the selected pods runs and has no report, so that it may have no sidecar.
pub fn has_silent_pod(target: &PodSelector, pods: &[Candidate]) -> bool {
    let mut selected = pods
        .iter()
        .filter(|pod| target.matches(pod.name, pod.labels));
    selected.any(|pod| pod.reporting.is_none() && !pod.is_pending)
}

/// `text`, and a line that names `attach` if one of the selected pods may have no sidecar.
pub fn with_attach_hint(text: impl Display, target: &PodSelector, index: &Index) -> String {
    if has_silent_pod(target, &index.candidates(None)) {
        format!(
            "{text}\nTo reach running pods that have no sidecar, first run `configurator attach KIND/NAME`."
        )
    } else {
        text.to_string()
    }
}

/// Tells a pod that has ended from one that never was.
pub async fn explain_refusal(refusal: Error, cluster: &Cluster) -> Error {
    if let Some(UnknownPod { pod, .. }) = refusal.downcast_ref()
        && cluster.has_pod(pod).await
    {
        return anyhow!("the pod {pod} has ended or is terminating");
    }
    refusal
}

fn check_named_pods(
    service: &str,
    target: &PodSelector,
    serving: &[ReportingPod],
    pods: &[Candidate],
) -> Result<()> {
    let selector = &target.selector;
    for name in target.pod_names.iter().flatten() {
        let Some(named) = pods.iter().find(|pod| pod.name == name) else {
            bail!(UnknownPod {
                pod: name.clone(),
                service: service.to_owned(),
                hint: suggest(name, serving.iter().map(|serving| serving.name)),
            });
        };
        if !serving.iter().any(|serving| serving.name == name) {
            let cause = match named.silence(service) {
                Some(silence) => silence.message(),
                None => "its ConfigReport cannot be read",
            };
            bail!("the pod {name} does not report the service {service}: {cause}");
        }
        if !selector.matches(named.labels) {
            bail!("the pod {name} does not match {selector}");
        }
    }
    Ok(())
}

fn no_pod_selected(
    service: &str,
    target: &PodSelector,
    serving: &[ReportingPod],
    pods: &[Candidate],
) -> Error {
    let selector = &target.selector;
    let labels: BTreeSet<String> = serving
        .iter()
        .flat_map(|serving| serving.labels)
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let unreported = unreported_pods(pods, service, target);
    let hint = if let Some(silent) = describe_unreported(&unreported) {
        format!("{silent} ({})", unreported[0].message)
    } else if labels.is_empty() {
        "they have no labels, so use --pod or --all".to_owned()
    } else {
        suggest(&selector.to_string(), labels.iter().map(String::as_str))
    };
    anyhow!("no pod with the service {service} matches {selector}; {hint}")
}
