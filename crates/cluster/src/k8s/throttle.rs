//! Obeys `Retry-After`. A command waits and sends its request again, by kube's `RetryPolicy`.
//!
//! A daemon has retry loops of its own, so its request fails, and no other for that resource is sent until the wait is
//! over. Other resources go on: the server also answers 429 while the cache of a single resource is not ready, and that
//! must not cost a leader its Lease.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use http::{Request, StatusCode, header::RETRY_AFTER};
use http_body_util::{BodyExt, Limited};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::{
    client::{Body, retry::RetryPolicy},
    core::{Status, response::StatusDetails},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;
use tower::{BoxError, ServiceExt, retry::Retry, service_fn, util::BoxCloneSyncService};

use super::{pool::ApiResponse, timeout::extend_timeout};

/// A longer `Retry-After` is cut to this, so that one wrong header cannot silence a pod for good.
pub(super) const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
/// Without a least wait, `Retry-After: 0` would have a command resend in a tight loop.
const MIN_RETRY_AFTER: Duration = Duration::from_secs(1);
const MAX_ERROR_BODY_BYTES: usize = 64 * 1024;

pub(super) type HttpService = BoxCloneSyncService<Request<Body>, ApiResponse, BoxError>;

/// For a command.
pub(super) fn resending(http: HttpService) -> HttpService {
    let http = http.and_then(refuse_unless_resendable);
    // Its own delays stay below the least wait, so that only the server's count. The timeout limits their sum.
    let policy = RetryPolicy::new(Duration::ZERO, MIN_RETRY_AFTER, u32::MAX, true);
    HttpService::new(Retry::new(policy.unwrap_or_default(), http))
}

/// The policy would wait for any time, and would repeat a write that ended in a bare 504 and may have been made.
async fn refuse_unless_resendable(mut response: ApiResponse) -> Result<ApiResponse, BoxError> {
    if !may_ask_for_wait(response.status()) {
        return Ok(response);
    }
    if let Some(wait) = requested_wait(&response)
        && extend_timeout(wait)
    {
        // The policy cannot read a date.
        response
            .headers_mut()
            .insert(RETRY_AFTER, wait.as_secs().into());
        return Ok(response);
    }
    Err(kube::Error::Api(read_status(response).await.boxed()).into())
}

/// For a daemon. [`super::CallError::retry_after`] reads from the error what is left of the wait.
pub(super) fn holding(http: HttpService) -> HttpService {
    let holds = Mutex::default();
    let throttle = Arc::new(Throttle { http, holds });
    HttpService::new(service_fn(move |request| {
        Arc::clone(&throttle).send(request)
    }))
}

struct Throttle {
    http: HttpService,
    /// By the resource's plural.
    holds: Mutex<BTreeMap<String, Hold>>,
}

/// The server's request to wait.
struct Hold {
    until: Instant,
    answer: Status,
}

impl Throttle {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<ApiResponse, BoxError> {
        let resource = resource_of(request.uri().path()).to_owned();
        if let Some(hold) = self.holds().get(&resource) {
            return Err(hold.to_error().into());
        }
        let response = self.http.clone().oneshot(request).await?;
        let Some(wait) = requested_wait(&response) else {
            return Ok(response);
        };
        let answer = read_status(response).await;
        let until = Instant::now() + wait;
        let mut holds = self.holds();
        let hold = holds.entry(resource).or_insert(Hold { until, answer });
        hold.until = hold.until.max(until);
        Err(hold.to_error().into())
    }

    /// Those that are not over yet.
    fn holds(&self) -> MutexGuard<'_, BTreeMap<String, Hold>> {
        let mut holds = self.holds.lock();
        holds.retain(|_, hold| !hold.time_left().is_zero());
        holds
    }
}

impl Hold {
    fn time_left(&self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }

    fn to_error(&self) -> kube::Error {
        let details = StatusDetails {
            retry_after_seconds: self.time_left().as_secs_f64().ceil() as u32,
            name: String::new(),
            group: String::new(),
            kind: String::new(),
            uid: String::new(),
            causes: Vec::new(),
        };
        kube::Error::Api(self.answer.clone().with_details(details).boxed())
    }
}

/// `pods` for `/api/v1/namespaces/shop/pods/web-0`. The server's URL may put a prefix before that.
fn resource_of(path: &str) -> &str {
    let segments: Vec<&str> = path
        .split('/')
        .skip_while(|segment| !matches!(*segment, "api" | "apis"))
        .collect();
    let after_version = match segments.as_slice() {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    match after_version {
        ["namespaces", _, resource, ..] | [resource, ..] => resource,
        [] => "",
    }
}

fn may_ask_for_wait(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()
}

fn requested_wait(response: &ApiResponse) -> Option<Duration> {
    if !may_ask_for_wait(response.status()) {
        return None;
    }
    let header = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    parse_retry_after(header, Timestamp::now())
}

/// The API server writes seconds. A proxy in front of it may write a date.
fn parse_retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let wait = match header.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let time = DateTimeParser::new().parse_timestamp(header).ok()?;
            Duration::try_from(now.duration_until(time)).unwrap_or_default()
        }
    };
    Some(wait.clamp(MIN_RETRY_AFTER, MAX_RETRY_AFTER))
}

/// The body of a 429 is a `Status` or plain text, depending on which part of the server wrote it.
async fn read_status(response: ApiResponse) -> Status {
    let code = response.status().as_u16();
    let limited = Limited::new(response.into_body(), MAX_ERROR_BODY_BYTES);
    let body = limited.collect().await.unwrap_or_default().to_bytes();
    let status = match serde_json::from_slice(&body) {
        Ok(status) => status,
        Err(_) => Status::failure(String::from_utf8_lossy(&body).trim(), ""),
    };
    status.with_code(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_its_resource() {
        for (path, resource) in [
            ("/api/v1/namespaces/shop/pods/web-0", "pods"),
            ("/api/v1/namespaces/shop", "namespaces"),
            ("/apis/apps/v1/deployments", "deployments"),
            ("/clusters/a/apis/g/v1/namespaces/api/jobs/j/status", "jobs"),
            ("/apis/apps/v1", ""),
        ] {
            assert_eq!(resource_of(path), resource, "{path}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_within_bounds() {
        for (header, seconds) in [
            ("20", Some(20)),
            ("0", Some(1)),
            ("18446744073709551615", Some(600)),
            ("Thu, 01 Jan 1970 00:00:30 GMT", Some(30)),
            ("Wed, 31 Dec 1969 00:00:00 GMT", Some(1)),
            ("soon", None),
        ] {
            let wait = parse_retry_after(header, Timestamp::UNIX_EPOCH);
            assert_eq!(wait, seconds.map(Duration::from_secs), "{header}");
        }
    }
}
