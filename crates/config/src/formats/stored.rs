//! A [`Format`] in the journal, which release 0.1.0 can still open after a downgrade.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Format;

#[derive(Serialize, Deserialize)]
struct StoredFormat {
    /// One that 0.1.0 knows.
    format: Format,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exact_format: Option<Format>,
}

pub fn serialize<S: Serializer>(format: &Format, serializer: S) -> Result<S::Ok, S::Error> {
    let stored = StoredFormat {
        format: format.family(),
        exact_format: (*format != format.family()).then_some(*format),
    };
    stored.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Format, D::Error> {
    let stored = StoredFormat::deserialize(deserializer)?;
    Ok(stored.exact_format.unwrap_or(stored.format))
}
