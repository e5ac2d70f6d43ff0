//! Goes through a service's first sync without running or writing anything, for `check` and `plan`.

use std::{collections::BTreeSet, sync::Arc};

use configurator_api::Generic;
use configurator_config::{Origin, Pod, Process, Service};
use configurator_core::{
    Change, Content, Failure, Inputs, Mode, Next, Outcome, SourceCache, State, Status, Steps, plan,
};
use configurator_util::digest::Digest;
use jiff::Timestamp;

use crate::{
    execute::{Disk, read_existing_files},
    local::read_path,
    process::ProcessTable,
};

/// Stands in for the output of `get`. Without a value to go back to, a parameter never counts as set.
const FOUND_BY_GET: &str = "<what get finds>";

pub struct DryRun {
    /// The process that matches on this machine.
    pub process: Option<Process>,
    pub status: Status,
    changes: Vec<Change>,
}

impl DryRun {
    /// Every action is taken to succeed. Where no process matches, one with pid 0 stands in.
    pub fn of(service: &Arc<Service>, pod: Pod, generics: Arc<[Arc<Generic>]>) -> Self {
        let matcher = service.process.as_ref();
        let process = matcher.and_then(|matcher| {
            ProcessTable::take()
                .matching(matcher)
                .process(&BTreeSet::new())
        });
        let stand_in = Process {
            pids: vec![0],
            ..Process::default()
        };
        let mut state = State::new(Arc::clone(service), pod.clone(), Digest::default());
        let mut inputs = Inputs {
            service: Arc::clone(service),
            pod: Some((Arc::new(pod), Mode::Normal)),
            generics: Some(generics),
            sources: service
                .sources
                .values()
                .map(|source| read_source(&source.origin))
                .collect(),
            process: Some(process.clone().unwrap_or(stand_in)),
            disk: Disk::default().survey(state.applied.paths(service)),
            edited_files: read_existing_files(service.edited_paths()),
            now: Timestamp::now(),
            sync_timed_out: true,
            ..Inputs::default()
        };

        let mut changes = Vec::new();
        loop {
            state.observe(&inputs);
            let (next, diff) = plan(&inputs, &state);
            let Next::Try(mut attempt) = next else {
                let status = Status::new(&inputs, &state, &diff);
                return Self {
                    process,
                    status,
                    changes,
                };
            };
            let outcome = pretend(&mut attempt.change, &mut inputs);
            state.record(&attempt, &outcome, &inputs, &diff);
            changes.push(attempt.change);
        }
    }

    /// What the sidecar would write and run, change by change.
    pub fn steps(&self) -> impl Iterator<Item = &Steps> {
        let would_stand =
            |change: &&Change| !change.is_empty() && !matches!(change, Change::Trial(_));
        self.changes
            .iter()
            .filter(would_stand)
            .filter_map(Change::steps)
    }

    /// What cannot be rendered, each once.
    pub fn failures(&self) -> Vec<&Failure> {
        let mut failures = Vec::new();
        for change in &self.changes {
            if let Change::Invalid(failure) = change
                && !failures.contains(&failure)
            {
                failures.push(failure);
            }
        }
        failures
    }
}

fn read_source(origin: &Origin) -> (Origin, SourceCache) {
    let mut cache = SourceCache::default();
    match origin {
        Origin::Path(path) => match read_path(path) {
            Ok(objects) => cache.objects = Some(objects),
            Err(error) => cache.error = Some(error.to_string()),
        },
        Origin::Cluster { .. } => {
            cache.error = Some("it is in the cluster, which a dry run does not read".to_owned())
        }
    }
    (origin.clone(), cache)
}

/// The outcome of the change if all goes well, with its files noted in `inputs` as written.
fn pretend(change: &mut Change, inputs: &mut Inputs) -> Outcome {
    if let Change::Invalid(failure) = change {
        // It ends now, so that its retry is not due.
        return Outcome {
            refusal: Some(failure.clone()),
            ended: inputs.now,
            ..Outcome::default()
        };
    }
    if !matches!(change, Change::Trial(_))
        && let Some(steps) = change.steps_mut()
    {
        for parameter in &mut steps.parameters {
            if parameter.get().is_some() {
                // Only an undo can fail here, and a first sync has none.
                parameter.set_original(FOUND_BY_GET.to_owned()).ok();
            }
        }
        for edit in &steps.edits {
            if let Some(Ok(file)) = inputs.edited_files.get_mut(&edit.path)
                && let Some(Content::File(content)) =
                    edit.artifact.as_ref().map(|artifact| &artifact.content)
            {
                file.content = content.clone();
            }
            match &edit.artifact {
                Some(artifact) => inputs.disk.insert(edit.path.clone(), artifact.digest()),
                None => inputs.disk.remove(&edit.path),
            };
        }
    }
    // It ends so long ago that `debounce` does not hold the next change.
    Outcome {
        ended: Timestamp::UNIX_EPOCH,
        ..Outcome::default()
    }
}
