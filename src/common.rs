//! What several subcommands share: flags, parsers of flag values, and output.

pub use configurator_api::name::{NameError, namespace, object_name};
pub use configurator_util::console::{complain, print};

#[derive(Debug, thiserror::Error)]
#[error("write it as key=value")]
pub struct LabelError;

/// Parses the `key=value` of `--label`.
pub fn label(text: &str) -> Result<(String, String), LabelError> {
    let (key, value) = text.split_once('=').ok_or(LabelError)?;
    Ok((key.to_owned(), value.to_owned()))
}

/// An environment variable. An empty one counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
