//! The names that the cluster has for a word that is being typed in a shell.

use std::{collections::BTreeSet, time::Duration};

use configurator_api as api;
use configurator_api::{
    Generic, WorkloadKind,
    parameter::Domain,
    report::ServiceReport,
    rollout::{ConfigRollout, StoredRollout},
};
use configurator_cluster::{
    index::OwnedReport,
    k8s::{ApiKind, Query},
};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::config::Kubeconfig;
use strum::IntoEnumIterator;
use tokio::time::timeout;

use crate::{
    catalogs::Catalogs,
    cluster::{Cluster, ClusterOptions},
};

/// Short, because the shell is blocked until the answer comes.
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Question {
    pub cluster: ClusterOptions,
    pub all_namespaces: bool,
    /// The first that has a name for what is typed gives the answer.
    pub wanted: Vec<Wanted>,
    pub typed: String,
}

#[derive(Debug, PartialEq)]
pub enum Wanted {
    Context,
    Namespace,
    Pod,
    /// Any pod, with or without a sidecar.
    AnyPod,
    PodOrWorkload,
    /// `KIND/NAME`, where the kind may be `pod`.
    Target,
    Service,
    Generic,
    Rollout,
    /// `NAME=VALUE`, or the workload that `set` takes among those.
    Assignment {
        service: Option<String>,
    },
    /// A parameter's name, or the workload that `get` takes among those.
    Parameter {
        service: Option<String>,
    },
    /// A Generic, a rollout or a service, or `after` a service one of its parameters.
    Change {
        after: Option<String>,
    },
}

/// The names that start with what was typed. None if the cluster refuses or is slow.
pub async fn complete(question: &Question) -> BTreeSet<String> {
    timeout(TIMEOUT, first_answer(question))
        .await
        .unwrap_or_default()
}

async fn first_answer(question: &Question) -> BTreeSet<String> {
    for wanted in &question.wanted {
        let Some(mut names) = names(question, wanted).await else {
            break;
        };
        names.retain(|name| name.starts_with(&question.typed) && is_inert(name));
        if !names.is_empty() {
            return names.into_iter().collect();
        }
    }
    BTreeSet::new()
}

/// A pod can write anything into its report, and the shell puts a name on the command line as it is.
fn is_inert(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./=:@+,%".contains(c))
}

async fn names(question: &Question, wanted: &Wanted) -> Option<Vec<String>> {
    let typed = &question.typed;
    let connect = async || Lister::connect(question).await;
    let names = match wanted {
        Wanted::Context => contexts(&question.cluster)?,
        Wanted::Namespace => {
            let everywhere = Lister {
                namespace: None,
                ..connect().await?
            };
            everywhere.names(ApiKind::of::<Namespace>()).await
        }
        Wanted::Pod => connect().await?.pods_with_report().await,
        Wanted::AnyPod => connect().await?.names(ApiKind::of::<Pod>()).await,
        Wanted::Target => {
            let mut names = connect().await?.workloads(typed).await;
            names.extend((!typed.contains('/')).then(|| "pod/".to_owned()));
            names
        }
        Wanted::Generic => connect().await?.names(api::generics().into()).await,
        Wanted::Rollout => connect().await?.names(ApiKind::of::<ConfigRollout>()).await,
        Wanted::Service => {
            let services = connect().await?.services(&Catalogs::default()).await;
            services.into_iter().map(|service| service.name).collect()
        }
        Wanted::PodOrWorkload => {
            let lister = connect().await?;
            let mut names = lister.workloads(typed).await;
            names.extend(lister.names(ApiKind::of::<Pod>()).await);
            names
        }
        Wanted::Assignment { service } | Wanted::Parameter { service } => {
            let lister = connect().await?;
            let catalogs = Catalogs::default();
            let mut services = lister.services(&catalogs).await;
            catalogs
                .load(&lister.cluster.client, service.as_deref())
                .await;
            services.retain(|offered| service.as_ref().is_none_or(|name| offered.name == *name));
            let mut names: Vec<_> = services
                .iter()
                .flat_map(|service| assignments(service, typed))
                .collect();
            if matches!(wanted, Wanted::Parameter { .. }) {
                let without_sign = |name: &String| name.trim_end_matches('=').to_owned();
                names = names.iter().map(without_sign).collect();
            }
            // So that `d` becomes `debug=` at once, and not a choice between that and `deployment/`.
            if !typed.is_empty() && !names.iter().any(|name| name.starts_with(typed)) {
                names = lister.workloads(typed).await;
            }
            names
        }
        Wanted::Change { after } => changes_or_their_words(
            &connect().await?.generics_and_rollouts().await,
            after.as_deref(),
        ),
    };
    Some(names)
}

