//! Sends the token that is in a `tokenFile` now.
//!
//! kube's own reader would send a final newline, and passes over the file if the kubeconfig also has a `token`.

use std::{fs, io, sync::Arc};

use http::{HeaderValue, Request, header::AUTHORIZATION};
use kube::config::AuthInfo;
use parking_lot::Mutex;
use secrecy::ExposeSecret;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("cannot read the tokenFile {path}: {source}")]
    Read { path: String, source: io::Error },
    #[error("the tokenFile {0} is empty")]
    Empty(String),
    #[error("its token has a line break or another control character")]
    ControlCharacter,
}

#[derive(Clone)]
pub(super) struct TokenFile {
    path: String,
    /// Stays in use while the file is missing or empty, as it is for a moment when it is rewritten.
    last_header: Arc<Mutex<HeaderValue>>,
}

impl TokenFile {
    /// Takes the file out of `user`, with the `token` that is used until the file can be read.
    pub fn take_from(user: &mut AuthInfo) -> Result<Option<Self>, TokenError> {
        // This also keeps a bad `token` from kube, which would panic on it.
        let inline_header = match &user.token {
            Some(token) => Some(bearer_header(token.expose_secret())?),
            None => None,
        };
        let Some(path) = user.token_file.take() else {
            return Ok(None);
        };
        let header = read_header(&path).or_else(|error| inline_header.ok_or(error))?;
        let last_header = Arc::new(Mutex::new(header));
        user.token = None;
        // kubectl runs no plugin for a user who has a token.
        user.exec = None;
        Ok(Some(Self { path, last_header }))
    }

    pub fn authorize<B>(&self, request: &mut Request<B>) {
        let mut last_header = self.last_header.lock();
        if let Ok(header) = read_header(&self.path) {
            *last_header = header;
        }
        request
            .headers_mut()
            .insert(AUTHORIZATION, last_header.clone());
    }
}

fn read_header(path: &str) -> Result<HeaderValue, TokenError> {
    let content = fs::read_to_string(path).map_err(|source| TokenError::Read {
        path: path.to_owned(),
        source,
    })?;
    match content.trim_start_matches('\u{feff}').trim() {
        "" => Err(TokenError::Empty(path.to_owned())),
        token => bearer_header(token),
    }
}

fn bearer_header(token: &str) -> Result<HeaderValue, TokenError> {
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| TokenError::ControlCharacter)?;
    header.set_sensitive(true);
    Ok(header)
}
