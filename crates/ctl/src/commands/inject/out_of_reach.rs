//! Objects that lead to pods, but into which `inject` cannot put the sidecar, and what to do instead.

use std::fmt;

use configurator_api::WorkloadKind;
use configurator_config::Recipe;

use super::{manifest::Node, program};

pub const INJECT_LABEL: &str = "rtcfg.dvext.io/inject";

/// The group and kind of each operator that owns its program's config, and where it takes a change.
const CONFIG_OWNERS: [(&str, &str, &str); 2] = [
    (
        "monitoring.coreos.com",
        "Prometheus",
        "create a PrometheusRule",
    ),
    (
        "postgresql.cnpg.io",
        "Cluster",
        "set spec.postgresql.parameters in the Cluster",
    ),
];
/// Operators name their kinds after the program, often with one of these at the end.
const KIND_ENDINGS: [&str; 4] = ["cluster", "failover", "replication", ""];

#[derive(Debug)]
pub struct OutOfReach {
    /// In lower case.
    pub kind: String,
    pub name: String,
    /// The recipe for the program that its pods seem to run.
    pub recipe: Option<&'static str>,
    /// The cause, and what to do.
    pub advice: String,
    /// The `KIND/NAME` in a Rollout's `workloadRef`.
    source: Option<String>,
}

impl OutOfReach {
    /// `None` for a workload that can be injected, and for an object that has nothing to do with pods.
    pub fn of(object: &Node) -> Option<Self> {
        let kind = object.get("kind").text()?;
        let name = object.get("metadata").name();
        let recipe = recipe_within(object);
        let label = format!(
            "give its pods the label {INJECT_LABEL}={}",
            recipe.map_or("CONFIGMAP".to_owned(), |name| format!("recipe.{name}"))
        );

        let advice = match WorkloadKind::of_manifest(object.get("apiVersion").text()?, kind) {
            Some(known) => advice_for_workload(object, known, &label)?,
            None if !group(object).contains('.') => {
                has_containers(object.get("spec")).then(|| {
                    "Kubernetes has no such workload; correct its apiVersion or kind".to_owned()
                })?
            }
            None => advice_for_custom_kind(object, recipe.is_some(), &label)?,
        };
        let source = object.at(&["spec", "workloadRef"]);
        Some(Self {
            source: (!source.is_null()).then(|| reference_to(source)),
            kind: kind.to_lowercase(),
            name: name.to_owned(),
            recipe,
            advice,
        })
    }

    /// The kind and name of the workload from which it takes its pods.
    pub fn pod_source(&self) -> Option<(WorkloadKind, &str)> {
        let (kind, name) = self.source.as_deref()?.split_once('/')?;
        Some((WorkloadKind::called(kind)?, name))
    }

    /// Whether `NAME` or `KIND/NAME` means this object.
    pub fn is_called(&self, reference: &str) -> bool {
        let Some((word, name)) = reference.split_once('/') else {
            return reference == self.name;
        };
        let kind = match WorkloadKind::called(word) {
            Some(known) => known.name(),
            None => word.split('.').next().unwrap_or(word),
        };
        name == self.name && kind.eq_ignore_ascii_case(&self.kind)
    }
}

impl fmt::Display for OutOfReach {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}: {}", self.kind, self.name, self.advice)
    }
}

/// The owner that makes the object from a template of its own.
pub fn controller_of(object: &Node) -> Option<&Node> {
    let owners = object.at(&["metadata", "ownerReferences"]).items();
    owners
        .iter()
        .find(|owner| owner.get("controller").is_true())
}

fn advice_for_workload(object: &Node, kind: WorkloadKind, label: &str) -> Option<String> {
    if let Some(controller) = controller_of(object) {
        return Some(advice_for_controlled(object, kind, controller, label));
    }
    let spec = object.get("spec");
    if kind == WorkloadKind::Rollout && spec.has("workloadRef") {
        let source = reference_to(spec.get("workloadRef"));
        let command = inject_from_cluster(object, &source);
        return Some(format!(
            "its pods come from {source} by workloadRef; inject that one: {command}"
        ));
    }
    let mut triggers = spec.get("triggers").items().iter();
    if triggers.any(|trigger| trigger.has("imageChangeParams")) {
        return Some(format!(
            "its trigger would change the app's image and not the sidecar's; {label}"
        ));
    }
    None
}

