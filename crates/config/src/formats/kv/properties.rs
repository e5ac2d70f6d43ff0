//! Values in Java properties: backslashes, no quotes, and no comments after a value.

use std::ops::Range;

use crate::formats::lines;

/// Where the value ends that starts the `rest` of a line. A backslash at the end of a line continues it.
pub fn value_end(text: &[u8], mut rest: Range<usize>) -> usize {
    loop {
        let from_end = text[rest.clone()].iter().rev();
        let backslashes = from_end.take_while(|&&byte| byte == b'\\').count();
        let next = lines::next_start(text, rest.end);
        if backslashes % 2 == 0 || next == text.len() {
            return rest.end;
        }
        rest = next..lines::end(text, next);
    }
}

pub fn unquote(raw: &[u8]) -> String {
    let raw = lines::decode(raw).replace("\r\n", "\n");
    // Escapes give UTF-16, in which one character may take two of them.
    let mut units: Vec<u16> = Vec::new();
    let mut characters = raw.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                None => break,
                Some('\n') => {
                    let next_line = characters.as_str();
                    characters = next_line.trim_start_matches([' ', '\t', '\x0c']).chars();
                    continue;
                }
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    units.push(u16::from_str_radix(&digits, 16).unwrap_or(0xfffd));
                    continue;
                }
                Some('f') => '\x0c',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some(other) => other,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

/// The result is ASCII, which reads the same whether Java takes the file as Latin-1 or as UTF-8.
pub fn quote(value: &str) -> String {
    let mut quoted = String::new();
    for character in value.chars() {
        match character {
            '\\' => quoted.push_str(r"\\"),
            '\n' => quoted.push_str(r"\n"),
            '\r' => quoted.push_str(r"\r"),
            '\t' => quoted.push_str(r"\t"),
            // These would join the separator.
            ' ' | '=' | ':' if quoted.is_empty() => quoted.extend(['\\', character]),
            ' '..='~' => quoted.push(character),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    quoted.push_str(&format!("\\u{unit:04x}"));
                }
            }
        }
    }
    quoted
}
