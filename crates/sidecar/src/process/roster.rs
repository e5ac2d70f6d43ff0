//! Decides which of the matching processes count as the service's.
//!
//! `nginx -t`, an exec probe and the orphaned workers of a dead master all match for a moment. So a match is a
//! candidate at first, and becomes a member once it has stayed. All times are in clock ticks since boot.

use configurator_config::{Peer, Process};
use procfs::ticks_per_second;

/// How long a candidate must stay to become a member.
const SETTLE_SECONDS: u64 = 1;
/// From this age on, a member is no probe, and its exit is the app's.
const LASTING_SECONDS: u64 = 10;
/// After this many processes have settled and left before they were lasting, a candidate must last to be a member.
const MAX_SHORT_STAYS: u32 = 3;
/// Short stays are forgotten this long after the last.
const SHORT_STAY_MEMORY_SECONDS: u64 = 600;

#[derive(Default)]
pub struct Roster {
    /// In the order in which they were admitted.
    members: Vec<Entry>,
    candidates: Vec<Entry>,
    /// The command line that the app had when it last exited. The app is the first member.
    app_command_line: Option<String>,
    last_exit: u64,
    short_stays: u32,
    last_short_stay: u64,
}

#[derive(Default)]
struct Entry {
    pid: i32,
    parent: i32,
    started: u64,
    command_line: String,
    is_lasting: bool,
    /// Whether an action waits to learn if this candidate stays.
    is_awaited: bool,
}

impl Roster {
    pub fn add(&mut self, pid: i32, parent: i32, started: u64) {
        self.candidates.push(Entry {
            pid,
            parent,
            started,
            ..Entry::default()
        });
    }

    /// Asks for the command line of each that is young enough to have changed its title.
    pub fn read_command_lines(&mut self, read: impl Fn(i32) -> String) {
        for entry in self.members.iter_mut().chain(&mut self.candidates) {
            if entry.is_lasting {
                continue;
            }
            let command_line = read(entry.pid);
            // A process that is exiting has none.
            if !command_line.is_empty() {
                entry.command_line = command_line;
            }
        }
    }

    /// Notes that a process has exited. Tells whether it was a member.
    pub fn remove(&mut self, pid: i32, now: u64) -> bool {
        let has_pid = |entry: &Entry| entry.pid == pid;
        if let Some(index) = self.candidates.iter().position(has_pid) {
            let candidate = self.candidates.remove(index);
            self.note_stay(&candidate, now);
        }
        let Some(index) = self.members.iter().position(has_pid) else {
            return false;
        };
        let member = self.members.remove(index);
        if index == 0 {
            self.app_command_line = Some(member.command_line);
            self.last_exit = now;
        } else {
            self.note_stay(&member, now);
        }
        true
    }

    fn note_stay(&mut self, entry: &Entry, now: u64) {
        let short = seconds(SETTLE_SECONDS)..seconds(LASTING_SECONDS);
        if short.contains(&now.saturating_sub(entry.started)) {
            self.short_stays = self.short_stays.saturating_add(1);
            self.last_short_stay = now;
        }
    }

    /// Lets the candidates that had started by this tick settle as quickly as any can.
    pub fn await_candidates(&mut self, started_by: u64) {
        for candidate in &mut self.candidates {
            candidate.is_awaited |= candidate.started <= started_by;
        }
    }

    pub fn has_awaited_candidates(&self) -> bool {
        self.candidates.iter().any(|candidate| candidate.is_awaited)
    }

    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    /// Admits the candidates whose time has come.
    pub fn advance(&mut self, now: u64) {
        if now >= self.last_short_stay + seconds(SHORT_STAY_MEMORY_SECONDS) {
            self.short_stays = 0;
        }
        let (admitted, waiting): (Vec<_>, Vec<_>) = std::mem::take(&mut self.candidates)
            .into_iter()
            .partition(|candidate| self.is_the_app(candidate) || now >= self.settles_at(candidate));
        self.candidates = waiting;
        self.members.extend(admitted);
        for member in &mut self.members {
            member.is_lasting = now >= member.lasts_at();
        }
    }

