//! Why `status`, `history` or `knobs` could not show what was asked for.

use std::io;

use crate::{cluster::NamespaceScope, live_index::LoadError, not_found::NotFound};

#[derive(Debug, thiserror::Error)]
pub enum ShowError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error("no live pod {name} {scope}; {hint}")]
    NoPod {
        name: String,
        scope: NamespaceScope,
        hint: String,
    },
    #[error("{0}")]
    Unreported(String),
    #[error(transparent)]
    Print(#[from] io::Error),
}
