//! A workload as kubectl names one, such as `deployment/checkout`, and the pods that it stands for.

use std::{fmt, str::FromStr};

use anyhow::{Result, anyhow, bail};
use configurator_api::{Labels, Selector, WorkloadKind, name::object_name};
use configurator_util::text::{quoted, suggest};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value as Json;
use strum::IntoEnumIterator;

use crate::cluster::Cluster;

/// Every pod of a Job has this label.
const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";
/// KEDA gives this label to every pod of a ScaledJob.
const SCALED_JOB_LABEL: &str = "scaledjob.keda.sh/name";

/// Never a Pod, which commands take in another way.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub(crate) kind: WorkloadKind,
    name: String,
}

fn suggest_kind(word: &str) -> String {
    let kinds = WorkloadKind::iter().filter(|kind| *kind != WorkloadKind::Pod);
    let names: Vec<String> = kinds.map(WorkloadKind::singular).collect();
    suggest(word, names.iter().map(String::as_str))
}

/// Whether kubectl takes `word` for the kind Pod.
pub fn is_pod_kind(word: &str) -> bool {
    WorkloadKind::called(word) == Some(WorkloadKind::Pod)
}

impl Workload {
    /// The selector of its pods, which also takes in those that it makes later. `None` if no labels tell them from others.
    pub async fn selector(&self, cluster: &Cluster) -> Result<Option<Selector>> {
        let object = self.read(cluster).await?;
        if self.kind == WorkloadKind::ScaledJob {
            let labels = matching(&serde_json::json!({SCALED_JOB_LABEL: self.name}));
            return Ok(labels.and_then(|labels| Selector::try_from(labels).ok()));
        }
        Ok(selector_in(self.kind, &object.data["spec"]))
    }

    pub(super) async fn read(&self, cluster: &Cluster) -> Result<DynamicObject> {
        let workloads = cluster.objects(self.kind.resource());
        let object = workloads.get_opt(&self.name).await?;
        object.ok_or_else(|| anyhow!("there is no {self} in the namespace {}", cluster.namespace))
    }
}

/// `None` rather than a selector that would take in every pod.
fn selector_in(kind: WorkloadKind, spec: &Json) -> Option<Selector> {
    let mut selector = match kind {
        WorkloadKind::ReplicationController | WorkloadKind::DeploymentConfig => {
            matching(&spec["selector"])?
        }
        // A CronJob has no selector, only the labels that it gives to the pods of its Jobs.
        WorkloadKind::CronJob => {
            matching(&spec["jobTemplate"]["spec"]["template"]["metadata"]["labels"])?
        }
        _ => LabelSelector::deserialize(&spec["selector"]).ok()?,
    };
    if Selector::try_from(selector.clone()).ok()?.selects_all() {
        return None;
    }
    // A CronJob often shares its labels with the Deployment of the same app.
    if kind == WorkloadKind::CronJob {
        selector.match_expressions = Some(vec![LabelSelectorRequirement {
            key: JOB_NAME_LABEL.to_owned(),
            operator: "Exists".to_owned(),
            values: None,
        }]);
    }
    Selector::try_from(selector).ok()
}

fn matching(labels: &Json) -> Option<LabelSelector> {
    Some(LabelSelector {
        match_labels: Some(Labels::deserialize(labels).ok()?),
        match_expressions: None,
    })
}

impl FromStr for Workload {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((word, name)) = text.split_once('/') else {
            bail!("write a workload as KIND/NAME, such as deployment/checkout");
        };
        match WorkloadKind::called(word) {
            None | Some(WorkloadKind::Pod) => bail!(
                "{} is not a kind of workload; {}",
                quoted(word),
                suggest_kind(word)
            ),
            Some(kind) => Ok(Self {
                kind,
                name: object_name(name)?,
            }),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.singular(), self.name)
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
            ("asts/db", "statefulset.apps.kruise.io/db"),
            (
                "statefulset.apps.kruise.io/db",
                "statefulset.apps.kruise.io/db",
            ),
            ("statefulset/db", "statefulset/db"),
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
                WorkloadKind::Deployment,
                json!({"selector": {"matchLabels": {"app": "web"}}}),
                Some("app=web"),
            ),
            (WorkloadKind::Deployment, json!({"selector": {}}), None),
            (WorkloadKind::Deployment, json!({"workloadRef": {}}), None),
            (
                WorkloadKind::ReplicationController,
                json!({"selector": {"app": "web"}}),
                Some("app=web"),
            ),
            (
                WorkloadKind::CronJob,
                template(json!({"app": "web"})),
                Some("app=web,batch.kubernetes.io/job-name"),
            ),
            (WorkloadKind::CronJob, template(json!({})), None),
        ];
        for (kind, spec, expected) in table {
            let selector = selector_in(kind, &spec).map(|selector| selector.to_string());
            assert_eq!(selector.as_deref(), expected, "{spec}");
        }
    }
}
