//! The fold from pods' reports to a Generic's status.
