//! The objects among the manifests that decide what a workload's pods may do: accounts, bindings and NetworkPolicies.

use super::{
    companions::is_companion,
    manifest::{Document, Node},
    workload,
};

const KINDS: [&str; 4] = [
    "ServiceAccount",
    "RoleBinding",
    "ClusterRoleBinding",
    "NetworkPolicy",
];

pub struct Neighbours(Vec<Node>);

impl Neighbours {
    pub fn among(documents: &mut [Document]) -> Self {
        let mut found = Vec::new();
        for document in documents {
            for object in workload::objects(&mut document.root) {
                if KINDS.contains(&kind_of(object)) && !is_companion(object) {
                    found.push(object.clone());
                }
            }
        }
        Self(found)
    }

    pub fn of_kind(&self, kind: &str) -> Vec<&Node> {
        let objects = self.0.iter();
        objects.filter(|object| kind_of(object) == kind).collect()
    }

    pub fn in_namespace(&self, kind: &str, namespace: Option<&str>) -> Vec<&Node> {
        let mut objects = self.of_kind(kind);
        objects.retain(|object| {
            may_be_same_namespace(object.at(&["metadata", "namespace"]).text(), namespace)
        });
        objects
    }
}

/// An object that names none may be applied to any.
pub fn may_be_same_namespace(one: Option<&str>, other: Option<&str>) -> bool {
    one.is_none() || other.is_none() || one == other
}

fn kind_of(object: &Node) -> &str {
    object.get("kind").text().unwrap_or_default()
}
