//! The value of a list flag, which pflag reads as one line of CSV.

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CsvError {
    #[error("a quote is not closed")]
    UnclosedQuote,
    #[error("only a comma may follow a closing quote")]
    TextAfterQuote,
}

/// Splits `line` at its commas. A field in double quotes may hold commas, and `""` for a quote.
pub fn split_csv(line: &str) -> Result<Vec<String>, CsvError> {
    let mut fields = Vec::new();
    let mut rest = line.trim_end();
    while !rest.is_empty() {
        let field;
        (field, rest) = match rest.strip_prefix('"') {
            Some(quoted) => take_quoted_field(quoted)?,
            None => take_plain_field(rest),
        };
        fields.push(field);
    }
    Ok(fields)
}

/// Returns the field and what follows its comma.
fn take_plain_field(text: &str) -> (String, &str) {
    let (field, rest) = text.split_once(',').unwrap_or((text, ""));
    (field.to_owned(), rest)
}

/// `text` starts after the opening quote.
fn take_quoted_field(mut text: &str) -> Result<(String, &str), CsvError> {
    let mut field = String::new();
    loop {
        let (part, rest) = text.split_once('"').ok_or(CsvError::UnclosedQuote)?;
        field.push_str(part);
        match rest.split_at_checked(1) {
            Some(("\"", more)) => {
                field.push('"');
                text = more;
            }
            Some((",", next_fields)) => return Ok((field, next_fields)),
            None if rest.is_empty() => return Ok((field, rest)),
            _ => return Err(CsvError::TextAfterQuote),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_are_removed() {
        let table: [(&str, &[&str]); 6] = [
            ("", &[]),
            ("a,,b\n", &["a", "", "b"]),
            (r#""team=a""#, &["team=a"]),
            (r#""""#, &[""]),
            (r#"x,"a in (b,c)",y"#, &["x", "a in (b,c)", "y"]),
            (r#""say ""hi""""#, &[r#"say "hi""#]),
        ];
        for (line, fields) in table {
            assert_eq!(split_csv(line).unwrap(), fields, "{line}");
        }
    }

    #[test]
    fn a_stray_quote_is_refused() {
        assert_eq!(split_csv(r#""a"#), Err(CsvError::UnclosedQuote));
        assert_eq!(split_csv(r#""a"b"#), Err(CsvError::TextAfterQuote));
        assert_eq!(split_csv(r#""a"é"#), Err(CsvError::TextAfterQuote));
    }
}
