//! The unit of work: one difference between what is desired and what is applied.

use configurator_api::Key;
use configurator_util::digest::Digest;
use serde::{Deserialize, Serialize};

/// An item names the version that is desired. So a new version of an input is a new item, and
/// starts with no failures. The journal's extras store it as it serializes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WorkItem {
    /// The Generic with this uid is still wanted, but keeps another from being undone. This item is
    /// never in a diff: the retry queue adds it to a removal that fails alone.
    Eviction(String),
    /// The Generic with this uid is deleted or expired, or no longer selects the pod.
    Removal(String),
    /// The files on disk differ from what is applied.
    Files,
    /// The process may not have the applied value of this parameter.
    Parameter(String),
    /// A reload is pending.
    Reload,
    /// The config was edited.
    Config(Digest),
    /// The pod's labels changed, and a template reads them.
    Labels(Digest),
    Source {
        name: String,
        /// `None` for a whole source, of which no version is applied yet.
        object: Option<Key>,
        /// `None` if the object was deleted.
        version: Option<Digest>,
    },
    Generic {
        uid: String,
        generation: i64,
    },
}

impl WorkItem {
    /// Whether it leads to a state that was good before, and is therefore never given up.
    pub(crate) fn goes_back(&self) -> bool {
        self.is_repair() || matches!(self, Self::Removal(_) | Self::Eviction(_))
    }

    /// Whether it only brings the app in line with what is applied, and takes no input.
    pub(crate) fn is_repair(&self) -> bool {
        matches!(self, Self::Files | Self::Parameter(_) | Self::Reload)
    }

    /// Whether it is an input other than a Generic.
    pub(super) fn is_base_input(&self) -> bool {
        matches!(
            self,
            Self::Config(_) | Self::Labels(_) | Self::Source { .. }
        )
    }

    /// The same for every version of one base input.
    pub(super) fn without_version(&self) -> Self {
        let mut item = self.clone();
        match &mut item {
            Self::Config(digest) | Self::Labels(digest) => *digest = Digest::NONE,
            Self::Source { version, .. } => *version = None,
            _ => {}
        }
        item
    }

    pub(super) fn is_config(&self) -> bool {
        matches!(self, Self::Config(_))
    }

    pub(super) fn is_eviction(&self) -> bool {
        matches!(self, Self::Eviction(_))
    }

    pub(super) fn generic_uid(&self) -> Option<&str> {
        match self {
            Self::Eviction(uid) | Self::Removal(uid) | Self::Generic { uid, .. } => Some(uid),
            _ => None,
        }
    }

    pub(super) fn source_name(&self) -> Option<&str> {
        match self {
            Self::Source { name, .. } => Some(name),
            _ => None,
        }
    }
}
