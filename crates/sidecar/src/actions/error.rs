//! How an action can fail, and whether it had reached the app by then.

use std::{fmt, io, time::Duration};

use configurator_cluster::{net, web::WebError};
use configurator_core::Delivery;
use configurator_util::text::{head, tail};
use http::StatusCode;

use crate::process::{Output, SignalError};

/// How much of a failed command's output is shown.
const MAX_LAST_WORDS_BYTES: usize = 4096;
const MAX_BRIEF_BYTES: usize = 300;
/// How much is shown of each end of an output that failed its `match`. It may be a whole file or page.
const MAX_EXCERPT_BYTES: usize = 100;

/// What a command starts with.
#[derive(Debug)]
pub enum Executable {
    Interpreter(String),
    /// Its name comes from a template and may hold a Secret, so a summary leaves it out.
    Program,
}

impl fmt::Display for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interpreter(name) => write!(f, "its interpreter {name}"),
            Self::Program => f.write_str("its program"),
        }
    }
}

/// `Display` gives the [summary](Self::summary), which reads on from the action's label: "reload exited 1".
#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error("is empty")]
    EmptyCommand,
    #[error("{}", spawn_summary(executable, error))]
    Spawn {
        executable: Executable,
        program: String,
        error: io::Error,
    },
    #[error("exited {code}")]
    Exited { code: i32, output: Output },
    #[error("was killed by signal {signal}")]
    Killed { signal: i32, output: Output },
    #[error("timed out after {timeout:?}")]
    TimedOut { timeout: Duration, output: Output },
    #[error("timed out after {0:?}")]
    ConnectTimedOut(Duration),
    #[error("failed: {0}")]
    Signal(#[from] SignalError),
    /// `url` has no credentials in it.
    #[error("failed")]
    Http { url: String, error: WebError },
    #[error("was answered {status}")]
    HttpStatus { status: StatusCode, body: Output },
    #[error("cannot connect")]
    SocketConnect { address: String, error: io::Error },
    #[error("failed")]
    SocketExchange(io::Error),
    #[error("has no child to restart; `restart` works only under `configurator exec`")]
    NoChild,
    #[error("cannot be rendered")]
    Render(String),
    #[error("has a `match` that is not a regex")]
    InvalidMatch(regex::Error),
    #[error("did not print what `match` expects")]
    NoMatch { pattern: String, output: Output },
    #[error("at step {number} {error}")]
    Step { number: usize, error: Box<Self> },
}

impl ActionError {
    /// What went wrong, in words that never hold a Secret.
    pub fn summary(&self) -> String {
        self.to_string()
    }

    /// The rest of the message, which may hold a Secret. It may be empty.
    pub fn detail(&self) -> String {
        match self {
            Self::EmptyCommand | Self::ConnectTimedOut(_) | Self::Signal(_) | Self::NoChild => {
                String::new()
            }
            Self::Spawn { program, error, .. } => format!("{program}: {error}"),
            Self::Exited { output, .. }
            | Self::Killed { output, .. }
            | Self::TimedOut { output, .. }
            | Self::HttpStatus { body: output, .. } => last_words(output, MAX_LAST_WORDS_BYTES),
            Self::Http { url, error } => format!("{url}: {error}"),
            Self::SocketConnect { address, error } => format!("{address}: {error}"),
            Self::SocketExchange(error) => error.to_string(),
            Self::Render(message) => message.clone(),
            Self::InvalidMatch(error) => error.to_string(),
            Self::NoMatch { pattern, output } => {
                format!("wanted `{pattern}`, got {}", exact_output(output))
            }
            Self::Step { error, .. } => error.detail(),
        }
    }

    /// [`Self::detail`] for a `get`, whose output is often a whole file and seldom says why it failed.
    pub fn brief_detail(&self) -> String {
        match self {
            Self::Exited { output, .. }
            | Self::Killed { output, .. }
            | Self::TimedOut { output, .. }
            | Self::HttpStatus { body: output, .. } => last_words(output, MAX_BRIEF_BYTES),
            Self::Step { error, .. } => error.brief_detail(),
            _ => self.detail(),
        }
    }

    pub fn delivery(&self) -> Delivery {
        match self {
            Self::ConnectTimedOut(_) => Delivery::Unreachable,
            Self::EmptyCommand | Self::Spawn { .. } | Self::NoChild | Self::Render(_) => {
                Delivery::NotStarted
            }
            Self::Exited { .. }
            | Self::Killed { .. }
            | Self::TimedOut { .. }
            | Self::HttpStatus { .. }
            | Self::SocketExchange(_)
            | Self::InvalidMatch(_)
            | Self::NoMatch { .. } => Delivery::Started,
            Self::Signal(error) => signal_delivery(error),
            Self::Http { error, .. } => http_delivery(error),
            Self::SocketConnect { error, .. } => connect_delivery(error),
            Self::Step { number: 1, error } => error.delivery(),
            Self::Step { .. } => Delivery::Started,
        }
    }
}

fn signal_delivery(error: &SignalError) -> Delivery {
    match error {
        SignalError::NoProcess
        | SignalError::NotHandled { .. }
        | SignalError::NoHandlerSeen { .. } => Delivery::Unreachable,
        SignalError::Unknown(_) | SignalError::NotPermitted { .. } | SignalError::Failed { .. } => {
            Delivery::NotStarted
        }
        SignalError::PartlySent(_) => Delivery::Started,
    }
}

fn http_delivery(error: &WebError) -> Delivery {
    match error {
        WebError::Connect(error) => connect_delivery(error),
        WebError::ConnectTimeout(_) => Delivery::Unreachable,
        WebError::Url(_) | WebError::InvalidRequest(_) => Delivery::NotStarted,
        WebError::Timeout(_) | WebError::Exchange(_) | WebError::TooManyRedirects(_) => {
            Delivery::Started
        }
    }
}

fn connect_delivery(error: &io::Error) -> Delivery {
    if net::is_unreachable(error) {
        Delivery::Unreachable
    } else {
        Delivery::NotStarted
    }
}

fn spawn_summary(executable: &Executable, error: &io::Error) -> String {
    if error.kind() == io::ErrorKind::NotFound {
        format!(
            "cannot start, since {executable} is not in the sidecar's image; add it, or run from the app's image"
        )
    } else {
        format!("cannot start {executable}")
    }
}

/// The end of stdout followed by the end of stderr, which is where a program says why it failed.
fn last_words(output: &Output, max_bytes: usize) -> String {
    let stdout = tail(output.stdout.trim(), max_bytes);
    let stderr = tail(output.stderr.trim(), max_bytes);
    let both = format!("{stdout}\n{stderr}");
    tail(both.trim(), max_bytes).to_owned()
}

/// Each stream as `match` saw it. Nothing is trimmed, since a final newline is a common reason for a mismatch.
fn exact_output(output: &Output) -> String {
    let stdout = excerpt(&output.stdout);
    if output.stderr.is_empty() {
        return stdout;
    }
    format!("{stdout}, and on stderr {}", excerpt(&output.stderr))
}

fn excerpt(text: &str) -> String {
    if text.len() <= 2 * MAX_EXCERPT_BYTES {
        return format!("{text:?}");
    }
    format!(
        "{:?} ... {:?} ({} bytes)",
        head(text, MAX_EXCERPT_BYTES),
        tail(text, MAX_EXCERPT_BYTES),
        text.len()
    )
}
