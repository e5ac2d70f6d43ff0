//! Renders everything that a change needs before any of it is written or run.

use configurator_config::{File, Scope};

use super::{
    parameter::ParameterChange,
    steps::{Steps, with_any_process},
    task::Task,
};
use crate::{
    applied::AppliedState,
    failure::{Failure, Stage},
    render::RenderedFiles,
    resolved::ResolvedState,
    work_item::WorkItem,
};

pub(super) struct Validator<'a> {
    pub items: &'a [WorkItem],
    pub target: &'a ResolvedState,
    pub steps: &'a Steps,
    pub applied: &'a AppliedState,
}

impl Validator<'_> {
    /// A file that reads nothing of this batch was broken before, and does not refuse it.
    pub fn check_files(&self, files: &RenderedFiles) -> Result<(), Failure> {
        for file in &self.target.base.service.files {
            if let Some(Err(failure)) = files.outputs.get(&file.path)
                && self.affects(file)
            {
                return Err(failure.clone());
            }
        }
        Ok(())
    }

    /// The same for the files in which a key is edited.
    pub fn check_edited_files(&self, files: &RenderedFiles) -> Result<(), Failure> {
        for (path, edited) in &files.edited {
            let edits_it = |change: &ParameterChange| {
                change
                    .parameter()
                    .edit
                    .as_ref()
                    .is_some_and(|edit| edit.path == *path)
            };
            if let Err(failure) = edited
                && (self.items.contains(&WorkItem::Files)
                    || self.steps.parameters.iter().any(edits_it))
            {
                return Err(failure.clone());
            }
        }
        Ok(())
    }

    fn affects(&self, file: &File) -> bool {
        let reads = file.dependencies();
        let reads_item = |item: &WorkItem| match item {
            WorkItem::Files | WorkItem::Config(_) => true,
            WorkItem::Labels(_) => reads.reads_pod(),
            WorkItem::Source { name, .. } => reads.reads_source(name),
            _ => false,
        };
        let parameters = &self.steps.parameters;
        self.items.iter().any(reads_item)
            || parameters
                .iter()
                .any(|change| reads.reads_parameter(&change.name))
    }

    pub fn check_tasks(&self) -> Result<(), Failure> {
        self.check_env()?;
        let scope = with_any_process(&self.steps.scope);
        for change in &self.steps.parameters {
            for task in change.get().into_iter().chain(change.apply()) {
                render_ahead(&task, &scope)?;
            }
            // An undo that needs what `get` will find is rendered once that is known.
            if change.get().is_none() {
                check_undo(change, &scope)?;
            }
        }
        for task in self.steps.hooks() {
            render_ahead(task, &scope)?;
        }
        if self.items.iter().any(WorkItem::is_base_input) {
            self.check_other_undos(&scope)?;
        }
        Ok(())
    }

    /// An `env` that no longer renders would fail every command from here on, those of an undo too.
    fn check_env(&self) -> Result<(), Failure> {
        match self.steps.scope.env() {
            Err(error) if self.steps.scope_before.env().is_ok() => {
                Err(Failure::new(Stage::Render, "env cannot be rendered").with_detail(error))
            }
            _ => Ok(()),
        }
    }

    /// A source or a label may not go while the undo of a parameter in effect needs it.
    fn check_other_undos(&self, scope: &Scope) -> Result<(), Failure> {
        let scope_before = with_any_process(&self.steps.scope_before);
        for name in self.applied.parameters.all().keys() {
            let Some(unchanged) =
                ParameterChange::new(name, self.target, self.target, self.applied)
            else {
                continue;
            };
            if let Err(failure) = check_undo(&unchanged, scope)
                && check_undo(&unchanged, &scope_before).is_ok()
            {
                return Err(failure);
            }
        }
        Ok(())
    }
}

fn check_undo(change: &ParameterChange, scope: &Scope) -> Result<(), Failure> {
    for task in change
        .later_undo()
        .into_iter()
        .chain(change.later_undo_reload())
    {
        render_ahead(&task, scope)?;
    }
    Ok(())
}

/// Before `get` has run the previous value is not known, so the new one stands in for it.
fn render_ahead(task: &Task, scope: &Scope) -> Result<(), Failure> {
    if task
        .subject
        .as_ref()
        .is_some_and(|subject| subject.previous.is_none())
    {
        task.clone().without_previous_value().render(scope)?;
    } else {
        task.render(scope)?;
    }
    Ok(())
}
