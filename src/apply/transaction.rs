//! The order of a change, and of taking it back.

use std::time::Duration;

use jiff::Timestamp;
use tracing::warn;

use super::{Disk, Journal, Runner, files::Swaps, runner::Failed};
use crate::{
    plan::{Change, Direction, Failure, LooseEnd, Outcome, Stage, State},
    process,
};

/// A probe holds up other changes, and is asked again anyway.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// All that it takes to change one service.
pub struct Workbench {
    pub runner: Runner,
    pub journal: Journal,
    pub disk: Disk,
}

/// How far a change has come.
#[derive(Default)]
struct Progress {
    swaps: Swaps,
    /// The indexes of those that were begun.
    turns: Vec<usize>,
    reloads: Vec<usize>,
    loose_ends: Vec<(LooseEnd, Failure)>,
}

impl Workbench {
    /// If this is dropped before its end, the journal says that all which the change touches is unknown.
    pub async fn apply(&mut self, change: &mut Change, state: &State) -> Outcome {
        let mut progress = Progress::default();
        let refusal = self.forward(change, state, &mut progress).await.err();
        let reloaded = !progress.reloads.is_empty();
        let loose_ends = match &refusal {
            Some(failure) => self.roll_back(change, progress, failure).await,
            None => {
                progress.swaps.keep();
                change.edits.iter().for_each(|edit| self.disk.trust(edit));
                progress.loose_ends
            }
        };
        Outcome { refusal, loose_ends, reloaded, ended: Timestamp::now(), ended_ticks: process::ticks() }
    }

    async fn forward(&mut self, change: &mut Change, state: &State, progress: &mut Progress) -> Result<(), Failure> {
        change.flaw.clone().map_or(Ok(()), Err)?;
        self.learn_originals(change).await?;
        let Change { direction, scope, .. } = &*change;
        if !change.is_empty() && *direction != Direction::Probe {
            match self.journal.save(&state.intent(change, Timestamp::now())) {
                // What is not recorded might never be undone. An undo needs no such promise.
                Err(why) if *direction == Direction::Forward => return Err(Failure::new(Stage::Write, why)),
                Err(why) => warn!("{why}"),
                Ok(()) => {}
            }
        }
        // On the way back, a failure is noted and the rest goes on.
        let stumble = |end, failure, loose_ends: &mut Vec<_>| match direction {
            Direction::Back => {
                loose_ends.push((end, failure));
                Ok(())
            }
            Direction::Forward | Direction::Probe => Err(failure),
        };

        for edit in &change.edits {
            progress.swaps.make(edit).map_err(|why| Failure::new(Stage::Write, format!("cannot write {why}")))?;
        }
        let mut turned = Vec::new();
        for (index, turn) in change.turns.iter().enumerate() {
            let Some(task) = turn.forward() else { continue };
            let result = self.runner.run(&task, scope, Stage::Action).await;
            progress.turns.extend(began(&result).then_some(index));
            match result {
                Ok(_) => turned.push(&turn.name),
                Err(Failed { failure, .. }) => stumble(LooseEnd::Turn(index), failure, &mut progress.loose_ends)?,
            }
        }
        // An undo that keeps failing must not keep reloading the service.
        let is_due = |after: &Option<Vec<String>>| {
            after.as_ref().is_none_or(|names| names.iter().any(|it| turned.contains(&it)))
        };
        let reloads: Vec<_> = change.reloads.iter().enumerate().filter(|(_, reload)| is_due(&reload.after)).collect();
        if !progress.loose_ends.is_empty() && turned.is_empty() && reloads.is_empty() && change.edits.is_empty() {
            return Ok(());
        }
        if let Some(check) = &change.check {
            self.runner.run(check, scope, Stage::Check).await.map_err(|failed| failed.failure)?;
        }
        for (index, reload) in reloads {
            let result = self.runner.run(&reload.task, scope, Stage::Reload).await;
            progress.reloads.extend(began(&result).then_some(index));
            if let Err(Failed { failure, .. }) = result {
                stumble(LooseEnd::Reload(index), failure, &mut progress.loose_ends)?;
            }
        }
        if progress.loose_ends.iter().any(|(end, _)| matches!(end, LooseEnd::Reload(_))) {
            return Ok(());
        }
        let patience = if *direction == Direction::Probe { PROBE_PATIENCE } else { Duration::MAX };
        for task in &change.verifies {
            if let Err(failure) = self.runner.verify(task, scope, patience).await {
                return stumble(LooseEnd::Verify, failure, &mut progress.loose_ends);
            }
        }
        Ok(())
    }

    async fn learn_originals(&self, change: &mut Change) -> Result<(), Failure> {
        for turn in &mut change.turns {
            let Some(get) = turn.get() else { continue };
            turn.learn(self.runner.run(&get, &change.scope, Stage::Action).await.map_err(|failed| failed.failure)?);
            if let Some(Err(failure)) = turn.undo().map(|undo| undo.render(&change.scope)) {
                let summary = format!("what `get` found for {} could not be set again", turn.name);
                return Err(Failure { stage: Stage::Action, summary, ..failure });
            }
        }
        Ok(())
    }

    async fn roll_back(&self, change: &Change, progress: Progress, cause: &Failure) -> Vec<(LooseEnd, Failure)> {
        let (scope, mut loose_ends) = (&change.scope_before, progress.loose_ends);
        for &index in progress.turns.iter().rev() {
            let Some(task) = change.turns[index].back() else { continue };
            if let Err(Failed { failure, .. }) = self.runner.run(&task, scope, Stage::Action).await {
                loose_ends.push((LooseEnd::Turn(index), failure));
            }
        }
        // Defaults that fail `check` are still better for an app than no file at all.
        match progress.swaps.undo(change.direction == Direction::Back) {
            Ok(false) => {}
            Ok(true) => loose_ends.push((LooseEnd::Files, cause.clone())),
            Err(why) => loose_ends.push((LooseEnd::Files, Failure::new(Stage::Write, format!("cannot restore {why}")))),
        }
        for index in progress.reloads {
            let task = change.reloads[index].task.reversed();
            if let Err(Failed { failure, .. }) = self.runner.run(&task, scope, Stage::Reload).await {
                loose_ends.push((LooseEnd::Reload(index), failure));
            }
        }
        loose_ends
    }
}

fn began(result: &Result<String, Failed>) -> bool {
    result.as_ref().err().is_none_or(|failed| failed.began)
}
