//! Manifests as text and as trees. A document that is not changed is written back as it came, comments and all.
//!
//! yaml-edit is not used. It edits in place, so a mount added to `volumeMounts: &m` would also reach every container
//! that uses `*m`.

mod node;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use configurator_util::{
    digest::Digest,
    yaml::{ConfigError, ConfigFileError},
};
pub(super) use node::map;
pub use node::{Node, ShapeError};
use serde_json::{Deserializer, Value};
pub use write::{to_yaml, write};

const SEPARATOR: &str = "---";

pub struct Document {
    pub root: Node,
    pub place: Place,
    /// The separator and the comments that it starts with.
    header: String,
    /// The rest of its text.
    body: String,
    /// Of what `root` was written as before any change.
    unchanged: Digest,
}

/// Where a document's body starts.
#[derive(Clone)]
pub struct Place {
    file: PathBuf,
    /// Zero if it is not known.
    line: usize,
}

/// The documents of a file of YAML, or of JSON values.
pub fn parse(text: &str, file: &Path) -> Result<Vec<Document>, ConfigFileError> {
    if let Some(documents) = parse_json(text, file) {
        return Ok(documents);
    }
    let mut documents = Vec::new();
    let mut alias_bytes = read::AliasBytes::default();
    let mut first_line = 1;
    let lines: Vec<&str> = text.lines().collect();
    for lines in lines.chunk_by(|_, next| !is_separator(next)) {
        let (header, body) =
            lines.split_at(lines.iter().take_while(|line| is_header(line)).count());
        let root = read::read(&join(lines), first_line, &mut alias_bytes)
            .map_err(|error| error.in_file(file))?;
        let mut document = Document::new(root, file, first_line + header.len());
        document.header = join(header);
        // kubectl takes all of a stream for JSON if it starts with a brace.
        if !body
            .first()
            .is_some_and(|line| line.trim_start().starts_with('{'))
        {
            document.body = join(body);
        }
        documents.push(document);
        first_line += lines.len();
    }
    Ok(documents)
}

/// `None` for a text that is not JSON, and so may be YAML.
fn parse_json(text: &str, file: &Path) -> Option<Vec<Document>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let values = Deserializer::from_str(text).into_iter::<Value>();
    let documents = values.map(|value| Some(Document::new(value.ok()?.into(), file, 0)));
    documents.collect()
}

/// One YAML stream.
pub fn print(documents: &[Document]) -> String {
    let mut stream = String::new();
    for document in documents {
        append(&mut stream, &document.text());
    }
    stream
}

/// Adds the text of a document to a YAML stream.
pub fn append(stream: &mut String, text: &str) {
    if !stream.is_empty() && !text.lines().next().is_some_and(is_separator) {
        stream.push_str(SEPARATOR);
        stream.push('\n');
    }
    stream.push_str(text);
}

impl Document {
    fn new(root: Node, file: &Path, line: usize) -> Self {
        let text = write(&root);
        Self {
            root,
            place: Place {
                file: file.to_owned(),
                line,
            },
            header: String::new(),
            unchanged: Digest::of(text.as_bytes()),
            body: text,
        }
    }

    /// A document that comes from no file.
    pub fn generated(root: Node) -> Self {
        Self::new(root, Path::new(""), 0)
    }

    pub fn text(&self) -> String {
        let written = write(&self.root);
        let body = if Digest::of(written.as_bytes()) == self.unchanged {
            &self.body
        } else {
            &written
        };
        format!("{}{body}", self.header)
    }
}

impl Place {
    /// An error or a warning about the document.
    pub fn remark(&self, message: String) -> ConfigFileError {
        ConfigError::on_line(self.line, message).in_file(&self.file)
    }
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix(SEPARATOR)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

fn is_header(line: &str) -> bool {
    let rest = if is_separator(line) {
        &line[SEPARATOR.len()..]
    } else {
        line
    };
    rest.trim().is_empty() || rest.trim_start().starts_with('#')
}

fn join(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}
