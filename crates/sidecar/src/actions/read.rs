//! The `read` action, whose output is a file's content.

use std::path::Path;

use configurator_core::{Delivery, UnreadableFile};
use configurator_util::text::quoted;

use super::{ActionError, output};
use crate::{execute::ExistingFiles, process::Output};

/// A file that does not exist counts as empty. Reading has no effect, so a reload that fails here is only not done yet.
pub fn read(path: &str, expect: Option<&String>) -> Result<String, ActionError> {
    let not_yet = |summary: &str| ActionError::new(Delivery::Unreachable, summary);
    let content = match ExistingFiles::default().read(Path::new(path)) {
        Ok(file) => String::from_utf8_lossy(file.content.bytes()).into_owned(),
        Err(UnreadableFile::Missing) => String::new(),
        Err(error) => {
            return Err(not_yet("cannot read its file").with_detail(format!("{path}: {error}")));
        }
    };
    let content = Output::from_stdout(content);
    let Some(pattern) = expect else {
        return Ok(output::value(&content));
    };
    // The app may have put a link to one of our own files there, so no error shows the content.
    output::capture(pattern, &content).map_err(|_| {
        not_yet("does not find what `match` expects")
            .with_detail(format!("{path} does not hold {}", quoted(pattern)))
    })
}
