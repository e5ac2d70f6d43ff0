//! What several subcommands share: flags, parsers of flag values, and output.

use anyhow::{Context, Result};
pub use configurator_api::name::{namespace, object_name};
pub use configurator_util::console::{complain, print};

/// Parses the `key=value` of `--label`.
pub fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as key=value")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// An environment variable. An empty one counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
