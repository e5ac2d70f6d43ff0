//! Reads a Generic from JSON, each part on its own.
//!
//! It refuses all that the CRD refuses, since an object may be older than the CRD's rules or come from a folder.

use std::time::Duration;

use configurator_util::{
    text::quoted,
    time::{after, parse_duration},
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    LabelSelector, LabelSelectorRequirement, ObjectMeta,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    Generic, PodSelector, SetNotes,
    field::{Field, FieldError, Mapping},
};
use crate::{
    Author, Crowd, Labels, Scalar, Selector, lifetime::MaxTtl, reading::REQUEST_SERVICE, reapply,
    selector::SelectorError,
};

const MAX_PARAMETERS: usize = 256;
const MAX_VALUE_BYTES: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
enum GenericError {
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error("selector belongs at the top level, beside spec")]
    SelectorInSpec,
    #[error("selector needs matchLabels or matchExpressions; for all pods write matchLabels: {{}}")]
    EmptySelector,
    #[error("selector: {0}")]
    Selector(#[from] SelectorError),
    #[error("spec.podNames is empty; name a pod, or leave it out")]
    EmptyPodNames,
    #[error("spec.ttl: {0}")]
    Ttl(Box<dyn std::error::Error>),
    #[error("spec.ttl: {} is not a duration, since days are no unit here; write {in_hours}", quoted(.given))]
    TtlInDays { given: String, in_hours: MaxTtl },
    #[error("{0} parameters are over the limit of {MAX_PARAMETERS}")]
    TooManyParameters(usize),
    #[error("{}: a value of {bytes} bytes is over the limit of 64 KiB", quoted(.name))]
    ValueTooLarge { name: String, bytes: usize },
    #[error("{}: {} is not a string, boolean or integer; quote it", quoted(.name), quoted(.json))]
    NotAScalar { name: String, json: String },
}

#[derive(Deserialize)]
struct RawGeneric<'a> {
    #[serde(borrow)]
    metadata: &'a RawValue,
    selector: Option<&'a RawValue>,
    spec: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GenericMetadata {
    name: String,
    uid: String,
    generation: i64,
    creation_timestamp: Timestamp,
    deletion_timestamp: Option<IgnoredAny>,
}

impl Generic {
    /// Reads an object as the API server sends it. One that only a finalizer still holds counts as deleted: `None`.
    /// So does a [request for a reading](crate::reading::ReadingRequest), which is no change.
    pub fn from_json(json: &str) -> Option<Self> {
        Self::parse(json).filter(|generic| !generic.is_reading_request())
    }

    pub(crate) fn is_reading_request(&self) -> bool {
        self.service.as_deref() == Ok(REQUEST_SERVICE)
    }

    pub(crate) fn parse(json: &str) -> Option<Self> {
        let raw: RawGeneric = serde_json::from_str(json).ok()?;
        let metadata: GenericMetadata = serde_json::from_str(raw.metadata.get()).ok()?;
        if metadata.deletion_timestamp.is_some() {
            return None;
        }
        // The rest of the metadata is optional, so an error in it must not hide the Generic.
        let whole: ObjectMeta = serde_json::from_str(raw.metadata.get()).unwrap_or_default();
        let created = metadata.creation_timestamp;
        let selector = raw.selector.map(|json| Field::new("selector", json));
        let spec = match raw.spec {
            Some(json) => Field::new("spec", json).mapping(),
            None => Err(FieldError::Missing {
                path: "spec".to_owned(),
            }),
        };
        let mut notes = SetNotes::of(&whole);
        // What kubectl or Flux has written has no note.
        notes.crowd = notes.crowd.max(counted_crowd(raw.status));
        Some(Self {
            name: metadata.name,
            uid: metadata.uid,
            generation: metadata.generation,
            created,
            service: read_part(&spec, service),
            selector: read_part(&spec, |spec| pod_selector(spec, selector)),
            expiry: read_part(&spec, |spec| expiry(spec, created)),
            priority: read_part(&spec, priority),
            parameters: read_part(&spec, parameters),
            author: Author::of(&whole),
            reapply: reapply::request_of(&whole),
            notes,
        })
    }
}

/// The pods that the controller has counted.
fn counted_crowd(status: Option<&RawValue>) -> Crowd {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Counts {
        seen_by: usize,
    }

    let counts = status.and_then(|json| serde_json::from_str::<Counts>(json.get()).ok());
    Crowd::of(counts.map_or(0, |counts| counts.seen_by))
}

