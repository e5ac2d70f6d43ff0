//! The documents of a Spring properties file, of which some count only under a profile.

use crate::formats::{lines, spring};

pub struct Profiles {
    /// Where each document starts, and whether it is conditional.
    documents: Vec<(usize, bool)>,
    conditions: Vec<String>,
}

impl Profiles {
    pub fn new() -> Self {
        Self {
            documents: vec![(0, false)],
            conditions: spring::CONDITIONS.map(spring::relaxed).into(),
        }
    }

    /// Takes note of the line at `offset`, which sets nothing.
    pub fn note_comment(&mut self, text: &[u8], offset: usize) {
        let line = text[offset..lines::end(text, offset)].trim_ascii_end();
        if line == b"#---" || line == b"!---" {
            self.documents.push((offset, false));
        }
    }

    pub fn note_setting(&mut self, id: &str) {
        let without_index = id.strip_suffix(".0").unwrap_or(id);
        if self.conditions.iter().any(|name| name == without_index)
            && let Some((_, is_conditional)) = self.documents.last_mut()
        {
            *is_conditional = true;
        }
    }

    pub fn is_conditional(&self, offset: usize) -> bool {
        let count = self
            .documents
            .partition_point(|(start, _)| *start <= offset);
        self.documents.len() > 1 && self.documents[count - 1].1
    }

    /// Where a line goes that counts under every profile: at the end of the last document that does.
    pub fn end_of_common(&self, text: &[u8]) -> Option<usize> {
        let mut end = text.len();
        for &(start, _) in self.documents.iter().rev() {
            if !self.is_conditional(start) {
                return Some(end);
            }
            end = start;
        }
        None
    }
}
