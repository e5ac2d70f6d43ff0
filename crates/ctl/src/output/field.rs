//! A label and its value, as `kubectl describe` sets them.

use super::escape::escape_for_terminal;

const LABEL_WIDTH: usize = 12;

pub fn field(label: &str, value: &str) -> String {
    let label = format!("{label}:");
    let indented_break = format!("\n{}", " ".repeat(LABEL_WIDTH));
    let value = escape_for_terminal(value.trim_end()).replace('\n', &indented_break);
    format!("{label:<LABEL_WIDTH$}{value}\n")
}