/// Turns a part's error into the message that a [`Generic`] keeps. Without a readable `spec`, every part fails.
fn read_part<T>(
    spec: &Result<Mapping, FieldError>,
    read: impl FnOnce(&Mapping) -> Result<T, GenericError>,
) -> Result<T, String> {
    match spec {
        Ok(spec) => read(spec).map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    }
}

fn service(spec: &Mapping) -> Result<String, GenericError> {
    Ok(spec.require("service")?.text()?)
}

fn priority(spec: &Mapping) -> Result<i64, GenericError> {
    match spec.get("priority") {
        Some(priority) => Ok(priority.integer()?),
        None => Ok(0),
    }
}

fn pod_selector(spec: &Mapping, selector: Option<Field>) -> Result<PodSelector, GenericError> {
    if spec.get("selector").is_some() {
        return Err(GenericError::SelectorInSpec);
    }
    let mut pods = PodSelector::default();
    if let Some(selector) = selector {
        pods.selector = label_selector(&selector.mapping()?)?;
    }
    if let Some(names) = spec.get("podNames") {
        let names = names.texts()?;
        if names.is_empty() {
            return Err(GenericError::EmptyPodNames);
        }
        pods.pod_names = Some(names.into());
    }
    Ok(pods)
}

fn label_selector(selector: &Mapping) -> Result<Selector, GenericError> {
    let match_labels = selector.get("matchLabels").map(labels).transpose()?;
    let mut requirements = Vec::new();
    if let Some(expressions) = selector.get("matchExpressions") {
        for expression in expressions.list()? {
            requirements.push(requirement(&expression.mapping()?)?);
        }
    }
    if match_labels.is_none() && requirements.is_empty() {
        return Err(GenericError::EmptySelector);
    }
    Ok(Selector::try_from(LabelSelector {
        match_labels,
        match_expressions: Some(requirements),
    })?)
}

fn labels(field: Field) -> Result<Labels, FieldError> {
    let mut labels = Labels::new();
    for (key, value) in field.mapping()?.entries() {
        labels.insert(key.to_owned(), value.text()?);
    }
    Ok(labels)
}

fn requirement(expression: &Mapping) -> Result<LabelSelectorRequirement, FieldError> {
    let values = expression.get("values");
    Ok(LabelSelectorRequirement {
        key: expression.require("key")?.text()?,
        operator: expression.require("operator")?.text()?,
        values: values.as_ref().map(Field::texts).transpose()?,
    })
}

/// The earlier of `ttl` and `expiresAt`.
fn expiry(spec: &Mapping, created: Timestamp) -> Result<Option<Timestamp>, GenericError> {
    let mut deadlines = Vec::new();
    if let Some(ttl) = spec.get("ttl") {
        let ttl: String = ttl.parse("a duration such as 15m or 1h30m")?;
        deadlines.push(after(created, parse_ttl(ttl)?));
    }
    if let Some(time) = spec.get("expiresAt") {
        deadlines.push(time.parse("a time with its zone, such as 2027-01-05T10:00:00Z")?);
    }
    Ok(deadlines.into_iter().min())
}

/// It takes no days, as `--for` does, since a pod with an older sidecar would reject the Generic.
fn parse_ttl(given: String) -> Result<Duration, GenericError> {
    parse_duration(&given).map_err(|error| match given.parse() {
        Ok(in_hours) => GenericError::TtlInDays { given, in_hours },
        Err(_) => GenericError::Ttl(error.into()),
    })
}

fn parameters(spec: &Mapping) -> Result<Box<[(String, Scalar)]>, GenericError> {
    let Some(config) = spec.get("config") else {
        return Ok(Box::default());
    };
    let Some(given) = config.mapping()?.get("parameters") else {
        return Ok(Box::default());
    };
    let given = given.mapping()?;
    let count = given.entries().len();
    if count > MAX_PARAMETERS {
        return Err(GenericError::TooManyParameters(count));
    }
    let mut parameters = Vec::with_capacity(count);
    for (name, value) in given.entries() {
        // The API server drops a null, which is how a patch removes a parameter.
        if !value.is_null() {
            parameters.push((name.to_owned(), scalar(name, value.json())?));
        }
    }
    Ok(parameters.into())
}

fn scalar(name: &str, json: &str) -> Result<Scalar, GenericError> {
    match serde_json::from_str(json) {
        Ok(Scalar::Text(text)) if text.len() > MAX_VALUE_BYTES => {
            Err(GenericError::ValueTooLarge {
                name: name.to_owned(),
                bytes: text.len(),
            })
        }
        Ok(value) => Ok(value),
        Err(_) => Err(GenericError::NotAScalar {
            name: name.to_owned(),
            json: json.to_owned(),
        }),
    }
}
