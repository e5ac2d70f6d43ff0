//! Finds a service's processes, follows each until it exits, and keeps looking for more.

use std::{collections::BTreeMap, future::pending, sync::Arc, time::Duration};

use configurator_config::Matcher;
use configurator_util::time::Backoff;
use futures::future::select_all;
use tokio::sync::{mpsc, oneshot, watch};

use super::{
    census::Depth,
    clock::{outlast, ticks},
    found::{CatchUp, Followed, Found},
    handle::Handle,
    roster::Roster,
    scanner::{Look, Scanner},
    table::command_line,
};

/// After an exit, a successor is likely soon.
const FIRST_DELAY: Duration = Duration::from_millis(10);
const MAX_DELAY_WITHOUT_PROCESS: Duration = Duration::from_secs(1);
const IDLE_DELAY: Duration = Duration::from_secs(3);
/// Each look lists every process, so a pod with thousands is looked at less often.
const IDLE_DELAY_PER_PROCESS: Duration = Duration::from_millis(5);

/// Scans once before it returns.
pub async fn follow(matcher: Matcher, scanner: Scanner) -> Followed {
    let (found, followed) = watch::channel(None);
    let (catch_up, requests) = mpsc::unbounded_channel();
    let mut follower = Follower {
        matcher,
        scanner,
        roster: Roster::default(),
        handles: BTreeMap::new(),
        looks_since_exit: 0,
        table_size: 0,
        found: found.clone(),
        catch_up,
        unanswered: Vec::new(),
    };
    follower.look_now(Depth::Everything).await;
    follower.publish();
    tokio::spawn(async move {
        tokio::select! {
            () = found.closed() => {}
            () = follower.run(requests) => {}
        }
    });
    followed
}

struct Follower {
    matcher: Matcher,
    scanner: Scanner,
    roster: Roster,
    /// One for each member and candidate of the roster, by its pid.
    handles: BTreeMap<i32, Arc<Handle>>,
    looks_since_exit: u32,
    /// How many processes the last look listed.
    table_size: u32,
    found: watch::Sender<Option<Arc<Found>>>,
    catch_up: mpsc::UnboundedSender<CatchUp>,
    unanswered: Vec<oneshot::Sender<()>>,
}

impl Follower {
    async fn run(&mut self, mut requests: mpsc::UnboundedReceiver<CatchUp>) {
        loop {
            tokio::select! {
                () = any_exited(&self.handles) => self.handle_exits().await,
                look = self.scanner.look(&self.matcher, self.depth(), self.delay()) => self.add(look),
                () = reach(self.roster.next_deadline()) => {}
                Some(request) = requests.recv() => {
                    self.look_now(Depth::Thorough).await;
                    self.roster.await_candidates(request.started_by);
                    self.unanswered.push(request.done);
                }
            }
            self.publish();
        }
    }

    fn depth(&self) -> Depth {
        if self.roster.has_members() {
            Depth::Glance
        } else {
            Depth::Everything
        }
    }

    fn delay(&self) -> Duration {
        let max = if self.roster.has_members() {
            IDLE_DELAY + IDLE_DELAY_PER_PROCESS * self.table_size
        } else {
            MAX_DELAY_WITHOUT_PROCESS
        };
        let first = FIRST_DELAY;
        Backoff { first, max }.delay(self.looks_since_exit)
    }

    async fn handle_exits(&mut self) {
        let mut member_exited = false;
        self.handles.retain(|&pid, handle| {
            let is_alive = handle.is_alive();
            if !is_alive {
                member_exited |= self.roster.remove(pid, ticks());
            }
            is_alive
        });
        if member_exited {
            self.looks_since_exit = 0;
            self.look_now(self.depth()).await;
        }
    }

    async fn look_now(&mut self, depth: Depth) {
        let look = self.scanner.look(&self.matcher, depth, Duration::ZERO);
        self.add(look.await);
    }

    fn add(&mut self, look: Look) {
        self.looks_since_exit = self.looks_since_exit.saturating_add(1);
        self.table_size = look.table_size;
        for stat in look.matches {
            let is_known = self.handles.contains_key(&stat.pid);
            let is_worker = self.handles.contains_key(&stat.ppid);
            if !is_known
                && !is_worker
                && let Some(handle) = Handle::open(stat.pid, stat.starttime)
            {
                self.handles.insert(stat.pid, Arc::new(handle));
                self.roster.add(stat.pid, stat.ppid, stat.starttime);
            }
        }
    }

    fn publish(&mut self) {
        self.roster
            .read_command_lines(|pid| command_line(pid).join(" "));
        self.roster.advance(ticks());

        let process = self.roster.process();
        let published = self.found.borrow().clone();
        if process.as_ref() != published.as_ref().map(|found| &found.process) {
            let found = process.map(|process| {
                let handles = process.pids.iter().filter_map(|pid| self.handles.get(pid));
                Arc::new(Found {
                    handles: handles.cloned().collect(),
                    follower: Some(self.catch_up.clone()),
                    process,
                })
            });
            self.found.send_replace(found);
        }

        if !self.roster.has_awaited_candidates() {
            for done in self.unanswered.drain(..) {
                // The action may have been cancelled meanwhile.
                let _ = done.send(());
            }
        }
    }
}

async fn any_exited(handles: &BTreeMap<i32, Arc<Handle>>) {
    if handles.is_empty() {
        return pending().await;
    }
    select_all(handles.values().map(|handle| Box::pin(handle.exited()))).await;
}

async fn reach(tick: Option<u64>) {
    match tick {
        Some(tick) => outlast(tick).await,
        None => pending().await,
    }
}
