//! Fingerprints of content.

use std::fmt;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// The first half of a SHA-256.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 16]);

impl Digest {
    /// Stands for content that is absent.
    pub const NONE: Self = Self([0; 16]);

    pub fn of(bytes: &[u8]) -> Self {
        Self::of_all([bytes])
    }

    /// The digest of several parts, such that moving a byte from one to the next changes it.
    pub fn of_all(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut context = Context::new(&SHA256);
        for part in parts {
            add_with_length(&mut context, part.as_ref());
        }
        context.into()
    }

    /// The digest of content that is known by its digests, each under a name.
    pub fn of_named(parts: impl IntoIterator<Item = (impl AsRef<[u8]>, Self)>) -> Self {
        let mut context = Context::new(&SHA256);
        for (name, digest) in parts {
            add_with_length(&mut context, name.as_ref());
            context.update(&digest.0);
        }
        context.into()
    }

    /// The digest of a file with this content and these permissions. A digest's bits are as good as random, so it
    /// needs no second hash.
    pub fn with_mode(self, mode: u32) -> Self {
        Self((u128::from_be_bytes(self.0) ^ u128::from(mode)).to_be_bytes())
    }

    /// Sixteen hex digits.
    pub fn short(self) -> String {
        hex::encode(&self.0[..8])
    }
}

fn add_with_length(context: &mut Context, part: &[u8]) {
    context.update(&(part.len() as u64).to_le_bytes());
    context.update(part);
}

impl From<Context> for Digest {
    fn from(context: Context) -> Self {
        let sha256 = context.finish();
        let first_half = sha256.as_ref().first_chunk();
        Self(first_half.copied().unwrap_or_default())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Ok(Self(u128::from_str_radix(&hex, 16)?.to_be_bytes()))
    }
}
