//! The filters that Helm's users expect, beside minijinja's own.

use std::{borrow::Cow, fmt};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use minijinja::{Environment, Error, ErrorKind, State, Value, value::ValueKind};
use ring::digest::{SHA256, digest};

use super::{
    limits::{
        cost::{PRINTED_BYTES_PER_STEP, REWRITTEN_BYTES_PER_STEP, take_steps},
        limit::{Limit, MAX_TEXT_BYTES},
        meter::{MAP_BYTES, Meter, PAIR_BYTES, measure},
    },
    regex_replace::regex_replace,
};

/// Each node may become a map, and aliases make more nodes than the text shows.
const MAX_YAML_NODES: usize = 100_000;
const YAML_SETUP_STEPS: usize = 200;

pub fn register(environment: &mut Environment<'_>) {
    environment.add_filter("b64encode", b64encode);
    environment.add_filter("b64decode", b64decode);
    environment.add_filter("fromjson", fromjson);
    environment.add_filter("fromyaml", fromyaml);
    environment.add_filter("toyaml", toyaml);
    environment.add_filter("regex_replace", regex_replace);
    environment.add_filter("sha256", sha256);
}

fn invalid(filter: &str, reason: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidOperation, format!("{filter}: {reason}"))
}

/// Binary data as it is, and a text, a number or a boolean as it would be printed.
pub(super) fn input_bytes<'a>(filter: &str, value: &'a Value) -> Result<Cow<'a, [u8]>, Error> {
    if let Some(bytes) = value.as_bytes() {
        return Ok(bytes.into());
    }
    let text = match value.kind() {
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number => value.to_string(),
        kind => return Err(invalid(filter, format!("expected text, not a {kind}"))),
    };
    Ok(text.into_bytes().into())
}

pub(super) fn input_text<'a>(filter: &str, bytes: &'a [u8]) -> Result<&'a str, Error> {
    str::from_utf8(bytes).map_err(|_| invalid(filter, "binary data is not text"))
}

fn b64encode(value: &Value) -> Result<String, Error> {
    Ok(BASE64_STANDARD.encode(input_bytes("b64encode", value)?))
}

/// Takes what `base64` prints, with its line breaks, and also a text that lacks its padding.
fn b64decode(value: &Value) -> Result<Value, Error> {
    let mut encoded = input_bytes("b64decode", value)?.into_owned();
    encoded.retain(|byte| !byte.is_ascii_whitespace());
    while encoded.ends_with(b"=") {
        encoded.pop();
    }
    let decoded = BASE64_STANDARD_NO_PAD
        .decode(encoded)
        .map_err(|_| invalid("b64decode", "this is not base64"))?;
    match String::from_utf8(decoded) {
        Ok(text) => Ok(Value::from(text)),
        Err(binary) => Ok(Value::from_bytes(binary.into_bytes())),
    }
}

fn sha256(value: &Value) -> Result<String, Error> {
    let hash = digest(&SHA256, &input_bytes("sha256", value)?);
    Ok(hex::encode(hash))
}

fn fromjson(state: &mut State<'_, '_>, value: &Value) -> Result<Value, Error> {
    let input = input_bytes("fromjson", value)?;
    let json = input_text("fromjson", &input)?;
    let maps = json.matches('{').count();
    let items = json.matches(',').count() + json.matches('[').count();
    let bytes = json.len() + maps * MAP_BYTES + items * PAIR_BYTES / 2;
    Meter::of(state).reserve(bytes)?;
    take_steps(state, bytes / REWRITTEN_BYTES_PER_STEP)?;
    let parsed = serde_json::from_str(json).map_err(|error| invalid("fromjson", error))?;
    track_parsed(state, parsed, bytes)
}

fn fromyaml(state: &mut State<'_, '_>, value: &Value) -> Result<Value, Error> {
    let input = input_bytes("fromyaml", value)?;
    let yaml = input_text("fromyaml", &input)?;
    take_steps(state, YAML_SETUP_STEPS + yaml.len())?;
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    if let Some(budget) = &mut options.budget {
        budget.max_nodes = MAX_YAML_NODES;
        budget.max_total_scalar_bytes = MAX_TEXT_BYTES / 2;
        budget.enforce_alias_anchor_ratio = false;
    }
    let parsed: Value = serde_saphyr::from_str_with_options(yaml, options).map_err(yaml_error)?;
    let size = measure(state, &parsed, 0)?;
    take_steps(state, size.items * 16)?;
    track_parsed(state, parsed, size.text_bytes + size.items * PAIR_BYTES)
}

fn yaml_error(error: serde_saphyr::Error) -> Error {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => yaml_error(*error),
        serde_saphyr::Error::Budget { .. } => Limit::Yaml.into(),
        error => invalid("fromyaml", error),
    }
}

fn track_parsed(state: &mut State<'_, '_>, parsed: Value, bytes: usize) -> Result<Value, Error> {
    let meter = Meter::of(state);
    meter.track_text(&parsed)?;
    match parsed.as_object() {
        Some(object) => Ok(meter.collection(object.clone(), bytes, None)?),
        None => Ok(parsed),
    }
}

/// As Helm's, it ends without a newline, so that `indent` can follow.
fn toyaml(state: &mut State<'_, '_>, value: &Value) -> Result<String, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let mut yaml = LimitedText::default();
    match serde_saphyr::to_fmt_writer(&mut yaml, value) {
        Ok(()) => {}
        Err(_) if yaml.is_full => return Err(Limit::Text.into()),
        Err(error) => return Err(invalid("toyaml", error)),
    }
    take_steps(state, yaml.text.len() / PRINTED_BYTES_PER_STEP)?;
    if yaml.text.ends_with('\n') {
        yaml.text.pop();
    }
    Ok(yaml.text)
}

#[derive(Default)]
struct LimitedText {
    text: String,
    is_full: bool,
}

impl fmt::Write for LimitedText {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > MAX_TEXT_BYTES {
            self.is_full = true;
            return Err(fmt::Error);
        }
        self.text.push_str(more);
        Ok(())
    }
}
