//! Sends the reload request and downloads files, with retries, redirects and the proxy of the environment.

use std::time::Duration;

use configurator_cluster::{
    web,
    web::{Trust, WebError},
};
use configurator_util::time::Backoff;
use http::{
    Method, Request, Response, StatusCode, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, LOCATION},
};
use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};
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
    #[error("it is over the limit of {MAX_REDIRECTS} redirects")]
    TooManyRedirects,
}

pub struct HttpClient {
    settings: HttpSettings,
    /// The credentials are this server's, if there is one.
    reload_url: Option<Uri>,
    proxies: Matcher,
    download_slots: Semaphore,
}

#[derive(Clone)]
struct Call {
    method: Method,
    url: Uri,
    json_body: Option<String>,
    has_credentials: bool,
}

impl HttpClient {
    pub fn new(settings: HttpSettings, reload_url: Option<Uri>) -> Self {
        Self {
            settings,
            reload_url,
            proxies: Matcher::from_env(),
            download_slots: Semaphore::new(MAX_PARALLEL_DOWNLOADS),
        }
    }

    pub async fn reload(&self, request: &ReloadRequest) -> Result<StatusCode, RequestError> {
        let call = Call {
            method: request.method.clone(),
            url: request.url.clone(),
            json_body: request.json_body.clone(),
            has_credentials: true,
        };
        let response = with_retries(self.settings.retries, || self.try_once(&call)).await?;
        Ok(response.status())
    }

    pub async fn download(&self, url: &str) -> Result<Vec<u8>, RequestError> {
        let url = web::parse_url(url).map_err(WebError::from)?;
        // Whoever can label a ConfigMap chooses this URL, and must not be sent Grafana's admin password.
        let has_credentials = self
            .reload_url
            .as_ref()
            .is_none_or(|own| web::is_same_origin(own, &url));
        let call = Call {
            method: Method::GET,
            url,
            json_body: None,
            has_credentials,
        };
        let try_in_turn = || async {
            let _slot = self.download_slots.acquire().await;
            self.try_once(&call).await
        };
        Ok(with_retries(self.settings.retries, try_in_turn)
            .await?
            .into_body())
    }

    async fn try_once(&self, call: &Call) -> Result<Response<Vec<u8>>, RequestError> {
        let limit = self.settings.timeout;
        let response = timeout(limit, self.follow_redirects(call.clone()))
            .await
            .map_err(|_| RequestError::Timeout(limit))??;
        let status = response.status();
        let is_accepted = status.is_success()
            || (status.is_server_error() && self.settings.accepts_server_errors);
        if !is_accepted {
            return Err(RequestError::Status(status));
        }
        if response.body().len() > MAX_BODY_BYTES {
            return Err(RequestError::TooLarge);
        }
        Ok(response)
    }

    async fn follow_redirects(&self, mut call: Call) -> Result<Response<Vec<u8>>, RequestError> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&call).await?;
            let status = response.status();
            let location = response.headers().get(LOCATION);
            let Some(location) = location.filter(|_| status.is_redirection()) else {
                return Ok(response);
            };
            let location = String::from_utf8_lossy(location.as_bytes());
            let url = web::resolve_url(&call.url, &location).map_err(WebError::from)?;
            call.has_credentials &= web::is_same_origin(&call.url, &url);
            call.url = url;
            if !matches!(
                status,
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            ) {
                call.method = Method::GET;
                call.json_body = None;
            }
        }
        Err(RequestError::TooManyRedirects)
    }

    async fn send(&self, call: &Call) -> Result<Response<Vec<u8>>, WebError> {
        let mut request = Request::builder().method(&call.method).uri(&call.url);
        if call.has_credentials
            && let Some(header) = authorization(&self.settings.credentials)
        {
            request = request.header(AUTHORIZATION, header);
        }
        if call.json_body.is_some() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        let request = request.body(call.json_body.clone().unwrap_or_default())?;
        let proxy = self.proxies.intercept(&call.url);
        // One byte more tells a body that is over the limit from one that just fits.
        web::fetch_bytes(request, self.trust(), proxy.as_ref(), MAX_BODY_BYTES + 1).await
    }

    fn trust(&self) -> Trust<'_> {
        match &self.settings.ca_file {
            _ if self.settings.skips_tls_verify => Trust::Anyone,
            Some(path) => Trust::Ca(path),
            None => Trust::System,
        }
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
        RequestError::Web(WebError::Connect(_) | WebError::Proxy(_) | WebError::Tls(_)) => {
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
