//! What the unit tests share.

use std::{
    borrow::Cow,
    fs,
    path::{Path, PathBuf},
};

use proptest::test_runner::{Config, RngSeed};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::yaml::At;

/// A line is no part of the schema.
impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// Makes a property test try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// `path` is relative to the root of the repository.
pub fn repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// Fails unless the committed file at `path` holds `generated`. Under `make generate` it writes the file instead.
pub fn assert_generated(path: &str, generated: &str) {
    let file = repository_path(path);
    if std::env::var_os("CONFIGURATOR_GENERATE").is_some() {
        fs::write(&file, generated).expect("a generated file is writable");
    }
    assert!(
        fs::read_to_string(file).is_ok_and(|it| it == generated),
        "{path} is out of date; run `make generate`"
    );
}
