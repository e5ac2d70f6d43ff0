//! Makes the manifest that takes over from a live change, and finds what makes it unfit for Git.
//!
//! It is a second Generic. Applying one of the same name would leave the expiry and the author's marks on the object, and
//! a second rollout would wait until the first is undone. Between two Generics with one value, the pods undo nothing.

use anyhow::{Result, bail};
use configurator_api::{
    Generic, GenericObject, Keeper,
    author::REASON,
    generic::PodSelector,
    name::object_name,
    object::{GenericConfig, GenericSpec},
    status::ReportingPod,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::{commands::inject::to_yaml, limits::limit_on};

const NAME_SUFFIX: &str = "-permanent";
/// Below `set` and rollouts, so that both can override what is in Git.
/// At an equal priority, a Generic that a sync recreates would be the newest, and would win over whoever is on call.
const PRIORITY_IN_GIT: i64 = -200;
/// Kubernetes gives these another value in the pods of the next revision.
const REVISION_LABELS: [&str; 3] = [
    "pod-template-hash",
    "controller-revision-hash",
    "controller-uid",
];

pub struct Export<'a> {
    /// All its parts can be read.
    pub generic: &'a Generic,
    pub is_rollout: bool,
    /// The namespace's other Generics.
    pub others: Vec<&'a Generic>,
    pub pods: Vec<ReportingPod<'a>>,
    pub now: Timestamp,
}

pub struct Manifest {
    pub name: String,
    pub yaml: String,
    pub warnings: Vec<String>,
}

impl Export<'_> {
    pub fn manifest(&self, name: Option<&str>, namespace: &str) -> Result<Manifest> {
        let generic = self.generic;
        let name = self.name(name)?;
        let rivals = self.rivals(&name);
        let priority = self.priority(&name, &rivals);
        let pods = generic.selector.clone().unwrap_or_default();

        let mut warnings = self.why_unfit(&name, &pods);
        for rival in rivals {
            warnings.extend(warn_of_rival(rival, priority));
        }

        let reason = generic.author.reason.clone();
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            namespace: Some(namespace.to_owned()),
            annotations: reason.map(|reason| [(REASON.to_owned(), reason)].into()),
            ..ObjectMeta::default()
        };
        let spec = GenericSpec {
            service: generic.service.clone().unwrap_or_default(),
            config: GenericConfig {
                parameters: generic.parameters.iter().flatten().cloned().collect(),
            },
            pod_names: pods.pod_names.map(Vec::from),
            priority: Some(priority),
            ..GenericSpec::default()
        };
        let object = GenericObject::new(metadata, (&pods.selector).into(), spec);
        Ok(Manifest {
            name,
            yaml: to_yaml(json!(object)),
            warnings,
        })
    }

    fn name(&self, given: Option<&str>) -> Result<String> {
        let own = &self.generic.name;
        match given {
            Some(name) if name == own && !self.can_be_applied_over() => bail!(
                "applying a manifest named {own} would leave the expiry and the author of the live one as they are; choose another --name"
            ),
            Some(name) => Ok(name.to_owned()),
            None if self.can_be_applied_over() => Ok(own.clone()),
            None => match object_name(&format!("{own}{NAME_SUFFIX}")) {
                Ok(name) => Ok(name),
                Err(_) => bail!("the name is too long to add {NAME_SUFFIX} to it; give --name"),
            },
        }
    }

    /// Whether the live Generic has nothing that a manifest would have to take away.
    fn can_be_applied_over(&self) -> bool {
        let author = &self.generic.author;
        let is_in_git = matches!(author.keeper, Some(Keeper::Flux | Keeper::ArgoCd));
        let is_unmarked = author.user.is_none() && !author.is_ad_hoc;
        !self.is_rollout && self.generic.expiry == Ok(None) && (is_in_git || is_unmarked)
    }

    /// The Generics whose other value the live one keeps out of some pod.
    fn rivals(&self, name: &str) -> Vec<&Generic> {
        let generic = self.generic;
        let has_other_value = |other: &Generic| {
            let mut theirs = other.parameters.iter().flatten();
            theirs.any(|(name, value)| {
                let mut ours = generic.parameters.iter().flatten();
                ours.any(|(own, own_value)| {
                    own == name && own_value.to_string() != value.to_string()
                })
            })
        };
        let shares_a_pod = |other: &Generic| {
            let mut pods = self.pods.iter();
            pods.any(|pod| pod.result(generic).is_some() && pod.result(other).is_some())
        };
        let mut rivals = self.others.clone();
        rivals.retain(|other| {
            other.name != name
                && other.service == generic.service
                && !other.has_expired(self.now)
                && other.rank() < generic.rank()
                && has_other_value(other)
                && shares_a_pod(other)
        });
        rivals
    }

    /// The lowest that still wins. The manifest will be the newest Generic, and so wins a tie.
    fn priority(&self, name: &str, rivals: &[&Generic]) -> i64 {
        let own = priority_of(self.generic);
        if name == self.generic.name {
            return own;
        }
        let lasting = rivals.iter().filter(|rival| is_lasting(rival));
        let priorities = lasting.map(|rival| priority_of(rival));
        priorities.fold(PRIORITY_IN_GIT, i64::max).min(own)
    }

    fn why_unfit(&self, name: &str, pods: &PodSelector) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(limit) = limit_on(self.generic, &self.pods) {
            warnings.push(format!(
                "{limit}, so the pods will reject this manifest; change the app's own config, or have its owner lift the limit"
            ));
        }
        if pods.pod_names.is_some() {
            warnings.push(
                "it selects pods by name, and will miss a new pod that has another; replace podNames with a selector"
                    .to_owned(),
            );
        }
        let selector = pods.selector.to_string();
        if let Some(label) = REVISION_LABELS
            .iter()
            .find(|label| selector.contains(**label))
        {
            warnings.push(format!(
                "it selects by {label}, and will miss the pods of the next deployment; take that out of the selector"
            ));
        }
        if self.others.iter().any(|other| other.name == name) {
            warnings.push(format!(
                "a Generic named {name} exists, and this manifest would replace it"
            ));
        }
        warnings
    }
}

fn warn_of_rival(rival: &Generic, priority: i64) -> Option<String> {
    let name = &rival.name;
    if is_lasting(rival) {
        return Some(format!(
            "{name} sets another value, and wins again if it is ever recreated with a priority of {priority} or more; change or remove it"
        ));
    }
    (priority_of(rival) > priority)
        .then(|| format!("{name} sets another value, which wins until it expires; unset it first"))
}

fn priority_of(generic: &Generic) -> i64 {
    generic.priority.clone().unwrap_or_default()
}

fn is_lasting(generic: &Generic) -> bool {
    generic.expiry == Ok(None)
}
