//! Scans the process table for all services at once, so that fifty that wait cost one scan and one thread.

use std::time::Duration;

use configurator_config::{Matcher, Process};
use tokio::{
    sync::{mpsc, oneshot},
    task::spawn_blocking,
    time::{Instant, sleep_until},
};

use super::{
    spawn::Spawner,
    table::{Matches, ProcessTable},
};

#[derive(Clone)]
pub struct Scanner {
    requests: mpsc::UnboundedSender<Request>,
    spawner: Spawner,
}

struct Request {
    matcher: Matcher,
    due: Instant,
    reply: oneshot::Sender<Matches>,
}

impl Scanner {
    pub fn start(spawner: Spawner) -> Self {
        let (requests, receiver) = mpsc::unbounded_channel();
        tokio::spawn(serve(receiver));
        Self { requests, spawner }
    }

    /// The process, as a scan finds it that starts after this call: within `delay`, or sooner for another caller.
    pub(super) async fn find(&self, matcher: &Matcher, delay: Duration) -> Option<Process> {
        let (reply, matches) = oneshot::channel();
        let request = Request {
            matcher: matcher.clone(),
            due: Instant::now() + delay,
            reply,
        };
        self.requests.send(request).ok()?;
        let matches = matches.await.ok()?;
        matches.process(|group| self.spawner.is_command_group(group))
    }
}

async fn serve(mut requests: mpsc::UnboundedReceiver<Request>) {
    while let Some(first) = requests.recv().await {
        let batch = gather_until_due(first, &mut requests).await;
        // With thousands of processes a scan takes a tenth of a second, which other services must not wait for.
        let _ = spawn_blocking(move || answer(batch)).await;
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

fn answer(batch: Vec<Request>) {
    let table = ProcessTable::take();
    for request in batch {
        // The service may have left the config meanwhile.
        let _ = request.reply.send(table.matching(&request.matcher));
    }
}
