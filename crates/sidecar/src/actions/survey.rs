//! Asks the app and its files the questions of a survey.

use std::time::Duration;

use configurator_config::Scope;
use configurator_core::{
    Stage, Task,
    readings::{Answer, Findings, Survey},
};
use tokio::{
    task::yield_now,
    time::{Instant, timeout},
};

use crate::{actions::ActionRunner, execute::ExistingFiles};

/// How long an operator waits for a parameter that timed out the last time.
const PATIENCE_WITH_SLOW: Duration = Duration::from_millis(400);

impl ActionRunner {
    /// Runs one command at a time, since each takes its memory from the sidecar's limit. Dropping this kills it.
    pub async fn survey(&self, mut survey: Survey, files: &ExistingFiles) -> Findings {
        let mut findings = Findings::default();
        if let Some(task) = &survey.list {
            let printed = self.ask(task, &survey.scope).await;
            let (list, answers) = survey.take_listing(printed);
            findings.list = Some(list);
            findings.answers = answers;
        }

        let mut from_files = Vec::new();
        for (path, keys) in &survey.keys {
            // A large file takes a while to parse, so a change that has come meanwhile goes first.
            yield_now().await;
            from_files.extend(Answer::of_keys(keys, &files.read(path), &survey.scope));
        }

        let mut answers = Vec::new();
        for (name, task) in &survey.tasks {
            let answer = if survey.gives_up_after(&answers) {
                Answer::SKIPPED
            } else if survey.slow.contains(name) {
                let answer = timeout(PATIENCE_WITH_SLOW, self.ask(task, &survey.scope)).await;
                answer.unwrap_or(Answer::SKIPPED)
            } else {
                self.ask(task, &survey.scope).await
            };
            answers.push((name.clone(), answer.checked_for(name, &survey.scope)));
        }
        findings.answers.extend(answers);
        findings.answers.extend(from_files);
        findings
    }

    async fn ask(&self, task: &Task, scope: &Scope) -> Answer {
        let started = Instant::now();
        let result = self.run_task(task, scope, Stage::Action).await;
        Answer::of_program(result, started.elapsed() >= task.action.timeout)
    }
}
