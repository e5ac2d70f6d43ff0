//! What can be wrong with a workload's annotations. The reloader warns of it, and carries on with the rest.

use std::fmt;

/// One thing that is wrong with one annotation.
#[derive(Clone, Debug, PartialEq)]
pub struct AnnotationProblem {
    annotation: String,
    message: String,
}

impl AnnotationProblem {
    pub(super) fn new(annotation: &str, message: impl fmt::Display) -> Self {
        Self {
            annotation: annotation.to_owned(),
            message: message.to_string(),
        }
    }
}

impl fmt::Display for AnnotationProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.annotation, self.message)
    }
}
