//! A workload as kubectl names one, such as `deployment/checkout`, and the pods that it stands for.

use std::{fmt, str::FromStr};

use configurator_api::{
    Labels, Selector,
    name::{NameError, object_name},
};
use configurator_cluster::k8s::{explain_error, with_timeout};
use configurator_util::text::{quoted, suggest};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::{call::CALL_TIMEOUT, cluster::Cluster};

/// Every pod of a Job has this label.
const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    kind: &'static Kind,
    name: String,
}

#[derive(Debug, PartialEq)]
struct Kind {
    singular: &'static str,
    short_name: Option<&'static str>,
    /// The group and version that serve it.
    api: (&'static str, &'static str),
    pods: PodSource,
}

/// Where an object says which pods are its own.
#[derive(Debug, PartialEq)]
enum PodSource {
    Selector,
    /// `spec.selector` is a plain map of labels.
    LabelMap,
    /// A CronJob has no selector, only the labels that it gives to the pods of its Jobs.
    JobTemplate,
}

const APPS: (&str, &str) = ("apps", "v1");
const BATCH: (&str, &str) = ("batch", "v1");
const CORE: (&str, &str) = ("", "v1");
const ARGO: (&str, &str) = ("argoproj.io", "v1alpha1");

#[rustfmt::skip]
static KINDS: [Kind; 8] = [
    Kind { singular: "deployment", short_name: Some("deploy"), api: APPS, pods: PodSource::Selector },
    Kind { singular: "statefulset", short_name: Some("sts"), api: APPS, pods: PodSource::Selector },
    Kind { singular: "daemonset", short_name: Some("ds"), api: APPS, pods: PodSource::Selector },
    Kind { singular: "replicaset", short_name: Some("rs"), api: APPS, pods: PodSource::Selector },
    Kind { singular: "job", short_name: None, api: BATCH, pods: PodSource::Selector },
    Kind { singular: "cronjob", short_name: Some("cj"), api: BATCH, pods: PodSource::JobTemplate },
    Kind { singular: "replicationcontroller", short_name: Some("rc"), api: CORE, pods: PodSource::LabelMap },
    Kind { singular: "rollout", short_name: Some("ro"), api: ARGO, pods: PodSource::Selector },
];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseWorkloadError {
    #[error("write a workload as KIND/NAME, such as deployment/checkout")]
    NoKind,
    #[error("{} is not a kind of workload; {}", quoted(.0), suggest(.0, KINDS.iter().map(|kind| kind.singular)))]
    UnknownKind(String),
    #[error(transparent)]
    InvalidName(#[from] NameError),
}

#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error("there is no {workload} in the namespace {namespace}")]
    NotFound {
        workload: Workload,
        namespace: String,
    },
    #[error("cannot read {workload}: {explanation}")]
    Read {
        workload: Workload,
        explanation: String,
    },
    #[error("{0} has no labels that tell its pods from others; choose them with -l or --pod")]
    NoSelector(Workload),
}

/// Whether kubectl takes `word` for the kind Pod.
pub fn is_pod_kind(word: &str) -> bool {
    ["pod", "pods", "po"].contains(&word.to_ascii_lowercase().as_str())
}

impl Workload {
    /// The kind of workload that kubectl takes `word` for.
    pub(super) fn kind_called(word: &str) -> Option<ApiResource> {
        let kind = KINDS.iter().find(|kind| kind.is_called(word))?;
        Some(kind.resource())
    }

    /// The selector of its pods, which also takes in those that it makes later.
    pub async fn selector(&self, cluster: &Cluster) -> Result<Selector, WorkloadError> {
        let object = self.read(cluster).await?;
        let selector = self.kind.pods.selector_in(&object.data["spec"]);
        selector.ok_or_else(|| WorkloadError::NoSelector(self.clone()))
    }

    pub(super) async fn read(&self, cluster: &Cluster) -> Result<DynamicObject, WorkloadError> {
        let resource = self.kind.resource();
        let api = Api::namespaced_with(cluster.client.clone(), &cluster.namespace, &resource);
        match with_timeout(CALL_TIMEOUT, api.get_opt(&self.name)).await {
            Ok(Some(object)) => Ok(object),
            Ok(None) => Err(WorkloadError::NotFound {
                workload: self.clone(),
                namespace: cluster.namespace.clone(),
            }),
            Err(error) => Err(WorkloadError::Read {
                workload: self.clone(),
                explanation: explain_error(&error, &resource.into(), "get"),
            }),
        }
    }
}

