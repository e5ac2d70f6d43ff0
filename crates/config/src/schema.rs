//! Makes the JSON Schema of the config, for editors.

use std::borrow::Cow;

use configurator_util::testing::assert_generated;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Value, json};

use crate::{
    RECIPES,
    shape::{NoMap, Typed},
    spec::Service,
};

macro_rules! inline_schema {
    (for $type:ty, $schema:expr) => {
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(for Typed, json_schema!({"type": ["string", "number", "boolean"]}));
inline_schema!(for NoMap, json_schema!(false));

/// Adds the names of the recipes and of their settings, and that a service has a name or a recipe.
fn describe_recipes(service: &mut Value) {
    let mut rules = Vec::new();
    for recipe in RECIPES {
        let mut settings = json!({});
        for setting in recipe.settings {
            settings[setting.name] = json!({"description": setting.description});
        }
        rules.push(json!({
            "if": {"required": ["recipe"], "properties": {"recipe": {"const": recipe.name}}},
            "then": {"properties": {"with": {"properties": settings, "additionalProperties": false}}},
        }));
    }
    service["allOf"] = rules.into();
    service["anyOf"] = json!([{"required": ["service"]}, {"required": ["recipe"]}]);
    service["properties"]["recipe"]["enum"] = RECIPES.iter().map(|recipe| recipe.name).collect();
}

#[test]
fn config_schema_is_up_to_date() {
    let mut generator = SchemaSettings::draft07().into_generator();
    let service = generator.subschema_for::<Service>();
    let mut definitions = generator.take_definitions(true);
    describe_recipes(&mut definitions["Service"]);
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Configurator service config",
        "anyOf": [service, {"description": "The older config format of devopsext/configurator.", "type": "array"}],
        "definitions": definitions,
    });
    assert_generated("config/schema.json", &format!("{schema:#}\n"));
}
