//! YAML values as they were typed, for the keys that take more than one shape.

use std::{fmt, marker::PhantomData};

use configurator_util::yaml::At;
#[cfg(test)]
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, value},
};

/// A scalar as it was typed: `off`, `0644` and `1.10` stay what they are.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Typed(pub String);

pub type Text = At<Typed>;

/// A value that means one thing as a scalar, another as a list and a third as a mapping.
///
/// serde's untagged enums would buffer it, which loses both the lines and what was wrong.
#[cfg_attr(test, derive(JsonSchema), schemars(untagged, inline, description = ""))]
pub enum Shape<Item, Map> {
    Scalar(Typed),
    List(Vec<Item>),
    Map(Map),
}

pub type OneOrMany<Item> = Shape<Item, NoMap>;

pub enum NoMap {}

impl<'de> Deserialize<'de> for NoMap {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom("expected text or a list, not a mapping"))
    }
}

impl<'de, Item: Deserialize<'de>, Map: Deserialize<'de>> Deserialize<'de> for Shape<Item, Map> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor(PhantomData))
    }
}

struct ShapeVisitor<Item, Map>(PhantomData<(Item, Map)>);

impl<'de, Item: Deserialize<'de>, Map: Deserialize<'de>> de::Visitor<'de>
    for ShapeVisitor<Item, Map>
{
    type Value = Shape<Item, Map>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a list or a mapping")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Typed::deserialize(text.into_deserializer()).map(Shape::Scalar)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        self.visit_str("")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(items)).map(Shape::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        Map::deserialize(value::MapAccessDeserializer::new(entries)).map(Shape::Map)
    }
}

impl Typed {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl OneOrMany<Typed> {
    pub fn items(&self) -> &[Typed] {
        match self {
            Self::Scalar(one) => std::slice::from_ref(one),
            Self::List(many) => many,
            Self::Map(never) => match *never {},
        }
    }
}
