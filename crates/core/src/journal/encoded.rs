//! A large part of the state that seldom changes, and so is turned into JSON only once for all the journals that hold it.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};
use serde_json::value::{RawValue, to_raw_value};

/// It is stored just as a `T` is. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Encoded<T>(Arc<Inner<T>>);

#[derive(Debug, Default)]
struct Inner<T> {
    value: T,
    json: OnceLock<Box<RawValue>>,
}

/// A copy is made only to be changed, so it has no use for the JSON.
impl<T: Clone> Clone for Inner<T> {
    fn clone(&self) -> Self {
        Self {
            value: self.value.clone(),
            json: OnceLock::new(),
        }
    }
}

impl<T: Clone> Encoded<T> {
    pub fn to_mut(&mut self) -> &mut T {
        let inner = Arc::make_mut(&mut self.0);
        inner.json.take();
        &mut inner.value
    }
}

impl<T> Deref for Encoded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T: Serialize> Serialize for Encoded<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Inner { value, json } = &*self.0;
        if json.get().is_none() {
            let encoded = to_raw_value(value).map_err(S::Error::custom)?;
            json.get_or_init(|| encoded);
        }
        json.get().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Encoded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Arc::new(Inner {
            value: T::deserialize(deserializer)?,
            json: OnceLock::new(),
        })))
    }
}
