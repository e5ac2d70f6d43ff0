//! The content of one key or file.

use std::{
    borrow::Cow,
    fmt::Debug,
    io,
    sync::{Arc, OnceLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use configurator_util::digest::Digest;
use minijinja::{ErrorKind, Value};
use serde::{Deserialize, Serialize, Serializer, ser::Error};

/// Bytes that templates, plans and files share without copying. They never change.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Blob {
    content: Content,
    pub digest: Digest,
}

#[derive(Clone, Debug)]
enum Content {
    InMemory(Value),
    Stored(Arc<Stored>),
}

#[derive(Debug)]
struct Stored {
    storage: Arc<dyn Storage>,
    /// Once a template has read it, since it will do so again at each change.
    loaded: OnceLock<Value>,
}

/// Holds a blob's bytes outside memory.
pub trait Storage: Debug + Send + Sync {
    fn read(&self) -> io::Result<Vec<u8>>;
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self {
            digest: Digest::of(&bytes),
            content: Content::InMemory(text_or_bytes(bytes)),
        }
    }

    pub fn stored(storage: Arc<dyn Storage>, digest: Digest) -> Self {
        let loaded = OnceLock::new();
        let content = Content::Stored(Arc::new(Stored { storage, loaded }));
        Self { content, digest }
    }

    /// `None` for a stored blob.
    pub fn size_in_memory(&self) -> Option<usize> {
        match &self.content {
            Content::InMemory(value) => Some(value.as_bytes().unwrap_or_default().len()),
            Content::Stored(_) => None,
        }
    }

    /// Of a stored blob, this keeps nothing in memory.
    pub fn read(&self) -> io::Result<Cow<'_, [u8]>> {
        match &self.content {
            Content::InMemory(value) => Ok(value.as_bytes().unwrap_or_default().into()),
            Content::Stored(stored) => stored.storage.read().map(Cow::Owned),
        }
    }

    /// For a blob that was just made. One from a source may be stored, and needs [`Self::read`] to tell of a failure.
    pub fn bytes(&self) -> &[u8] {
        self.value().as_bytes().unwrap_or_default()
    }

    /// As a template sees it. A stored blob that cannot be read fails the template.
    pub(super) fn value(&self) -> &Value {
        match &self.content {
            Content::InMemory(value) => value,
            Content::Stored(stored) => stored.loaded.get_or_init(|| match stored.storage.read() {
                Ok(bytes) => text_or_bytes(bytes),
                Err(error) => {
                    minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()).into()
                }
            }),
        }
    }
}

fn text_or_bytes(bytes: Vec<u8>) -> Value {
    match String::from_utf8(bytes) {
        Ok(text) => Value::from(Arc::<str>::from(text)),
        Err(binary) => Value::from_bytes(binary.into_bytes()),
    }
}

impl TryFrom<String> for Blob {
    type Error = base64::DecodeError;

    fn try_from(base64: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(base64).map(Self::new)
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.read().map_err(S::Error::custom)?;
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}
