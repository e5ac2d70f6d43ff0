//! Goes through a service's first sync without running or writing anything, for `check` and `plan`.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use configurator_api::Generic;
use configurator_config::{Origin, Pod, Process, Service};
use configurator_core::{
    Change, Content, CopyBase, Edit, Failure, Inputs, Mode, Next, Outcome, SourceCache, State,
    Status, Steps, plan,
};
use configurator_util::{digest::Digest, time::Now};

use crate::{
    execute::{Disk, ExistingFiles},
    local::read_path,
    process::ProcessTable,
    secrets::Secrets,
};

/// Stands in for the output of `get`. Without a value to go back to, a parameter never counts as set.
const FOUND_BY_GET: &str = "<what get finds>";

pub struct DryRun {
    /// The process that matches on this machine.
    pub process: Option<Process>,
    pub status: Status,
    /// What the sidecar would write and run, change by change.
    pub steps: Vec<Steps>,
    /// What cannot be rendered, each once.
    pub failures: Vec<Failure>,
    pub(crate) secrets: Secrets,
}

impl DryRun {
    /// One for each service. Every action is taken to succeed. Where no process matches, one with pid 0 stands in.
    pub fn of_each(
        services: &[Arc<Service>],
        pod: &Pod,
        generics: &[Arc<Generic>],
    ) -> impl Iterator<Item = Self> {
        let processes = LazyCell::new(ProcessTable::take);
        let mut generics_by_service = BTreeMap::<_, Vec<_>>::new();
        for generic in generics {
            if let Ok(name) = &generic.service {
                generics_by_service
                    .entry(name)
                    .or_default()
                    .push(Arc::clone(generic));
            }
        }
        services.iter().map(move |service| {
            let matcher = service.process.as_ref();
            let process =
                matcher.and_then(|matcher| processes.matching(matcher).process(|_group| false));
            let generics = generics_by_service
                .remove(&service.name)
                .unwrap_or_default();
            Self::of(service, pod.clone(), generics.into(), process)
        })
    }

    fn of(
        service: &Arc<Service>,
        pod: Pod,
        generics: Arc<[Arc<Generic>]>,
        process: Option<Process>,
    ) -> Self {
        let stand_in = Process {
            pids: vec![0],
            ..Process::default()
        };
        let mut state = State::new(Arc::clone(service), pod.clone(), Digest::default());
        // No program is asked for its settings, so each one that the config permits takes any value.
        let values = generics
            .iter()
            .flat_map(|it| it.parameters.iter().flatten());
        let assumed: Vec<_> = values.cloned().collect();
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
            disk: Disk::default().survey(service, &state).digests,
            sync_timed_out: true,
            ..Inputs::new(Now::read())
        };

        read_edited_files(&state, &mut inputs);
        let mut steps = Vec::new();
        let mut failures = Vec::new();
        loop {
            state.add_offered(&mut inputs, None, &assumed);
            state.observe(&inputs);
            let (next, diff) = plan(&inputs, &state);
            let Next::Try(attempt) = next else {
                let status = Status::new(&inputs, &state, &diff);
                return Self {
                    process,
                    status,
                    steps,
                    failures,
                    secrets: Secrets::gather(&inputs, &state),
                };
            };
            let outcome = Outcome::assumed(&attempt.change, FOUND_BY_GET, inputs.now);
            state.record(&attempt, &outcome, &inputs, &diff);
            if let Change::Invalid(failure) = &attempt.change
                && !failures.contains(failure)
            {
                failures.push(failure.clone());
            }
            if let Some(planned) = attempt.change.lasting_steps()
                && !planned.is_empty()
            {
                note_as_written(&planned.edits, &mut inputs);
                steps.push(Steps {
                    parameters: outcome.parameters,
                    ..planned.clone()
                });
                // Otherwise `debounce` would hold the next change.
                inputs.now.instant += service.debounce;
            }
        }
    }
}

/// A copy is taken to be its base, as it is once the sidecar has started.
fn read_edited_files(state: &State, inputs: &mut Inputs) {
    for (path, edit) in state.applied.edits_by_path(state.service()) {
        let read_path = edit.from.as_deref().unwrap_or(path);
        let file = ExistingFiles::default().read(read_path);
        if edit.from.is_some() {
            let content = match &file {
                Ok(file) => Ok(file.content.clone()),
                Err(error) => Err(format!("its base {}: {error}", read_path.display())),
            };
            let base = CopyBase {
                content,
                other_keys: Vec::new(),
                in_place: edit.in_place,
            };
            inputs.bases.insert(path.to_owned(), base);
        }
        inputs.edited_files.insert(path.to_owned(), file);
    }
}

fn read_source(origin: &Origin) -> (Origin, Arc<SourceCache>) {
    let mut cache = SourceCache::default();
    match origin {
        Origin::Path(path) => match read_path(path) {
            Ok(objects) => cache.objects = Some(objects.into_iter().collect()),
            Err(error) => cache.error = Some(error.to_string()),
        },
        Origin::Cluster { .. } => {
            cache.error = Some("it is in the cluster, which a dry run does not read".to_owned())
        }
    }
    (origin.clone(), Arc::new(cache))
}

fn note_as_written(edits: &[Edit], inputs: &mut Inputs) {
    for edit in edits {
        if let Some(Ok(file)) = inputs.edited_files.get_mut(&edit.path)
            && let Some(Content::File(content)) = edit.content()
        {
            file.content = content.clone();
        }
        match &edit.artifact {
            Some(artifact) => inputs.disk.insert(edit.path.clone(), artifact.digest()),
            None => inputs.disk.remove(&edit.path),
        };
    }
}
