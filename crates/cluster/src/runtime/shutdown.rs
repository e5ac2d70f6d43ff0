//! Turns the signals that stop a program into a future.

use std::{fs::File, io};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, select_all},
};
use tokio::signal::unix::{SignalKind, signal};

/// Which signals ask the program to stop.
#[derive(Clone, Copy)]
pub enum StopSignals {
    /// SIGTERM and SIGINT.
    Standard,
    /// Also those that an image may name as its `STOPSIGNAL`, since a sidecar can be run from the app's image:
    /// SIGQUIT for nginx, SIGUSR1 for HAProxy and SIGWINCH for httpd.
    AnyImage,
}

impl StopSignals {
    fn kinds(self) -> Vec<SignalKind> {
        let mut kinds = vec![SignalKind::terminate(), SignalKind::interrupt()];
        if let Self::AnyImage = self {
            kinds.push(SignalKind::quit());
            kinds.push(SignalKind::user_defined1());
            // On a terminal, SIGWINCH only means that the window has a new size.
            if !has_terminal() {
                kinds.push(SignalKind::window_change());
            }
        }
        kinds
    }
}

fn has_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

/// Ends at the first stop signal. All clones end together.
pub type Shutdown = Shared<BoxFuture<'static, ()>>;

/// Catches the signals from now on, whether or not the future is polled yet.
pub(super) fn catch(signals: StopSignals) -> io::Result<Shutdown> {
    let mut arrivals = Vec::new();
    for kind in signals.kinds() {
        let mut stream = signal(kind)?;
        arrivals.push(async move { stream.recv().await }.boxed());
    }
    let first_arrival = async move {
        select_all(arrivals).await;
    };
    Ok(first_arrival.boxed().shared())
}
