//! Sets up the log.

use std::{
    fs::OpenOptions,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tracing::Level;
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, writer::BoxMakeWriter},
    prelude::*,
};

/// What the name of each crate in the workspace starts with.
const CRATE_PREFIX: &str = "configurator";

pub struct LogConfig {
    pub format: LogFormat,
    pub level: Level,
    /// A file that the log is appended to, as well as to stderr.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot open the log file {}: {source}", path.display())]
pub struct LogFileError {
    path: PathBuf,
    source: io::Error,
}

/// The level for klog's `-v N`. What a service with a Secret source withholds is logged at `TRACE`.
pub fn level_for_verbosity(verbosity: u8) -> Level {
    match verbosity {
        0..2 => Level::INFO,
        2..4 => Level::DEBUG,
        4.. => Level::TRACE,
    }
}

pub(super) fn start(config: LogConfig) -> Result<(), LogFileError> {
    let writer = match &config.file {
        Some(path) => stderr_and_file(path)?,
        None => BoxMakeWriter::new(io::stderr),
    };
    let layer = fmt::layer()
        .with_target(false)
        .with_writer(writer)
        // Reporting a closed stderr on stderr would panic.
        .log_internal_errors(false);
    let layer = match config.format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    // Libraries stay quiet, because kube would log whole objects, Secrets included.
    let only_our_crates = Targets::new().with_target(CRATE_PREFIX, config.level);
    tracing_subscriber::registry()
        .with(layer)
        .with(only_our_crates)
        .init();
    Ok(())
}

fn stderr_and_file(path: &Path) -> Result<BoxMakeWriter, LogFileError> {
    match OpenOptions::new().create(true).append(true).open(path) {
        Ok(file) => Ok(BoxMakeWriter::new(io::stderr.and(Arc::new(file)))),
        Err(source) => Err(LogFileError {
            path: path.to_owned(),
            source,
        }),
    }
}
