//! Renders a task for the process as it is now, and runs it.

use std::time::Duration;

use configurator_config::{Absence, Scope};
use configurator_core::{Delivery, Failure, Stage, Task, TaskError, readings::explain_exit_code};
use configurator_util::time::Backoff;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, trace};

use crate::actions::{ActionRunner, NOT_REACHED_EXIT_CODE};

const VERIFY_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(5),
    max: Duration::from_millis(500),
};
/// How long a reload waits for a process that can take it. After that it is left pending, so that
/// other changes and undos go on.
const MAX_DELIVERY_WAIT: Duration = Duration::from_secs(1);

impl ActionRunner {
    pub async fn run_task(
        &self,
        task: &Task,
        scope: &Scope,
        stage: Stage,
    ) -> Result<String, TaskError> {
        if stage == Stage::Reload && task.action.needs_process() {
            return self.reload_every_process(task, scope).await;
        }
        self.run_task_once(task, scope, stage).await
    }

    pub(super) async fn run_task_once(
        &self,
        task: &Task,
        scope: &Scope,
        stage: Stage,
    ) -> Result<String, TaskError> {
        let deadline = Instant::now() + task.action.timeout;
        self.run_task_until(task, scope, stage, deadline).await
    }

    pub async fn verify(&self, task: &Task, scope: &Scope, limit: Duration) -> Result<(), Failure> {
        let deadline = Instant::now() + task.action.timeout.min(limit);
        let mut earlier_failure = None;
        let mut tries = 0;
        loop {
            let failure = match self
                .run_task_until(task, scope, Stage::Verify, deadline)
                .await
            {
                Ok(_) => return Ok(()),
                Err(error) => error.failure,
            };
            tries += 1;
            let pause = VERIFY_BACKOFF.delay(tries);
            match deadline.checked_duration_since(Instant::now()) {
                // The try that the deadline cut short says less than the one before it.
                None => return Err(earlier_failure.unwrap_or(failure)),
                Some(time_left) if time_left <= pause => return Err(failure),
                Some(_) => earlier_failure = Some(failure),
            }
            sleep(pause).await;
        }
    }

    async fn run_task_until(
        &self,
        task: &Task,
        scope: &Scope,
        stage: Stage,
        deadline: Instant,
    ) -> Result<String, TaskError> {
        let failure = |summary: &str| Failure::new(stage, format!("{} {summary}", task.label()));
        let process_deadline = match stage {
            Stage::Reload => deadline.min(Instant::now() + MAX_DELIVERY_WAIT),
            _ => deadline,
        };

        // An earlier step may have replaced the process.
        let needs_process =
            scope.service.absence == Absence::Wait && task.action.dependencies().reads_process();
        if needs_process && !self.wait_for_process(process_deadline).await {
            return Err(TaskError {
                failure: failure("found no process"),
                delivery: Delivery::Unreachable,
            });
        }
        let mut scope = scope.clone();
        scope.process = self
            .followed
            .borrow()
            .as_ref()
            .map(|found| found.process.clone());

        let (call, env) = task.render(&scope).map_err(|failure| TaskError {
            failure: Failure { stage, ..failure },
            delivery: Delivery::NotStarted,
        })?;
        let may_hold_secret = scope.service.has_secret_source()
            || task.reads_retired_secret()
            || task.action.dependencies().may_read_secret();
        if may_hold_secret {
            trace!("{}: {call}", task.label());
        } else {
            debug!("{}: {call}", task.label());
        }
        let output = self
            .run(&call, &env, &scope, deadline, process_deadline)
            .await;
        output.map_err(|mut error| {
            if let Some(meaning) = error
                .exit_code
                .and_then(|code| explain_exit_code(task, code))
            {
                error.summary += &format!(" ({meaning})");
            }
            if stage == Stage::Reload && error.exit_code == Some(NOT_REACHED_EXIT_CODE.into()) {
                error.delivery = Delivery::Unreachable;
            }
            let detail = if task.is_reading() {
                error.reading_detail.unwrap_or(error.brief_detail)
            } else if task.is_get() {
                error.brief_detail
            } else {
                error.detail
            };
            TaskError {
                failure: failure(&error.summary).with_detail(detail),
                delivery: error.delivery,
            }
        })
    }

    /// Tells whether there is a live process by the deadline.
    async fn wait_for_process(&self, deadline: Instant) -> bool {
        let mut followed = self.followed.clone();
        let found =
            followed.wait_for(|found| found.as_ref().is_some_and(|found| !found.is_stale()));
        matches!(timeout_at(deadline, found).await, Ok(Ok(_)))
    }
}
