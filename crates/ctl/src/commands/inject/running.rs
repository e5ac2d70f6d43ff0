//! Picks the config and the container for pods that already run, by the rules that `inject` has for a workload.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Result;
use configurator_api::WorkloadKind;
use configurator_config::Role;
use k8s_openapi::api::core::v1::{EnvVar, Pod, VolumeMount};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    ConfigFiles, ConfigFlags, Needs, Request, Selection, choice, given,
    given::GivenFlags,
    host, manifest,
    manifest::{Document, Node},
    passwords,
    problem::Refusal,
    survey::Candidate,
    targets::{self, Doubt, Fit},
    workload::Workload,
};
use crate::targets::Reach;

/// What the flags ask for, with their files read and checked.
pub struct Wish(Request);

impl Wish {
    pub fn read(flags: &ConfigFlags, container: Option<String>) -> Result<Self> {
        let selection = Selection {
            container,
            ..Selection::default()
        };
        let options = given::parse(&[])?;
        Ok(Self(flags.read(
            selection,
            options,
            GivenFlags::default(),
        )?))
    }

    /// None if the images are to tell.
    pub fn services(&self) -> &[String] {
        &self.0.services
    }

    /// The words of `--offer`.
    pub fn offer(&self) -> &[String] {
        self.0.offer.words()
    }
}

pub struct Picked {
    /// Such as `the recipe redis, for the container cache`.
    pub description: String,
    /// The name of the app's container.
    pub app: String,
    pub config: Arc<ConfigFiles>,
    pub needs: Needs,
    /// The names of its recipes, unless it has a config of the user's own too.
    pub only_recipes: Option<Vec<&'static str>>,
    /// What leads to a password, beyond the app's own variables and mounts.
    pub variables: Vec<EnvVar>,
    pub mounts: Vec<VolumeMount>,
    pub warnings: Vec<String>,
}

pub enum NotPicked {
    /// The pod does not seem to run the program.
    OtherProgram(String),
    Refused(String),
}

impl From<Refusal> for NotPicked {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.to_string())
    }
}

pub struct Picker<'a> {
    request: &'a Request,
    candidates: Vec<Candidate>,
    /// Whether a pod whose images tell nothing is taken to run the program.
    takes_unknown_images: bool,
    has_known_server: bool,
    /// The pods of a workload have the same config, which is read once.
    configs: BTreeMap<Vec<(PathBuf, String)>, Arc<ConfigFiles>>,
}

impl<'a> Picker<'a> {
    /// `pods` are all that are selected, with or without a sidecar.
    pub fn new(wish: &'a Wish, pods: &[&Pod], reach: Reach) -> Self {
        let request = &wish.0;
        let candidates: Vec<Candidate> = pods.iter().map(|pod| candidate(pod)).collect();
        let is_known = |pod| matches!(targets::fit(pod, request), Fit::Sure | Fit::Barred(_));
        let has_known_server = candidates.iter().any(is_known);
        let takes_unknown_images = match reach {
            Reach::Named => true,
            Reach::Labelled => !has_known_server,
            Reach::Namespace => false,
        };
        Self {
            request,
            candidates,
            takes_unknown_images,
            has_known_server,
            configs: BTreeMap::new(),
        }
    }

    /// For the pod at this place among `pods`.
    pub fn pick(&mut self, index: usize) -> Result<Picked, NotPicked> {
        let request = self.request;
        let candidate = &self.candidates[index];
        if let Some(reason) = self.why_not_meant(candidate) {
            return Err(NotPicked::OtherProgram(reason));
        }
        let spec = candidate.pod().get("spec");
        if host::runs_on_windows(spec) {
            return Err(Refusal::Windows.into());
        }

        let all: Vec<&Candidate> = self.candidates.iter().collect();
        let choice = choice::choose(candidate, &all, request)?;
        let recipes = Vec::from_iter(choice.recipes());
        if !request.names_config() {
            let checked = request.check_flags_for(&recipes);
            checked.map_err(|error| NotPicked::Refused(error.to_string()))?;
        }
        let config = match self.configs.entry(choice.texts(request)) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(new) => {
                let config = ConfigFiles::for_role(new.key().clone(), Role::ANY_AGENT);
                Arc::clone(new.insert(Arc::new(config.map_err(Refusal::from)?)))
            }
        };

        let needs = Needs::of(config.services());
        let app = &spec.get("containers").items()[choice.app_index];
        let names = recipes.iter().map(|recipe| recipe.name);
        Ok(Picked {
            description: choice.describe(),
            app: app.name().to_owned(),
            only_recipes: (!choice.record.own_config).then(|| names.collect()),
            variables: typed(passwords::from_command_line(app)),
            mounts: typed(passwords::mounts_of_others(
                &needs.password_files,
                spec,
                app,
            )),
            warnings: choice.warnings.iter().map(ToString::to_string).collect(),
            config,
            needs,
        })
    }

    /// Where `inject` only warns of a doubt, this refuses, since a container cannot be taken out of a pod again.
    fn why_not_meant(&self, candidate: &Candidate) -> Option<String> {
        let pod = candidate.pod();
        let reason = match targets::fit(candidate, self.request) {
            Fit::Sure => return None,
            Fit::Java if !self.has_known_server => return None,
            Fit::Java => targets::JAVA_IS_LEFT.to_owned(),
            Fit::Possible if self.takes_unknown_images => return None,
            Fit::Unlikely(_) if self.request.selection.container.is_some() => return None,
            Fit::Possible => format!(
                "its images do not show that it runs {}; if it does, name the pod or its workload",
                self.request.services.join(" or ")
            ),
            Fit::Barred(refusal) => refusal.to_string(),
            Fit::Excluded(Doubt::UnknownProgram) => Refusal::unknown_program([pod]).to_string(),
            Fit::Excluded(Doubt::NoContainer(name)) => {
                Refusal::no_such_container(&name, pod).to_string()
            }
            Fit::Unlikely(doubt) | Fit::Excluded(doubt) => format!(
                "it does not seem to run the program ({doubt}); if it does, give --recipe and --container"
            ),
        };
        Some(reason)
    }
}

fn candidate(pod: &Pod) -> Candidate {
    let metadata = json!({"annotations": pod.metadata.annotations});
    Candidate {
        workload: Workload {
            kind: WorkloadKind::Pod,
            name: pod.metadata.name.clone().unwrap_or_default(),
            namespace: pod.metadata.namespace.clone(),
        },
        place: Document::generated(Node::null()).place,
        object: json!({"metadata": metadata, "spec": pod.spec}).into(),
        earlier_files: None,
        is_out_of_reach: false,
    }
}

/// The nodes are parts of a Pod that the API server has accepted.
fn typed<T: DeserializeOwned>(nodes: impl IntoIterator<Item = Node>) -> Vec<T> {
    let texts = nodes.into_iter().map(|node| manifest::write(&node));
    let values = texts.filter_map(|text| serde_saphyr::from_str(&text).ok());
    values.collect()
}
