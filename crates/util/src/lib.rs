//! Small helpers that every other crate may use: text, time, hashes, URLs, YAML and Go's syntax. Nothing here knows of
//! Generics or services.

pub mod console;
pub mod digest;
pub mod go;
pub mod lean_regex;
pub mod secret;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
pub mod time;
pub mod url;
pub mod yaml;
