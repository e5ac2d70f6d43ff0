//! The order of a change, and of its rollback.

use std::{sync::Arc, time::Duration};

use configurator_config::Scope;
use tracing::warn;

use super::{
    confirm::{Confirmation, is_restored},
    effects::{Effects, NewFiles, TaskError},
};
use crate::{
    Change, Delivery, Failure, Outcome, Stage, State, Steps,
    change::{Direction, ParameterChange, Task, Update},
    outcome::{Step, StepError},
    readings::action_failure,
    state::intent,
};

/// A probe holds up other changes, and is asked again anyway.
const MAX_PROBE_TIME: Duration = Duration::from_secs(2);

/// If this is dropped before its end, the journal says that all which the change touches is unknown.
pub async fn execute(effects: &mut impl Effects, change: &Change, state: &State) -> Outcome {
    let mut outcome = Outcome::new(change, effects.now(), effects.ticks());
    if let Change::Probe(steps) = change {
        outcome.refusal = probe(effects, steps).await.err();
    } else if let Some(update) = change.update() {
        let transaction = Transaction {
            effects,
            state,
            change,
            update,
            steps: &update.steps,
            outcome: &mut outcome,
            started_actions: Vec::new(),
            delivered_reloads: Vec::new(),
        };
        outcome.refusal = transaction.run().await.err();
    }
    outcome.ended = effects.now();
    outcome.ended_ticks = effects.ticks();
    outcome
}

async fn probe(effects: &mut impl Effects, steps: &Steps) -> Result<(), Failure> {
    for task in &steps.verifies {
        effects.verify(task, &steps.scope, MAX_PROBE_TIME).await?;
    }
    Ok(())
}

async fn get_original(
    effects: &mut impl Effects,
    parameter: &mut ParameterChange,
    scope: &Scope,
) -> Result<(), Failure> {
    let Some(get) = parameter.get() else {
        return Ok(());
    };
    let found = effects.run(&get, scope, Stage::Action).await;
    parameter.set_original(found.map_err(action_failure)?)?;
    // No undo needs this, so a failure does not hold up the change.
    if let Some(effective) = parameter.read_used_before(&scope.service)
        && let Ok(printed) = effects.run(&effective, scope, Stage::Action).await
    {
        parameter.set_used_before(printed);
    }
    if let Some(undo) = parameter.later_undo()
        && let Err(failure) = undo.render(scope)
    {
        let summary = format!(
            "the value that `get` read for {} could not be restored later, so it is not changed",
            parameter.name
        );
        return Err(Failure::new(Stage::Action, summary).with_detail(failure.detail));
    }
    Ok(())
}

struct Transaction<'a, E> {
    effects: &'a mut E,
    state: &'a State,
    change: &'a Change,
    update: &'a Update,
    steps: &'a Steps,
    /// Its `parameters` stand in for those of `steps`, since an action may depend on what `get` found.
    outcome: &'a mut Outcome,
    /// By index: what a rollback must take back.
    started_actions: Vec<usize>,
    delivered_reloads: Vec<usize>,
}

impl<'a, E: Effects> Transaction<'a, E> {
    async fn run(mut self) -> Result<(), Failure> {
        self.get_originals().await?;
        self.record_intent()?;
        let mut result = self.make_change().await;
        if result.is_ok() {
            let (change, steps) = (self.change, self.steps);
            result = self.confirmation(&steps.scope).of_change(change).await;
        }
        if result
            .as_ref()
            .is_err_and(|failure| self.app_died_starting(failure))
        {
            // A rollback would leave the staged files as they are, and hide from the crash guard whose they are.
            self.outcome.awaits_successor = true;
            result = Ok(());
        }
        if result.is_err() || matches!(self.change, Change::Trial(_)) {
            self.roll_back(result.as_ref().err()).await;
        } else {
            self.keep_edits();
        }
        result
    }

    /// Whether the process has started with staged files, and the change only asks how that went.
    fn verifies_start(&self) -> bool {
        matches!(self.change, Change::Apply(_))
            && self.state.applied.unverified
            && self.steps.edits.is_empty()
            && !self.outcome.reloaded
    }

    fn app_died_starting(&self, failure: &Failure) -> bool {
        let process = self.steps.scope.process.as_ref();
        failure.stage == Stage::Verify
            && self.verifies_start()
            && process.is_some_and(|process| !self.effects.is_running(process))
    }