impl Kind {
    /// Whether kubectl takes `word` for this kind: `deploy`, `Deployment`, `deployments.apps`, `deployment.v1.apps`.
    fn is_called(&self, word: &str) -> bool {
        let word = word.to_ascii_lowercase();
        let (group, version) = self.api;
        let name = match word.split_once('.') {
            None => &word,
            Some((name, rest)) if rest == group || rest == format!("{version}.{group}") => name,
            Some(_) => return false,
        };
        name == self.singular || name == self.plural() || Some(name) == self.short_name
    }

    fn plural(&self) -> String {
        format!("{}s", self.singular)
    }

    fn resource(&self) -> ApiResource {
        let (group, version) = self.api;
        let kind = GroupVersionKind::gvk(group, version, self.singular);
        ApiResource::from_gvk_with_plural(&kind, &self.plural())
    }
}

impl PodSource {
    /// `None` rather than a selector that would take in every pod.
    fn selector_in(&self, spec: &Json) -> Option<Selector> {
        let mut selector = match self {
            Self::Selector => LabelSelector::deserialize(&spec["selector"]).ok()?,
            Self::LabelMap => matching(&spec["selector"])?,
            Self::JobTemplate => {
                matching(&spec["jobTemplate"]["spec"]["template"]["metadata"]["labels"])?
            }
        };
        if Selector::try_from(selector.clone()).ok()?.selects_all() {
            return None;
        }
        // A CronJob often shares its labels with the Deployment of the same app.
        if *self == Self::JobTemplate {
            selector.match_expressions = Some(vec![LabelSelectorRequirement {
                key: JOB_NAME_LABEL.to_owned(),
                operator: "Exists".to_owned(),
                values: None,
            }]);
        }
        Selector::try_from(selector).ok()
    }
}

fn matching(labels: &Json) -> Option<LabelSelector> {
    Some(LabelSelector {
        match_labels: Some(Labels::deserialize(labels).ok()?),
        match_expressions: None,
    })
}

impl FromStr for Workload {
    type Err = ParseWorkloadError;

    fn from_str(text: &str) -> Result<Self, ParseWorkloadError> {
        let (word, name) = text.split_once('/').ok_or(ParseWorkloadError::NoKind)?;
        let Some(kind) = KINDS.iter().find(|kind| kind.is_called(word)) else {
            return Err(ParseWorkloadError::UnknownKind(word.to_owned()));
        };
        Ok(Self {
            kind,
            name: object_name(name)?,
        })
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.singular, self.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_has_the_names_that_kubectl_takes() {
        let table = [
            ("deploy/web", "deployment/web"),
            ("Deployment/web", "deployment/web"),
            ("deployment.apps/web", "deployment/web"),
            ("deployments.v1.apps/web", "deployment/web"),
            ("sts/db.eu", "statefulset/db.eu"),
            ("cj/backup", "cronjob/backup"),
            ("rollouts.argoproj.io/web", "rollout/web"),
        ];
        for (text, expected) in table {
            assert_eq!(text.parse::<Workload>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn what_is_no_workload_is_refused_with_the_cause() {
        let table = [
            ("web", "KIND/NAME"),
            ("deploymnet/web", "did you mean `deployment`?"),
            ("deployment.batch/web", "is not a kind"),
            ("deploy/", "is not a name"),
            ("deploy/..", "is not a name"),
            ("deploy/web/scale", "is not a name"),
            ("deploy/web?watch=1", "is not a name"),
        ];
        for (text, words) in table {
            let error = text.parse::<Workload>().unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
    }

    #[test]
    fn each_kind_gives_its_own_pods_and_never_all() {
        let template = |labels| json!({"jobTemplate": {"spec": {"template": {"metadata": {"labels": labels}}}}});
        let table = [
            (
                PodSource::Selector,
                json!({"selector": {"matchLabels": {"app": "web"}}}),
                Some("app=web"),
            ),
            (PodSource::Selector, json!({"selector": {}}), None),
            (PodSource::Selector, json!({"workloadRef": {}}), None),
            (
                PodSource::LabelMap,
                json!({"selector": {"app": "web"}}),
                Some("app=web"),
            ),
            (
                PodSource::JobTemplate,
                template(json!({"app": "web"})),
                Some("app=web,batch.kubernetes.io/job-name"),
            ),
            (PodSource::JobTemplate, template(json!({})), None),
        ];
        for (source, spec, expected) in table {
            let selector = source.selector_in(&spec).map(String::from);
            assert_eq!(selector.as_deref(), expected, "{spec}");
        }
    }
}
