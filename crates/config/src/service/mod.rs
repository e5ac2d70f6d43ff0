//! The model of a service. The journal stores it, so a change here is a change of the journal's format.

mod offered;
mod parameter;

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use configurator_api::{
    ParameterSchema, Scalar, Selector, lifetime::Limit, parameter::ParameterError,
};
use configurator_util::{digest::Digest, lean_regex::LeanRegex};
use serde::{Deserialize, Serialize};

pub use self::parameter::{Control, Hook, Parameter, Reapply};
use crate::{
    action::Action,
    dependencies::{Dependencies, Input},
    key_edit::KeyEdit,
    settings::{Offering, Settings},
    template::Template,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub process: Option<Matcher>,
    pub absence: Absence,
    pub debounce: Duration,
    pub env: BTreeMap<String, Template>,
    /// Those that are declared, and then the offered settings that are in use.
    pub parameters: Vec<Arc<Parameter>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Arc<Settings>>,
    /// What it offers of the program's settings, once the program has listed them.
    #[serde(skip)]
    pub offering: Option<Arc<Offering>>,
    pub sources: BTreeMap<String, Source>,
    pub files: Vec<File>,
    pub check: Option<Arc<Action>>,
    pub reload: Option<Arc<Action>>,
    pub verify: Option<Arc<Action>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftPolicy>,
    /// The folder for a copy of the journal that outlives the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<PathBuf>,
    /// The app's read-only mounts in which commands change a file, by their paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub editable: Option<Search>,
    /// An empty file that commands need in an image to which the app cannot write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<PathBuf>,
    #[serde(skip)]
    pub derived: Derived,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriftPolicy {
    pub every: Duration,
    pub action: DriftAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum DriftAction {
    /// Report the drift, and change nothing.
    Report,
    /// Report the drift, and set the value again.
    Repair,
}

/// What follows from a service's definition, worked out on first use.
#[derive(Debug, Default)]
pub struct Derived {
    env_dependencies: OnceLock<Dependencies>,
    action_dependencies: OnceLock<Dependencies>,
    dependencies: OnceLock<Dependencies>,
    revision: OnceLock<Digest>,
    has_edits: OnceLock<bool>,
    /// The places in `files` of the entries with each path.
    entries: OnceLock<BTreeMap<PathBuf, Vec<usize>>>,
}

/// A service is copied to be changed, so the copy works all out anew.
impl Clone for Derived {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Equal definitions are equal services, whatever has been worked out of either so far.
impl PartialEq for Derived {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// What actions do while no process is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Absence {
    Wait,
    #[default]
    Proceed,
}

/// Describes a process. All that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matcher {
    pub name: Option<Search>,
    pub cmdline: Option<Search>,
    pub parent: Option<Search>,
    /// The command line must not match this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exclude: Option<Search>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub path: PathBuf,
    pub mode: u32,
    /// Whether `mode` is only for a new file, and one that exists keeps its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_mode: bool,
    pub body: Body,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<FileOwner>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// For `k8s-sidecar`: the folder holds plain files whatever its source, and a subfolder stays
    /// when its last file goes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_folders: bool,
}

/// A part that is `None` is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileOwner {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

impl FileOwner {
    #[cfg(target_os = "linux")]
    pub fn of(file: &std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self {
            uid: Some(file.uid()),
            gid: Some(file.gid()),
        }
    }

    pub fn is_met_by(self, actual: Self) -> bool {
        self.uid.or(actual.uid) == actual.uid && self.gid.or(actual.gid) == actual.gid
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Template(Template),
    /// A folder with a file for each key of a source.
    From {
        source: String,
        name: Option<Template>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub origin: Origin,
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    Cluster {
        api_version: String,
        kind: String,
        which: Which,
        namespaces: Namespaces,
    },
    Path(PathBuf),
}

impl Origin {
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Cluster { kind, .. } if kind == "Secret")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Which {
    Named(String),
    Selected(Selector),
}

impl Eq for Which {}

/// The order only lets an [`Origin`] be the key of a map.
impl Ord for Which {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Named(one), Self::Named(other)) => one.cmp(other),
            (Self::Named(_), Self::Selected(_)) => Ordering::Less,
            (Self::Selected(_), Self::Named(_)) => Ordering::Greater,
            (Self::Selected(one), Self::Selected(other)) => one.to_string().cmp(&other.to_string()),
        }
    }
}

impl PartialOrd for Which {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Namespaces {
    Own,
    All,
    These(Vec<String>),
}

impl Service {
    /// Whether it can leave something on a volume that no undo record covers: a stored value without `get`, or the files
    /// of selected objects.
    pub fn needs_lasting_journal(&self) -> bool {
        let has_unrecorded_value = self.definitions().any(|parameter| {
            parameter.control != Control::Templates
                && parameter.survives_restart()
                && parameter.get().is_none()
        });
        has_unrecorded_value || self.selected_folders().next().is_some()
    }

    /// The folders that are filled from a source with a `selector`.
    pub fn selected_folders(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| {
            let source = file.source().and_then(|name| self.sources.get(name));
            source.is_some_and(|source| source.is_selected())
        })
    }

    pub fn parameter(&self, name: &str) -> Result<&Arc<Parameter>, ParameterError> {
        // Both the declared and the offered ones are sorted by name.
        for sorted in [self.declared(), self.offered()] {
            if let Ok(index) = sorted.binary_search_by_key(&name, |it| &it.schema.name)
                && sorted[index].schema.family().is_none()
            {
                return Ok(&sorted[index]);
            }
        }
        ParameterSchema::find(&self.parameters, |parameter| &parameter.schema, name)
    }

    /// The strictest `maxTTL` of these parameters.
    pub fn limit_of<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<Limit<'a>> {
        let limit_of = |parameter| {
            let max_ttl = match self.parameter(parameter) {
                Ok(found) => found.schema.max_ttl?,
                Err(_) => self.each_setting()?.schema.max_ttl?,
            };
            Some(Limit { max_ttl, parameter })
        };
        if self.definitions().all(|it| it.schema.max_ttl.is_none()) {
            return None;
        }
        names.into_iter().filter_map(limit_of).min()
    }

    /// The value in its parameter's own type, or why this service refuses it.
    pub fn accept(&self, name: &str, value: &Scalar) -> Result<Scalar, ParameterError> {
        let parameter = self.parameter_or_refusal(name)?;
        parameter.accept(value).map_err(|reason| {
            let name = name.to_owned();
            // Until the list is known, an offered setting may take only the value that it has.
            if parameter.is_offered && self.offering.is_none() {
                return ParameterError::NotListedYet { name };
            }
            ParameterError::BadValue { name, reason }
        })
    }

    /// Whether its process is the child of `exec`.
    pub fn has_child(&self) -> bool {
        self.process.is_none() && self.absence == Absence::Wait
    }

    /// Whether anything that it prints or renders may hold a Secret.
    pub fn has_secret_source(&self) -> bool {
        self.sources
            .values()
            .any(|source| source.origin.is_secret())
    }

    /// Whether its files may hold a password: from a Secret, from a path at which one is mounted, or from a variable.
    pub fn may_render_secret(&self) -> bool {
        let is_path = |source: &Source| matches!(source.origin, Origin::Path(_));
        let mut templates = self.files.iter().filter_map(File::template);
        self.has_secret_source()
            || self.sources.values().any(is_path)
            || templates.any(|template| template.dependencies().reads_env())
    }

    /// The text of each of its templates, which includes its commands.
    pub fn template_texts(&self) -> impl Iterator<Item = &str> {
        let in_actions = self.actions().flat_map(|action| action.templates());
        let in_files = self.files.iter().filter_map(File::template);
        in_actions
            .chain(in_files)
            .chain(self.env.values())
            .map(Template::source)
    }

    /// Without parameters, no Generic can change it.
    pub fn needs_generics(&self) -> bool {
        self.definitions().next().is_some()
    }

    pub fn needs_pod(&self) -> bool {
        self.needs_generics() || self.dependencies().reads_pod()
    }

    /// The entries under `files`, with those that share a folder together. No group is empty.
    pub fn files_by_path(&self) -> Vec<Vec<&File>> {
        let mut groups: Vec<_> = self.entries().values().collect();
        groups.sort_unstable();
        let files_at =
            |places: &Vec<usize>| places.iter().map(|&place| &self.files[place]).collect();
        groups.into_iter().map(files_at).collect()
    }

    /// Whether this is the path of an entry under `files`.
    pub fn writes(&self, path: &Path) -> bool {
        self.entries().contains_key(path)
    }

    /// The first entry under `files` that is this path, or a folder above it.
    pub fn entry_holding(&self, path: &Path) -> Option<&File> {
        let places = path.ancestors().find_map(|path| self.entries().get(path))?;
        Some(&self.files[places[0]])
    }

    /// Whether several entries under `files` write into this folder.
    pub fn is_shared_folder(&self, path: &Path) -> bool {
        let places = self.entries().get(path);
        places.is_some_and(|places| places.len() > 1)
    }

    fn entries(&self) -> &BTreeMap<PathBuf, Vec<usize>> {
        self.derived.entries.get_or_init(|| {
            let mut entries = BTreeMap::<_, Vec<_>>::new();
            for (place, file) in self.files.iter().enumerate() {
                entries.entry(file.path.clone()).or_default().push(place);
            }
            entries
        })
    }

    /// Its own actions, then those of its parameters.
    pub fn actions(&self) -> impl Iterator<Item = &Arc<Action>> {
        let own = [&self.check, &self.reload, &self.verify]
            .into_iter()
            .flatten();
        let list = self.settings_in_use().map(|settings| &settings.list);
        let of_parameters = self.definitions().flat_map(|parameter| parameter.actions());
        own.chain(list).chain(of_parameters)
    }

    /// A digest of the whole definition, whichever offered settings are in use. It has nothing to do with `revision` in a template, which is of the files.
    pub fn revision(&self) -> Digest {
        *self.derived.revision.get_or_init(|| {
            if !self.offered().is_empty() {
                return self.with_offered(Vec::new(), None).revision();
            }
            // Only a path that is not UTF-8 would fail, and every path here was read from YAML or JSON.
            let definition = serde_json::to_vec(self).unwrap_or_default();
            Digest::of(&definition)
        })
    }

    /// What the templates under `env` read.
    pub fn env_dependencies(&self) -> &Dependencies {
        self.derived
            .env_dependencies
            .get_or_init(|| Dependencies::union(self.env.values().map(Template::dependencies)))
    }

    /// What all its actions and its `env` read.
    pub fn action_dependencies(&self) -> &Dependencies {
        self.derived.action_dependencies.get_or_init(|| {
            let in_actions = self.actions().flat_map(|action| action.templates());
            let templates = in_actions.chain(self.env.values());
            Dependencies::union(templates.map(Template::dependencies))
        })
    }

    /// What all its templates read. A source that is only copied with `from` is not among it.
    pub fn dependencies(&self) -> &Dependencies {
        self.derived.dependencies.get_or_init(|| {
            let templates = self.files.iter().filter_map(File::template);
            let of_files = templates.map(Template::dependencies);
            Dependencies::union(of_files.chain([self.action_dependencies()]))
        })
    }

    /// The names of its sources that `old` does not have, or has as something else.
    pub fn sources_added_to<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a String> {
        self.sources
            .iter()
            .filter(|(name, source)| old.sources.get(*name) != Some(source))
            .map(|(name, _)| name)
    }

    /// The `edit` of each parameter that has one.
    pub fn edits(&self) -> impl Iterator<Item = &KeyEdit> {
        let parameters = self.definitions();
        parameters.filter_map(|parameter| parameter.edit.as_ref())
    }

    pub(crate) fn has_edits(&self) -> bool {
        *self
            .derived
            .has_edits
            .get_or_init(|| self.edits().next().is_some())
    }

    /// The files in which its parameters edit a key.
    pub fn edited_paths(&self) -> impl Iterator<Item = &Path> {
        self.edits().map(|edit| edit.path.as_path())
    }

    /// Whether going back from a parameter's value can need this source.
    pub fn undo_needs(&self, source: &str) -> bool {
        if !self.needs_generics() {
            return false;
        }
        if self.action_dependencies().reads_source(source) {
            return true;
        }
        self.files
            .iter()
            .filter_map(File::template)
            .any(|template| {
                let dependencies = template.dependencies();
                let follows_parameters =
                    dependencies.reads_any_parameter() || dependencies.reads_revision();
                follows_parameters && dependencies.reads_source(source)
            })
    }
}

