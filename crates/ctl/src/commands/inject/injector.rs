//! Injects into one workload after another, and keeps their companions from clashing.

use std::collections::{BTreeMap, btree_map::Entry};

use configurator_util::yaml::ConfigFileError;

use super::{
    ConfigFiles, Options, Selection,
    companions::Companions,
    manifest,
    manifest::{Document, Node},
    needs::{Needs, PathUse},
    nginx, paths,
    plan::plan,
    problem::{Refusal, Warning},
    sidecar, workload,
    workload::Workload,
};

/// An object's kind, namespace and name.
type Identity = [String; 3];

pub struct Injector<'a> {
    selection: &'a Selection,
    config: &'a ConfigFiles,
    options: &'a Options,
    needs: Needs,
    /// The files that the sidecar writes and that the app may know nothing of.
    unmentioned_files: Vec<String>,
    /// The objects of the output, as YAML.
    objects: BTreeMap<Identity, String>,
    pub workloads: usize,
    pub warnings: Vec<ConfigFileError>,
}

impl<'a> Injector<'a> {
    pub fn new(
        documents: &mut [Document],
        selection: &'a Selection,
        config: &'a ConfigFiles,
        options: &'a Options,
    ) -> Self {
        let needs = Needs::of(config.services());
        let unmentioned_files = unmentioned_files(&needs, &manifest::print(documents));
        let roots = documents.iter_mut().map(|document| &mut document.root);
        let objects = roots.flat_map(workload::objects);
        Self {
            selection,
            config,
            options,
            needs,
            unmentioned_files,
            objects: objects
                .map(|object| (identity(object), manifest::write(object)))
                .collect(),
            workloads: 0,
            warnings: Vec::new(),
        }
    }

    /// Gives the companions of the document's workloads.
    pub fn inject_into(&mut self, document: &mut Document) -> Result<Vec<Node>, ConfigFileError> {
        let place = document.place.clone();
        let mut companions = Vec::new();
        for object in workload::objects(&mut document.root) {
            let Some(workload) = self.selection.workload(object) else {
                continue;
            };
            let mut warnings = Vec::new();
            let added = self
                .inject_workload(&workload, object, &mut warnings)
                .map_err(|refusal| place.remark(format!("{workload}: {refusal}")))?;
            companions.extend(added);
            self.workloads += 1;

            warnings.dedup();
            for warning in warnings {
                self.warnings
                    .push(place.remark(format!("{workload}: {warning}")));
            }
        }
        Ok(companions)
    }

    fn inject_workload(
        &mut self,
        workload: &Workload,
        object: &mut Node,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Node>, Refusal> {
        let pod = object
            .at_mut(workload.kind.template_path())
            .ok_or(Refusal::NoContainers)?;
        sidecar::vacate(pod);
        let companions = Companions::of(workload, self.selection.namespace.as_deref());
        let container = self.selection.container.as_deref();
        let sidecar = plan(
            pod,
            companions.name(),
            container,
            &self.needs,
            self.options,
            warnings,
        )?;
        sidecar.add_to(pod)?;
        if !self.unmentioned_files.is_empty() {
            warnings.push(Warning::FileNotMentioned(
                self.unmentioned_files.join(" and "),
            ));
        }
        let objects = companions.build(pod, self.config, warnings)?;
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

/// A file counts as mentioned with its folder, which an app may read as a whole.
fn unmentioned_files(needs: &Needs, manifests: &str) -> Vec<String> {
    let mut files = Vec::new();
    for (usage, path) in &needs.paths {
        let is_known = nginx::finds(path, needs) || manifests.contains(paths::parent(path));
        if *usage == PathUse::File && !is_known {
            files.push(path.clone());
        }
    }
    files
}
