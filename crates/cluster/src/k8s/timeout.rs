//! Gives calls to the API server a timeout. kube sets none, so a call on a dead connection would never end.

use std::{cell::Cell, time::Duration};

use tokio::time::{Instant, error::Elapsed, timeout_at};

/// As long as the API server lets an admission webhook take.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one call may wait in all because the server has asked it to.
const MAX_EXTENSION: Duration = Duration::from_secs(60);

tokio::task_local! {
    /// By how much the innermost [`with_timeout`] has been extended.
    static EXTENSION: Cell<Duration>;
}

/// Fails `call` if it takes longer than `limit`. A wait that the server asked for does not count.
pub(super) fn with_timeout<T>(
    limit: Duration,
    call: impl Future<Output = kube::Result<T>>,
) -> impl Future<Output = kube::Result<T>> {
    // A call's future takes kilobytes. Boxed, it takes them only while it runs, and not in each future above it.
    let mut call = Box::pin(call);
    let until_deadline = async move {
        let start = Instant::now();
        let deadline = || start + limit + EXTENSION.with(Cell::get);
        loop {
            match timeout_at(deadline(), &mut call).await {
                Ok(result) => return result,
                Err(_) if deadline() > Instant::now() => continue,
                Err(elapsed) => return Err(kube::Error::Service(elapsed.into())),
            }
        }
    };
    EXTENSION.scope(Cell::default(), until_deadline)
}

/// Extends the enclosing [`with_timeout`] by `wait`. Tells whether the call may wait for that long.
pub(super) fn extend_timeout(wait: Duration) -> bool {
    let extended = EXTENSION.try_with(|extension| {
        extension.set(extension.get() + wait);
        extension.get()
    });
    extended.is_ok_and(|extension| extension <= MAX_EXTENSION)
}

/// Whether the call timed out. A write may have been made all the same.
pub(super) fn is_timeout(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Service(cause) if cause.is::<Elapsed>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_that_the_server_asked_for_extends_the_timeout() {
        let start = Instant::now();
        let throttled_then_silent = async {
            assert!(extend_timeout(Duration::from_secs(20)));
            std::future::pending::<kube::Result<()>>().await
        };
        let result = with_timeout(Duration::from_secs(5), throttled_then_silent).await;
        assert!(is_timeout(&result.unwrap_err()));
        assert_eq!(start.elapsed().as_secs(), 25);
    }
}
