//! Rewrites a pattern of Go's `regexp` package for the `regex` crate.
//!
//! The two share most of their syntax. What is rewritten is what only Go knows (`\Q..\E`, octal escapes, `\p{^..}`)
//! and what is plain text to Go but not to the crate (a stray `{`, `\<`, and `[`, `&&`, `--` or `~~` in a class).
//! All else is copied, so the crate reports the errors, and still accepts its own extensions where Go has no reading.

/// What the texts to be matched can hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Alphabet {
    /// The result compiles with Unicode turned off, and its classes stay small.
    Ascii,
    Unicode,
}

pub fn translate_regex(pattern: &str, alphabet: Alphabet) -> String {
    let mut translator = RegexTranslator {
        rest: pattern,
        alphabet,
    };
    let mut translated = String::new();
    while let Some(token) = translator.next_token() {
        translated.push_str(&token);
    }
    translated
}

struct RegexTranslator<'a> {
    /// What is left of the pattern.
    rest: &'a str,
    alphabet: Alphabet,
}

impl<'a> RegexTranslator<'a> {
    fn next_token(&mut self) -> Option<String> {
        if self.skip(r"\Q") {
            return Some(self.quoted_text());
        }
        if self.skip_group_name() {
            return Some("(".to_owned());
        }
        let token = match self.next_char()? {
            '\\' if self.rest.starts_with(['p', 'P']) => {
                let class = self.escape();
                self.limit_to_alphabet(class)
            }
            '\\' => self.escape(),
            '[' => {
                let class = self.class();
                self.limit_to_alphabet(class)
            }
            '{' if !starts_with_counts(self.rest) => r"\{".to_owned(),
            other => other.to_string(),
        };
        Some(token)
    }

