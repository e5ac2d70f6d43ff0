//! Picks the processes that a look at the table reads, so that looking again and again stays cheap.
//!
//! Listing a process costs a fiftieth of reading it. Reading only the new ones is not enough, since a container's
//! entrypoint can run for minutes before it becomes the app by `exec`.

use std::cmp::Reverse;

/// How much of the table a look reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// A few processes, while nothing suggests that there is a new match.
    Glance,
    /// Every process of an ordinary pod. Of thousands, those that are most likely to be a new match.
    Thorough,
    Everything,
}

#[derive(Default)]
pub struct Census {
    /// How many looks there have been. It is the clock of the records.
    looks: u32,
    /// In the order of their pids.
    records: Vec<Record>,
}

#[derive(Clone, Copy)]
struct Record {
    pid: i32,
    first_listed: u32,
    last_read: Option<u32>,
}

impl Depth {
    /// How many processes are read for the first time, and how many are read again for each of two reasons.
    fn limits(self) -> (usize, usize) {
        match self {
            Self::Glance => (32, 4),
            Self::Thorough => (256, 32),
            Self::Everything => (usize::MAX, usize::MAX),
        }
    }
}

impl Census {
    /// Takes the pids that exist now, and gives those to read.
    pub fn pick(&mut self, pids: &[i32], depth: Depth) -> Vec<i32> {
        self.looks = self.looks.saturating_add(1);
        self.records = pids.iter().map(|&pid| self.record_of(pid)).collect();
        self.records.sort_by_key(|record| record.pid);

        let (max_unread, max_read_again) = depth.limits();
        let (mut unread, mut read): (Vec<_>, Vec<_>) = self
            .records
            .iter_mut()
            .partition(|record| record.last_read.is_none());

        // Among many that come and go, the one that stays is the one to find.
        unread.sort_by_key(|record| record.first_listed);
        unread.truncate(max_unread);

        read.sort_by_key(|record| (record.first_listed, record.pid));
        let youngest = read.split_off(read.len().saturating_sub(max_read_again));

        read.sort_by_key(|record| (record.last_read, Reverse(record.pid)));
        read.truncate(max_read_again);

        let mut picked = Vec::new();
        for record in unread.into_iter().chain(youngest).chain(read) {
            record.last_read = Some(self.looks);
            picked.push(record.pid);
        }
        picked
    }

    fn record_of(&self, pid: i32) -> Record {
        match self.records.binary_search_by_key(&pid, |record| record.pid) {
            Ok(index) => self.records[index],
            Err(_) => Record {
                pid,
                first_listed: self.looks,
                last_read: None,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_glance_at_thousands_reads_few_and_the_newest_each_time() {
        let mut census = Census::default();
        let mut pids: Vec<i32> = (100..2100).collect();
        assert_eq!(census.pick(&pids, Depth::Everything).len(), 2000);

        // Pids have wrapped around.
        pids.push(7);
        let mut read = BTreeSet::new();
        for _ in 0..500 {
            let picked = census.pick(&pids, Depth::Glance);
            assert!(picked.contains(&7) && picked.len() <= 9, "{picked:?}");
            read.extend(picked);
        }
        assert_eq!(read.len(), pids.len());
    }

    #[test]
    fn a_process_that_stays_is_read_among_many_that_come_and_go() {
        let mut census = Census::default();
        let with_visitors = |first: i32| Vec::from_iter((first..first + 100).chain([5000]));

        census.pick(&with_visitors(100), Depth::Glance);

        let picked = census.pick(&with_visitors(200), Depth::Glance);
        assert!(picked.contains(&5000));
    }
}
