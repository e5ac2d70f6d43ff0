//! What is kept of a ConfigMap or a Secret: its metadata and digests, never its content.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use configurator_api::object::metadata_of;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use ring::digest::{Digest, SHA256, digest};
use serde::Deserialize;

use super::hash::{fingerprint, keyed_hash, reloader_hash};
use crate::{kind::SourceType, options::ReloaderOptions};

/// Some of a source's keys, or `None` for all that it has.
pub type KeySelection = Option<BTreeSet<String>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SourceObject {
    metadata: ObjectMeta,
    data: BTreeMap<String, Option<String>>,
    binary_data: BTreeMap<String, Option<String>>,
}

/// What a watch keeps of every source, whether or not a workload follows it.
#[derive(Debug, Default)]
pub struct SourceMetadata {
    pub resource_version: String,
    /// Whether it must never roll anything.
    pub ignored: bool,
    /// Whether it has the annotation that a workload's `search` looks for.
    pub matches_search: bool,
}

impl SourceMetadata {
    /// A source that cannot be parsed counts as ignored, since leaving it out would make it look deleted.
    pub fn parse(json: &str, options: &ReloaderOptions) -> Self {
        let Some(metadata) = metadata_of(json) else {
            return Self {
                ignored: true,
                ..Self::default()
            };
        };
        let annotations = metadata.annotations.unwrap_or_default();
        let is_true = |name| annotations.get(name).is_some_and(|value| value == "true");
        let labels = metadata.labels.unwrap_or_default();
        // If the API server applied the selector, a source that lost its label would look deleted.
        let selected = options.scope.source_selector.matches(&labels);
        Self {
            ignored: is_true(&options.annotations.ignore) || !selected,
            matches_search: is_true(&options.annotations.search_match),
            resource_version: metadata.resource_version.unwrap_or_default(),
        }
    }
}

/// The digests of the content of a ConfigMap or a Secret.
#[derive(Debug)]
pub struct SourceDigests {
    /// The hash of the whole content that marks a pod template.
    pub hash: String,
    by_key: Vec<(String, Digest)>,
    /// A Secret's uid. Those who may read a workload but not its Secret lack it, and so cannot test a guess.
    salt: String,
    /// The salt of the Secret that had this name before.
    previous_salt: Option<String>,
}

impl SourceDigests {
    /// Gives no reason for a failure, since the parser's message would quote the content.
    pub fn parse(source_type: SourceType, json: &str) -> Option<Self> {
        let object: SourceObject = serde_json::from_str(json).ok()?;
        let is_secret = source_type == SourceType::Secret;
        let mut by_key = Vec::new();
        let mut pairs = Vec::new();
        for (key, value) in object.data.into_iter().chain(object.binary_data) {
            let mut value = value.unwrap_or_default().into_bytes();
            // Reloader hashes a ConfigMap's binary data in base64, but a Secret's data decoded.
            if is_secret {
                value = BASE64_STANDARD.decode(value).ok()?;
            }
            pairs.push([key.as_bytes(), b"=", &value].concat());
            by_key.push((key, digest(&SHA256, &value)));
        }
        let (hash, salt) = if is_secret {
            let uid = object.metadata.uid?;
            (keyed_hash(&uid, pairs), uid)
        } else {
            (reloader_hash(pairs), String::new())
        };
        Some(Self {
            hash,
            by_key,
            salt,
            previous_salt: None,
        })
    }

    /// Lets a Secret that was deleted and made again be compared with what was recorded of the old one.
    pub fn remember_salt_of(&mut self, previous: Self) {
        self.previous_salt = if previous.salt == self.salt {
            previous.previous_salt
        } else {
            Some(previous.salt)
        };
    }

    /// A digest of these keys that is safe to write on a workload.
    pub fn digest(&self, keys: &KeySelection) -> String {
        self.salted_digest(&self.salt, keys)
    }

    /// Whether these keys hold what they held when `recorded` was made of them.
    pub fn matches(&self, keys: &KeySelection, recorded: &str) -> bool {
        if self.digest(keys) == recorded {
            return true;
        }
        match &self.previous_salt {
            Some(salt) => self.salted_digest(salt, keys) == recorded,
            None => false,
        }
    }

    fn salted_digest(&self, salt: &str, keys: &KeySelection) -> String {
        let mut parts = vec![salt.as_bytes()];
        for (key, value_digest) in &self.by_key {
            if keys.as_ref().is_none_or(|keys| keys.contains(key)) {
                parts.push(key.as_bytes());
                parts.push(value_digest.as_ref());
            }
        }
        fingerprint(parts)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(uid: &str, password: &str) -> SourceDigests {
        let data = json!({"password": BASE64_STANDARD.encode(password)});
        let object = json!({"metadata": {"uid": uid}, "data": data});
        SourceDigests::parse(SourceType::Secret, &object.to_string()).unwrap()
    }

    #[test]
    fn a_config_maps_hash_is_that_of_sha1sum() {
        // Sorted as whole strings, `a.b=2` comes before `a=1`.
        let object = json!({"data": {"a": "1", "a.b": "2"}, "binaryData": {"z": "AAE="}});
        let config_map = SourceDigests::parse(SourceType::ConfigMap, &object.to_string()).unwrap();

        assert_eq!(config_map.hash, "07fd9b069695b97aabcd603f654f837478bb4001");
    }

    #[test]
    fn a_secrets_hash_is_an_hmac_with_its_uid() {
        // printf password=hunter2 | openssl dgst -sha256 -hmac u | cut -d ' ' -f 2 | cut -c -40
        assert_eq!(
            secret("u", "hunter2").hash,
            "93603bf97a65d6357300b4eeda8a131c79193c1d"
        );
    }

    #[test]
    fn the_digest_of_a_secret_cannot_be_made_from_its_content_alone() {
        assert_ne!(
            secret("one", "hunter2").digest(&None),
            secret("two", "hunter2").digest(&None)
        );
    }

    #[test]
    fn a_secret_made_again_is_compared_by_content() {
        let recorded = secret("old", "hunter2").digest(&None);
        for (password, is_same) in [("hunter2", true), ("hunter3", false)] {
            let mut recreated = secret("new", password);
            recreated.remember_salt_of(secret("old", "hunter2"));
            assert_eq!(recreated.matches(&None, &recorded), is_same);
        }
    }
}
