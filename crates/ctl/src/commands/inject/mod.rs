//! Adds the sidecar to the workloads among some manifests, or takes it out. Only `command` does I/O.
//!
//! `survey` reads the manifests, `targets` picks the workloads, and `choice` the config and the container of each. Then
//! `needs` reads the config, `plan` fits that to one pod, and `sidecar` and `companions` write the result.
//! `running` makes the same choice for `attach`.

mod account;
mod choice;
mod command;
mod companions;
mod config_files;
mod copies;
mod editable;
mod eviction;
mod folders;
mod given;
mod host;
mod injector;
mod java;
#[cfg(test)]
mod label_table;
mod manifest;
mod needs;
mod neighbours;
mod network;
mod offer_flag;
mod options;
mod out_of_reach;
mod passwords;
pub mod paths;
mod plan;
mod problem;
mod program;
mod recipe_use;
mod record;
mod refused;
mod request;
mod resources;
mod rights;
pub mod running;
mod selection;
mod sidecar;
mod sizing;
mod survey;
mod targets;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::BTreeSet;

pub use account::{DEFAULT_ACCOUNT, copy_command as copy_default_account};
use anyhow::Result;
use choice::Choice;
pub use command::{Args, ConfigFlags, try_on};
pub use companions::{INJECTED_FOR, MINIMAL_ROLE, POD_WATCHING_ROLE};
pub use config_files::ConfigFiles;
use configurator_util::yaml::ConfigFileError;
pub use folders::USUAL_FOLDER;
use injector::Injector;
pub use manifest::to_yaml;
use manifest::{Document, parse};
pub use needs::{Needs, is_run_by_s6};
use options::Options;
pub use options::{DEFAULT_IMAGE, image_name};
pub use out_of_reach::INJECT_LABEL;
use record::Record;
use refused::Refused;
use request::Request;
pub use resources::amount;
use selection::Selection;
pub use sidecar::{INJECTED, JOURNAL_PATH, RunFrom};
use survey::{Candidate, Survey};
use targets::Verdict;
use workload::Workload;
pub use workload::{DEFAULT_CONTAINER, READ_ONLY_VOLUMES};

#[derive(Debug, Default)]
struct Output {
    manifests: String,
    /// How many workloads got the sidecar, or lost it.
    workloads: usize,
    /// What was chosen for each workload, and which were left.
    notes: Vec<String>,
    warnings: Vec<ConfigFileError>,
}

/// A sidecar from an earlier run is replaced.
fn inject(mut documents: Vec<Document>, request: &Request) -> Result<Output> {
    let selection = &request.selection;
    selection.check_names(&mut documents)?;
    let survey = Survey::of(&mut documents, selection);
    let verdicts = targets::decide(&survey, request)?;
    let targets = targets::chosen(&survey, &verdicts);
    let mut output = Output::default();
    let left = targets::notes_on_the_rest(&survey, &verdicts);
    let mut choices = choose(&survey, verdicts, &targets, request)?.into_iter();

    let changing: BTreeSet<&Workload> = targets.iter().map(|it| &it.workload).collect();
    selection.drop_companions(&mut documents, |workload| changing.contains(workload));
    let mut injector = Injector::new(&mut documents, request);
    // Each document is turned into text and freed in its turn, since its tree is many times larger. Nothing is printed
    // before all have succeeded, so that `| kubectl apply` never gets a part.
    for mut document in documents {
        for object in workload::objects(&mut document.root) {
            if Workload::of(object).is_none() {
                continue;
            }
            let Some((candidate, mut choice)) = choices.next().flatten() else {
                continue;
            };
            let workload = &candidate.workload;
            let mut warnings = std::mem::take(&mut choice.warnings);
            let companions = injector
                .inject_workload(workload, object, &choice, &mut warnings)
                .map_err(|refusal| Refused::among(candidate, &targets, refusal))?;
            // First, so that no pod starts before its config and its rights exist.
            for companion in companions {
                manifest::append(&mut output.manifests, &companion);
            }

            output.workloads += 1;
            output
                .notes
                .push(format!("injected {workload}: {}", choice.describe()));
            warnings.dedup();
            for warning in warnings {
                let remark = candidate.place.remark(format!("{workload}: {warning}"));
                output.warnings.push(remark);
            }
        }
        manifest::append(&mut output.manifests, &document.text());
    }
    output.notes.extend(left);
    if selection.workloads.is_empty() {
        output
            .warnings
            .extend(warnings_of_out_of_reach(&survey, &changing));
    }
    Ok(output)
}

