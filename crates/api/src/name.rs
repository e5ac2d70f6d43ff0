//! Checks the names of objects and namespaces, which become parts of URLs.

use configurator_util::text::quoted;

pub const MAX_NAME_BYTES: usize = 253;
const MAX_NAMESPACE_BYTES: usize = 63;

/// A name that Kubernetes would not accept.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NameError {
    #[error(
        "{} is not a namespace; write at most {MAX_NAMESPACE_BYTES} lower-case letters, digits and dashes",
        quoted(.0)
    )]
    Namespace(String),
    #[error(
        "{} is not a name; write lower-case letters and digits, with dashes or dots between",
        quoted(.0)
    )]
    ObjectName(String),
}

pub fn namespace(text: &str) -> Result<String, NameError> {
    if text.len() > MAX_NAMESPACE_BYTES || !is_dns_label(text) {
        return Err(NameError::Namespace(text.to_owned()));
    }
    Ok(text.to_owned())
}

pub fn object_name(text: &str) -> Result<String, NameError> {
    if text.len() > MAX_NAME_BYTES || !text.split('.').all(is_dns_label) {
        return Err(NameError::ObjectName(text.to_owned()));
    }
    Ok(text.to_owned())
}

fn is_dns_label(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || c == '-')
}
