//! Who deleted a Generic.
//!
//! `unset` announces a deletion in an annotation, and takes that off again if it fails. If it is killed in between, the
//! annotation stays. So it counts only where the watch shows it arrive, and the Generic go straight after.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use configurator_api::{Generic, history::MAX_USER_BYTES, mark};
use configurator_util::text::head;

/// One call of `unset` lies between the announcement and the deletion.
const MAX_DELAY: Duration = Duration::from_secs(10);
/// A pod that is paused, or whose undo fails, needs the name long after.
const MAX_REMEMBERED: usize = 256;

#[derive(Clone, Default)]
pub struct Deleters {
    /// By uid, when the deletion was announced.
    announced: BTreeMap<String, Instant>,
    /// Uids with their users, the oldest first.
    deleted: VecDeque<(String, String)>,
}

impl Deleters {
    /// Takes one event of the watch. `after` is `None` for a Generic that is gone.
    pub fn observe(&mut self, before: &Generic, after: Option<&Generic>, now: Instant) {
        self.announced
            .retain(|_uid, time| now.duration_since(*time) <= MAX_DELAY);
        match after {
            Some(after) if after.author.deleting != before.author.deleting => {
                self.announced.insert(after.uid.clone(), now);
            }
            Some(_) => {}
            None => self.note_deletion(before),
        }
    }

    fn note_deletion(&mut self, generic: &Generic) {
        let announcement = generic.author.deleting.as_deref().unwrap_or_default();
        if self.announced.remove(&generic.uid).is_some()
            && let (_time, Some(user)) = mark::split(announcement)
        {
            if self.deleted.len() == MAX_REMEMBERED {
                self.deleted.pop_front();
            }
            let user = head(user, MAX_USER_BYTES).to_owned();
            self.deleted.push_back((generic.uid.clone(), user));
        }
    }

    pub fn user_who_deleted(&self, uid: &str) -> Option<&str> {
        let (_uid, user) = self.deleted.iter().find(|(deleted, _)| deleted == uid)?;
        Some(user)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Who is named if a Generic has these announcements in turn, and goes that many seconds after the last.
    fn named_after(announcements: &[&str], seconds: u64) -> Option<String> {
        let version = |announcement: &&str| {
            let metadata = json!({
                "name": "g", "uid": "u", "generation": 1, "creationTimestamp": "2027-01-05T10:00:00Z",
                "annotations": {mark::DELETING: announcement},
            });
            Generic::from_json(&json!({"metadata": metadata}).to_string()).unwrap()
        };
        let versions: Vec<Generic> = announcements.iter().map(version).collect();
        let start = Instant::now();
        let mut deleters = Deleters::default();
        for pair in versions.windows(2) {
            deleters.observe(&pair[0], Some(&pair[1]), start);
        }
        let end = start + Duration::from_secs(seconds);
        deleters.observe(versions.last().unwrap(), None, end);
        deleters.user_who_deleted("u").map(str::to_owned)
    }

    #[test]
    fn only_a_deletion_straight_after_its_announcement_names_the_user() {
        assert_eq!(named_after(&["", "1 by ann"], 0).unwrap(), "ann");
        assert_eq!(named_after(&["1 by ann", "2 by bob"], 0).unwrap(), "bob");

        assert_eq!(named_after(&["", "1 by ann"], 11), None, "unset was killed");
        assert_eq!(named_after(&["", "1 by ann", ""], 0), None, "unset failed");
        assert_eq!(named_after(&["1 by ann", "1 by ann"], 0), None, "a copy");
    }
}
