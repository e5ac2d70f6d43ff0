//! The JSON document that a journal file holds.

use configurator_util::time::Now;
use serde::{Deserialize, Serialize};

use super::{decode, encode, extras::Extras, v1};
use crate::State;

pub const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Document {
    version: u64,
    /// The boot, and the run of PID 1, under which the state was true.
    #[serde(default)]
    pub init: String,
    state: v1::State,
    #[serde(default)]
    extras: Extras,
}

impl Document {
    /// The state's times are monotonic, which means nothing to a later sidecar. They are stored as
    /// wall-clock times, by the reading `clocks`. The same state and reading give the same document.
    pub fn new(state: &State, init: &str, clocks: Now) -> Self {
        let (state, extras) = encode::state(state, clocks);
        Self {
            version: VERSION,
            init: init.to_owned(),
            state,
            extras,
        }
    }

    pub fn into_state(self, now: Now) -> State {
        decode::state(self.state, self.extras, now)
    }
}

/// The version of a document, which can be read whatever the rest holds.
pub fn version_of(json: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let header: Header = serde_json::from_slice(json).ok()?;
    Some(header.version)
}
