//! The hashes that the reloader stores in the cluster. None may ever change.

use ring::{
    digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, SHA256, digest},
    hmac,
};

/// The hash with which Reloader marks a pod template, of a source's `key=value` pairs.
pub fn reloader_hash(pairs: Vec<Vec<u8>>) -> String {
    hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &joined(pairs)))
}

/// Takes the place of [`reloader_hash`] for a Secret, and is as long. Without `key`, no guess can be tested against it.
/// The key is the Secret's uid, which someone who can read only the workload does not know.
pub fn keyed_hash(key: &str, pairs: Vec<Vec<u8>>) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    let tag = hmac::sign(&key, &joined(pairs));
    hex::encode(&tag.as_ref()[..SHA1_OUTPUT_LEN])
}

fn joined(mut pairs: Vec<Vec<u8>>) -> Vec<u8> {
    pairs.sort_unstable();
    pairs.join(&b';')
}

/// Sixteen hex digits that stand for `parts`.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(part);
        context.update(&[0]);
    }
    hex::encode(&context.finish().as_ref()[..8])
}
