//! How the operator's commands show things: tables, colour, progress, JSON and YAML.

pub mod data;
pub mod escape;
pub mod field;
pub mod format;
pub mod progress;
pub mod status_line;
pub mod style;
pub mod table;
