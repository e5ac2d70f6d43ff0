//! Sends the reload request and downloads files, with retries, redirects and the proxy of the environment.

use std::time::Duration;

use configurator_cluster::{
    net::Trust,
    web::{Proxy, Request, Response, WebError},
};
use configurator_util::{
    time::Backoff,
    url::{Url, parse_http_url},
};
use http::{
    Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use tokio::{sync::Semaphore, time::sleep};
use tracing::debug;

use super::{
    credentials::authorization,
    settings::{HttpSettings, ReloadRequest, Retries},
};

const MAX_BODY_MIB: usize = 16;
const MAX_BODY_BYTES: usize = MAX_BODY_MIB * 1024 * 1024;
const MAX_PARALLEL_DOWNLOADS: usize = 8;
const MAX_REDIRECTS: usize = 30;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(120);
const RETRIED_STATUSES: [u16; 4] = [500, 502, 503, 504];

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Web(#[from] WebError),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("it took longer than REQ_TIMEOUT, {0:?}")]
    Timeout(Duration),
    #[error("the answer is over the limit of {MAX_BODY_MIB} MiB")]
    TooLarge,
}

pub struct HttpClient {
    settings: HttpSettings,
    /// The credentials are this server's, if there is one.
    reload_url: Option<Url>,
    download_slots: Semaphore,
}

impl HttpClient {
    pub fn new(settings: HttpSettings, reload_url: Option<Url>) -> Self {
        Self {
            settings,
            reload_url,
            download_slots: Semaphore::new(MAX_PARALLEL_DOWNLOADS),
        }
    }

    pub async fn reload(&self, reload: &ReloadRequest) -> Result<StatusCode, RequestError> {
        let try_once = || async {
            let mut request = self.request(reload.method.clone(), &reload.url);
            if let Some(body) = &reload.json_body {
                request.add_header(CONTENT_TYPE, "application/json");
                request.body = body.clone();
            }
            self.send(request).await
        };
        Ok(with_retries(self.settings.retries, try_once).await?.status)
    }

    pub async fn download(&self, url: &str) -> Result<Vec<u8>, RequestError> {
        let url = parse_http_url(url).map_err(WebError::from)?;
        let try_once = || async {
            let _slot = self.download_slots.acquire().await;
            let mut request = self.request(Method::GET, &url);
            request.accepts_gzip = true;
            self.send(request).await
        };
        Ok(with_retries(self.settings.retries, try_once).await?.body)
    }

    fn request(&self, method: Method, url: &Url) -> Request {
        let settings = &self.settings;
        let mut request = Request {
            trust: Trust::from_settings(settings.skips_tls_verify, settings.ca_file.as_deref()),
            proxy: Proxy::Environment,
            max_redirects: MAX_REDIRECTS,
            // One byte more tells a body that is over the limit from one that just fits.
            max_body_bytes: MAX_BODY_BYTES + 1,
            ..Request::new(method, url.clone(), settings.timeout)
        };
        // Whoever can label a ConfigMap chooses a download's URL, and must not be sent Grafana's admin password.
        let own_server = self.reload_url.as_ref();
        if own_server.is_none_or(|own| own.origin() == url.origin())
            && let Some(header) = authorization(&settings.credentials)
        {
            request.add_header(AUTHORIZATION, header);
        }
        request
    }

    async fn send(&self, request: Request) -> Result<Response, RequestError> {
        let response = request.send().await.map_err(|error| match error {
            WebError::ConnectTimeout(limit) | WebError::Timeout(limit) => {
                RequestError::Timeout(limit)
            }
            error => RequestError::Web(error),
        })?;
        let status = response.status;
        let is_accepted = status.is_success()
            || (status.is_server_error() && self.settings.accepts_server_errors);
        if !is_accepted {
            return Err(RequestError::Status(status));
        }
        if response.body.len() > MAX_BODY_BYTES {
            return Err(RequestError::TooLarge);
        }
        Ok(response)
    }
}

/// The first retry is at once. The next waits for twice the factor, and each further one twice as long again.
async fn with_retries<T, F>(retries: Retries, attempt: impl Fn() -> F) -> Result<T, RequestError>
where
    F: Future<Output = Result<T, RequestError>>,
{
    let backoff = Backoff {
        first: retries.backoff_factor,
        max: MAX_RETRY_DELAY,
    };
    let mut left = retries;
    loop {
        let error = match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let Some(fewer) = after_failure(left, &error) else {
            return Err(error);
        };
        left = fewer;
        debug!("trying a request again: {error}");
        let failures = retries.total - left.total;
        if failures > 1 {
            sleep(backoff.delay(failures)).await;
        }
    }
}

/// The retries that are left after the next one, or `None` if there is no next one.
fn after_failure(mut left: Retries, error: &RequestError) -> Option<Retries> {
    match error {
        RequestError::Web(WebError::Connect(_)) => {
            left.connect = left.connect.checked_sub(1)?;
        }
        RequestError::Web(WebError::Exchange(_)) | RequestError::Timeout(_) => {
            left.read = left.read.checked_sub(1)?;
        }
        RequestError::Status(status) if RETRIED_STATUSES.contains(&status.as_u16()) => {}
        _ => return None,
    }
    left.total = left.total.checked_sub(1)?;
    Some(left)
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, io};

    use tokio::time::Instant;

    use super::*;

    /// The second at which each try starts.
    async fn tries(error: fn() -> RequestError) -> Vec<u64> {
        let retries = Retries {
            total: 4,
            connect: 2,
            read: 0,
            backoff_factor: Duration::from_secs(1),
        };
        let start = Instant::now();
        let times = RefCell::new(Vec::new());
        let fail = || async {
            times.borrow_mut().push(start.elapsed().as_secs());
            Err::<(), _>(error())
        };
        assert!(with_retries(retries, fail).await.is_err());
        times.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn each_kind_of_failure_has_its_own_number_of_retries() {
        let refused = || WebError::Connect(io::ErrorKind::ConnectionRefused.into()).into();
        assert_eq!(
            tries(|| RequestError::Status(StatusCode::BAD_GATEWAY)).await,
            [0, 0, 2, 6, 14]
        );
        assert_eq!(tries(refused).await, [0, 0, 2]);
        assert_eq!(tries(|| RequestError::Timeout(Duration::ZERO)).await, [0]);
        assert_eq!(
            tries(|| RequestError::Status(StatusCode::NOT_FOUND)).await,
            [0]
        );
    }
}
