//! The headers that go with each query, such as a tenant or a token. No error repeats a value.

use std::{fs, io, path::PathBuf};

use http::{
    HeaderName, HeaderValue,
    header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING},
};

#[derive(Clone)]
pub struct Header {
    pub name: HeaderName,
    /// What goes before the value.
    pub prefix: &'static str,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Text(String),
    File(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub enum HeaderError {
    #[error("--prometheus-header takes NAME=VALUE, such as X-Scope-OrgID=shop")]
    NotNameAndValue,
    #[error("--prometheus-header-file takes NAME=FILE, such as X-Api-Key=/secrets/key")]
    NotNameAndFile,
    #[error("the header {0} describes the query itself, and cannot be set for Prometheus")]
    Reserved(HeaderName),
    #[error(
        "the value of the header {0} for Prometheus is empty, or has a line break or another control character"
    )]
    BadValue(HeaderName),
    #[error("cannot read {} for the header {name}: {source}", path.display())]
    Unreadable {
        name: HeaderName,
        path: PathBuf,
        source: io::Error,
    },
}

impl Header {
    /// Reads `NAME=VALUE`.
    pub fn with_text(flag: &str) -> Result<Self, HeaderError> {
        let (name, value) = split(flag).ok_or(HeaderError::NotNameAndValue)?;
        let header = Self::new(name, Source::Text(value.to_owned()))?;
        header.value()?;
        Ok(header)
    }

    /// Reads `NAME=FILE`.
    pub fn with_file(flag: &str) -> Result<Self, HeaderError> {
        let (name, path) = split(flag).ok_or(HeaderError::NotNameAndFile)?;
        Self::new(name, Source::File(path.into()))
    }

    pub fn bearer_token(file: PathBuf) -> Self {
        Self {
            name: AUTHORIZATION,
            prefix: "Bearer ",
            source: Source::File(file),
        }
    }

    fn new(name: HeaderName, source: Source) -> Result<Self, HeaderError> {
        if [CONTENT_TYPE, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
            return Err(HeaderError::Reserved(name));
        }
        Ok(Self {
            name,
            prefix: "",
            source,
        })
    }

    /// A file is read each time, since the kubelet rotates a token in place.
    pub fn value(&self) -> Result<String, HeaderError> {
        let text = match &self.source {
            Source::Text(text) => text.clone(),
            Source::File(path) => {
                fs::read_to_string(path).map_err(|source| HeaderError::Unreadable {
                    name: self.name.clone(),
                    path: path.clone(),
                    source,
                })?
            }
        };
        let value = text.trim();
        if value.is_empty() || HeaderValue::try_from(value).is_err() {
            return Err(HeaderError::BadValue(self.name.clone()));
        }
        Ok(value.to_owned())
    }
}

fn split(flag: &str) -> Option<(HeaderName, &str)> {
    let (name, rest) = flag.split_once('=')?;
    Some((name.parse().ok()?, rest))
}