fn contexts(options: &ClusterOptions) -> Option<Vec<String>> {
    let kubeconfig = match &options.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    let contexts = kubeconfig.ok()?.contexts.into_iter();
    Some(contexts.map(|context| context.name).collect())
}

/// `NAME=` for each parameter, or once the `=` is typed, `NAME=VALUE` for each value that can be listed.
fn assignments(service: &ServiceReport, typed: &str) -> Vec<String> {
    let Some((name, _value)) = typed.split_once('=') else {
        let offered = service
            .schemas()
            .filter(|schema| schema.name.starts_with(typed))
            .map(|schema| match schema.name.strip_suffix('*') {
                Some(family) => family.to_owned(),
                None => format!("{}=", schema.name),
            });
        // Of a family's members, only those in effect are known.
        let in_effect = service.in_effect.iter().map(|set| format!("{}=", set.name));
        return offered.chain(in_effect).collect();
    };
    let schema = service.schema(name);
    let values = match schema.map(|schema| &schema.domain) {
        Ok(Domain::Boolean) => vec!["true", "false"],
        Ok(Domain::Enum { values }) => values.iter().map(String::as_str).collect(),
        _ => Vec::new(),
    };
    values
        .iter()
        .map(|value| format!("{name}={value}"))
        .collect()
}

fn changes_or_their_words(generics: &[Generic], after: Option<&str>) -> Vec<String> {
    let mut names = Vec::new();
    let mut parameters = Vec::new();
    for generic in generics {
        names.push(generic.name.clone());
        let Ok(service) = &generic.service else {
            continue;
        };
        if after.is_none() {
            names.push(service.clone());
        } else if after == Some(service) {
            let set = generic.parameters.as_deref().unwrap_or_default();
            parameters.extend(set.iter().map(|(name, _value)| name.clone()));
        }
    }
    if parameters.is_empty() {
        names
    } else {
        parameters
    }
}

/// Lists that are empty if they fail.
struct Lister {
    cluster: Cluster,
    /// `None` for all.
    namespace: Option<String>,
}

impl Lister {
    async fn connect(question: &Question) -> Option<Self> {
        let cluster = question.cluster.connect().await.ok()?;
        Some(Self {
            namespace: (!question.all_namespaces).then(|| cluster.namespace.clone()),
            cluster,
        })
    }

    async fn services(&self, catalogs: &Catalogs) -> Vec<ServiceReport> {
        let query = Query::reports(self.namespace.as_deref());
        let reports = self.cluster.list(query, OwnedReport::from_json).await;
        let mut services = Vec::new();
        for (key, mut owned) in reports.unwrap_or_default() {
            catalogs.connect(&key, &mut owned);
            services.extend(owned.report.into_iter().flat_map(|report| report.services));
        }
        services
    }

    async fn pods_with_report(&self) -> Vec<String> {
        self.names_in(Query::reports(self.namespace.as_deref()))
            .await
    }

    /// Each rollout as the Generic that it amounts to.
    async fn generics_and_rollouts(&self) -> Vec<Generic> {
        let as_generic = |json: &str| Some(StoredRollout::from_json(json)?.as_generic);
        let (generics, rollouts) = tokio::join!(
            self.list(api::generics().into(), Generic::from_json),
            self.list(ApiKind::of::<ConfigRollout>(), as_generic),
        );
        [generics, rollouts].concat()
    }

    /// The kinds, or once one is typed, its objects.
    async fn workloads(&self, typed: &str) -> Vec<String> {
        let Some((word, _name)) = typed.split_once('/') else {
            let common = WorkloadKind::iter().filter(|kind| kind.is_patchable());
            return common.map(|kind| format!("{}/", kind.singular())).collect();
        };
        let Some(kind) = WorkloadKind::called(word) else {
            return Vec::new();
        };
        let names = self.names(kind.resource().into()).await;
        names.iter().map(|name| format!("{word}/{name}")).collect()
    }

    async fn names(&self, kind: ApiKind) -> Vec<String> {
        self.names_in(Query::new(kind, self.namespace.as_deref()))
            .await
    }

    async fn names_in(&self, query: Query) -> Vec<String> {
        let objects = self
            .cluster
            .list(query.metadata_only(), |_json| Some(()))
            .await;
        let keys = objects.unwrap_or_default().into_keys();
        keys.map(|key| key.name).collect()
    }

    async fn list<T: Send + 'static>(
        &self,
        kind: ApiKind,
        decode: fn(&str) -> Option<T>,
    ) -> Vec<T> {
        let query = Query::new(kind, self.namespace.as_deref());
        let objects = self.cluster.list(query, decode).await;
        objects.unwrap_or_default().into_values().collect()
    }
}
