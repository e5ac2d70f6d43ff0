//! Scans the process table for all services at once, so that fifty that wait cost one scan and one thread.

use std::time::Duration;

use configurator_config::Matcher;
use procfs::process::Stat;
use tokio::{
    sync::{mpsc, oneshot},
    task::spawn_blocking,
    time::{Instant, sleep_until},
};

use super::{
    census::{Census, Depth},
    proc::pids,
    spawn::Spawner,
    table::{Matches, ProcessTable},
};

#[derive(Clone)]
pub struct Scanner {
    requests: mpsc::UnboundedSender<Request>,
    spawner: Spawner,
}

/// What one look at the table has found.
#[derive(Default)]
pub(super) struct Look {
    /// The oldest first.
    pub matches: Vec<Stat>,
    pub table_size: u32,
}

struct Request {
    matcher: Matcher,
    depth: Depth,
    due: Instant,
    /// Takes the matches, and how many processes there are.
    reply: oneshot::Sender<(Matches, usize)>,
}

impl Scanner {
    pub fn start(spawner: Spawner) -> Self {
        let (requests, receiver) = mpsc::unbounded_channel();
        tokio::spawn(serve(receiver));
        Self { requests, spawner }
    }

    /// A look that starts after this call: within `delay`, or sooner and deeper for another caller.
    pub(super) async fn look(&self, matcher: &Matcher, depth: Depth, delay: Duration) -> Look {
        let (reply, answer) = oneshot::channel();
        let request = Request {
            matcher: matcher.clone(),
            depth,
            due: Instant::now() + delay,
            reply,
        };
        // A request that cannot be sent is dropped, and so gets no answer.
        let _ = self.requests.send(request);
        let Ok((matches, table_size)) = answer.await else {
            return Look::default();
        };
        if matches.0.contains(&1) {
            self.spawner.note_app_is_init();
        }
        Look {
            matches: matches.masters(|group| self.spawner.is_command_group(group)),
            table_size: table_size.try_into().unwrap_or(u32::MAX),
        }
    }
}

async fn serve(mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut census = Census::default();
    while let Some(first) = requests.recv().await {
        let mut batch = gather_until_due(first, &mut requests).await;
        batch.retain(|request| !request.reply.is_closed());
        let Some(depth) = batch.iter().map(|request| request.depth).max() else {
            continue;
        };
        if depth == Depth::Glance {
            // A thread that is used every few seconds would never end, and cost an idle sidecar its memory.
            answer(batch, depth, &mut census);
            continue;
        }
        // With thousands of processes a scan takes a tenth of a second, which other services must not wait for.
        let scan = spawn_blocking(move || {
            answer(batch, depth, &mut census);
            census
        });
        census = scan.await.unwrap_or_default();
    }
}

async fn gather_until_due(
    first: Request,
    requests: &mut mpsc::UnboundedReceiver<Request>,
) -> Vec<Request> {
    let mut due = first.due;
    let mut batch = vec![first];
    loop {
        // A timer would round up to the next millisecond.
        if due <= Instant::now() && requests.is_empty() {
            return batch;
        }
        tokio::select! {
            biased;
            Some(request) = requests.recv() => {
                due = due.min(request.due);
                batch.push(request);
            }
            () = sleep_until(due) => return batch,
        }
    }
}

fn answer(batch: Vec<Request>, depth: Depth, census: &mut Census) {
    let pids = pids();
    let table = ProcessTable::of(census.pick(&pids, depth));
    for request in batch {
        let matches = table.matching(&request.matcher);
        // The service may have left the config meanwhile.
        let _ = request.reply.send((matches, pids.len()));
    }
}
