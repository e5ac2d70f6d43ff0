//! The `http` and `socket` actions for a command, which may learn the address only as it runs.

use std::time::Duration;

use configurator_config::Http;
use configurator_core::Delivery;
use tokio::time::Instant;

use super::{ActionError, deadline::Deadline, http, socket};

/// `EX_TEMPFAIL`. A `reload` that exits with it has not reached the app.
pub const NOT_REACHED_EXIT_CODE: u8 = 75;

/// More than an action reads, since a command may need all that a large program lists.
const MAX_ANSWER_BYTES: usize = 16 * 1024 * 1024;

pub enum Request {
    Http {
        url: String,
        method: String,
        insecure: bool,
        /// The statuses that count as success. With none, any 2xx does.
        status: Vec<u16>,
    },
    Socket {
        address: String,
        line: String,
    },
}

pub struct RequestError {
    pub message: String,
    /// Whether nothing listens at the address.
    pub is_unreachable: bool,
}

impl Request {
    /// Gives the answer.
    pub async fn send(self, timeout: Duration) -> Result<String, RequestError> {
        let deadline = Deadline {
            at: Instant::now() + timeout,
            timeout,
        };
        let output = match self {
            Self::Http {
                url,
                method,
                insecure,
                status,
            } => {
                let call = Http {
                    url,
                    method,
                    insecure,
                    status,
                    headers: Vec::new(),
                    body: None,
                    ca: None,
                    basic_auth: None,
                };
                http::send(&call, MAX_ANSWER_BYTES, deadline).await?
            }
            Self::Socket { address, line } => {
                socket::send(&address, &line, MAX_ANSWER_BYTES, deadline).await?
            }
        };
        Ok(output.stdout)
    }
}

impl From<ActionError> for RequestError {
    fn from(error: ActionError) -> Self {
        let mut message = format!("the request {}", error.summary);
        if !error.detail.is_empty() {
            message += &format!(": {}", error.detail);
        }
        Self {
            message,
            is_unreachable: error.delivery == Delivery::Unreachable,
        }
    }
}
