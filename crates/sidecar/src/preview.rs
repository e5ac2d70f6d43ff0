//! Shows a dry run as `configurator plan` prints it: file diffs, commands, and each Generic's state.

use std::{fmt, fs, path::Path, sync::Arc, time::Duration};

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
    generics: Arc<[Arc<Generic>]>,
}

impl Preview {
    pub fn new(services: &[Arc<Service>], pod: &Pod, generics: Arc<[Arc<Generic>]>) -> Self {
        let dry_run = |service| DryRun::of(service, pod.clone(), Arc::clone(&generics));
        let services = services
            .iter()
            .map(|service| (Arc::clone(service), dry_run(service)))
            .collect();
        Self { services, generics }
    }

    pub fn has_failures(&self) -> bool {
        let has_failed = |dry_run: &DryRun| dry_run.status.service.state == ServiceState::Failed;
        let is_refused = |generic: &Generic| {
            let (state, _message) = self.state_of(generic);
            matches!(state, Some(GenericState::Rejected | GenericState::Failed))
        };
        self.services.iter().any(|(_, dry_run)| has_failed(dry_run))
            || self.generics.iter().any(|generic| is_refused(generic))
    }

    /// With its message. A Generic that is not for this pod has no state.
    fn state_of(&self, generic: &Generic) -> (Option<GenericState>, String) {
        let mut reports = self
            .services
            .iter()
            .flat_map(|(_, dry_run)| &dry_run.status.generics);
        if let Some(report) = reports.find(|report| report.uid == generic.uid) {
            return (Some(report.state), report.message.clone());
        }
        match &generic.service {
            Err(error) => (Some(GenericState::Rejected), error.clone()),
            Ok(name)
                if self
                    .services
                    .iter()
                    .any(|(service, _)| service.name == *name) =>
            {
                (None, "it selects other pods".to_owned())
            }
            Ok(name) => (None, format!("the config has no service {name}")),
        }
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (service, dry_run) in &self.services {
            let text = fmt::from_fn(|f| write_service(f, service, dry_run)).to_string();
            f.write_str(&dry_run.secrets.hide(&redact_urls(&text)))?;
        }
        for generic in self.generics.iter() {
            let (state, message) = self.state_of(generic);
            match state {
                Some(state) => write!(f, "generic {}: {state}", generic.name)?,
                None => write!(f, "generic {}: not for this pod", generic.name)?,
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
    for edit in &steps.edits {
        match edit.artifact.as_ref().map(|artifact| &artifact.content) {
            Some(Content::File(blob)) => {
                let key_edit = service.edits().find(|key_edit| key_edit.path == edit.path);
                let base = key_edit.and_then(|key_edit| key_edit.from.as_ref());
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
