//! The dialects of the `kv` format.

use serde::{Deserialize, Serialize};

/// The kind of program that reads a file. No way of quoting suits two of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Postgres,
    Redis,
    Properties,
}
