//! What a workload last saw of its sources, as it is stored in an annotation outside its pod template.
//!
//! The serialized form is released, and `tests/fixtures/reloader` holds it fixed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::source::KeySelection;
use crate::kind::SourceType;

/// Holds a workload's [`SeenRecord`].
pub const RECORD_ANNOTATION: &str = "rtcfg.dvext.io/reloader-seen";
/// Marks the backup of a Job that is being recreated, and describes that Job.
pub const REPLACES_ANNOTATION: &str = "rtcfg.dvext.io/reloader-replaces";
/// The `v` of both annotations.
pub const FORMAT_VERSION: u64 = 1;

pub type SeenByType = BTreeMap<SourceType, SeenSources>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SeenRecord {
    #[serde(rename = "v")]
    format_version: u64,
    /// The workload's. A record that came with a copied manifest says nothing about this workload's pods.
    pub uid: String,
    /// Grows with each change, so that a record which `kubectl rollout undo` brought back is known to be old.
    pub serial: u64,
    /// When the last rollout began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_at: Option<Timestamp>,
    pub sources: SeenByType,
}

/// The sources of one type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeenSources {
    /// The `reload` annotation at the time. A name that it matches and that `seen` lacks did not exist.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub patterns: String,
    pub seen: BTreeMap<String, Seen>,
}

/// What was seen of one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Seen {
    Absent,
    /// It existed, but was not read.
    Skipped,
    Content {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        keys: KeySelection,
        digest: String,
    },
    /// The hashes of what pods had mounted of a SecretProviderClass.
    Mounts(BTreeSet<String>),
}

#[derive(Debug, thiserror::Error)]
pub enum StoredFormatError {
    #[error("it has version {0}, from a newer configurator")]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

/// Parses an annotation that the reloader stored, if its version is a known one.
pub fn parse_stored<T: DeserializeOwned>(text: &str) -> Result<T, StoredFormatError> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u64,
    }
    let Versioned { v: version } = serde_json::from_str(text)?;
    if version > FORMAT_VERSION {
        return Err(StoredFormatError::Newer(version));
    }
    Ok(serde_json::from_str(text)?)
}

impl SeenRecord {
    /// The record of a workload that has seen nothing yet.
    pub fn empty(uid: &str) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            uid: uid.to_owned(),
            serial: 0,
            rolled_at: None,
            sources: SeenByType::new(),
        }
    }

    /// The record that follows this one.
    pub fn next(&self, sources: SeenByType) -> Self {
        Self {
            format_version: self.format_version,
            uid: self.uid.clone(),
            serial: self.serial.saturating_add(1),
            rolled_at: self.rolled_at,
            sources,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use configurator_util::testing::seeded;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::SourceDigests;

    const V1: &str = include_str!("../../../../tests/fixtures/reloader/seen-v1.json");

    fn parse(text: &str) -> Result<SeenRecord, StoredFormatError> {
        parse_stored(text)
    }

    #[test]
    fn version_1_is_read_and_written_without_loss() {
        let released = include_str!("../../../../tests/fixtures/96b0652/reloader-seen.json");
        for stored in [V1, released] {
            assert_eq!(
                json!(parse(stored).unwrap()),
                stored.parse::<Value>().unwrap()
            );
        }
    }

    #[test]
    fn version_1_digests_are_still_made_the_same_way() {
        let data = json!({"password": "aHVudGVyMg==", "unused": ""});
        let secret = json!({"metadata": {"uid": "uid-of-db"}, "data": data});
        let digests = SourceDigests::parse(SourceType::Secret, &secret.to_string()).unwrap();
        let keys = Some(["password".to_owned()].into());
        let digest = digests.digest(&keys);

        let secrets = &parse(V1).unwrap().sources[&SourceType::Secret];

        assert_eq!(secrets.seen["db"], Seen::Content { keys, digest });
    }

    #[test]
    fn a_newer_version_is_told_from_damage() {
        let newer = parse(r#"{"v": 2, "sources": []}"#);
        assert!(matches!(newer, Err(StoredFormatError::Newer(2))));

        let damaged = parse(r#"{"v": 1, "sources": []}"#);
        assert!(matches!(damaged, Err(StoredFormatError::Damaged(_))));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn an_edited_record_is_refused_or_survives_a_rewrite(at in 0..V1.len(), edit in "[ -~]{0,3}") {
            let edited = format!("{}{edit}{}", &V1[..at], &V1[at + 1..]);
            if let Ok(record) = parse(&edited) {
                prop_assert_eq!(parse(&record.to_json()).unwrap(), record);
            }
        }
    }
}
