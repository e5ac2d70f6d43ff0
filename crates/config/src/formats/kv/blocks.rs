//! Finds the blocks of files such as nginx.conf, haproxy.cfg and sshd_config, whose lines are not all at one level.

use super::entry::Entry;
use crate::formats::{dialect::KvDialect, lines};

/// What Mosquitto applies to the `listener` above it. Its other settings count wherever they are.
#[rustfmt::skip]
pub const LISTENER_SETTINGS: &[&str] = &[
    "bind_interface", "cafile", "capath", "certfile", "ciphers", "crlfile", "http_dir", "keyfile", "max_connections",
    "max_qos", "max_topic_alias", "mount_point", "protocol", "psk_hint", "require_certificate", "socket_domain",
    "tls_version", "use_identity_as_username", "use_subject_as_username", "use_username_as_clientid",
];

/// Whether `entry` opens a block, closes one or is in one. `previous` is the entry before it.
pub fn is_block(text: &[u8], dialect: KvDialect, previous: Option<&Entry>, entry: &Entry) -> bool {
    let name = entry.name(text);
    let rest = text[entry.rest.clone()].trim_ascii();
    if name.starts_with(b"}") {
        return true;
    }
    if !entry.has_sign(text) && (rest == b"{" || rest.ends_with(b" {") || name.ends_with(b"{")) {
        return true;
    }
    if !entry.has_sign(text) && is_block_word(name, rest) {
        return true;
    }
    let is_inside = |above: &Entry| is_label(text, above) || is_under(text, above, entry);
    dialect == KvDialect::Unknown && (is_statement(text, entry) || previous.is_some_and(is_inside))
}

/// Whether it is like Unbound's `server:`, whose settings need no indentation.
fn is_label(text: &[u8], entry: &Entry) -> bool {
    entry.separator(text).starts_with(b":") && matches!(text[entry.rest.clone()], [] | [b'#', ..])
}

fn is_block_word(name: &[u8], rest: &[u8]) -> bool {
    match name {
        b"Host" | b"Section" | b"frontend" => true,
        b"per_listener_settings" => rest == b"true",
        b"global" | b"defaults" | b"end" | b"fi" | b"esac" | b"done" => rest.is_empty(),
        _ => name.eq_ignore_ascii_case(b"Match"),
    }
}

/// Whether it ends as nginx's do, which may share a line or take several.
fn is_statement(text: &[u8], entry: &Entry) -> bool {
    let line = &text[entry.name.start..entry.rest.end];
    let before_comment = line.split(|&byte| byte == b'#').next().unwrap_or_default();
    let last = before_comment.trim_ascii().last();
    !entry.has_sign(text) && matches!(last, Some(b';' | b'{' | b'}'))
}

/// Whether `entry` is indented under a line that is no assignment.
fn is_under(text: &[u8], above: &Entry, entry: &Entry) -> bool {
    let depth = |entry: &Entry| lines::indentation(text, entry.name.start).len();
    let is_assignment =
        above.has_sign(text) && !matches!(text[above.rest.clone()], [] | [b'#', ..]);
    !is_assignment && depth(entry) > depth(above)
}
