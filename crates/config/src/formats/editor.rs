//! Reads, sets and restores many keys of one file at once.

use configurator_api::Scalar;

use super::{Format, FormatError, OriginalKey};

/// Edits the keys of one file. [`crate::KeyEdit::editor`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct Editor {
    format: Format,
}

/// A key of the file.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub parts: &'a [String],
    /// Given if the key is set already. It tells how the file was read then, and so where the key is.
    pub original: Option<&'a OriginalKey>,
}

#[derive(Debug)]
pub struct Edited {
    pub file: Vec<u8>,
    /// What undoes each key, in the order of the keys. It replaces the original that was given.
    pub originals: Vec<OriginalKey>,
}

impl Editor {
    pub(crate) fn new(format: Format) -> Self {
        Self { format }
    }

    /// The value of each key, without quotes or escapes.
    pub fn get_all(self, file: &[u8], keys: &[Key]) -> Vec<Result<Option<String>, FormatError>> {
        let values = keys.iter().map(|key| self.format.get(file, key.parts));
        values.collect()
    }

    /// `file` with each key set to its value.
    pub fn set_all(self, file: &[u8], values: &[(Key, &Scalar)]) -> Result<Edited, FormatError> {
        let mut file = file.to_vec();
        let mut originals = Vec::new();
        for (key, value) in values {
            originals.push(match key.original {
                Some(original) => original.clone(),
                None => self.format.original(&file, key.parts)?,
            });
            file = self.format.set(&file, key.parts, value)?;
        }
        Ok(Edited { file, originals })
    }

    /// `file` with each key as it was when its original was taken. A key without an original is left alone.
    pub fn restore_all(self, file: &[u8], keys: &[Key]) -> Result<Vec<u8>, FormatError> {
        let mut file = file.to_vec();
        for key in keys.iter().rev() {
            if let Some(original) = key.original {
                file = self.format.restore(&file, key.parts, original)?;
            }
        }
        Ok(file)
    }
}
