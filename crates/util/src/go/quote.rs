//! Reads a string that Go has printed with `%q`.

use std::str::Chars;

/// `None` if `strconv.Quote` could not have written the text. Bytes that are not UTF-8 are replaced.
pub fn unquote(text: &str) -> Option<String> {
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut unquoted = String::new();
    while let Some(next) = rest.next() {
        match next {
            '\\' => unquoted.push(escaped(&mut rest)?),
            '"' => return None,
            plain => unquoted.push(plain),
        }
    }
    Some(unquoted)
}

/// Takes what follows a backslash.
fn escaped(rest: &mut Chars) -> Option<char> {
    match rest.next()? {
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        'x' => match code_point(rest, 2)? {
            ascii if ascii.is_ascii() => Some(ascii),
            _ => Some(char::REPLACEMENT_CHARACTER),
        },
        'u' => code_point(rest, 4),
        'U' => code_point(rest, 8),
        itself @ ('\\' | '"') => Some(itself),
        _ => None,
    }
}

fn code_point(rest: &mut Chars, digits: usize) -> Option<char> {
    let mut code = 0;
    for _ in 0..digits {
        code = code * 16 + rest.next()?.to_digit(16)?;
    }
    char::from_u32(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_escape_is_read_and_a_broken_one_is_refused() {
        let quoted = r#""é\a\b\f\n\r\t\v\\\"\x7f\xff\u00a0\U000e0001""#;
        let plain = "é\x07\x08\x0c\n\r\t\x0b\\\"\x7f\u{fffd}\u{a0}\u{e0001}";
        assert_eq!(unquote(quoted).as_deref(), Some(plain));
        for broken in ["", "a", "\"", r#""\""#, r#""a"b""#, r#""\q""#, r#""\u12""#] {
            assert_eq!(unquote(broken), None, "{broken}");
        }
    }
}
