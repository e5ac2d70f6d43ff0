//! The `socket` action.

use std::{io, os::fd::AsRawFd, path::Path};

use configurator_cluster::net;
use configurator_core::Delivery;
use rustix::fs::{Mode, OFlags};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::UnixStream,
};

use super::{
    deadline::Deadline,
    error::{ActionError, connect_delivery},
};
use crate::{process::Output, roots};

/// A connection by TCP or by a Unix socket.
trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Sends one line to a Unix socket's path or to `host:port`, and reads until the other side closes.
pub async fn send(
    address: &str,
    line: &str,
    max_bytes: usize,
    deadline: Deadline,
) -> Result<Output, ActionError> {
    let stream = deadline
        .limit(Delivery::Unreachable, connect(address))
        .await?
        .map_err(|error| {
            ActionError::new(connect_delivery(&error), "cannot connect")
                .with_detail(format!("{address}: {error}"))
        })?;
    let response = deadline
        .limit(Delivery::Started, exchange(stream, line, max_bytes))
        .await?
        .map_err(|error| ActionError::new(Delivery::Started, "failed").with_detail(error))?;
    Ok(Output::from_stdout(response))
}

async fn connect(address: &str) -> io::Result<Box<dyn Stream>> {
    if address.contains('/') {
        Ok(Box::new(connect_to_path(Path::new(address)).await?))
    } else {
        Ok(Box::new(net::connect(address).await?))
    }
}

async fn connect_to_path(path: &Path) -> io::Result<UnixStream> {
    let reached = roots::reach(path)?;
    if reached == path {
        return UnixStream::connect(path).await;
    }
    // An address has at most 107 bytes, which the way through another root may exceed.
    let socket = rustix::fs::open(reached, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    UnixStream::connect(format!("/proc/self/fd/{}", socket.as_raw_fd())).await
}

async fn exchange(mut stream: Box<dyn Stream>, line: &str, max_bytes: usize) -> io::Result<String> {
    let line = format!("{}\n", line.strip_suffix('\n').unwrap_or(line));
    stream.write_all(line.as_bytes()).await?;
    // This tells a server that waits for more lines that there are none. It fails if the server has already closed.
    let _ = stream.shutdown().await;

    let mut response = Vec::new();
    stream
        .take(max_bytes as u64)
        .read_to_end(&mut response)
        .await?;
    Ok(String::from_utf8_lossy(&response).into_owned())
}
