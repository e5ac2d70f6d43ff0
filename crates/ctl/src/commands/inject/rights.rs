//! The least RBAC rules that let a sidecar follow the sources of its config.

use std::{collections::BTreeMap, sync::Arc};

use configurator_config::{Namespaces, Origin, Service, Which};
use kube::core::{ApiResource, GroupVersionKind};

use super::{
    manifest::{Node, map},
    problem::{Refusal, Warning},
};

/// The built-in kinds that have no namespace. There is no cluster to ask.
const CLUSTER_KINDS: [&str; 24] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IPAddress",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ResourceSlice",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
];

/// The groups of Kubernetes' own kinds that have a dot in their name.
const BUILT_IN_GROUPS: [&str; 11] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

/// Where a rule holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    OwnNamespace,
    OtherNamespace(String),
    Cluster,
}

/// `namespace` is the workload's, if that is known.
pub fn rules(
    services: &[Arc<Service>],
    namespace: Option<&str>,
    warnings: &mut Vec<Warning>,
) -> Result<BTreeMap<Reach, Vec<Node>>, Refusal> {
    let mut rules: BTreeMap<Reach, Vec<Node>> = BTreeMap::new();
    for (name, source) in services.iter().flat_map(|service| &service.sources) {
        let Origin::Cluster {
            api_version,
            kind,
            which,
            namespaces,
        } = &source.origin
        else {
            continue;
        };
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        if !is_built_in(group) {
            warnings.push(Warning::GuessedResource {
                source_name: name.clone(),
                plural: resource.plural.clone(),
            });
        }
        for reach in reaches(&resource, namespaces, namespace) {
            if reach != Reach::OwnNamespace && namespace.is_none() {
                return Err(Refusal::NoNamespace(name.clone()));
            }
            let rule = rule(&resource, which);
            let known = rules.entry(reach).or_default();
            if !known.contains(&rule) {
                known.push(rule);
            }
        }
    }
    Ok(rules)
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || BUILT_IN_GROUPS.contains(&group)
}

fn reaches(resource: &ApiResource, namespaces: &Namespaces, own: Option<&str>) -> Vec<Reach> {
    if is_built_in(&resource.group) && CLUSTER_KINDS.contains(&resource.kind.as_str()) {
        return vec![Reach::Cluster];
    }
    let reach_of = |name: &String| {
        if own == Some(name) {
            Reach::OwnNamespace
        } else {
            Reach::OtherNamespace(name.clone())
        }
    };
    match namespaces {
        Namespaces::Own => vec![Reach::OwnNamespace],
        Namespaces::All => vec![Reach::Cluster],
        Namespaces::These(names) => names.iter().map(reach_of).collect(),
    }
}

fn rule(resource: &ApiResource, which: &Which) -> Node {
    let mut rule = map! {
        "apiGroups": vec![resource.group.as_str()],
        "resources": vec![resource.plural.as_str()],
    };
    if let Which::Named(name) = which {
        rule.set("resourceNames", vec![name.as_str()]);
    }
    rule.set("verbs", vec!["list", "watch"]);
    rule
}
