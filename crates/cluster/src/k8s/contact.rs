//! Tells an API server that is down or barred from one that is only slow.
//!
//! A slow server still completes the TLS handshake at once, long before it answers a request.

use std::sync::LazyLock;

use http::StatusCode;
use tokio::sync::watch;

static CONTACT: LazyLock<watch::Sender<Contact>> = LazyLock::new(watch::Sender::default);

#[derive(Default)]
struct Contact {
    is_reachable: bool,
    has_ever_answered: bool,
}

/// Whether the latest handshake or request has succeeded. A refusal by RBAC, or a request to slow down, is a success.
pub fn is_server_reachable() -> bool {
    CONTACT.borrow().is_reachable
}

/// Ends once the server has given any answer but an error of its own.
pub async fn first_answer() {
    let mut contact = CONTACT.subscribe();
    // It cannot fail, since the sender is never dropped.
    let _ = contact.wait_for(|contact| contact.has_ever_answered).await;
}

pub(super) fn record_handshake() {
    CONTACT.send_modify(|contact| contact.is_reachable = true);
}

pub(super) fn record_answer(status: StatusCode) {
    if status.is_server_error() {
        return record_failure();
    }
    CONTACT.send_replace(Contact {
        is_reachable: true,
        has_ever_answered: true,
    });
}

pub(super) fn record_failure() {
    CONTACT.send_modify(|contact| contact.is_reachable = false);
}
