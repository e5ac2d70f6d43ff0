//! Notices NetworkPolicies that keep a pod from the API server.
//!
//! No policy is added for them. It would also open the way for the app, and the server's address is not known here.

use std::collections::BTreeMap;

use configurator_api::{Labels, Selector};
use k8s_openapi::{
    api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyPort, NetworkPolicySpec},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{
    manifest,
    manifest::Node,
    neighbours::{ByNamespace, Neighbours, namespace_of},
    problem::Warning,
};

/// Where the usual distributions' API servers listen.
const SERVER_PORTS: [i32; 4] = [443, 6443, 8443, 16443];

/// A label's key and value.
type Label = (String, String);

/// The policies that limit egress, each under one label that it asks of a pod, if it asks for any.
#[derive(Default)]
pub struct EgressPolicies(BTreeMap<Option<Label>, ByNamespace<Policy>>);

struct Policy {
    /// Its place among the policies.
    number: usize,
    name: String,
    selector: Selector,
    may_reach_server: bool,
}

impl EgressPolicies {
    pub fn among(neighbours: &Neighbours) -> Self {
        let mut policies = Self::default();
        for (number, object) in neighbours.of_kind("NetworkPolicy").enumerate() {
            let Some(spec) = egress_spec(object) else {
                continue;
            };
            let selector = spec.pod_selector.unwrap_or_default();
            let labels = selector
                .match_labels
                .clone()
                .into_iter()
                .flatten()
                .map(Some);
            let rarest =
                labels.min_by_key(|label| policies.0.get(label).map_or(0, ByNamespace::len));
            let Ok(selector) = Selector::try_from(selector) else {
                continue;
            };
            let policy = Policy {
                number,
                name: object.get("metadata").name().to_owned(),
                selector,
                may_reach_server: spec.egress.iter().flatten().any(may_reach_server),
            };
            let with_label = policies.0.entry(rarest.flatten()).or_default();
            with_label.push(namespace_of(object), policy);
        }
        policies
    }

    /// Policies add up, so one rule that may reach the server is enough.
    pub fn check(&self, pod: &Node, namespace: Option<&str>) -> Option<Warning> {
        let labels = labels_of(pod);
        let mut policies = Vec::new();
        for label in labels.clone().into_iter().map(Some).chain([None]) {
            if let Some(with_label) = self.0.get(&label) {
                policies.extend(with_label.all_in(namespace));
            }
        }
        policies.retain(|policy| policy.selector.matches(&labels));
        if policies.iter().any(|policy| policy.may_reach_server) {
            return None;
        }
        let first = policies.iter().min_by_key(|policy| policy.number)?;
        Some(Warning::EgressBarred(first.name.clone()))
    }
}

fn labels_of(pod: &Node) -> Labels {
    let mut labels = Labels::new();
    for (key, value) in pod.at(&["metadata", "labels"]).entries() {
        if let (Some(key), Some(value)) = (key.scalar(), value.scalar()) {
            labels.insert(key.to_owned(), value.to_owned());
        }
    }
    labels
}

/// `None` if the policy does not limit egress.
fn egress_spec(policy: &Node) -> Option<NetworkPolicySpec> {
    // Calico has a kind of the same name.
    if policy.get("apiVersion").text() != Some("networking.k8s.io/v1") {
        return None;
    }
    let spec: NetworkPolicySpec =
        serde_saphyr::from_str(&manifest::write(policy.get("spec"))).ok()?;
    let rules = spec.egress.as_deref().unwrap_or_default();
    let limits_egress = match spec.policy_types.as_deref() {
        None | Some([]) => !rules.is_empty(),
        Some(types) => types.iter().any(|name| name == "Egress"),
    };
    limits_egress.then_some(spec)
}

/// The server is on the hosts' network, where no selector of pods or namespaces finds it.
fn may_reach_server(rule: &NetworkPolicyEgressRule) -> bool {
    let peers = rule.to.as_deref().unwrap_or_default();
    let ports = rule.ports.as_deref().unwrap_or_default();
    let has_address = peers.is_empty() || peers.iter().any(|peer| peer.ip_block.is_some());
    let has_port = ports.is_empty() || ports.iter().any(may_be_server_port);
    has_address && has_port
}

fn may_be_server_port(port: &NetworkPolicyPort) -> bool {
    if port.protocol.as_deref().unwrap_or("TCP") != "TCP" {
        return false;
    }
    match port.port {
        None => true,
        Some(IntOrString::Int(first)) => {
            let range = first..=port.end_port.unwrap_or(first);
            SERVER_PORTS.iter().any(|usual| range.contains(usual))
        }
        // A name stands for a port of a pod.
        Some(IntOrString::String(_)) => false,
    }
}
