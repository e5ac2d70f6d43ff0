//! Asks whether a query can be listed at all.

use kube::Client;

use super::{
    collection::{Collection, WatchError},
    error::{explain_error, has_status},
    query::Query,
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
