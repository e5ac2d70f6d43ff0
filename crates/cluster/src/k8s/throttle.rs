//! Obeys `Retry-After`, for every request of a client.
//!
//! Once the server has asked for a wait, no request for that resource is sent until the wait is over. Other resources
//! go on: the server also answers 429 while the cache of a single resource is not ready, and that must not cost a
//! leader its Lease.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use http::{Request, StatusCode, header::RETRY_AFTER};
use http_body_util::{BodyExt, Limited};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::{
    client::Body,
    core::{Status, response::StatusDetails},
};
use tokio::time::Instant;
use tower::BoxError;

use super::{
    pool::{ApiResponse, Pool},
    timeout::sleep_extending_timeout,
};

/// A longer `Retry-After` is cut to this, so that one wrong header cannot silence a pod for good.
pub(super) const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
/// How long a command waits in all for one request.
const MAX_RESEND_WAIT: Duration = Duration::from_secs(60);
const MAX_ERROR_BODY_BYTES: usize = 64 * 1024;

/// What becomes of a request that the server wants later.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WhenThrottled {
    /// It waits and is sent again, as kubectl's would be.
    Resend,
    /// It fails with the server's answer, from which [`super::retry_after`] reads what is left of the wait.
    Fail,
}

pub(super) struct Throttle {
    pool: Pool,
    when_throttled: WhenThrottled,
    /// By the resource's plural.
    holds: Mutex<BTreeMap<String, Hold>>,
}

/// The server's request to wait.
#[derive(Clone)]
struct Hold {
    until: Instant,
    answer: Status,
}

impl Throttle {
    pub fn new(pool: Pool, when_throttled: WhenThrottled) -> Self {
        Self {
            pool,
            when_throttled,
            holds: Mutex::default(),
        }
    }

    pub async fn send(&self, request: Request<Body>) -> Result<ApiResponse, BoxError> {
        let resource = resource_of(request.uri().path());
        let give_up_at = Instant::now() + MAX_RESEND_WAIT;
        loop {
            while let Some(hold) = self.current_hold(resource) {
                if self.when_throttled == WhenThrottled::Fail || hold.until > give_up_at {
                    return Err(hold.into_error().into());
                }
                sleep_extending_timeout(hold.time_left()).await;
            }
            let response = self.pool.send(copy_of(&request)?).await?;
            let Some(wait) = requested_wait(&response) else {
                return Ok(response);
            };
            let answer = read_status(response).await;
            self.add_hold(resource, wait, answer);
        }
    }

    fn current_hold(&self, resource: &str) -> Option<Hold> {
        let mut holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        holds.retain(|_, hold| !hold.time_left().is_zero());
        holds.get(resource).cloned()
    }

    fn add_hold(&self, resource: &str, wait: Duration, answer: Status) {
        let mut holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        let mut until = Instant::now() + wait;
        if let Some(earlier) = holds.get(resource) {
            until = until.max(earlier.until);
        }
        holds.insert(resource.to_owned(), Hold { until, answer });
    }
}

impl Hold {
    fn time_left(&self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }

    fn into_error(self) -> kube::Error {
        let details = StatusDetails {
            retry_after_seconds: self.time_left().as_secs_f64().ceil() as u32,
            name: String::new(),
            group: String::new(),
            kind: String::new(),
            uid: String::new(),
            causes: Vec::new(),
        };
        kube::Error::Api(self.answer.with_details(details).boxed())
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

fn copy_of(request: &Request<Body>) -> Result<Request<Body>, BoxError> {
    let body = request.body().try_clone();
    let mut copy = Request::new(body.ok_or("a streamed request cannot be sent again")?);
    *copy.method_mut() = request.method().clone();
    *copy.uri_mut() = request.uri().clone();
    *copy.headers_mut() = request.headers().clone();
    *copy.extensions_mut() = request.extensions().clone();
    Ok(copy)
}

fn requested_wait(response: &ApiResponse) -> Option<Duration> {
    let status = response.status();
    if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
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
    // Without a least wait, `Retry-After: 0` would have a command resend in a tight loop.
    Some(wait.clamp(Duration::from_secs(1), MAX_RETRY_AFTER))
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
