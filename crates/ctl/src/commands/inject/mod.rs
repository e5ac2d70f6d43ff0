//! Adds the sidecar to the workloads among some manifests, or takes it out. Only `command` does I/O.
//!
//! `needs` reads the config, `plan` fits that to one pod, and `sidecar` and `companions` write the result.

mod command;
mod companions;
mod config_files;
mod copies;
mod folders;
mod injector;
mod manifest;
mod needs;
mod nginx;
mod options;
pub mod paths;
mod plan;
mod problem;
mod resources;
mod rights;
mod selection;
mod sidecar;
#[cfg(test)]
mod tests;
mod workload;

use anyhow::Result;
pub use command::Args;
pub use companions::SIDECAR_ROLE;
use config_files::{ConfigFiles, recipe_config};
use configurator_util::yaml::ConfigFileError;
pub use folders::USUAL_FOLDER;
use injector::Injector;
use manifest::{Document, parse};
use options::Options;
use selection::Selection;
pub use sidecar::{INJECTED, JOURNAL_PATH, TOKEN_PATH};
pub use workload::{DEFAULT_CONTAINER, READ_ONLY_VOLUMES};

#[derive(Debug)]
struct Output {
    manifests: String,
    /// How many workloads got the sidecar, or lost it.
    workloads: usize,
    warnings: Vec<ConfigFileError>,
}

/// A sidecar from an earlier run is replaced.
fn inject(
    mut documents: Vec<Document>,
    selection: &Selection,
    config: &ConfigFiles,
    options: &Options,
) -> Result<Output> {
    selection.check_names(&mut documents)?;
    selection.drop_companions(&mut documents);

    let mut injector = Injector::new(&mut documents, selection, config, options);
    let mut injected = Vec::new();
    for mut document in documents {
        // First, so that no pod starts before its config and its rights exist.
        let companions = injector.inject_into(&mut document)?;
        injected.extend(companions.into_iter().map(Document::generated));
        injected.push(document);
    }
    Ok(Output {
        manifests: manifest::print(&injected),
        workloads: injector.workloads,
        warnings: injector.warnings,
    })
}

fn remove(mut documents: Vec<Document>, selection: &Selection) -> Result<Output> {
    selection.check_names(&mut documents)?;
    selection.drop_companions(&mut documents);

    let mut workloads = 0;
    let roots = documents.iter_mut().map(|document| &mut document.root);
    for object in roots.flat_map(workload::objects) {
        if let Some(workload) = selection.workload(object)
            && let Some(pod) = object.at_mut(workload.kind.template_path())
            && sidecar::is_injected(pod)
        {
            sidecar::remove(pod);
            workloads += 1;
        }
    }
    Ok(Output {
        manifests: manifest::print(&documents),
        workloads,
        warnings: Vec::new(),
    })
}