    /// Reads what follows `\Q`, up to `\E` or the end.
    fn quoted_text(&mut self) -> String {
        let (text, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
        self.rest = rest;
        regex::escape(text)
    }

    /// Go lets a group's name repeat or start with a digit. No caller needs the names.
    fn skip_group_name(&mut self) -> bool {
        let Some(named) = self
            .rest
            .strip_prefix("(?P<")
            .or(self.rest.strip_prefix("(?<"))
        else {
            return false;
        };
        let after_name = named.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let Some(rest) = after_name.strip_prefix('>') else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> String {
        if let Some(code) = self.octal_code() {
            return format!(r"\x{{{code:x}}}");
        }
        match self.next_char() {
            Some(c @ ('<' | '>')) => c.to_string(),
            Some('p') if self.skip("{^") => format!(r"\P{{{}", self.take_through("}")),
            Some('P') if self.skip("{^") => format!(r"\p{{{}", self.take_through("}")),
            Some(c @ ('p' | 'P' | 'x')) if self.rest.starts_with('{') => {
                format!(r"\{c}{}", self.take_through("}"))
            }
            Some(c @ ('p' | 'P')) => format!(r"\{c}{}", self.take_chars(1)),
            Some('x') => format!(r"\x{}", self.take_chars(2)),
            Some(c) => format!(r"\{c}"),
            None => r"\".to_owned(),
        }
    }

    /// Reads up to three octal digits. A single one other than 0 would be a backreference, which neither side has.
    fn octal_code(&mut self) -> Option<u32> {
        let digits = self
            .rest
            .chars()
            .take(3)
            .take_while(|c| c.is_digit(8))
            .count();
        if digits < 2 && !self.rest.starts_with('0') {
            return None;
        }
        u32::from_str_radix(self.take_chars(digits), 8).ok()
    }

    /// Reads what follows a `[`.
    fn class(&mut self) -> String {
        let mut class = String::from(if self.skip("^") { "[^" } else { "[" });
        // The first item may be a `]`.
        while let Some(item) = self.class_item() {
            class.push_str(&item);
            if self.skip("]") {
                class.push(']');
                break;
            }
        }
        class
    }

    fn class_item(&mut self) -> Option<String> {
        if self.rest.starts_with("[:") && self.rest.contains(":]") {
            return Some(self.take_through(":]").to_owned());
        }
        let is_last_dash = self.rest.starts_with("-]");
        if is_last_dash {
            return Some(self.take_chars(1).to_owned());
        }
        let escaped = self.rest.strip_prefix('\\').unwrap_or_default();
        let is_named_class = escaped.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']);
        let first = self.class_char()?;
        if is_named_class || self.rest.starts_with("-]") || !self.skip("-") {
            return Some(first);
        }
        let last = self.class_char().unwrap_or_default();
        Some(format!("{first}-{last}"))
    }

    fn class_char(&mut self) -> Option<String> {
        Some(match self.next_char()? {
            '\\' => self.escape(),
            c @ ('[' | ']' | '&' | '~' | '-' | '^') => format!(r"\{c}"),
            c => c.to_string(),
        })
    }

    fn limit_to_alphabet(&self, class: String) -> String {
        let needs_unicode = !class.is_ascii()
            || [r"\p", r"\P", r"\x{"]
                .iter()
                .any(|escape| class.contains(escape));
        if self.alphabet == Alphabet::Ascii && needs_unicode {
            return format!("(?u:[{class}&&[:ascii:]])");
        }
        class
    }

    fn next_char(&mut self) -> Option<char> {
        self.take_chars(1).chars().next()
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn take_chars(&mut self, count: usize) -> &'a str {
        let bytes = self.rest.chars().take(count).map(char::len_utf8).sum();
        self.take_bytes(bytes)
    }

    /// Takes all up to and including `end`, or else all that is left.
    fn take_through(&mut self, end: &str) -> &'a str {
        let bytes = self
            .rest
            .find(end)
            .map_or(self.rest.len(), |start| start + end.len());
        self.take_bytes(bytes)
    }

    fn take_bytes(&mut self, count: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        taken
    }
}

/// Whether `text` starts with `n}`, `n,}` or `n,m}`. Only then does Go take the `{` before it for a repetition.
fn starts_with_counts(text: &str) -> bool {
    let after_counts = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    if !after_counts.starts_with('}') {
        return false;
    }
    let counts = &text[..text.len() - after_counts.len()];
    let is_number = |digits: &str| {
        digits == "0" || !(digits.is_empty() || digits.starts_with('0') || digits.contains(','))
    };
    match counts.split_once(',') {
        Some((min, max)) => is_number(min) && (max.is_empty() || is_number(max)),
        None => is_number(counts),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::bytes::RegexBuilder;

    use super::*;
    use crate::testing::seeded;

    fn matches_whole(pattern: &str, alphabet: Alphabet, text: &str) -> bool {
        let translated = translate_regex(pattern, alphabet);
        let regex = RegexBuilder::new(&format!("^(?:{translated})$"))
            .unicode(alphabet == Alphabet::Unicode)
            .build();
        regex.unwrap().is_match(text.as_bytes())
    }

    #[test]
    fn a_pattern_means_what_it_means_in_go() {
        // The pattern, a text that it matches, and one that it does not.
        let table = [
            (r"\Qa.b\E-\d", "a.b-1", "axb-1"),
            (r"x\Q(*", "x(*", "x"),
            (r"\141\55b\0?", "a-b", "141-b"),
            ("a{b}", "a{b}", "a"),
            ("a{,2}", "a{,2}", "aa"),
            ("a{02}", "a{02}", "aa"),
            ("a{2}b{1,}c{0,1}", "aabb", "a{2}b"),
            (r"\<a\>", "<a>", "a"),
            ("[[a]+", "[a", "b"),
            ("[a[b]]", "b]", "b"),
            ("[]a]", "]", "b"),
            ("[^]a]", "b", "]"),
            ("[a&&b]+", "a&b", "c"),
            ("[a~~a]+", "a~", "b"),
            ("[+--]+", "+,-", "."),
            (r"[\w-.]+", "a-b.c", "a/b"),
            (r"[\x61-\x63-e]+", "abc-e", "d"),
            ("[[:alpha:]-]+", "a-b", "a1"),
            (r"\pL+\p{^L}", "ab1", "abc"),
            (r"[\p{Ll}\d]+", "a1", "A"),
            ("[é-ü]?a", "a", "b"),
            ("(?P<1>a)(?P<1>b)(?<n>c)", "abc", "ab"),
        ];
        for (pattern, matching, other) in table {
            for alphabet in [Alphabet::Ascii, Alphabet::Unicode] {
                assert!(matches_whole(pattern, alphabet, matching), "{pattern}");
                assert!(!matches_whole(pattern, alphabet, other), "{pattern}");
            }
        }
    }

    #[test]
    fn the_shared_syntax_is_copied() {
        for pattern in [
            r"^(?i)app-\d{1,3}\.[a-z0-9-]+$",
            r"\x{41}\x41|[^\]]*?",
            "unclosed[",
            r"\1",
        ] {
            assert_eq!(translate_regex(pattern, Alphabet::Unicode), pattern);
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn nothing_panics_and_quoted_text_matches_itself(
            any_pattern in r"[\[\]\\{}(?<>:^pPxQE018é,-]{0,8}",
            text in "[ -DF-~]{0,8}",
        ) {
            translate_regex(&any_pattern, Alphabet::Ascii);
            let quoted = format!(r"\Q{text}\E");
            prop_assert!(matches_whole(&quoted, Alphabet::Ascii, &text));
        }
    }
}