impl File {
    /// The template of its content, or of its files' names.
    pub fn template(&self) -> Option<&Template> {
        match &self.body {
            Body::Template(template) => Some(template),
            Body::From { name, .. } => name.as_ref(),
        }
    }

    /// The source that it is made `from`.
    pub fn source(&self) -> Option<&String> {
        match &self.body {
            Body::Template(_) => None,
            Body::From { source, .. } => Some(source),
        }
    }

    /// What its template reads, and the source that it is made `from`.
    pub fn dependencies(&self) -> Dependencies {
        match &self.body {
            Body::Template(template) => template.dependencies().clone(),
            Body::From { source, name } => {
                let source = Dependencies::new(vec![Input {
                    variable: "sources",
                    member: Some(source.as_str().into()),
                }]);
                Dependencies::union(name.iter().map(Template::dependencies).chain([&source]))
            }
        }
    }
}

impl Source {
    /// Whether it is a list of objects, and not one.
    pub fn is_selected(&self) -> bool {
        matches!(
            self.origin,
            Origin::Cluster {
                which: Which::Selected(_),
                ..
            }
        )
    }
}

/// A regex that may match anywhere in a text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Search(pub LeanRegex);

impl TryFrom<String> for Search {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        LeanRegex::new(&source).map(Self)
    }
}

impl From<Search> for String {
    fn from(search: Search) -> Self {
        search.0.as_str().to_owned()
    }
}
