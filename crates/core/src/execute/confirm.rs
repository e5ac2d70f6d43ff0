//! Asks the program whether it has what a change, an undo or a rollback has given it. It is asked last, so that
//! nothing reaches it any later for that.

use std::time::{Duration, Instant};

use configurator_config::{Reapply, Scope};
use configurator_util::time::Backoff;

use super::effects::{Delivery, Effects, TaskError};
use crate::{
    Change, Failure, Outcome, Stage, State, Steps, Task,
    change::{Direction, Finding, ParameterChange, Verdict},
    outcome::{Step, StepError},
    readings::action_failure,
};

const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(5),
    max: Duration::from_millis(500),
};
/// How long a program may take to move from the value that it had. All other changes of the service wait meanwhile.
const MAX_WAIT_FOR_CHANGE: Duration = Duration::from_secs(5);
/// How long it is asked again when a longer wait is unlikely to change its answer, or it will be asked later anyway.
const SHORT_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Confirmation<'a, E> {
    pub effects: &'a mut E,
    pub state: &'a State,
    pub steps: &'a Steps,
    pub scope: &'a Scope,
    pub outcome: &'a mut Outcome,
    /// Whether only the process that started with the staged files can answer.
    pub verifies_start: bool,
}

/// The program's last word on a parameter.
enum Answer {
    Printed(Verdict, String),
    Unreadable(TaskError),
    /// The value went with the process, and only another change can give it to the next.
    ProcessGone,
}

/// How long to keep asking.
#[derive(Clone, Copy)]
struct Patience {
    since: Instant,
    for_change: Duration,
    for_answer: Duration,
}

