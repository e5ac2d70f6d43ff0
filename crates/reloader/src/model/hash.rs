//! The two hashes that the reloader stores in the cluster. Neither may ever change.

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

/// The hash with which Reloader marks a pod template, of a source's `key=value` pairs.
pub fn reloader_hash(mut pairs: Vec<Vec<u8>>) -> String {
    pairs.sort_unstable();
    let joined = pairs.join(&b';');
    hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &joined))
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