    /// Asks the process for the values to go back to.
    async fn get_originals(&mut self) -> Result<(), Failure> {
        for (index, parameter) in self.outcome.parameters.iter_mut().enumerate() {
            match get_original(self.effects, parameter, &self.steps.scope).await {
                Err(failure) if self.change.is_undo() && parameter.is_undo() => {
                    let step = Step::Parameter(index);
                    self.outcome.step_errors.push(StepError { step, failure });
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// What is not in the journal might never be undone. An undo needs no such promise.
    fn record_intent(&mut self) -> Result<(), Failure> {
        if self.steps.is_empty() {
            return Ok(());
        }
        let now = self.effects.now().wall;
        let mut intent = intent(self.state, self.update, &self.outcome.parameters, now);
        intent.expose_until_recovery(self.change, self.outcome.started_ticks);
        match self.effects.save(&intent) {
            Err(failure) if self.change.is_undo() => {
                warn!("{failure}");
                Ok(())
            }
            saved => saved,
        }
    }

    async fn make_change(&mut self) -> Result<(), Failure> {
        let wrote_files = self.write_files()?;
        let changed_parameters = self.run_actions().await?;

        let reloads = &self.steps.reloads;
        let mut needed_reloads: Vec<usize> = (0..reloads.len()).collect();
        needed_reloads.retain(|&index| reloads[index].is_needed(wrote_files, &changed_parameters));
        let changed_files = wrote_files && !self.steps.edits.is_empty();
        let did_nothing =
            !changed_files && changed_parameters.is_empty() && needed_reloads.is_empty();
        // An undo that keeps failing must not keep checking and reloading the service.
        if did_nothing && !self.outcome.step_errors.is_empty() {
            return Ok(());
        }

        self.check().await?;
        if matches!(self.change, Change::Trial(_)) {
            return Ok(());
        }
        let reloaded = self.reload(&needed_reloads).await?;
        if reloaded && wrote_files {
            self.verify().await?;
        }
        Ok(())
    }

    /// Tells whether the files are as the change wants them. They are written all or not at all.
    fn write_files(&mut self) -> Result<bool, Failure> {
        if let Some(failure) = &self.steps.write_failure {
            self.fail(Step::Write, failure.clone())?;
            return Ok(false);
        }
        for edit in &self.steps.edits {
            if let Err(failure) = self.effects.edit(edit) {
                self.fail(Step::Write, failure)?;
                self.restore_files(NewFiles::Remove);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives the names of the parameters whose action succeeded.
    async fn run_actions(&mut self) -> Result<Vec<&'a String>, Failure> {
        let steps = self.steps;
        let scope = self.scope_of_actions(&steps.scope, ParameterChange::apply);
        let mut changed = Vec::new();
        for (index, parameter) in steps.parameters.iter().enumerate() {
            let Some(task) = self.outcome.parameters[index].apply() else {
                continue;
            };
            if self.outcome.failed_at(Step::Parameter(index)) {
                // Its `get` failed, so there is no telling what the action would overwrite.
                continue;
            }
            let result = self.effects.run(&task, &scope, Stage::Action).await;
            if has_started(&result) {
                self.started_actions.push(index);
            }
            let asked = &self.outcome.parameters[index];
            let is_needless = result.is_err()
                && asked.is_undo()
                && is_restored(self.effects, asked, Direction::Forward, &steps.scope).await;
            match result {
                Ok(_) => changed.push(&parameter.name),
                // Where `get` prints only what is stored, the program may still need the reload.
                Err(_) if is_needless && parameter.parameter().effective.is_some() => {
                    changed.push(&parameter.name);
                }
                Err(_) if is_needless => {}
                Err(error) => {
                    self.outcome.parameters[index].has_failed = true;
                    self.fail(Step::Parameter(index), action_failure(error))?;
                }
            }
        }
        Ok(changed)
    }

    /// Tells each action where the others lead, since two values may be safe only in one order.
    fn scope_of_actions(
        &self,
        scope: &Scope,
        action_of: fn(&ParameterChange) -> Option<Task>,
    ) -> Scope {
        let actions = self.outcome.parameters.iter().filter_map(action_of);
        let subjects = actions.filter_map(|action| action.subject);
        let values = subjects.filter_map(|subject| Some((subject.name, subject.value?)));
        Scope {
            together: Arc::new(values.collect()),
            ..scope.clone()
        }
    }

    async fn check(&mut self) -> Result<(), Failure> {
        if let Some(check) = &self.steps.check {
            let result = self
                .effects
                .run(check, &self.steps.scope, Stage::Check)
                .await;
            result.map_err(|error| error.failure)?;
        }
        Ok(())
    }

    /// Tells whether the app took every reload.
    async fn reload(&mut self, indexes: &[usize]) -> Result<bool, Failure> {
        let mut all_taken = true;
        for &index in indexes {
            let task = &self.steps.reloads[index].task;
            let result = self
                .effects
                .run(task, &self.steps.scope, Stage::Reload)
                .await;
            if has_started(&result) {
                self.delivered_reloads.push(index);
                self.outcome.reloaded = true;
            }
            let Err(error) = result else {
                continue;
            };
            all_taken = false;
            match self.change {
                // An app that stops answering after one reload reached it may have died of that.
                Change::Apply(_) | Change::Retry(_) if self.outcome.reloaded => {
                    let refusal = error.failure.clone();
                    // This reload stays pending, so that its delivery tells when the app is there.
                    if error.delivery == Delivery::Unreachable {
                        self.leave_pending(&[index], &reload_failure(error));
                    }
                    return Err(refusal);
                }
                Change::Apply(_) if error.delivery == Delivery::Unreachable => {
                    self.leave_pending(indexes, &reload_failure(error));
                    break;
                }
                _ => self.fail(Step::Reload(index), reload_failure(error))?,
            }
        }
        Ok(all_taken)
    }

    fn leave_pending(&mut self, reloads: &[usize], failure: &Failure) {
        for &index in reloads {
            self.add_step_error(Step::Reload(index), failure.clone());
        }
    }

    async fn verify(&mut self) -> Result<(), Failure> {
        for task in &self.steps.verifies {
            let scope = &self.steps.scope;
            let result = if self.verifies_start() {
                self.effects.verify_until_exit(task, scope).await
            } else {
                self.effects.verify(task, scope, Duration::MAX).await
            };
            if let Err(failure) = result {
                self.fail(Step::Verify, failure)?;
            }
        }
        Ok(())
    }

    /// An undo notes the failure and goes on with the rest. Any other change is refused by it.
    fn fail(&mut self, step: Step, failure: Failure) -> Result<(), Failure> {
        if !matches!(self.change, Change::Undo(_)) {
            return Err(failure);
        }
        self.add_step_error(step, failure);
        Ok(())
    }

    fn add_step_error(&mut self, step: Step, failure: Failure) {
        self.outcome.step_errors.push(StepError { step, failure });
    }

    fn keep_edits(&mut self) {
        if !self.outcome.failed_at(Step::Write) {
            self.effects.keep_edits(&self.steps.edits);
        }
    }

    fn confirmation<'b>(&'b mut self, scope: &'b Scope) -> Confirmation<'b, E> {
        Confirmation {
            verifies_start: self.verifies_start(),
            effects: self.effects,
            state: self.state,
            steps: self.steps,
            scope,
            outcome: self.outcome,
        }
    }

    /// Takes back the actions in reverse order, then the files, and reloads again if it had.
    async fn roll_back(&mut self, refusal: Option<&Failure>) {
        let scope = self.update.rollback_scope(&self.state.applied.base);
        let scope = self.scope_of_actions(&scope, ParameterChange::roll_back);
        let started_actions = std::mem::take(&mut self.started_actions);
        for &index in started_actions.iter().rev() {
            let parameter = &self.outcome.parameters[index];
            if let Some(task) = parameter.roll_back()
                && let Err(error) = self.effects.run(&task, &scope, Stage::Action).await
                && !is_restored(self.effects, parameter, Direction::Rollback, &scope).await
            {
                self.add_step_error(Step::Parameter(index), action_failure(error));
            }
        }

        // Defaults that fail `check` are still better for an app than no file at all.
        let new_files = if self.change.is_undo() {
            NewFiles::Keep
        } else {
            NewFiles::Remove
        };
        if self.restore_files(new_files)
            && let Some(refusal) = refusal
        {
            self.add_step_error(Step::Restore, refusal.clone());
        }

        for index in std::mem::take(&mut self.delivered_reloads) {
            let task = self.steps.reloads[index].task.reversed();
            if let Err(error) = self.effects.run(&task, &scope, Stage::Reload).await {
                self.add_step_error(Step::Reload(index), reload_failure(error));
            }
        }
        self.confirmation(&scope)
            .of_rollback(&started_actions)
            .await;
        if let Some(verify) = self.state.revision_check(self.update, self.outcome) {
            let result = self.effects.verify(&verify, &scope, MAX_PROBE_TIME).await;
            self.outcome.kept_revision = result.is_ok();
        }
    }

    /// Tells whether it left any new file in place.
    fn restore_files(&mut self, new_files: NewFiles) -> bool {
        self.effects
            .undo_edits(new_files)
            .unwrap_or_else(|failure| {
                self.add_step_error(Step::Restore, failure);
                false
            })
    }
}

/// Whether the task got far enough to have had an effect.
fn has_started(result: &Result<String, TaskError>) -> bool {
    match result {
        Ok(_) => true,
        Err(error) => error.delivery == Delivery::Started,
    }
}

fn reload_failure(error: TaskError) -> Failure {
    match error.delivery {
        Delivery::Unreachable => Failure {
            stage: Stage::Delivery,
            ..error.failure
        },
        Delivery::NotStarted | Delivery::Started => error.failure,
    }
}
