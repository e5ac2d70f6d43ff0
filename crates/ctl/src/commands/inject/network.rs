//! Notices NetworkPolicies that keep a pod from the API server.
//!
//! No policy is added for them. It would also open the way for the app, and the server's address is not known here.

use configurator_api::{Labels, Selector};
use k8s_openapi::{
    api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyPort, NetworkPolicySpec},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{manifest, manifest::Node, neighbours::Neighbours, problem::Warning};

/// Where the usual distributions' API servers listen.
const SERVER_PORTS: [i32; 4] = [443, 6443, 8443, 16443];

/// Policies add up, so one rule that may reach the server is enough.
pub fn check(pod: &Node, neighbours: &Neighbours, namespace: Option<&str>) -> Option<Warning> {
    let labels = labels_of(pod);
    let mut barring = None;
    for policy in neighbours.in_namespace("NetworkPolicy", namespace) {
        let Some(rules) = egress_rules(policy, &labels) else {
            continue;
        };
        if rules.iter().any(may_reach_server) {
            return None;
        }
        barring.get_or_insert(policy.get("metadata").name());
    }
    Some(Warning::EgressBarred(barring?.to_owned()))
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

/// `None` if the policy does not limit the egress of a pod with these labels.
fn egress_rules(policy: &Node, labels: &Labels) -> Option<Vec<NetworkPolicyEgressRule>> {
    // Calico has a kind of the same name.
    if policy.get("apiVersion").text() != Some("networking.k8s.io/v1") {
        return None;
    }
    let spec: NetworkPolicySpec =
        serde_saphyr::from_str(&manifest::write(policy.get("spec"))).ok()?;
    let selector = Selector::try_from(spec.pod_selector.unwrap_or_default()).ok()?;
    let rules = spec.egress.unwrap_or_default();
    let limits_egress = match spec.policy_types.as_deref() {
        None | Some([]) => !rules.is_empty(),
        Some(types) => types.iter().any(|name| name == "Egress"),
    };
    (limits_egress && selector.matches(labels)).then_some(rules)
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
