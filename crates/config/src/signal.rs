//! The signals that an action can send.

use configurator_util::text::suggest;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

/// With Linux's numbers, also where a config is only read, as by `inject` on a Mac.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Signal {
    Hup = 1,
    Int = 2,
    Quit = 3,
    Abrt = 6,
    Kill = 9,
    Usr1 = 10,
    Usr2 = 12,
    Alrm = 14,
    Term = 15,
    Cont = 18,
    Stop = 19,
    Tstp = 20,
    Ttin = 21,
    Ttou = 22,
    Winch = 28,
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
        for signal in Self::iter() {
            if signal.name() == wanted || (signal as i32).to_string() == wanted {
                return Ok(signal);
            }
        }
        Err(UnknownSignal {
            text: text.to_owned(),
            suggestion: suggest(wanted, Self::iter().map(Self::name)),
        })
    }

    /// Without `SIG`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
