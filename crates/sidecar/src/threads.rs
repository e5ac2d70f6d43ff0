//! The threads that keep a slow volume from stalling more than its own service.
//!
//! Files are read and written with plain blocking calls, and so are programs started. So each service has a thread, and
//! the probes have one. The watches stay on the main thread, which also drives the services' timers and sockets.

use std::{future::pending, io, thread};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::oneshot,
    task::LocalSet,
};

/// As much as the main thread has, where `check` renders the same templates. Only the pages in use cost memory.
const STACK_BYTES: usize = 8 * 1024 * 1024;

/// Runs `work` on a new thread. What it starts with `spawn_local` runs there too, and with `spawn` on the main thread.
pub fn spawn_service<F>(
    work: impl FnOnce() -> F + Send + 'static,
) -> io::Result<oneshot::Receiver<F::Output>>
where
    F: Future<Output: Send + 'static>,
{
    let runtime = Handle::current();
    let (sender, receiver) = oneshot::channel();
    let run = move || {
        // Boxed, since `block_on` would copy the large future down the stack, whose pages then stay resident.
        let output = runtime.block_on(LocalSet::new().run_until(Box::pin(work())));
        // Nobody need be waiting for it.
        let _ = sender.send(output);
    };
    thread::Builder::new()
        .name("service".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(run)?;
    Ok(receiver)
}

/// Runs `start`, and for ever what it spawns, on a thread that needs no other. The main thread can stall too, since it
/// reads the config and writes the spool.
pub async fn start_probes<F>(start: F) -> io::Result<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let runtime: &Runtime = Box::leak(Box::new(runtime));
    thread::Builder::new()
        .name("probes".to_owned())
        .spawn(|| runtime.block_on(pending::<()>()))?;
    Ok(runtime.spawn(start).await?)
}