/// An object that takes its pods from an `injected` workload needs no warning.
fn warnings_of_out_of_reach(
    survey: &Survey,
    injected: &BTreeSet<&Workload>,
) -> Vec<ConfigFileError> {
    let injected: BTreeSet<_> = injected
        .iter()
        .map(|workload| (workload.kind, workload.name.as_str()))
        .collect();
    let mut warnings = Vec::new();
    for (place, object) in &survey.out_of_reach {
        let source = object.pod_source();
        if !source.is_some_and(|source| injected.contains(&source)) {
            warnings.push(place.remark(format!("left {object}")));
        }
    }
    warnings
}

/// For each of the survey's candidates, what it gets, if anything.
fn choose<'a>(
    survey: &'a Survey,
    verdicts: Vec<Verdict>,
    targets: &[&Candidate],
    request: &Request,
) -> Result<Vec<Option<(&'a Candidate, Choice)>>> {
    let mut choices = Vec::new();
    let mut recipes = Vec::new();
    let servers = one_server_of_each_recipe(targets, request);
    for (candidate, verdict) in survey.candidates.iter().zip(verdicts) {
        let Verdict::Inject(doubt) = verdict else {
            choices.push(None);
            continue;
        };
        let mut choice = choice::choose(candidate, &servers, request)
            .map_err(|refusal| Refused::among(candidate, targets, refusal))?;
        choice.warnings.extend(doubt);
        recipes.extend(choice.recipes());
        choices.push(Some((candidate, choice)));
    }
    if !targets.is_empty() {
        recipes.sort_by_key(|recipe| recipe.name);
        recipes.dedup_by_key(|recipe| recipe.name);
        request.check_flags_for(&recipes)?;
    }
    Ok(choices)
}

/// All that a choice needs to know of the other workloads is whether any runs a recipe's program.
fn one_server_of_each_recipe<'a>(
    targets: &[&'a Candidate],
    request: &Request,
) -> Vec<&'a Candidate> {
    let server_of = |recipe| {
        let mut targets = targets.iter().copied();
        targets.find(|it| program::usage(it.pod(), recipe) == Some(program::Usage::Server))
    };
    request
        .recipes
        .iter()
        .copied()
        .filter_map(server_of)
        .collect()
}

fn remove(mut documents: Vec<Document>, selection: &Selection) -> Result<Output> {
    selection.check_names(&mut documents)?;
    selection.drop_companions(&mut documents, |workload| selection.includes(workload));

    let mut output = Output::default();
    for object in workload::objects_in(&mut documents) {
        if let Some(workload) = Workload::of(object)
            && selection.includes(&workload)
            && let Some(pod) = object.at_mut(workload.kind.template_path())
            && sidecar::is_injected(pod)
        {
            account::restore(pod);
            sidecar::remove(pod);
            Record::remove(object);
            output.workloads += 1;
        }
    }
    if output.workloads > 0 {
        output
            .warnings
            .extend(documents.iter().filter_map(strict_include));
    }
    output.manifests = manifest::print(&documents);
    Ok(output)
}

/// nginx does not start if a file is missing that it includes without a wildcard.
fn strict_include(document: &Document) -> Option<ConfigFileError> {
    let text = document.text();
    let is_included = |name: &&str| text.contains(&format!("include {USUAL_FOLDER}/{name}.conf"));
    let name = ["http", "server"].into_iter().find(is_included)?;
    Some(document.place.remark(format!(
        "without the sidecar, nginx cannot start with `include {USUAL_FOLDER}/{name}.conf`; write `*.conf` in place of \
         `.conf` in each such line, or delete them"
    )))
}
