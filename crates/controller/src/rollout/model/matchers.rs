//! Finds the label matchers in the text of a query, such as `pod=~"web-.*"`.

use std::sync::LazyLock;

use regex::Regex;

/// A comment, or a string with the operator before it, if any. Taking all of them keeps their contents from matching.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"#;
    let token = format!(r"#.*|(?<operator>=~|!~|=)?\s*(?<string>{string})");
    Regex::new(&token).expect("the regex is valid")
});

/// `$name` or `${name}`, but not an escaped dollar sign, or one inside a name such as Java's `Outer$Inner`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[^A-Za-z0-9\\])\$[A-Za-z_{]").expect("the regex is valid"));

pub struct Matcher<'a> {
    pub is_regex: bool,
    /// As it is written, without its quotes.
    pub value: &'a str,
}

impl Matcher<'_> {
    pub fn has_dashboard_variable(&self) -> bool {
        VARIABLE.is_match(self.value)
    }
}

pub fn in_query(query: &str) -> impl Iterator<Item = Matcher<'_>> {
    TOKEN.captures_iter(query).filter_map(|token| {
        let operator = token.name("operator")?.as_str();
        let string = token.name("string")?.as_str();
        Some(Matcher {
            is_regex: operator.ends_with('~'),
            value: &string[1..string.len() - 1],
        })
    })
}
