//! Gives calls to the API server a timeout. kube sets none, so a call on a dead connection would never end.

use std::{cell::Cell, time::Duration};

use tokio::time::{Instant, error::Elapsed, sleep, timeout_at};

tokio::task_local! {
    /// When the innermost [`with_timeout`] gives up.
    static DEADLINE: Cell<Instant>;
}

/// Fails `call` if it takes longer than `limit`. A wait that the server asked for does not count.
pub fn with_timeout<T>(
    limit: Duration,
    call: impl Future<Output = kube::Result<T>>,
) -> impl Future<Output = kube::Result<T>> {
    // A call's future takes kilobytes. Boxed, it takes them only while it runs, and not in each future above it.
    let mut call = Box::pin(call);
    let until_deadline = async move {
        loop {
            let deadline = DEADLINE.with(Cell::get);
            match timeout_at(deadline, &mut call).await {
                Ok(result) => return result,
                Err(_) if DEADLINE.with(Cell::get) > deadline => continue,
                Err(elapsed) => return Err(timeout_error(elapsed)),
            }
        }
    };
    let deadline = Cell::new(Instant::now() + limit);
    DEADLINE.scope(deadline, until_deadline)
}

/// Sleeps, and extends the enclosing [`with_timeout`], if there is one, by as much.
pub(super) async fn sleep_extending_timeout(delay: Duration) {
    let _ = DEADLINE.try_with(|deadline| deadline.set(deadline.get() + delay));
    sleep(delay).await;
}

fn timeout_error(elapsed: Elapsed) -> kube::Error {
    kube::Error::Service(elapsed.into())
}

/// Whether the call timed out. A write may have been made all the same.
pub fn is_timeout(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Service(cause) if cause.is::<Elapsed>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_that_the_server_asked_for_extends_the_timeout() {
        let start = Instant::now();
        let throttled_then_silent = async {
            sleep_extending_timeout(Duration::from_secs(20)).await;
            std::future::pending::<kube::Result<()>>().await
        };
        let result = with_timeout(Duration::from_secs(5), throttled_then_silent).await;
        assert!(is_timeout(&result.unwrap_err()));
        assert_eq!(start.elapsed().as_secs(), 25);
    }
}
