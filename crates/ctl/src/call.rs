//! Gives calls to the API server a timeout, and explains those that fail.

use std::{fmt, time::Duration};

use configurator_api::{ConfigRollout, GenericObject};
use configurator_cluster::k8s::{ApiKind, explain_error, has_status, is_timeout, with_timeout};

pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub struct CallError {
    kind: fn() -> ApiKind,
    /// The RBAC verbs that the calls need.
    verbs: &'static str,
    source: Box<kube::Error>,
}

impl CallError {
    pub fn kube_error(&self) -> &kube::Error {
        &self.source
    }

    pub fn has_status(&self, code: u16) -> bool {
        has_status(&self.source, &[code])
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&explain_error(&self.source, &(self.kind)(), self.verbs))?;
        let is_write = self.verbs != "list";
        if is_write && is_timeout(&self.source) {
            f.write_str(". It may or may not have been done")?;
        }
        Ok(())
    }
}

/// Makes calls on Generics that need the RBAC `verbs`, with one timeout for all of them.
pub async fn call_generics<T>(
    verbs: &'static str,
    calls: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    call(ApiKind::of::<GenericObject>, verbs, calls).await
}

/// As [`call_generics`], on ConfigRollouts.
pub async fn call_rollouts<T>(
    verbs: &'static str,
    calls: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    call(ApiKind::of::<ConfigRollout>, verbs, calls).await
}

async fn call<T>(
    kind: fn() -> ApiKind,
    verbs: &'static str,
    calls: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    let result = with_timeout(CALL_TIMEOUT, calls).await;
    result.map_err(|error| CallError {
        kind,
        verbs,
        source: Box::new(error),
    })
}

/// Repeats a read and a write while another write comes between them, such as the controller's write of the status.
pub async fn until_no_conflict<T>(attempt: impl AsyncFn() -> kube::Result<T>) -> kube::Result<T> {
    loop {
        match attempt().await {
            Err(error) if has_status(&error, &[409]) => continue,
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_write_that_timed_out_may_have_been_done() {
        let is_in_doubt = |result: Result<(), CallError>| {
            let message = result.unwrap_err().to_string();
            message.ends_with("may or may not have been done")
        };
        assert!(is_in_doubt(call_generics("delete", pending()).await));
        assert!(is_in_doubt(call_rollouts("patch", pending()).await));
        assert!(!is_in_doubt(call_rollouts("list", pending()).await));
    }
}
