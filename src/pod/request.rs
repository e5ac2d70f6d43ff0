//! `configurator request`

use std::{process::ExitCode, time::Duration};

use anyhow::bail;
use configurator_sidecar::{NOT_REACHED_EXIT_CODE, Request};
use configurator_util::{console, time::parse_duration};

use super::Exit;

const AFTER_HELP: &str = "\
A command finds this program in $CONFIGURATOR_PROGRAM. It exits with 75 if nothing listens at the address, and with 1 on
any other error, such as an unexpected HTTP status.

Examples:
  configurator request http://127.0.0.1:9090/-/reload --method POST
  configurator request /run/haproxy.sock --send 'show info'";

/// Ask a URL or a socket and print the answer, for a config's commands in an image without curl or socat
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A URL. With --send, a Unix socket's path or HOST:PORT
    address: String,
    /// Send this line, and read until the other side closes
    #[arg(long, value_name = "LINE", conflicts_with_all = ["method", "insecure", "status"])]
    send: Option<String>,
    /// The HTTP method
    #[arg(long, default_value = "GET")]
    method: String,
    /// The HTTP statuses that count as success, such as 200,404 [default: any 2xx]
    #[arg(long, value_name = "CODES", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(100..600))]
    status: Vec<u16>,
    /// Accept any HTTPS certificate
    #[arg(long)]
    insecure: bool,
    /// The time limit
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,
}

impl Args {
    pub async fn run(self) -> Exit {
        let request = match self.send {
            Some(line) => Request::Socket {
                address: self.address,
                line,
            },
            None => Request::Http {
                url: self.address,
                method: self.method,
                insecure: self.insecure,
                status: self.status,
            },
        };
        match request.send(self.timeout).await {
            Ok(answer) => {
                console::print(&answer)?;
                Ok(ExitCode::SUCCESS)
            }
            Err(error) if error.is_unreachable => {
                console::complain(&format!("error: {}", error.message));
                Ok(ExitCode::from(NOT_REACHED_EXIT_CODE))
            }
            Err(error) => bail!(error.message),
        }
    }
}
