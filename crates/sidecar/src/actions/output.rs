//! Takes an action's value from what it printed.

use configurator_util::lean_regex::LeanRegex;

use super::error::ActionError;
use crate::process::Output;

/// Stdout without its final line breaks, as a shell's `$(...)` gives it.
pub fn value(output: &Output) -> String {
    output.stdout.trim_end_matches(['\r', '\n']).to_owned()
}

/// The first group of `pattern` in stdout or else in stderr. A pattern without groups gives the [`value`].
pub fn capture(pattern: &str, output: &Output) -> Result<String, ActionError> {
    let regex = LeanRegex::new(pattern).map_err(ActionError::InvalidMatch)?;
    let mut found = regex.find(&output.stdout);
    // An empty stderr must not satisfy a pattern that expects no output.
    if found.is_none() && !output.stderr.is_empty() {
        found = regex.find(&output.stderr);
    }
    let Some(found) = found else {
        return Err(ActionError::NoMatch {
            pattern: pattern.to_owned(),
            output: output.clone(),
        });
    };
    Ok(match found.first_group {
        Some(group) => group.to_owned(),
        None => value(output),
    })
}
