//! The file whose text the kubelet puts into the pod's status when the container ends, even by SIGKILL.

use std::{fs::OpenOptions, io, os::unix::fs::FileExt, path::PathBuf};

use anyhow::{Result, anyhow};
use tracing::warn;

use crate::file_error::explain;

/// It is on the node's disk, so it must never hold a value.
#[derive(Clone)]
pub(super) struct TerminationLog(pub PathBuf);

impl TerminationLog {
    /// Without it, an agent that is killed would seem to have changed nothing.
    pub fn check(&self) -> Result<()> {
        match OpenOptions::new().write(true).open(&self.0) {
            Ok(_) => Ok(()),
            Err(error) => Err(anyhow!("cannot write {}", explain(&self.0, &error))),
        }
    }

    pub fn write(&self, text: &str) {
        if let Err(error) = self.replace(text) {
            warn!("cannot write {}", explain(&self.0, &error));
        }
    }

    /// It is cut only afterwards, since an empty log says that the agent never got to work.
    fn replace(&self, text: &str) -> io::Result<()> {
        let file = OpenOptions::new().write(true).open(&self.0)?;
        file.write_all_at(text.as_bytes(), 0)?;
        file.set_len(text.len() as u64)
    }
}
