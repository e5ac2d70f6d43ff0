//! Reads text as Go does, since the tools that this program replaces are written in it.

mod csv;
mod quote;
mod regexp;

pub use csv::{CsvError, split_csv};
pub use quote::unquote;
pub use regexp::{Alphabet, translate_regex};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("write true or false")]
pub struct InvalidBool;

/// Accepts the spellings of `strconv.ParseBool`.
pub fn parse_bool(text: &str) -> Result<bool, InvalidBool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(InvalidBool),
    }
}
