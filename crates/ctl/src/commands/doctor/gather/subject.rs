//! Reads a pod or a workload, what owns it, and what its sidecar depends on.

use std::collections::BTreeMap;

use anyhow::{Error, Result, anyhow};
use configurator_api::{
    WorkloadKind,
    report::Report,
    status::{EndedAgent, ReportFate},
};
use configurator_cluster::{
    index::OwnedReport,
    k8s::{ApiKind, Query},
};
use configurator_config::Config;
use k8s_openapi::{
    api::core::v1 as core,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{admission, read, rights};
use crate::{
    cluster::Cluster,
    commands::doctor::{
        config_files,
        config_files::{ConfigFault, ConfigPath, Data},
        facts::{Fact, Owner, ServiceAccount, Setup, Subject},
        pod::Pod,
        sidecar::Sidecar,
    },
    workload::Workload,
};

/// Pod, ReplicaSet, Deployment is the longest real chain. Owners can also form a circle.
const MAX_OWNERS: usize = 3;

#[derive(Clone, Debug)]
pub enum Target {
    Pod(String),
    Workload(Workload),
}

/// An object that pods are made from, or a pod itself.
struct Maker {
    /// As kubectl names it.
    name: String,
    kind: WorkloadKind,
    controller: Option<OwnerReference>,
    template: Pod,
    manifest: Json,
}

pub async fn subject(cluster: &Cluster, target: &Target) -> Result<Subject> {
    let (maker, pods) = match target {
        Target::Pod(name) => {
            let maker = Maker::of_pod(read_pod(cluster, name).await?);
            let pods = vec![maker.template.clone()];
            (maker, Ok(pods))
        }
        Target::Workload(workload) => {
            let (maker, workload) = Maker::with_template(cluster, workload).await?;
            (maker, pods_of(cluster, &workload).await)
        }
    };
    let name = maker.name.clone();
    let template = template_to_judge(&maker.template, pods.as_deref().unwrap_or_default());
    let (owner, mut reports, setup) = tokio::join!(
        owner_of(cluster, maker),
        reports(cluster),
        setup(cluster, &template)
    );
    if let (Ok(reports), Ok(pods)) = (&mut reports, &pods) {
        swap_reports_of_ended_agents(reports, pods);
    }
    let old_binding = rights::old_binding(cluster, &owner).await;
    Ok(Subject {
        rejection: admission::rejection(cluster, &owner).await,
        old_binding,
        name,
        owner,
        template,
        pods,
        reports,
        setup,
    })
}

impl Maker {
    fn of_pod(mut manifest: Json) -> Self {
        // The items of a list lack these.
        manifest["apiVersion"] = "v1".into();
        manifest["kind"] = "Pod".into();
        let pod = Pod::deserialize(&manifest).unwrap_or_default();
        Self {
            name: format!("pod/{}", pod.name()),
            kind: WorkloadKind::Pod,
            controller: controller_of(&pod.metadata),
            template: pod,
            manifest,
        }
    }

    /// The workload, or the one from which it takes its template, as a Rollout can.
    async fn with_template(cluster: &Cluster, workload: &Workload) -> Result<(Self, Workload)> {
        let maker = Self::read(cluster, workload).await?;
        let source = &maker.manifest["spec"]["workloadRef"];
        let (Some(kind), Some(name)) = (source["kind"].as_str(), source["name"].as_str()) else {
            return Ok((maker, workload.clone()));
        };
        let source = format!("{kind}/{name}").parse()?;
        Ok((Self::read(cluster, &source).await?, source))
    }

    async fn read(cluster: &Cluster, workload: &Workload) -> Result<Self> {
        let object = workload.read(cluster).await?;
        let path = workload.kind.template_path().iter();
        let template = path.fold(&object.data, |parent, key| &parent[key]);
        Ok(Self {
            name: workload.to_string(),
            kind: workload.kind,
            controller: controller_of(&object.metadata),
            template: Pod::deserialize(template).unwrap_or_default(),
            manifest: serde_json::json!(object),
        })
    }

    fn into_owner(self) -> Owner {
        Owner {
            injects_by_label: is_injected_by_label(&self.template),
            name: self.name,
            kind: Some(self.kind),
            manifest: self.manifest,
        }
    }
}

fn controller_of(metadata: &ObjectMeta) -> Option<OwnerReference> {
    let mut owners = metadata.owner_references.iter().flatten();
    owners.find(|owner| owner.controller == Some(true)).cloned()
}

fn is_injected_by_label(template: &Pod) -> bool {
    template.asks_for_injection() && Sidecar::find(template).is_none()
}

/// What the label adds can be seen only in a pod. One with the template's annotations shows what it adds now.
fn template_to_judge(template: &Pod, pods: &[Pod]) -> Pod {
    if !is_injected_by_label(template) {
        return template.clone();
    }
    let is_current = |pod: &&Pod| {
        let mut wanted = template.metadata.annotations.iter().flatten();
        wanted.all(|(key, value)| pod.annotation(key) == Some(value))
    };
    let injected = pods.iter().filter(|pod| Sidecar::find(pod).is_some());
    injected.max_by_key(is_current).unwrap_or(template).clone()
}

/// Follows the controllers upwards, since each would undo a change that is made below it.
async fn owner_of(cluster: &Cluster, mut maker: Maker) -> Owner {
    for _ in 0..MAX_OWNERS {
        let Some(controller) = &maker.controller else {
            break;
        };
        let name = kubectl_name(controller);
        let above = match name.parse() {
            Ok(workload) => Maker::with_template(cluster, &workload).await.ok(),
            Err(_) => None,
        };
        let Some((above, _)) = above else {
            return Owner {
                name,
                kind: None,
                injects_by_label: false,
                manifest: maker.manifest,
            };
        };
        maker = above;
    }
    maker.into_owner()
}

fn kubectl_name(owner: &OwnerReference) -> String {
    let kind = owner.kind.to_lowercase();
    match owner.api_version.split_once('/') {
        Some((group, _version)) => format!("{kind}.{group}/{}", owner.name),
        None => format!("{kind}/{}", owner.name),
    }
}

/// By a list, which is the right that the operator's role has.
pub(super) async fn read_pod(cluster: &Cluster, name: &str) -> Result<Json> {
    let pods = cluster
        .list(pods_query(cluster).named(name), |json| {
            serde_json::from_str(json).ok()
        })
        .await;
    let pod = pods.map_err(Error::msg)?.into_values().next();
    let namespace = &cluster.namespace;
    pod.ok_or_else(|| anyhow!("there is no pod {name} in the namespace {namespace}; write a workload as KIND/NAME, such as deployment/{name}"))
}

async fn pods_of(cluster: &Cluster, workload: &Workload) -> Fact<Vec<Pod>> {
    let selector = match workload.selector(cluster).await {
        Ok(Some(selector)) => selector,
        Ok(None) => {
            return Err(format!(
                "{workload} has no labels that tell its pods from others"
            ));
        }
        Err(error) => return Err(error.to_string()),
    };
    let query = pods_query(cluster).selecting(&selector);
    let pods = cluster.list(query, decode_pod).await?;
    Ok(pods.into_values().filter(Pod::is_live).collect())
}

fn pods_query(cluster: &Cluster) -> Query {
    Query::new(ApiKind::of::<core::Pod>(), Some(&cluster.namespace))
}

fn decode_pod(json: &str) -> Option<Pod> {
    serde_json::from_str(json).ok()
}

async fn reports(cluster: &Cluster) -> Fact<BTreeMap<String, Option<Report>>> {
    let query = Query::reports(Some(&cluster.namespace));
    let reports = cluster.list(query, OwnedReport::from_json).await?;
    let by_pod = reports
        .into_values()
        .map(|owned| (owned.pod_uid, owned.report));
    Ok(by_pod.collect())
}

fn swap_reports_of_ended_agents(reports: &mut BTreeMap<String, Option<Report>>, pods: &[Pod]) {
    for pod in pods {
        let (Some(uid), Some(ended)) = (&pod.metadata.uid, EndedAgent::among(&pod.agents())) else {
            continue;
        };
        let last = reports.get(uid).and_then(Option::as_ref);
        match ended.fate_of(last) {
            ReportFate::Kept => continue,
            ReportFate::Ignored => reports.remove(uid),
            ReportFate::Replaced(stand_in) => reports.insert(uid.clone(), Some(stand_in)),
        };
    }
}

async fn setup(cluster: &Cluster, pod: &Pod) -> Option<Setup> {
    let sidecar = Sidecar::find(pod)?;
    let config = config(cluster, &sidecar, pod).await;
    let (account, rights) = tokio::join!(
        account(cluster, pod.service_account()),
        rights::faults(cluster, pod.service_account(), &sidecar, &config)
    );
    Some(Setup {
        sidecar,
        config,
        account,
        rights,
    })
}

pub(super) async fn config(
    cluster: &Cluster,
    sidecar: &Sidecar,
    pod: &Pod,
) -> Result<Config, ConfigFault> {
    if let Some(config) = config_files::from_annotation(sidecar, pod) {
        return config;
    }
    let kind = ApiKind::of::<core::ConfigMap>();
    let mut paths = Vec::new();
    for path in ConfigPath::all_of(sidecar, pod)? {
        let config_map = read::get(cluster, &kind, Some(&cluster.namespace), path.config_map())
            .await
            .map_err(ConfigFault::OutOfSight)?;
        let data_of = |object: Json| Data::deserialize(&object["data"]).unwrap_or_default();
        paths.push((path, config_map.map(data_of)));
    }
    config_files::load(sidecar, &paths)
}

async fn account(cluster: &Cluster, name: &str) -> Fact<Option<ServiceAccount>> {
    let kind = ApiKind::of::<core::ServiceAccount>();
    let account = read::get(cluster, &kind, Some(&cluster.namespace), name).await?;
    Ok(account.map(|account| ServiceAccount {
        mounts_token: account["automountServiceAccountToken"] != false,
    }))
}
