//! `configurator ready`, the startup probe of an injected sidecar.
//!
//! A service mesh sends the kubelet's HTTP, TCP and gRPC probes through its proxy, which may start only after the sidecar.
//! It leaves a command and the loopback interface alone.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    process::ExitCode,
};

use anyhow::{anyhow, bail};
use configurator_cluster::runtime::admin::UNIX_PREFIX;
use configurator_util::console::print;

use super::Exit;

/// Ask a sidecar's /readyz, and exit 0 if it is ready. Use it as an `exec` probe
#[derive(clap::Args)]
#[command(after_help = "Example:\n  configurator ready :9797")]
pub struct Args {
    /// The sidecar's --listen
    #[arg(value_name = "ADDR")]
    address: String,
}

impl Args {
    pub fn run(self) -> Exit {
        let answer = ask(&self.address)
            .map_err(|error| anyhow!("the sidecar does not answer on {}: {error}", self.address))?;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        if head.split(' ').nth(1) != Some("200") {
            bail!("the sidecar is not ready: {}", body.trim_end());
        }
        print(body)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn ask(address: &str) -> io::Result<String> {
    if let Some(path) = address.strip_prefix(UNIX_PREFIX) {
        return get_readiness(UnixStream::connect(path)?);
    }
    let host = if address.starts_with(':') {
        "127.0.0.1"
    } else {
        ""
    };
    get_readiness(TcpStream::connect(format!("{host}{address}"))?)
}

/// It runs within the sidecar's memory limit, so it does without an HTTP client. The server ends a slow connection.
fn get_readiness(mut stream: impl Read + Write) -> io::Result<String> {
    stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    io::read_to_string(stream)
}
