//! Injects into one workload after another, and keeps their companions from clashing.

use std::collections::{BTreeMap, btree_map::Entry};

use super::{
    Request, account,
    account::{Circumstances, DefaultAccount},
    choice::Choice,
    companions::{Companions, has_pod_watching_sidecar},
    manifest,
    manifest::{Document, Node},
    needs::{Needs, PathUse},
    neighbours::Neighbours,
    network, paths,
    plan::plan,
    problem::{Refusal, Warning},
    sidecar, workload,
    workload::Workload,
};

/// An object's kind, namespace and name.
type Identity = [String; 3];

pub struct Injector<'a> {
    request: &'a Request,
    /// The text of the input, in which the app's own config may name the sidecar's files.
    manifests: String,
    neighbours: Neighbours,
    /// The objects of the output, as YAML.
    objects: BTreeMap<Identity, String>,
}

impl<'a> Injector<'a> {
    pub fn new(documents: &mut [Document], request: &'a Request) -> Self {
        let manifests = manifest::print(documents);
        let neighbours = Neighbours::among(documents);
        let roots = documents.iter_mut().map(|document| &mut document.root);
        let objects = roots.flat_map(workload::objects);
        Self {
            request,
            manifests,
            neighbours,
            objects: objects
                .map(|object| (identity(object), manifest::write(object)))
                .collect(),
        }
    }

    /// Gives the workload's companions.
    pub fn inject_workload(
        &mut self,
        workload: &Workload,
        object: &mut Node,
        choice: &Choice,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Node>, Refusal> {
        let config = &choice.config(self.request)?;
        let needs = Needs::of(config.services());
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
            default: DefaultAccount::among(&self.neighbours, companions.namespace),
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
        let unmentioned_files = unmentioned_files(&needs, &self.manifests);
        if !unmentioned_files.is_empty() {
            warnings.push(Warning::FileNotMentioned(unmentioned_files.join(" and ")));
        }
        warnings.extend(network::check(pod, &self.neighbours, companions.namespace));
        let mut objects = companions.build(pod, config, &circumstances, warnings)?;
        if choice.leaves_config_map {
            objects.retain(|object| object.get("kind").text() != Some("ConfigMap"));
        }
        self.keep_new(objects)
    }

    /// Workloads of one name and different kinds share the companions that they agree on.
    fn keep_new(&mut self, companions: Vec<Node>) -> Result<Vec<Node>, Refusal> {
        let mut new = Vec::new();
        for companion in companions {
            let text = manifest::write(&companion);
            match self.objects.entry(identity(&companion)) {
                Entry::Vacant(entry) => {
                    entry.insert(text);
                    new.push(companion);
                }
                Entry::Occupied(entry) if *entry.get() == text => {}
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

/// A file counts as mentioned with its folder, which an app may read as a whole. With `editable`, the config's own
/// commands see to it that the app reads what it must.
fn unmentioned_files(needs: &Needs, manifests: &str) -> Vec<String> {
    let mut files = Vec::new();
    for (usage, path) in &needs.paths {
        let is_known = !needs.editable.is_empty() || manifests.contains(paths::parent(path));
        if *usage == PathUse::File && !is_known {
            files.push(path.clone());
        }
    }
    files
}
