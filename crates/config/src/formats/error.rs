//! Why a key cannot be edited, and the limits.

pub const MAX_FILE_BYTES: usize = 4 * 1024 * 1024;
/// What is noted of a member takes many times the memory of a short one's text.
pub const MAX_MEMBERS: usize = 50_000;
/// The TOML parser holds all tokens and values of a file at once.
pub const MAX_TOKENS: usize = 400_000;
pub const MAX_KEY_BYTES: usize = 512;
pub const MAX_KEY_PARTS: usize = 32;

/// No message quotes the file, which may hold secrets. Lines are counted from one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("the key cannot be written: {0}")]
    BadKey(&'static str),
    #[error("the key is over the limit of {MAX_KEY_PARTS} parts or {MAX_KEY_BYTES} bytes")]
    KeyTooLong,
    #[error("the value cannot be written: {0}")]
    BadValue(&'static str),
    #[error(
        "the value needs quotes or escapes, which programs read differently; set {0} only if that is the file's own format, and otherwise write the file from a template"
    )]
    NeedsFormat(&'static str),
    #[error("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    #[error(
        "the file is over the limit of {MAX_MEMBERS} entries, in the key's parents or in repeats of the key"
    )]
    TooManyMembers,
    #[error("the file is over the limit of {MAX_TOKENS} tokens of TOML")]
    TooManyTokens,
    #[error("line {line} does not parse: {cause}")]
    Syntax { line: usize, cause: String },
    #[error("the key is given twice, on lines {first} and {second}; remove one")]
    Duplicate { first: usize, second: usize },
    #[error(
        "the key is given twice, on lines {first} and {second}, and the program may use both; remove one if it reads only the last, or else write the file from a template"
    )]
    MayAddUp { first: usize, second: usize },
    #[error("two parameters name the key on line {line}; set only one of them")]
    SharedLine { line: usize },
    #[error("line {line}: the key's parent is not a mapping")]
    NotAMapping { line: usize },
    #[error("line {line}: the key holds a list or a mapping, not a single value")]
    NotAScalar { line: usize },
    #[error("line {line}: {cause}")]
    Unsupported { line: usize, cause: &'static str },
    #[error("the edit would not read back as it was written, because of the text around the key")]
    DoesNotReadBack,
}