    /// While there is no member, the app need not wait. Until it has run once, any match is taken for it.
    fn is_the_app(&self, candidate: &Entry) -> bool {
        let known = self.app_command_line.as_ref();
        self.members.is_empty() && known.is_none_or(|known| *known == candidate.command_line)
    }

    fn settles_at(&self, candidate: &Entry) -> u64 {
        // A worker is old by the time that its master's exit makes it a match.
        let settled = candidate.started.max(self.last_exit) + seconds(SETTLE_SECONDS);
        if self.short_stays >= MAX_SHORT_STAYS && !candidate.is_awaited {
            return settled.max(candidate.lasts_at());
        }
        settled
    }

    /// When [`Self::advance`] will next change anything.
    pub fn next_deadline(&self) -> Option<u64> {
        let settling = self.candidates.iter().map(|entry| self.settles_at(entry));
        let young_members = self.members.iter().filter(|member| !member.is_lasting);
        settling.chain(young_members.map(Entry::lasts_at)).min()
    }

    pub fn process(&self) -> Option<Process> {
        let (first, others) = self.members.split_first()?;
        let peers = others.iter().map(|member| Peer {
            pid: member.pid,
            started: member.started,
            is_lasting: member.is_lasting,
        });
        Some(Process {
            pid: first.pid,
            started: first.started,
            parent: first.parent,
            pids: self.members.iter().map(|member| member.pid).collect(),
            peers: peers.collect(),
        })
    }
}

impl Entry {
    fn lasts_at(&self) -> u64 {
        self.started + seconds(LASTING_SECONDS)
    }
}

fn seconds(count: u64) -> u64 {
    count * ticks_per_second()
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: i32 = 10;

    impl Roster {
        fn see(&mut self, pid: i32, command_line: &str, started: u64) {
            self.add(pid, 0, seconds(started));
            self.candidates.last_mut().unwrap().command_line = command_line.to_owned();
        }

        fn pids_at(&mut self, time: u64) -> Vec<i32> {
            self.advance(seconds(time));
            self.process().unwrap_or_default().pids
        }
    }

    fn with_app() -> Roster {
        let mut roster = Roster::default();
        roster.see(APP, "app", 0);
        assert_eq!(roster.pids_at(0), [APP]);
        roster
    }

    #[test]
    fn a_later_match_counts_once_it_has_stayed_for_a_second() {
        let mut roster = with_app();
        roster.see(11, "app --version", 20);
        roster.see(12, "app", 20);
        assert_eq!(roster.pids_at(20), [APP]);

        assert!(!roster.remove(11, seconds(20)));

        assert_eq!(roster.next_deadline(), Some(seconds(21)));
        assert_eq!(roster.pids_at(21), [APP, 12]);
    }

    #[test]
    fn the_app_is_taken_at_once_after_a_restart_and_its_orphans_are_not() {
        let mut roster = with_app();
        roster.remove(APP, seconds(20));
        roster.see(11, "app: worker", 0);
        roster.see(12, "app --version", 20);
        assert_eq!(roster.pids_at(20), [0; 0]);

        roster.see(13, "app", 20);
        assert_eq!(roster.pids_at(20), [13]);
    }

    #[test]
    fn a_slow_probe_is_a_member_three_times_at_most_and_its_exit_is_never_the_apps() {
        let mut roster = with_app();
        let mut times_admitted = 0;
        for probe in 100..300 {
            let started = probe as u64 * 10;
            roster.see(probe, "app probe", started);
            times_admitted += roster.pids_at(started + 2).len() - 1;
            let before = roster.process().unwrap();

            roster.remove(probe, seconds(started + 3));

            assert!(roster.process().unwrap().is(&before));
        }
        assert_eq!(times_admitted, 3);

        roster.see(11, "app", 3000);
        assert_eq!(roster.pids_at(3002), [APP]);
        roster.await_candidates(seconds(3002));
        assert_eq!(roster.pids_at(3002), [APP, 11]);
    }

    #[test]
    fn the_exit_of_any_member_that_has_lasted_is_the_apps() {
        let mut roster = with_app();
        roster.see(11, "other app", 20);
        assert_eq!(roster.pids_at(30), [APP, 11]);
        let before = roster.process().unwrap();

        roster.remove(11, seconds(31));

        assert!(!roster.process().unwrap().is(&before));
    }
}
