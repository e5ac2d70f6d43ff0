//! Says what the program has, where it is only a guess that this is the value which was set.

use configurator_api::spelling::{is_same, resembles};
use configurator_util::text::quoted;

use super::view::StatusView;
use crate::{
    desired::GenericVersion,
    drift::shown,
    reason::{Explanation, Reason},
};

impl StatusView<'_> {
    /// `FINE` may be the program's word for `debug`, and `info` what it makes of a typo. Only a person can tell.
    pub(super) fn assumed_spellings(&self, version: &GenericVersion) -> Option<Explanation> {
        let mut notes = Vec::new();
        for (name, value) in &version.values {
            let value = value.to_string();
            if let Some(applied) = self.state.applied.parameters.get(name)
                && let Some(printed) = &applied.read_back
                && !is_same(&value, printed)
                && !resembles(&value, printed)
            {
                notes.push(format!(
                    "the program has {} for {name}, which is taken to mean {}",
                    shown(printed, name, self.state.service()),
                    quoted(&value)
                ));
            }
        }
        (!notes.is_empty()).then(|| Reason::SpellingAssumed.because(notes.join("; ")))
    }
}
