//! Picks the changes that an exit of the app is blamed on, and takes them out of the applied state.

use std::time::Duration;

use super::{CrashGuard, generic::Reach, hold::Hold, probation::Probation, uptime::Exit};
use crate::{applied::AppliedState, resolved::ResolvedState, work_item::WorkItem};

/// A change that an exit has just counted against.
struct Suspect {
    /// `None` for the base inputs.
    generic: Option<(String, i64)>,
    reach: Reach,
    probation: Probation,
}

impl CrashGuard {
    /// Gives the changes that the app had, and that have exits against them.
    fn count_exit(&mut self, exit: &Exit, current: &ResolvedState) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        if let Some(base) = &mut self.base {
            base.record_exit(exit);
            suspects.push(Suspect {
                generic: None,
                reach: base.reach,
                probation: base.probation.clone(),
            });
        }
        for (uid, generic) in &mut self.generics {
            if let Some((generation, reach)) = generic.record_exit(uid, exit, current) {
                suspects.push(Suspect {
                    generic: Some((uid.clone(), generation)),
                    reach,
                    probation: generic.probation.clone(),
                });
            }
        }
        suspects.retain(|suspect| suspect.probation.has_exits());
        suspects
    }

    /// Counts the exit, and takes out the changes that have had too many. Tells whether there were any.
    pub(super) fn blame_exit(
        &mut self,
        exit: &Exit,
        current: &ResolvedState,
        applied: &mut AppliedState,
        now: Duration,
    ) -> bool {
        let mut blamed = pick_blamed(self.count_exit(exit, current));
        if blamed.is_empty() {
            return false;
        }
        // The exits so far are explained, so they no longer count against what stays.
        for generic in self.generics.values_mut() {
            generic.probation.forget_exits();
        }
        if let Some(base) = &mut self.base {
            base.probation.forget_exits();
        }

        // The oldest are the likeliest to be good, and so are the first to be tried again.
        blamed.sort_by_key(|suspect| suspect.probation.made);
        let mut base = None;
        for suspect in &blamed {
            let items = match suspect.generic.clone() {
                Some((uid, generation)) => {
                    let generic = self.generics.entry(uid.clone()).or_default();
                    generic.go_back(&uid, generation, current, applied, now);
                    vec![WorkItem::Generic { uid, generation }]
                }
                None => {
                    base = self.base.take();
                    base.iter().flat_map(|base| base.items.clone()).collect()
                }
            };
            let is_alone = blamed.len() == 1;
            let hold = Hold::new(items, &suspect.probation, suspect.reach, is_alone, now);
            self.holds.push(hold);
        }
        // It comes last, since an earlier config may not take all that the Generics went back to.
        if let Some(base) = base {
            base.go_back(applied);
        }
        true
    }
}

/// Those to take out: none, unless one has failed its probation.
fn pick_blamed(mut suspects: Vec<Suspect>) -> Vec<Suspect> {
    let has_failed = |suspect: &Suspect| suspect.probation.has_failed();
    if !suspects.iter().any(has_failed) {
        return Vec::new();
    }
    // A last try ends in a verdict, so it is on one change at a time, the latest first.
    let last_tries = suspects
        .iter()
        .filter(|suspect| has_failed(suspect) && suspect.probation.is_last_try);
    if let Some(latest) = last_tries.map(|suspect| suspect.probation.made).max() {
        suspects
            .retain(|suspect| suspect.probation.is_last_try && suspect.probation.made == latest);
        return suspects;
    }
    // The last state in which the app ran has none of the changes that it never stayed up with. And one that
    // is an exit behind is as likely to be the cause.
    suspects.retain(|suspect| suspect.probation.is_about_to_fail() || !suspect.probation.has_run);
    suspects
}
