//! Takes an action's value from what it printed.

use configurator_core::Delivery;
use configurator_util::{
    lean_regex::LeanRegex,
    text::{head, tail},
};

use super::error::ActionError;
use crate::process::Output;

/// How much is shown of each end of an output that failed its `match`. It may be a whole file or page.
const MAX_EXCERPT_BYTES: usize = 100;
/// How an error starts that a client prints on stdout, as redis-cli does.
const ERROR_WORDS: [&str; 6] = ["ERR", "ERROR", "FATAL", "LOADING", "NOAUTH", "NOPERM"];

/// Stdout without its final line breaks, as a shell's `$(...)` gives it.
pub fn value(output: &Output) -> String {
    output.stdout.trim_end_matches(['\r', '\n']).to_owned()
}

/// The first group of `pattern` in stdout or else in stderr. A pattern without groups gives the [`value`].
pub fn capture(pattern: &str, output: &Output) -> Result<String, ActionError> {
    let regex = LeanRegex::new(pattern).map_err(|error| {
        ActionError::new(Delivery::Started, "has a `match` that is not a regex").with_detail(error)
    })?;
    let mut found = regex.find(&output.stdout);
    // An empty stderr must not satisfy a pattern that expects no output.
    if found.is_none() && !output.stderr.is_empty() {
        found = regex.find(&output.stderr);
    }
    let Some(found) = found else {
        let mut error = ActionError::new(Delivery::Started, "did not print what `match` expects");
        error.reading_detail = Some(complaint(output));
        return Err(error.with_detail(format!("wanted `{pattern}`, got {}", exact_output(output))));
    };
    Ok(match found.first_group {
        Some(group) => group.to_owned(),
        None => value(output),
    })
}

/// What the output says of an error, without the data, which may be a whole config file.
fn complaint(output: &Output) -> String {
    let stdout = output.stdout.trim();
    let first_word = stdout.split([' ', ':']).next().unwrap_or_default();
    let complaint = if ERROR_WORDS.contains(&first_word) {
        stdout
    } else {
        output.stderr.trim()
    };
    if complaint.is_empty() {
        return String::new();
    }
    excerpt(complaint)
}

/// Each stream as `match` saw it. Nothing is trimmed, since a final newline is a common reason for a mismatch.
fn exact_output(output: &Output) -> String {
    let stdout = excerpt(&output.stdout);
    if output.stderr.is_empty() {
        return stdout;
    }
    format!("{stdout}, and on stderr {}", excerpt(&output.stderr))
}

fn excerpt(text: &str) -> String {
    if text.len() <= 2 * MAX_EXCERPT_BYTES {
        return format!("{text:?}");
    }
    format!(
        "{:?} ... {:?} ({} bytes)",
        head(text, MAX_EXCERPT_BYTES),
        tail(text, MAX_EXCERPT_BYTES),
        text.len()
    )
}
