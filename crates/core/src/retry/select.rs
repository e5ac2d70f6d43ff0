//! Picks the next batch, and says when one will be due.

use std::time::Instant;

use super::{
    batch::{Batch, BatchKind},
    combinations::FailedItems,
    entry::{RetryEntry, Schedule},
    queue::RetryQueue,
    starting::writes_refused_files,
};
use crate::{context::PlanContext, diff::Diff, failure::Stage, work_item::WorkItem};

impl RetryQueue {
    pub fn next_batch(&self, diff: &Diff, context: PlanContext<'_>) -> Option<Batch> {
        let retry = self.due_retry(diff, context);
        // A failed undo takes turns with all other work, so that neither holds the other up.
        let is_failed_undo = retry
            .as_ref()
            .is_some_and(|batch| batch.items.iter().all(WorkItem::goes_back));
        if is_failed_undo && !self.last_kind.follows_backoff() {
            return retry;
        }
        self.untried_batch(diff, context).or(retry)
    }

    /// The next batch that has not been tried on top of what is applied now.
    pub fn untried_batch(&self, diff: &Diff, context: PlanContext<'_>) -> Option<Batch> {
        let new = self.new_items(diff);
        // New items take turns with a search, except for an undo, which never waits for one.
        let has_removal = new
            .iter()
            .flat_map(|batch| &batch.items)
            .any(|item| matches!(item, WorkItem::Removal(_)));
        if new.is_some() && (has_removal || self.last_kind != BatchKind::New) {
            return new;
        }
        self.search
            .next_batch(&diff.items)
            .or(new)
            .or_else(|| self.next_combination(diff, context))
    }

    /// When the next batch is due, unless an input changes before then.
    pub fn next_deadline(&self, diff: &Diff, context: PlanContext<'_>) -> Option<Instant> {
        let mut deadlines: Vec<_> = self
            .scheduled(diff, context)
            .map(|(time, ..)| time)
            .collect();
        if self.app_starts_until.is_some() && !self.entries.is_empty() {
            deadlines.extend(self.app_starts_until);
        } else if context.inputs.can_act() {
            deadlines.extend(self.combinations.recheck_at());
        }
        let entries = self.entries.values();
        deadlines.extend(
            entries.filter_map(|entry| entry.budget.held_until(context.inputs.now.instant)),
        );
        deadlines.into_iter().min()
    }

    fn new_items(&self, diff: &Diff) -> Option<Batch> {
        let is_new = |item: &&WorkItem| self.entry(item).is_none() && !self.search.contains(item);
        let items: Vec<_> = diff.items.iter().filter(is_new).cloned().collect();
        if items.is_empty() {
            return None;
        }
        Some(Batch {
            items,
            kind: BatchKind::New,
        })
    }

    fn due_retry(&self, diff: &Diff, context: PlanContext<'_>) -> Option<Batch> {
        let (time, item, entry) = self
            .scheduled(diff, context)
            .min_by_key(|(time, ..)| *time)?;
        if time > context.inputs.now.instant {
            return None;
        }
        let kind = match entry.schedule {
            Schedule::AfterProbe(_) => BatchKind::Probe,
            Schedule::At(_) | Schedule::Never => BatchKind::Retry,
        };
        Some(Batch {
            items: vec![item.clone()],
            kind,
        })
    }

    /// The failed items whose backoff runs, each with its end.
    fn scheduled<'a>(
        &'a self,
        diff: &'a Diff,
        context: PlanContext<'a>,
    ) -> impl Iterator<Item = (Instant, &'a WorkItem, &'a RetryEntry)> {
        diff.items.iter().filter_map(move |item| {
            let entry = self.entry(item)?;
            let time = entry.schedule.time()?;
            self.can_retry(item, entry, context)
                .then_some((time, item, entry))
        })
    }

    /// While the app is not there most retries wait: what it refused cannot prove itself, and a bad
    /// file must not be in place at the instant when the app starts.
    fn can_retry(&self, item: &WorkItem, entry: &RetryEntry, context: PlanContext<'_>) -> bool {
        if item.goes_back() || entry.failure.stage == Stage::Write {
            return true;
        }
        let may_start = self.app_is_starting(context) || self.app_is_unreachable();
        if may_start && writes_refused_files(item, entry, context) {
            return false;
        }
        if context.inputs.can_act() {
            return entry.budget.spent == 0 || !self.app_is_unreachable();
        }
        // The app may be unable to start until it has the first version of a source.
        let applied = &context.applied.base.sources;
        item.source_name()
            .is_some_and(|name| !applied.contains_key(name))
    }

    fn next_combination(&self, diff: &Diff, context: PlanContext<'_>) -> Option<Batch> {
        if self.entries.is_empty() || context.desired.is_paused() {
            return None;
        }
        let app_is_there = context.inputs.can_act() && !self.app_is_unreachable();
        let mut failed = FailedItems::default();
        for item in &diff.items {
            let Some(entry) = self.entry(item) else {
                continue;
            };
            let stage = entry.failure.stage;
            if item.goes_back() && !matches!(stage, Stage::Render | Stage::Check) {
                // No other input can help it, and its backoff never ends.
                continue;
            }
            let is_held = entry
                .budget
                .held_until(context.inputs.now.instant)
                .is_some();
            let may_disturb_app = app_is_there && !is_held;
            if !entry.is_harmless() && !may_disturb_app {
                continue;
            }
            if self.app_is_starting(context) && writes_refused_files(item, entry, context) {
                failed.not_alone.insert(item.clone());
            }
            if stage.disturbs_app() {
                failed.disturbing.push(item.clone());
            } else {
                failed.harmless.push(item.clone());
            }
            failed.all.push(item.clone());
        }
        Some(Batch {
            items: self.combinations.next(&failed, &diff.current)?,
            kind: BatchKind::Combination,
        })
    }
}
