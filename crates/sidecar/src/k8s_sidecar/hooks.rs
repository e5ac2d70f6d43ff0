//! What follows a change of the files: the script, then the request. A failure of either is only logged.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use configurator_util::url::redact_url_and_query;
use rustix::fs::{Access, access};
use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::{http::HttpClient, settings::ReloadRequest};
use crate::{
    process,
    process::{Exit, Spawner, Trace},
};

/// A script that hangs would hold up every later request.
const MAX_SCRIPT_TIME: Duration = Duration::from_secs(300);

pub struct Hooks {
    pub script: Option<PathBuf>,
    pub request: Option<ReloadRequest>,
    pub spawner: Spawner,
    pub http: Arc<HttpClient>,
}

impl Hooks {
    pub async fn run_script(&self) {
        let Some(script) = &self.script else {
            return;
        };
        let name = script.display();
        let deadline = Instant::now() + MAX_SCRIPT_TIME;
        let trace = Trace::default();
        let (exit, output) =
            match process::run(&self.spawner, command(script), deadline, &trace).await {
                Ok(ended) => ended,
                Err(error) => return warn!("cannot run the script {name}: {error}"),
            };
        // Not in the warning, since a script may print a Secret.
        debug!(output.stdout, output.stderr, "the output of {name}");
        match exit {
            Exit::Code(0) => info!("ran the script {name}"),
            Exit::Code(code) => {
                warn!("the script {name} exited {code}; LOG_LEVEL=DEBUG shows its output")
            }
            Exit::Signal(signal) => warn!("the script {name} was killed by signal {signal}"),
            Exit::TimedOut => {
                warn!("the script {name} was killed at the limit of {MAX_SCRIPT_TIME:?}")
            }
        }
    }

    pub async fn send_request(&self) {
        let Some(request) = &self.request else {
            return;
        };
        let method = &request.method;
        let url = redact_url_and_query(request.url.as_str());
        match self.http.reload(request).await {
            Ok(status) => info!("{method} {url}: {status}"),
            Err(error) => warn!("{method} {url} failed: {error}"),
        }
    }
}

/// A script that is mounted from a ConfigMap is seldom executable.
fn command(script: &Path) -> Command {
    if access(script, Access::EXEC_OK).is_ok() {
        return Command::new(script);
    }
    let mut command = Command::new("sh");
    command.arg(script);
    command
}
