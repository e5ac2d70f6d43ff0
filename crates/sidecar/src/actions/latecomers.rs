//! Brings a reload to the processes that had started, and had not been found yet, when it was sent.

use configurator_config::{Form, Scope};
use configurator_core::{Stage, Task, TaskError};
use tokio::sync::watch;

use super::ActionRunner;
use crate::process::ticks;

impl ActionRunner {
    /// The reload goes to the known processes first, so that looking for others does not delay it.
    pub(super) async fn reload_every_process(
        &self,
        task: &Task,
        scope: &Scope,
    ) -> Result<String, TaskError> {
        let mut known = self.followed.borrow().clone();
        let mut started_by = ticks();
        if task.action.is_command() {
            // A daemon that the command starts may do so within this tick.
            started_by = started_by.saturating_sub(1);
        }
        let output = self.run_task_once(task, scope, Stage::Reload).await?;
        if matches!(task.action.form, Form::Signal(_)) {
            // It went to those that were known once all were ready for it.
            known = self.followed.borrow().clone();
        }

        if let Some(known) = known
            && let Some(latecomers) = known.latecomers(started_by, &self.followed).await
        {
            let runner = Self {
                followed: watch::channel(Some(latecomers)).1,
                spawner: self.spawner.clone(),
                child: self.child.clone(),
                trace: self.trace.clone(),
            };
            runner.run_task_once(task, scope, Stage::Reload).await?;
        }
        Ok(output)
    }
}
