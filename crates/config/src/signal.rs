//! The signals that an action can send.

use configurator_util::text::suggest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// With Linux's numbers, also where a config is only read, as by `inject` on a Mac.
const SIGNALS: [(&str, i32); 15] = [
    ("HUP", 1),
    ("INT", 2),
    ("QUIT", 3),
    ("ABRT", 6),
    ("KILL", 9),
    ("USR1", 10),
    ("USR2", 12),
    ("ALRM", 14),
    ("TERM", 15),
    ("CONT", 18),
    ("STOP", 19),
    ("TSTP", 20),
    ("TTIN", 21),
    ("TTOU", 22),
    ("WINCH", 28),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    /// Without `SIG`.
    pub name: &'static str,
    pub number: i32,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown signal `{text}`; {suggestion}")]
pub struct UnknownSignal {
    text: String,
    suggestion: String,
}

impl Signal {
    /// Reads `HUP`, `SIGHUP`, `hup` or `1`.
    pub fn named(text: &str) -> Result<Self, UnknownSignal> {
        let upper = text.to_uppercase();
        let wanted = upper.strip_prefix("SIG").unwrap_or(&upper);
        for (name, number) in SIGNALS {
            if name == wanted || number.to_string() == wanted {
                return Ok(Self { name, number });
            }
        }
        Err(UnknownSignal {
            text: text.to_owned(),
            suggestion: suggest(wanted, SIGNALS.map(|(name, _)| name)),
        })
    }
}

impl Serialize for Signal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Signal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).map_err(serde::de::Error::custom)
    }
}
