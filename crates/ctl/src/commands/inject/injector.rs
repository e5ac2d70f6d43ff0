//! Injects into one workload after another, and keeps their companions from clashing.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    rc::Rc,
};

use configurator_util::digest::Digest;

use super::{
    ConfigFiles, Request, account,
    account::{Circumstances, DefaultAccounts},
    choice::Choice,
    companions::{Companions, has_pod_watching_sidecar},
    manifest,
    manifest::{Document, Node},
    needs::{Needs, PathUse},
    neighbours::Neighbours,
    network::EgressPolicies,
    paths,
    plan::plan,
    problem::{Refusal, Warning},
    sidecar, workload,
    workload::Workload,
};

/// An object's kind, namespace and name.
type Identity = [String; 3];

/// A config takes far longer to load than a workload takes to inject, and most manifests have only a few.
const MAX_KEPT_CONFIGS: usize = 32;

/// The texts of a config's recipes and files, and the files that it keeps from an earlier run.
type ConfigTexts = (Vec<(PathBuf, String)>, BTreeMap<String, String>);

pub struct Injector<'a> {
    request: &'a Request,
    /// The text of the input, in which the app's own config may name the sidecar's files.
    manifests: String,
    /// Whether that text names a folder.
    mentions: BTreeMap<String, bool>,
    default_accounts: DefaultAccounts,
    policies: EgressPolicies,
    configs: BTreeMap<ConfigTexts, Rc<ConfigFiles>>,
    /// The objects of the output, each with the digest of its YAML.
    objects: BTreeMap<Identity, Digest>,
}

impl<'a> Injector<'a> {
    pub fn new(documents: &mut [Document], request: &'a Request) -> Self {
        let manifests = manifest::print(documents);
        let neighbours = Neighbours::among(documents);
        let default_accounts = DefaultAccounts::among(&neighbours);
        let policies = EgressPolicies::among(&neighbours);
        let objects = workload::objects_in(documents);
        let digest_of = |object: &Node| Digest::of(manifest::write(object).as_bytes());
        Self {
            request,
            manifests,
            mentions: BTreeMap::new(),
            default_accounts,
            policies,
            configs: BTreeMap::new(),
            objects: objects
                .map(|object| (identity(object), digest_of(object)))
                .collect(),
        }
    }

    /// Gives the workload's companions, as YAML.
    pub fn inject_workload(
        &mut self,
        workload: &Workload,
        object: &mut Node,
        choice: &Choice,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<String>, Refusal> {
        let config = &*self.config_of(choice)?;
        let needs = Needs::of(config.services());
        let unmentioned_files = self.unmentioned_files(&needs);
        let options = choice.options.as_ref().unwrap_or(&self.request.options);
        choice.record.write(object)?;

        let is_running = object.get("metadata").has("uid");
        let pod = object
            .at_mut(workload.kind.template_path())
            .ok_or(Refusal::NoContainers)?;
        let companions = Companions::of(workload, self.request.selection.namespace.as_deref());
        if has_pod_watching_sidecar(pod) {
            warnings.push(Warning::OldBinding(companions.delete_old_binding()));
        }
        let circumstances = Circumstances {
            given: options.service_account.as_deref(),
            earlier: account::restore(pod),
            is_running,
            default: self.default_accounts.of(companions.namespace),
        };
        sidecar::vacate(pod);
        let sidecar = plan(
            pod,
            companions.name(),
            choice.app_index,
            &needs,
            options,
            warnings,
        )?;
        sidecar.add_to(pod)?;
        if !unmentioned_files.is_empty() {
            warnings.push(Warning::FileNotMentioned(unmentioned_files.join(" and ")));
        }
        warnings.extend(self.policies.check(pod, companions.namespace));
        let mut objects = companions.build(pod, config, &circumstances, warnings)?;
        if choice.leaves_config_map {
            objects.retain(|object| object.get("kind").text() != Some("ConfigMap"));
        }
        self.keep_new(objects)
    }

    fn config_of(&mut self, choice: &Choice) -> Result<Rc<ConfigFiles>, Refusal> {
        if self.configs.len() > MAX_KEPT_CONFIGS {
            self.configs.clear();
        }
        let texts = (choice.texts(self.request), choice.kept_files.clone());
        let config = match self.configs.entry(texts) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Rc::new(choice.config(self.request)?)),
        };
        Ok(Rc::clone(config))
    }

    /// A file counts as mentioned with its folder, which an app may read as a whole. With `editable`, the config's own
    /// commands see to it that the app reads what it must.
    fn unmentioned_files(&mut self, needs: &Needs) -> Vec<String> {
        let mut files = Vec::new();
        for (usage, path) in &needs.paths {
            if *usage == PathUse::File
                && needs.editable.is_empty()
                && !self.mentions(paths::parent(path))
            {
                files.push(path.clone());
            }
        }
        files
    }

    fn mentions(&mut self, folder: &str) -> bool {
        let known = self.mentions.entry(folder.to_owned());
        *known.or_insert_with(|| self.manifests.contains(folder))
    }

    /// Workloads of one name and different kinds share the companions that they agree on.
    fn keep_new(&mut self, companions: Vec<Node>) -> Result<Vec<String>, Refusal> {
        let mut new = Vec::new();
        for companion in companions {
            let text = manifest::write(&companion);
            let digest = Digest::of(text.as_bytes());
            match self.objects.entry(identity(&companion)) {
                Entry::Vacant(entry) => {
                    entry.insert(digest);
                    new.push(text);
                }
                Entry::Occupied(entry) if *entry.get() == digest => {}
                Entry::Occupied(entry) => {
                    let [kind, _, name] = entry.key().clone();
                    return Err(Refusal::ObjectTaken { kind, name });
                }
            }
        }
        Ok(new)
    }
}

fn identity(object: &Node) -> Identity {
    let metadata = object.get("metadata");
    let parts = [
        object.get("kind"),
        metadata.get("namespace"),
        metadata.get("name"),
    ];
    parts.map(|part| part.text().unwrap_or_default().to_owned())
}