fn advice_for_controlled(
    object: &Node,
    kind: WorkloadKind,
    controller: &Node,
    label: &str,
) -> String {
    if let Some(advice) = advice_for_config_owner(controller) {
        return advice;
    }
    let owner = reference_to(controller);
    let text = |key| controller.get(key).text().unwrap_or_default();
    if WorkloadKind::of_manifest(text("apiVersion"), text("kind")).is_none() {
        return format!("its controller, {owner}, would undo the change; through that, {label}");
    }
    format!(
        "its controller, {owner}, would undo the change; this shows what to inject: configurator doctor {}/{}{}",
        kind.singular(),
        object.get("metadata").name(),
        namespace_flag(object)
    )
}

fn advice_for_custom_kind(object: &Node, has_recipe: bool, label: &str) -> Option<String> {
    if let Some(advice) = advice_for_config_owner(object) {
        return Some(advice);
    }
    if group(object) == "serving.knative.dev" {
        let has_template = object.get("spec").has("template");
        return has_template.then(|| format!("Knative takes only a part of a pod's spec; {label}"));
    }
    // A schema drops the fields that it lacks. Without its `restartPolicy`, the sidecar would keep the app from starting.
    (has_recipe || has_containers(object.get("spec")))
        .then(|| format!("this kind is not known to take a whole pod template; {label}"))
}

/// Takes an object, or a reference to one.
fn advice_for_config_owner(object: &Node) -> Option<String> {
    let named = (group(object), object.get("kind").text()?);
    let mut owners = CONFIG_OWNERS.iter();
    let (.., way) = owners.find(|(group, kind, _)| (*group, *kind) == named)?;
    Some(format!("its operator owns the config; {way} instead"))
}

/// The command that injects objects which are in the cluster, in the namespace of `object`.
pub fn inject_from_cluster(object: &Node, references: &str) -> String {
    let namespace = namespace_flag(object);
    format!(
        "kubectl get {references}{namespace} -o yaml | configurator inject | kubectl apply -f -"
    )
}

/// With a space before it. Empty if the object names no namespace.
pub fn namespace_flag(object: &Node) -> String {
    let namespace = object.at(&["metadata", "namespace"]).text();
    namespace.map_or(String::new(), |name| format!(" -n {name}"))
}

fn reference_to(target: &Node) -> String {
    let kind = target.get("kind").text().unwrap_or_default();
    format!("{}/{}", kind.to_lowercase(), target.name())
}

fn group(object: &Node) -> &str {
    let api_version = object.get("apiVersion").text().unwrap_or_default();
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// By an image anywhere in its spec, or else by the name of its kind.
fn recipe_within(object: &Node) -> Option<&'static str> {
    let kind = object.get("kind").text()?.to_lowercase();
    let mut stems = KIND_ENDINGS.iter().filter_map(|end| kind.strip_suffix(end));
    let recipe = recipe_of_any_image(object.get("spec"));
    Some(recipe.or_else(|| stems.find_map(program::recipe_of))?.name)
}

fn recipe_of_any_image(node: &Node) -> Option<&'static Recipe> {
    let own = program::recipe_of(program::image(node));
    own.or_else(|| children(node).find_map(recipe_of_any_image))
}

fn has_containers(node: &Node) -> bool {
    let mut containers = node.get("containers").items().iter();
    containers.any(|container| container.has("name") || container.has("image"))
        || children(node).any(has_containers)
}

fn children(node: &Node) -> impl Iterator<Item = &Node> {
    let values = node.entries().iter().map(|(_, value)| value);
    values.chain(node.items())
}
