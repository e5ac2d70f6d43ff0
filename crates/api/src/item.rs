//! One object of a source, as templates and folders use it.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use configurator_util::digest::Digest;
use jiff::Timestamp;
use minijinja::{
    Value,
    value::{Enumerator, Object, Serde},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::{author::LAST_APPLIED, blob::Blob};

#[derive(Debug, Serialize, Deserialize)]
pub struct Item {
    /// Differs whenever anything in it does.
    pub version: Digest,
    pub created: Option<Timestamp>,
    /// The object but for `data`, or `None` if it cannot be read. JSON is far smaller than what templates take.
    rest: Option<Box<str>>,
    /// Decoded, and with the keys of `binaryData`.
    pub data: BTreeMap<String, Blob>,
    #[serde(skip)]
    value: OnceLock<Value>,
}

impl Item {
    /// Reads an object as the API server sends it. In a list it does not say its own kind.
    pub fn from_json(api_version: &str, kind: &str, json: &str) -> Self {
        let Ok(mut object) = serde_json::from_str::<Map<String, Json>>(json) else {
            return Self::new(None, None, BTreeMap::new());
        };
        object.insert("apiVersion".into(), api_version.into());
        object.insert("kind".into(), kind.into());
        remove_bookkeeping(&mut object);
        let encoding = if kind == "Secret" {
            DataEncoding::Base64
        } else {
            DataEncoding::Text
        };
        let mut data = take_data(&mut object, "data", encoding);
        data.extend(take_data(&mut object, "binaryData", DataEncoding::Base64));
        let object = Json::Object(object);
        let created = object["metadata"]["creationTimestamp"]
            .as_str()
            .and_then(|time| time.parse().ok());
        Self::new(created, Some(object.to_string().into()), data)
    }

    /// The files of a local path, by name.
    pub fn from_files(data: BTreeMap<String, Blob>) -> Self {
        Self::new(None, Some("{}".into()), data)
    }

    fn new(
        created: Option<Timestamp>,
        rest: Option<Box<str>>,
        data: BTreeMap<String, Blob>,
    ) -> Self {
        let keys = Digest::of_named(data.iter().map(|(key, blob)| (key, blob.digest)));
        let version = Digest::of_named([(rest.as_deref().unwrap_or_default(), keys)]);
        Self {
            version,
            created,
            rest,
            data,
            value: OnceLock::new(),
        }
    }

    /// This object with other keys.
    pub fn with_data(&self, data: BTreeMap<String, Blob>) -> Self {
        Self::new(self.created, self.rest.clone(), data)
    }

    /// `None` for the files of a local path.
    pub fn uid(&self) -> Option<String> {
        Some(self.metadata()?["uid"].as_str()?.to_owned())
    }

    pub fn annotation(&self, name: &str) -> Option<String> {
        Some(self.metadata()?["annotations"][name].as_str()?.to_owned())
    }

    fn metadata(&self) -> Option<Json> {
        let mut object: Map<String, Json> = serde_json::from_str(self.rest.as_deref()?).ok()?;
        object.remove("metadata")
    }

    pub fn is_readable(&self) -> bool {
        self.rest.is_some()
    }

    /// The object as a template sees it.
    pub fn value(&self) -> Value {
        self.value.get_or_init(|| self.build_value()).clone()
    }

    fn build_value(&self) -> Value {
        let rest = self.rest.as_deref().unwrap_or("{}");
        let rest: Map<String, Json> = serde_json::from_str(rest).unwrap_or_default();
        let mut fields = BTreeMap::new();
        for (name, json) in rest {
            fields.insert(name, Value::from(Serde(json)));
        }
        // A `data` that is not a map of strings was left among the rest.
        fields
            .entry("data".to_owned())
            .or_insert_with(|| Value::from_object(Data(self.data.clone())));
        Value::from_pairs(fields)
    }
}

/// An object's `data` in a template. It reads a stored value only when asked, which a file's `name` seldom does.
#[derive(Debug)]
struct Data(BTreeMap<String, Blob>);

impl Object for Data {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(self.0.get(key.as_str()?)?.value().clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(Value::from).collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.len())
    }
}

/// Removes what is large and of no use to a template.
fn remove_bookkeeping(object: &mut Map<String, Json>) {
    let Some(Json::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    metadata.remove("managedFields");
    if let Some(Json::Object(annotations)) = metadata.get_mut("annotations") {
        // This holds a second copy of the data.
        annotations.remove(LAST_APPLIED);
    }
}

#[derive(Clone, Copy)]
enum DataEncoding {
    Text,
    Base64,
}

/// Takes a field out of `object` if it is a map of strings. Another kind's `data` can be anything.
fn take_data(
    object: &mut Map<String, Json>,
    field: &str,
    encoding: DataEncoding,
) -> BTreeMap<String, Blob> {
    let mut data = BTreeMap::new();
    let Some(Json::Object(entries)) = object.get_mut(field) else {
        return data;
    };
    if !entries.values().all(Json::is_string) {
        return data;
    }
    for (key, json) in std::mem::take(entries) {
        let Json::String(text) = json else { continue };
        let blob = match encoding {
            DataEncoding::Text => Ok(Blob::new(text.into())),
            DataEncoding::Base64 => Blob::try_from(text),
        };
        if let Ok(blob) = blob {
            data.insert(key, blob);
        }
    }
    object.remove(field);
    data
}