impl<E: Effects> Confirmation<'_, E> {
    /// Refuses the change if the program lacks one of its new values. Whatever else it lacks is left to do.
    pub async fn of_change(mut self, change: &Change) -> Result<(), Failure> {
        if matches!(change, Change::Trial(_)) {
            return Ok(());
        }
        let since = self.effects.now().instant;
        let parameters = &self.outcome.parameters;
        let is_new =
            |parameter: &ParameterChange| !parameter.is_undo() && parameter.changes_value();
        let (new, others): (Vec<_>, Vec<_>) = (0..parameters.len())
            .partition(|&index| !change.is_undo() && is_new(&parameters[index]));
        for index in new {
            self.confirm_new_value(index, since).await?;
        }
        for index in others {
            self.confirm_or_leave_to_do(index, Direction::Forward, since)
                .await;
        }
        Ok(())
    }

    /// `started_actions` are the indexes of the parameters whose action has run.
    pub async fn of_rollback(mut self, started_actions: &[usize]) {
        let since = self.effects.now().instant;
        let service = &self.steps.scope.service;
        for (index, parameter) in self.steps.parameters.iter().enumerate() {
            let has_reached_program = if parameter.has_reload(service) {
                self.outcome.reloaded
            } else {
                started_actions.contains(&index) || self.has_rewritten_file_of(parameter)
            };
            if has_reached_program
                && parameter.changes_value()
                && !self.awaits_write_or_reload(parameter)
            {
                self.confirm_or_leave_to_do(index, Direction::Rollback, since)
                    .await;
            }
        }
    }

    async fn confirm_new_value(&mut self, index: usize, since: Instant) -> Result<(), Failure> {
        let Some(task) = self.question(index) else {
            return Ok(());
        };
        // A reload may have restarted the program, and only an answer can keep this change.
        let patience = Patience {
            since,
            for_change: MAX_WAIT_FOR_CHANGE,
            for_answer: Duration::MAX,
        };
        let answer = self.ask(index, &task, Direction::Forward, patience).await;
        let parameter = &mut self.outcome.parameters[index];
        let failure = match answer {
            Answer::ProcessGone if self.outcome.reloaded => {
                self.outcome.awaits_successor = true;
                return Ok(());
            }
            Answer::ProcessGone => {
                let summary = format!("the process exited right after {} was set", parameter.name);
                Failure::new(Stage::Verify, summary)
            }
            Answer::Unreadable(error) => unconfirmed(&parameter.name, error.failure),
            Answer::Printed(verdict, printed) => {
                parameter.record_answer(verdict, &printed);
                if is_accepted(verdict) {
                    return Ok(());
                }
                parameter.mismatch(Direction::Forward, &printed, Stage::Verify)
            }
        };
        Err(without_retired_secret(failure, &task))
    }

    async fn confirm_or_leave_to_do(&mut self, index: usize, direction: Direction, since: Instant) {
        let Some(task) = self.question(index) else {
            return;
        };
        let is_untouched = direction == Direction::Forward && self.is_untouched(index);
        let patience = Patience {
            since,
            for_change: if is_untouched {
                Duration::ZERO
            } else {
                MAX_WAIT_FOR_CHANGE
            },
            for_answer: if is_untouched {
                Duration::ZERO
            } else {
                SHORT_WAIT
            },
        };
        let mut answer = self.ask(index, &task, direction, patience).await;
        if let Answer::Printed(verdict @ Verdict::MayBeOwn, _) = &mut answer
            && self.still_stores_ours(index, direction).await
        {
            *verdict = Verdict::Unchanged;
        }

        let parameter = &mut self.outcome.parameters[index];
        let failure = match answer {
            Answer::ProcessGone => return,
            Answer::Unreadable(mut error) => {
                parameter.finding = Some(Finding::Unanswered(direction));
                error.failure.stage = Stage::Action;
                unconfirmed(&parameter.name, action_failure(error))
            }
            Answer::Printed(verdict, printed) => {
                if direction == Direction::Forward {
                    parameter.record_answer(verdict, &printed);
                }
                if is_accepted(verdict) {
                    return;
                }
                let only_confirms = direction == Direction::Forward && parameter.only_confirms();
                if only_confirms || (is_untouched && parameter.may_be_lost()) {
                    parameter.finding = Some(Finding::Lost(printed));
                    return;
                }
                parameter.mismatch(direction, &printed, Stage::Action)
            }
        };
        self.outcome.step_errors.push(StepError {
            step: Step::Parameter(index),
            failure: without_retired_secret(failure, &task),
        });
    }

    /// `None` if the program cannot be asked, or it is too early to.
    fn question(&mut self, index: usize) -> Option<Task> {
        let parameter = &self.outcome.parameters[index];
        let task = parameter.read()?;
        let is_nothing_to_undo =
            parameter.is_undo() && self.state.applied.parameters.get(&parameter.name).is_none();
        if is_nothing_to_undo || self.outcome.failed_at(Step::Parameter(index)) {
            return None;
        }
        if self.awaits_write_or_reload(parameter) {
            self.outcome.parameters[index].finding = Some(Finding::Unanswered(Direction::Forward));
            return None;
        }
        Some(task)
    }

    /// Whether a write or a reload that carries the parameter is left to do.
    fn awaits_write_or_reload(&self, parameter: &ParameterChange) -> bool {
        let service = &self.steps.scope.service;
        let outcome = &self.outcome;
        let mut errors = outcome.step_errors.iter();
        let lacks_reload = errors.any(|error| matches!(error.step, Step::Reload(_)))
            || (!outcome.reloaded && !self.state.applied.reloads.is_empty());
        let lacks_write = outcome.failed_at(Step::Write) || outcome.failed_at(Step::Restore);
        (lacks_reload && parameter.has_reload(service))
            || (lacks_write && parameter.is_in_a_file(service))
    }

    /// Whether the change has done nothing that the program could still be taking up.
    fn is_untouched(&self, index: usize) -> bool {
        let parameter = &self.outcome.parameters[index];
        parameter.apply().is_none()
            && !self.outcome.reloaded
            && !self.has_rewritten_file_of(parameter)
    }

    fn has_rewritten_file_of(&self, parameter: &ParameterChange) -> bool {
        !self.steps.edits.is_empty() && parameter.is_in_a_file(&self.steps.scope.service)
    }

    /// Where `effective` cannot tell our value from the program's own, `get` shows whether the override is gone.
    async fn still_stores_ours(&mut self, index: usize, direction: Direction) -> bool {
        let parameter = &self.outcome.parameters[index];
        let has_known_original = parameter
            .original
            .as_ref()
            .is_some_and(|original| !original.may_be_ours);
        has_known_original
            && parameter.read_stored().is_some()
            && !is_restored(self.effects, parameter, direction, self.scope).await
    }

    /// Asks until the program confirms the parameter, or patience is up.
    async fn ask(
        &mut self,
        index: usize,
        task: &Task,
        direction: Direction,
        patience: Patience,
    ) -> Answer {
        let parameter = &self.outcome.parameters[index];
        // A parameter's own reload may be meant to replace the process.
        let lives_in_process = parameter.parameter().reapply != Reapply::Never
            && !parameter.has_reload(&self.scope.service);
        let mut paused = Duration::ZERO;
        let mut tries = 0;
        loop {
            let answer = match self.effects.run(task, self.scope, Stage::Verify).await {
                Ok(printed) => Answer::Printed(
                    parameter.judge(direction, &printed, &self.scope.service),
                    printed,
                ),
                Err(error) => Answer::Unreadable(error),
            };
            let limit = match &answer {
                Answer::Printed(Verdict::Confirmed, _) | Answer::ProcessGone => return answer,
                Answer::Printed(Verdict::Unchanged | Verdict::MayBeInherited, _) => {
                    patience.for_change
                }
                Answer::Printed(Verdict::Other | Verdict::MayBeOwn, _) => {
                    patience.for_change.min(SHORT_WAIT)
                }
                Answer::Unreadable(error) if error.delivery == Delivery::NotStarted => {
                    Duration::ZERO
                }
                Answer::Unreadable(_) => patience.for_answer,
            };
            let process = self.steps.scope.process.as_ref();
            if (lives_in_process || self.verifies_start)
                && process.is_some_and(|process| !self.effects.is_running(process))
            {
                return Answer::ProcessGone;
            }
            let waited = paused.max(self.effects.now().instant - patience.since);
            if waited >= limit.min(task.action.timeout) {
                return answer;
            }
            tries += 1;
            let pause = BACKOFF.delay(tries);
            self.effects.pause(pause).await;
            paused += pause;
        }
    }
}

/// Whether the program says that it is where an undo or a rollback would take it. Nothing is owed then, whatever their
/// action says.
pub(super) async fn is_restored(
    effects: &mut impl Effects,
    parameter: &ParameterChange,
    direction: Direction,
    scope: &Scope,
) -> bool {
    let Some(task) = parameter.read_stored().or_else(|| parameter.read()) else {
        return false;
    };
    let stored = effects.run(&task, scope, Stage::Action).await;
    stored.is_ok_and(|stored| parameter.is_restored(direction, &stored))
}

/// For when patience is up.
fn is_accepted(verdict: Verdict) -> bool {
    !matches!(verdict, Verdict::Unchanged | Verdict::Other)
}

fn unconfirmed(name: &str, failure: Failure) -> Failure {
    Failure {
        summary: format!("{name} cannot be confirmed, since {}", failure.summary),
        ..failure
    }
}

fn without_retired_secret(mut failure: Failure, task: &Task) -> Failure {
    if task.reads_retired_secret() {
        failure.withhold_detail();
    }
    failure
}
