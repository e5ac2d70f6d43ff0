//! Which workloads of the manifests a run is about, and which of their containers.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use configurator_api::name;
use configurator_util::text::suggest;

use super::{
    companions::{Companions, Mark},
    manifest::{Document, Node},
    out_of_reach::OutOfReach,
    sidecar, workload,
    workload::Workload,
};

#[derive(Clone, Default, clap::Args)]
pub struct Selection {
    /// Change only this workload; can be repeated [default: those that run the program]
    #[arg(long = "workload", value_name = "[KIND/]NAME")]
    pub workloads: Vec<String>,
    /// The app's container [default: the one with the program's image, or else the pod's default]
    #[arg(short, long, value_name = "NAME")]
    pub container: Option<String>,
    /// The namespace of workloads that name none. Needed only if the config has a source outside that namespace
    #[arg(short, long, value_parser = name::namespace)]
    pub namespace: Option<String>,
}

impl Selection {
    pub(super) fn includes(&self, workload: &Workload) -> bool {
        let is_named = self.workloads.iter().any(|name| workload.is_called(name));
        is_named || self.workloads.is_empty()
    }

    pub(super) fn names(&self, object: &OutOfReach) -> bool {
        self.workloads.iter().any(|name| object.is_called(name))
    }

    /// Fails on a name that no workload has, which is most likely a typo.
    pub(super) fn check_names(&self, documents: &mut [Document]) -> Result<()> {
        let all = collect(documents, Workload::of);
        let out_of_reach = collect(documents, OutOfReach::of);
        for name in &self.workloads {
            let exists = all.iter().any(|workload| workload.is_called(name))
                || out_of_reach.iter().any(|object| object.is_called(name));
            if !exists {
                let known: Vec<String> = all.iter().map(Workload::to_string).collect();
                let hint = suggest(name, known.iter().map(String::as_str));
                bail!("the manifests have no workload `{name}`; {hint}");
            }
        }
        Ok(())
    }

    /// Takes out what an earlier run added beside the workloads that change, unless another workload shares it.
    pub(super) fn drop_companions(
        &self,
        documents: &mut Vec<Document>,
        changes: impl Fn(&Workload) -> bool,
    ) {
        let changing = collect(documents, |object| Workload::of(object).filter(&changes));
        let others = collect(documents, |object| {
            injected_workload(object).filter(|it| !changes(it))
        });
        let [changing, others] = [changing, others].map(|workloads| self.marks_of(&workloads));
        let is_companion = |object: &Node| {
            let marks = Mark::all_of(object);
            let belongs_to =
                |workloads: &BTreeSet<Mark>| marks.iter().any(|mark| workloads.contains(mark));
            belongs_to(&changing) && !belongs_to(&others)
        };
        documents.retain(|document| !is_companion(&document.root));
        for document in documents {
            drop_from_lists(&mut document.root, &is_companion);
        }
    }

    fn marks_of(&self, workloads: &[Workload]) -> BTreeSet<Mark> {
        let marks = |workload| Companions::of(workload, self.namespace.as_deref()).marks();
        workloads.iter().flat_map(marks).collect()
    }
}

fn injected_workload(object: &Node) -> Option<Workload> {
    let workload = Workload::of(object)?;
    sidecar::is_injected(object.at(workload.kind.template_path())).then_some(workload)
}

fn collect<T>(documents: &mut [Document], of: impl Fn(&Node) -> Option<T>) -> Vec<T> {
    let objects = workload::objects_in(documents);
    objects.filter_map(|object| of(object)).collect()
}

fn drop_from_lists(object: &mut Node, is_dropped: &dyn Fn(&Node) -> bool) {
    if workload::is_list(object)
        && let Some(items) = object.items_mut("items")
    {
        items.retain(|item| !is_dropped(item));
        for item in items {
            drop_from_lists(item, is_dropped);
        }
    }
}
