//! Asks the API server which of the rights that a sidecar needs its service account lacks.

use configurator_api as api;
use configurator_cluster::k8s::{ApiKind, Objects, server};
use configurator_config::{Config, Namespaces, Origin, Which};
use futures::future::try_join_all;
use k8s_openapi::api::rbac::v1::RoleBinding;
use serde_json::{Value as Json, json};

use super::read;
use crate::{
    cluster::Cluster,
    commands::{
        doctor::{
            config_files::ConfigFault,
            facts::{Fact, Owner, RightsFault, Rule, needs_sidecar_role},
            sidecar::Sidecar,
        },
        inject::{INJECTED_FOR, POD_WATCHING_ROLE},
    },
};

const LIST_AND_WATCH: &[&str] = &["list", "watch"];
/// The group, resource and verbs of each rule that a sidecar needs for Generics.
const OWN_RULES: [(&str, &str, &[&str]); 4] = [
    (api::GROUP, "generics", LIST_AND_WATCH),
    (api::GROUP, "configreports", &["get", "create", "patch"]),
    ("", "pods", LIST_AND_WATCH),
    ("", "events", &["create"]),
];

/// `None` also if it cannot be read, since the sidecar works either way.
pub async fn old_binding(cluster: &Cluster, owner: &Owner) -> Option<String> {
    let (_kind, workload) = owner.name.split_once('/')?;
    let name = format!("{workload}-configurator");
    let kind = ApiKind::of::<RoleBinding>();
    let binding = read::get(cluster, &kind, Some(&cluster.namespace), &name).await;
    let binding = binding.ok()??;
    let is_ours = binding["metadata"]["annotations"][INJECTED_FOR] == workload;
    (is_ours && binding["roleRef"]["name"] == POD_WATCHING_ROLE).then_some(name)
}

pub async fn faults(
    cluster: &Cluster,
    account: &str,
    sidecar: &Sidecar,
    config: &Result<Config, ConfigFault>,
) -> Fact<Vec<RightsFault>> {
    let mut faults = Vec::new();
    let mut rules = Vec::new();
    if needs_sidecar_role(config) {
        rules.extend(OWN_RULES.map(|(group, resource, verbs)| Rule {
            namespace: Some(cluster.namespace.clone()),
            group: group.to_owned(),
            resource: resource.to_owned(),
            name: None,
            verbs: verbs.to_vec(),
            source: None,
        }));
        rules.retain(|rule| rule.resource != "pods" || sidecar.watches_its_pod());
    }
    let services = config.iter().flat_map(|config| &config.services);
    for (name, source) in services.flat_map(|service| &service.sources) {
        match rules_of_source(cluster, name, &source.origin).await? {
            Ok(needed) => rules.extend(needed),
            Err(fault) => faults.push(fault),
        }
    }

    let reviews = rules
        .into_iter()
        .map(|rule| keep_denied(cluster, account, rule));
    for rule in try_join_all(reviews).await? {
        if !rule.verbs.is_empty() {
            faults.push(RightsFault::Denied(rule));
        }
    }
    Ok(faults)
}

async fn rules_of_source(
    cluster: &Cluster,
    source: &str,
    origin: &Origin,
) -> Fact<Result<Vec<Rule>, RightsFault>> {
    let Origin::Cluster {
        api_version,
        kind,
        which,
        namespaces,
    } = origin
    else {
        return Ok(Ok(Vec::new()));
    };
    let api_kind = ApiKind {
        api_version: api_version.clone(),
        name: kind.clone(),
        plural: None,
    };
    let served = server::discover(&cluster.client, &api_kind).await?;
    let Some(resource) = served.iter().find(|resource| resource.kind == *kind) else {
        return Ok(Err(RightsFault::UnknownKind {
            api_version: api_version.clone(),
            kind: kind.clone(),
        }));
    };

    let namespaces = match namespaces {
        _ if !resource.namespaced => vec![None],
        Namespaces::All => vec![None],
        Namespaces::Own => vec![Some(cluster.namespace.clone())],
        Namespaces::These(names) => names.iter().cloned().map(Some).collect(),
    };
    let rule_in = |namespace| Rule {
        namespace,
        group: api_kind.group().to_owned(),
        resource: resource.name.clone(),
        name: match which {
            Which::Named(name) => Some(name.clone()),
            Which::Selected(_) => None,
        },
        verbs: LIST_AND_WATCH.to_vec(),
        source: Some(source.to_owned()),
    };
    Ok(Ok(namespaces.into_iter().map(rule_in).collect()))
}

/// The rule with only the verbs that the account may not use.
async fn keep_denied(cluster: &Cluster, account: &str, mut rule: Rule) -> Fact<Rule> {
    let mut denied = Vec::new();
    for &verb in &rule.verbs {
        if !is_allowed(cluster, account, &rule, verb).await? {
            denied.push(verb);
        }
    }
    rule.verbs = denied;
    Ok(rule)
}

async fn is_allowed(cluster: &Cluster, account: &str, rule: &Rule, verb: &str) -> Fact<bool> {
    let home = &cluster.namespace;
    let spec = json!({
        "user": format!("system:serviceaccount:{home}:{account}"),
        "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{home}")],
        "resourceAttributes": {
            "namespace": rule.namespace,
            "group": rule.group,
            "resource": rule.resource,
            "name": rule.name,
            "verb": verb,
        },
    });
    // The administrator of a namespace may send the local kind.
    let (kind, plural) = match rule.namespace {
        Some(_) => ("LocalSubjectAccessReview", "localsubjectaccessreviews"),
        None => ("SubjectAccessReview", "subjectaccessreviews"),
    };
    let kind = ApiKind::new("authorization.k8s.io/v1", kind, plural);
    let review = json!({"apiVersion": kind.api_version, "kind": kind.name, "spec": spec});
    let reviews = Objects::new(&cluster.client, kind, rule.namespace.as_deref());
    let answer: Json = reviews
        .create(&review)
        .await
        .map_err(|error| error.reason())?;
    Ok(answer["status"]["allowed"] == true)
}
