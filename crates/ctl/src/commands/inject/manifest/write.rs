//! Writes a [`Node`] as YAML, in the layout that kubectl prints.

use configurator_config::formats::{needs_yaml_escape, yaml_string};

use super::Node;

const INDENT: usize = 2;

pub fn write(node: &Node) -> String {
    let mut text = String::new();
    write_value(&mut text, node, 0);
    text
}

pub fn to_yaml(json: serde_json::Value) -> String {
    write(&json.into())
}

/// Starts where the text ends, and ends with a line break. Further lines are indented by `indent`.
fn write_value(text: &mut String, node: &Node, indent: usize) {
    match node {
        Node::Map(entries) if !entries.is_empty() => {
            for (key, value) in entries {
                start_line(text, indent);
                write_entry(text, key, value, indent);
            }
        }
        Node::List(items) if !items.is_empty() => {
            for item in items {
                start_line(text, indent);
                text.push_str("- ");
                write_value(text, item, indent + INDENT);
            }
        }
        Node::Text(lines) if fits_block_scalar(lines) => write_block_scalar(text, lines, indent),
        _ => {
            text.push_str(&one_line(node));
            text.push('\n');
        }
    }
}

fn write_entry(text: &mut String, key: &Node, value: &Node, indent: usize) {
    let (separator, indent) = match value {
        Node::Map(entries) if !entries.is_empty() => (":\n", indent + INDENT),
        Node::List(items) if !items.is_empty() => (":\n", indent),
        _ => (": ", indent + INDENT),
    };
    text.push_str(&one_line(key));
    text.push_str(separator);
    write_value(text, value, indent);
}

/// After a list's dash, the line has started already.
fn start_line(text: &mut String, indent: usize) {
    if text.ends_with('\n') {
        text.push_str(&" ".repeat(indent));
    }
}

fn write_block_scalar(text: &mut String, lines: &str, indent: usize) {
    text.push_str(if lines.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in lines.lines() {
        if !line.is_empty() {
            start_line(text, indent);
        }
        text.push_str(line);
        text.push('\n');
    }
}

/// Whether the text has lines, and reads back the same from under a `|`.
fn fits_block_scalar(lines: &str) -> bool {
    let is_allowed = |character| matches!(character, '\n' | '\t') || !needs_yaml_escape(character);
    let last_line = lines.lines().next_back().unwrap_or_default();
    lines.contains('\n')
        && lines.chars().all(is_allowed)
        && !lines.starts_with(char::is_whitespace)
        && !last_line.trim().is_empty()
}

/// A scalar, or an empty list or mapping.
fn one_line(node: &Node) -> String {
    match node {
        Node::Plain(_) if node.is_null() => "null".to_owned(),
        Node::Plain(text) => text.clone(),
        Node::Text(text) => yaml_string(text),
        Node::Tagged { tag, value } => format!("{tag} {}", yaml_string(value)),
        Node::List(_) => "[]".to_owned(),
        Node::Map(_) => "{}".to_owned(),
    }
}
