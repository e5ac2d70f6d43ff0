//! Shows a dry run as `configurator plan` prints it: file diffs, commands, and each Generic's state.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    path::Path,
    sync::Arc,
    time::Duration,
};

use configurator_api::{
    Blob, Generic,
    report::{GenericState, ServiceState},
};
use configurator_config::{Pod, Service};
use configurator_core::{Content, Steps};
use configurator_util::text::redact_urls;
use similar::TextDiff;

use crate::dry_run::DryRun;

/// After this, a diff of two large files settles for one that is not the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

pub struct Preview {
    services: Vec<(Arc<Service>, DryRun)>,
    generics: Vec<Verdict>,
}

/// What would become of a Generic.
struct Verdict {
    name: String,
    /// `None` if it is not for this pod.
    state: Option<GenericState>,
    message: String,
}

impl Preview {
    pub fn new(services: &[Arc<Service>], pod: &Pod, generics: &[Arc<Generic>]) -> Self {
        let dry_runs: Vec<_> = DryRun::of_each(services, pod, generics).collect();
        let reports = dry_runs.iter().flat_map(|dry_run| &dry_run.status.generics);
        let reports: BTreeMap<_, _> = reports.map(|report| (&report.uid, report)).collect();
        let names: BTreeSet<_> = services.iter().map(|service| &service.name).collect();
        let verdict = |generic: &Arc<Generic>| {
            let (state, message) = match (reports.get(&generic.uid), &generic.service) {
                (Some(report), _) => (Some(report.state), report.message.clone()),
                (None, Err(error)) => (Some(GenericState::Rejected), error.clone()),
                (None, Ok(name)) if names.contains(name) => {
                    (None, "it selects other pods".to_owned())
                }
                (None, Ok(name)) => (None, format!("the config has no service {name}")),
            };
            let name = generic.name.clone();
            Verdict {
                name,
                state,
                message,
            }
        };
        Self {
            generics: generics.iter().map(verdict).collect(),
            services: services.iter().cloned().zip(dry_runs).collect(),
        }
    }

    pub fn has_failures(&self) -> bool {
        let has_failed = |dry_run: &DryRun| dry_run.status.service.state == ServiceState::Failed;
        let is_refused = |verdict: &Verdict| {
            matches!(
                verdict.state,
                Some(GenericState::Rejected | GenericState::Failed)
            )
        };
        self.services.iter().any(|(_, dry_run)| has_failed(dry_run))
            || self.generics.iter().any(is_refused)
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (service, dry_run) in &self.services {
            let text = fmt::from_fn(|f| write_service(f, service, dry_run)).to_string();
            f.write_str(&dry_run.secrets.hide(&redact_urls(&text)))?;
        }
        for Verdict {
            name,
            state,
            message,
        } in &self.generics
        {
            match state {
                Some(state) => write!(f, "generic {name}: {state}")?,
                None => write!(f, "generic {name}: not for this pod")?,
            }
            if !message.is_empty() {
                write!(f, ": {message}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

fn write_service(f: &mut fmt::Formatter<'_>, service: &Service, dry_run: &DryRun) -> fmt::Result {
    write!(f, "service {}", service.name)?;
    if service.process.is_some() && dry_run.process.is_none() {
        write!(f, " (no process matches here, so pid 0 is shown)")?;
    }
    writeln!(f)?;
    for steps in &dry_run.steps {
        write_files(f, service, steps)?;
        write_commands(f, steps)?;
    }
    if dry_run.steps.is_empty() {
        writeln!(f, "nothing to do")?;
    }
    let schemas = dry_run.status.service.parameters.iter();
    for schema in schemas.filter(|schema| !service.declares(&schema.name)) {
        let name = &schema.name;
        writeln!(
            f,
            "{name} is not checked, since only the running program knows its settings"
        )?;
    }
    let message = &dry_run.status.service.message;
    if !message.is_empty() {
        writeln!(f, "{message}")?;
    }
    writeln!(f)
}

fn write_files(f: &mut fmt::Formatter<'_>, service: &Service, steps: &Steps) -> fmt::Result {
    let bases: BTreeMap<_, _> = service
        .edits()
        .filter_map(|edit| Some((&edit.path, edit.from.as_ref()?)))
        .collect();
    for edit in &steps.edits {
        match edit.content() {
            Some(Content::File(blob)) => {
                let base = bases.get(&edit.path).copied();
                write_diff(f, base.unwrap_or(&edit.path), &edit.path, blob)?;
            }
            Some(Content::Folder(files)) => {
                for (name, blob) in files {
                    let path = edit.path.join(name);
                    write_diff(f, &path, &path, blob)?;
                }
            }
            None => writeln!(f, "remove {}", edit.path.display())?,
        }
    }
    Ok(())
}

fn write_commands(f: &mut fmt::Formatter<'_>, steps: &Steps) -> fmt::Result {
    let env_before = steps.scope_before.env().unwrap_or_default();
    for variable in steps.scope.env().unwrap_or_default() {
        if !env_before.contains(&variable) {
            let (name, value) = variable;
            writeln!(f, "env {name}={value}")?;
        }
    }
    for task in steps.tasks() {
        match task.render(&steps.scope) {
            Ok((call, _)) => writeln!(f, "{}: {call}", task.label())?,
            Err(_) => writeln!(f, "{}: (it needs what `get` finds)", task.label())?,
        }
    }
    Ok(())
}

fn write_diff(f: &mut fmt::Formatter<'_>, old_path: &Path, path: &Path, new: &Blob) -> fmt::Result {
    let name = path.display().to_string();
    let old = fs::read(old_path).ok();
    let old_name = match old {
        Some(_) => old_path.display().to_string(),
        None => "/dev/null".to_owned(),
    };
    match (
        str::from_utf8(old.as_deref().unwrap_or_default()),
        str::from_utf8(new.bytes()),
    ) {
        (Ok(before), Ok(after)) if before != after => {
            let diff = TextDiff::configure()
                .timeout(MAX_DIFF_TIME)
                .diff_lines(before, after);
            write!(f, "{}", diff.unified_diff().header(&old_name, &name))
        }
        _ => writeln!(f, "write {name}"),
    }
}
