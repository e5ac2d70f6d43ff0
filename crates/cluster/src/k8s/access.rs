//! Asks whether a query can be listed or watched at all.

use kube::{
    Client,
    core::{Request, params::WatchParams},
};

use super::{
    collection::{Collection, WatchError},
    error::{explain_error, has_status},
    query::Query,
    timeout::{CALL_TIMEOUT, with_timeout},
};

/// Why the API server refuses the query, if it lacks the kind or the account lacks the right. An outage is no refusal.
pub async fn why_unavailable(client: Client, query: &Query) -> Option<String> {
    // Any version will do, so the server answers from its cache.
    let collection = Collection::new(client, query.clone());
    match collection.check_version("0").await {
        Err(WatchError::Call(error)) if has_status(&error, &[403, 404]) => {
            Some(explain_error(&error, &query.kind, "list, watch"))
        }
        _ => None,
    }
}

/// Opens a watch that matches nothing, and drops it. Any other failure is left for the real watch to report.
pub async fn is_watch_forbidden(client: &Client, query: &Query) -> bool {
    let path = query.kind.collection_path(query.namespace.as_deref());
    let params = WatchParams::default().fields("metadata.name=-").timeout(1);
    let Ok(request) = Request::new(path).watch(&params, "0") else {
        return false;
    };
    let response = with_timeout(CALL_TIMEOUT, client.request_stream(request)).await;
    response.is_err_and(|error| has_status(&error, &[403]))
}
