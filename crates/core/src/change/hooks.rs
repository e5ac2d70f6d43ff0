//! Works out which check, reloads and verifies a change calls for.

use std::{collections::BTreeSet, sync::Arc};

use configurator_config::{Action, Control, Hook, Parameter, Service};

use super::{
    parameter::{ParameterChange, is_in_a_file},
    steps::{Reload, Steps, Triggers, with_any_process},
    task::{RetiredScope, Task, unchanged_subject},
};
use crate::{
    applied::{PendingReload, SyncState},
    context::PlanContext,
    resolved::ResolvedState,
    work_item::WorkItem,
};

/// Collects the hooks of one change, each distinct one once.
pub(super) struct HookPlanner<'a> {
    pub items: &'a [WorkItem],
    pub target: &'a ResolvedState,
    /// With its edits and parameters, and no hooks yet.
    pub steps: &'a Steps,
    pub mounts_changed: bool,
    /// Whether a file already holds what the change would write, and this pod did not put it there.
    pub takes_over_files: bool,
    pub is_undo: bool,
    pub context: PlanContext<'a>,
}

#[derive(Default)]
pub(super) struct Hooks {
    pub check: Option<Task>,
    pub reloads: Vec<Reload>,
    pub verifies: Vec<Task>,
}

impl HookPlanner<'_> {
    pub fn plan(&self) -> Hooks {
        let mut hooks = Hooks::default();
        for parameter in &self.steps.parameters {
            self.add_parameter_hooks(parameter, &mut hooks);
        }
        self.add_file_hooks(&mut hooks);
        self.add_reloads_of_returning_keys(&mut hooks);
        self.add_pending_reloads(&mut hooks);
        self.add_restart(&mut hooks);

        // On the way back, a check is only there to guard files and reloads.
        let checks_actions =
            !self.is_undo && self.context.inputs.can_act() && self.steps.has_actions();
        // An earlier pod may have been killed between its write and the end of its `check`.
        let checks_found_files = !self.is_undo && self.takes_over_files;
        if self.files_change() || !hooks.reloads.is_empty() || checks_actions || checks_found_files
        {
            hooks.check = self.service_task("check", self.service().check.as_ref());
        }
        hooks
    }

    fn add_parameter_hooks(&self, change: &ParameterChange, hooks: &mut Hooks) {
        let service = self.service();
        let can_act = self.context.inputs.can_act();
        let runs_action = can_act && change.apply().is_some();
        let rewrites_file = self.rewrites_file(change);
        let changes_reload_env = can_act
            && change.differs_from_applied()
            && is_read_only_by_env(change.parameter(), service)
            && has_reload_command(change.parameter(), service);

        let repeats_reload =
            can_act && change.needs_another_reload() && !self.items.contains(&WorkItem::Reload);

        // Setting again what a reload wiped must not cause the next reload.
        let is_stale = change.is_reapply_after(SyncState::Stale);
        if (runs_action || rewrites_file || changes_reload_env || repeats_reload) && !is_stale {
            let mut triggers = Triggers {
                always: changes_reload_env || repeats_reload,
                files: rewrites_file,
                parameters: Vec::new(),
            };
            if runs_action {
                triggers.parameters.push(change.name.clone());
            }
            if let Some(reload) = self.reload_of(change, triggers) {
                self.add_reload(reload, hooks);
            }
        }

        let changes_child_env = change.changes_value()
            && service.has_child()
            && service.env_dependencies().reads_parameter(&change.name);
        let was_staged = change.changes_value() && self.context.applied.unverified;
        if runs_action || rewrites_file || changes_reload_env || changes_child_env || was_staged {
            match &change.parameter().verify {
                Hook::Own(_) if !change.is_undo() => hooks.verifies.extend(change.own_verify()),
                Hook::Own(_) | Hook::Service => self.add_service_verify(hooks),
                Hook::Nothing => {}
            }
        }
    }

    /// Files that change for more than a parameter call for the service's own reload and verify.
    fn add_file_hooks(&self, hooks: &mut Hooks) {
        let has_base_input = self.items.iter().any(WorkItem::is_base_input);
        let only_for_parameters = !has_base_input
            && !self.items.contains(&WorkItem::Files)
            && self
                .steps
                .parameters
                .iter()
                .any(|change| self.rewrites_file(change));
        if self.files_change() && !only_for_parameters {
            if let Some(task) = self.service_task("reload", self.service().reload.as_ref()) {
                let triggers = Triggers {
                    files: true,
                    ..Triggers::default()
                };
                self.add_reload(service_reload(task, triggers), hooks);
            }
            self.add_service_verify(hooks);
        } else if has_base_input && self.context.applied.unverified {
            self.add_service_verify(hooks);
        }
    }

    /// A key that the base of a copy takes again needs its parameter's own reload, as when it was first set.
    fn add_reloads_of_returning_keys(&self, hooks: &mut Hooks) {
        let PlanContext {
            inputs, applied, ..
        } = self.context;
        if inputs.bases.is_empty() || !self.items.contains(&WorkItem::Files) {
            return;
        }
        let keys = applied.files.edited_keys().iter();
        let in_files: BTreeSet<_> = keys.map(|key| (&key.edit.path, &key.edit.key)).collect();
        for name in self.target.winners.keys() {
            let triggers = Triggers {
                files: true,
                ..Triggers::default()
            };
            if let Some(change) = ParameterChange::new(name, self.target, self.target, applied)
                && let Some(edit) = change.parameter().key_edit(name)
                && !in_files.contains(&(&edit.path, &edit.key))
                && self
                    .steps
                    .edits
                    .iter()
                    .any(|written| written.path == edit.path)
                && let Some(reload) = self.reload_of(&change, triggers)
            {
                self.add_reload(reload, hooks);
            }
        }
    }

    fn add_pending_reloads(&self, hooks: &mut Hooks) {
        if !self.items.contains(&WorkItem::Reload) {
            return;
        }
        for pending in self.context.applied.reloads.all() {
            if let Some(task) = self.task_for(pending) {
                let reload = Reload {
                    task,
                    triggers: always(),
                    pending: pending.clone(),
                };
                self.add_reload(reload, hooks);
            }
        }
        self.add_service_verify(hooks);
    }

    /// The child of `exec` can only get a new `env` by a restart.
    fn add_restart(&self, hooks: &mut Hooks) {
        let inputs = self.context.inputs;
        if !self.service().has_child() || !inputs.can_act() {
            return;
        }
        let Ok(env) = self.steps.scope.env() else {
            return;
        };
        let env_before = self.steps.scope_before.env().ok();
        if Some(&env) == env_before.as_ref() || Some(&env) == inputs.child_env.as_ref() {
            return;
        }
        // A new child reads the files as well, so it needs no other reload.
        hooks.reloads = vec![service_reload(self.restart(), always())];
        self.add_service_verify(hooks);
    }

    fn restart(&self) -> Task {
        Task::of_service("restart", &Arc::new(Action::restart()), self.service())
    }

    fn add_reload(&self, reload: Reload, hooks: &mut Hooks) {
        let mut others = hooks.reloads.iter_mut();
        match others.find(|other| self.is_same_call(&other.task, &reload.task)) {
            Some(other) => other.merge(reload),
            None => hooks.reloads.push(reload),
        }
    }

    fn add_service_verify(&self, hooks: &mut Hooks) {
        // The files that an agent gives back have no revision.
        let verify = self.service().verify.as_ref();
        if self.target.files_to_give_back(self.context).is_some()
            && verify.is_some_and(|verify| verify.dependencies().reads_revision())
        {
            return;
        }
        if hooks.verifies.iter().all(|task| task.subject.is_some()) {
            hooks
                .verifies
                .extend(self.service_task("verify", self.service().verify.as_ref()));
        }
    }

    fn reload_of(&self, change: &ParameterChange, triggers: Triggers) -> Option<Reload> {
        let mut reload = match &change.parameter().reload {
            Hook::Nothing => return None,
            Hook::Service => {
                let task = self.service_task("reload", self.service().reload.as_ref())?;
                service_reload(task, triggers)
            }
            Hook::Own(action) => {
                let task = change.task("reload", action, change.subject());
                let mut reload = service_reload(task, triggers);
                reload.pending.parameter = Some((change.name.clone(), change.definition.clone()));
                reload
            }
        };
        reload.pending.generics = change.generics().cloned().collect();
        Some(reload)
    }

    /// A pending reload as the config now has it, since an edit may have fixed one that kept failing.
    fn task_for(&self, pending: &PendingReload) -> Option<Task> {
        let service = self.service();
        let Some((name, stored)) = &pending.parameter else {
            let reload = self.service_task("reload", service.reload.as_ref());
            return reload.or_else(|| service.has_child().then(|| self.restart()));
        };
        let (parameter, retired) = match service.parameter(name) {
            Ok(parameter) => (parameter, None),
            Err(_) => (
                &stored.parameter,
                stored.retired_from(&self.context.applied.base).retired,
            ),
        };
        let subject = unchanged_subject(name, parameter, self.target.value(name));
        Some(Task {
            verb: "reload",
            owner: name.clone(),
            action: Arc::clone(parameter.reload.resolve(service.reload.as_ref())?),
            subject: Some(subject),
            retired: retired.map(|retired| RetiredScope::new(&retired, &self.target.base)),
        })
    }

    fn is_same_call(&self, a: &Task, b: &Task) -> bool {
        if a.subject.is_none() && b.subject.is_none() && a.action == b.action {
            return true;
        }
        // Two commands that read their parameter from the environment differ, whatever their text.
        if a.action.reads_subject_from_env() {
            return false;
        }
        let scope = with_any_process(&self.steps.scope);
        match (a.render(&scope), b.render(&scope)) {
            (Ok((a, _)), Ok((b, _))) => a.form == b.form && a.expect == b.expect,
            _ => false,
        }
    }

    fn files_change(&self) -> bool {
        !self.steps.edits.is_empty() || self.mounts_changed
    }

    fn rewrites_file(&self, change: &ParameterChange) -> bool {
        // Another pod that shares an edited file may have written it already, and this app has yet to load that.
        let is_new_key = || {
            let edit = change.parameter().key_edit(&change.name);
            edit.is_some_and(|edit| self.context.applied.files.value_of(&edit) != change.value())
        };
        change.changes_value()
            && change.is_in_a_file(self.service())
            && (self.files_change() || is_new_key() || self.is_left_out_of_copy(change))
    }

    /// A copy follows its base without a reload, so the app may still hold the value of a key that the copy has lost.
    fn is_left_out_of_copy(&self, change: &ParameterChange) -> bool {
        let edit = change.parameter().key_edit(&change.name);
        edit.is_some_and(|edit| {
            self.context.inputs.bases.contains_key(&edit.path)
                && self.context.applied.files.value_of(&edit).is_none()
        })
    }

    fn service(&self) -> &Service {
        &self.target.base.service
    }

    fn service_task(&self, verb: &'static str, action: Option<&Arc<Action>>) -> Option<Task> {
        Some(Task::of_service(verb, action?, self.service()))
    }
}

fn always() -> Triggers {
    Triggers {
        always: true,
        ..Triggers::default()
    }
}

fn service_reload(task: Task, triggers: Triggers) -> Reload {
    Reload {
        task,
        triggers,
        pending: PendingReload::for_any_process(None),
    }
}

/// Whether the parameter can only have an effect through the environment of the service's commands.
pub(crate) fn is_read_only_by_env(parameter: &Parameter, service: &Service) -> bool {
    let name = &parameter.schema.name;
    parameter.control == Control::Templates
        && !service.has_child()
        && service.env_dependencies().reads_parameter(name)
        && !is_in_a_file(name, parameter, service)
}

pub(crate) fn has_reload_command(parameter: &Parameter, service: &Service) -> bool {
    let reload = parameter.reload.resolve(service.reload.as_ref());
    reload.is_some_and(|reload| reload.is_command())
}
