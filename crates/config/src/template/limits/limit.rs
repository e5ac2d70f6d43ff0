//! The limits, by name.

use minijinja::{Error, ErrorKind};

const MIB: usize = 1024 * 1024;

/// Enough to loop over tens of thousands of objects, and spent in a fraction of a second.
pub const MAX_STEPS: u64 = 10_000_000;
pub const MAX_TEXT_BYTES: usize = 16 * MIB;
/// For the output and the values that are held at once. A text is copied once more as it becomes a value.
pub const MAX_MEMORY_BYTES: usize = 32 * MIB;
/// In one value, where a part that is in it twice counts twice, as it does when the value is printed or compared.
pub const MAX_VALUE_ITEMS: usize = 2_000_000;
pub const MAX_VALUE_TEXT_BYTES: usize = 256 * MIB;
/// Printing, comparing and dropping a value all recurse. Objects from the API server nest up to 128 deep.
pub const MAX_VALUE_DEPTH: usize = 150;
/// In minijinja's frames, of which a call of a macro takes several.
pub const MAX_RECURSION: usize = 100;
/// Parsing, compiling and dropping `a + b + c + …` or a run of `elif` all recurse.
pub const MAX_CHAIN_TOKENS: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Limit {
    #[error("the template does not finish within its limit of {MAX_STEPS} steps")]
    Steps,
    #[error("the text that the template renders is over the limit of 16 MiB")]
    Output,
    #[error("the template builds a text that is over the limit of 16 MiB")]
    Text,
    #[error("the template needs more than its limit of 32 MiB of memory")]
    Memory,
    #[error(
        "the template builds a value that is over the limit of {MAX_VALUE_ITEMS} items or 256 MiB"
    )]
    ValueSize,
    #[error(
        "the template builds a value that holds itself, or nests deeper than the limit of {MAX_VALUE_DEPTH}"
    )]
    ValueDepth,
    #[error(
        "the template's macros or loops are over the recursion limit of {MAX_RECURSION} frames"
    )]
    Recursion,
    #[error("the template has a range that is over the limit of 100000 numbers")]
    Range,
    #[error(
        "the template has an expression or a run of `elif` that is longer than the limit of {MAX_CHAIN_TOKENS}"
    )]
    Chain,
    #[error(
        "the template's input to fromyaml is over the limit of 100000 nodes, 64 levels or 8 MiB"
    )]
    Yaml,
    #[error("the template has a regex that is over the limit of 4 KiB, or of 8 MiB once compiled")]
    Regex,
    #[error("the template's regexes search for longer than their limit of 700 ms")]
    RegexTime,
}

impl Limit {
    pub fn exceeded_by(error: &Error) -> Option<Self> {
        if let Some(source) = std::error::Error::source(error)
            && let Some(limit) = source.downcast_ref()
        {
            return Some(*limit);
        }
        // minijinja tells its own limits apart only by their words.
        match (error.kind(), error.detail()) {
            (ErrorKind::OutOfFuel, _) => Some(Self::Steps),
            (_, Some("recursion limit exceeded")) => Some(Self::Recursion),
            (_, Some("range has too many elements")) => Some(Self::Range),
            _ => None,
        }
    }
}

impl From<Limit> for Error {
    fn from(limit: Limit) -> Self {
        Self::from(ErrorKind::InvalidOperation).with_source(limit)
    }
}
