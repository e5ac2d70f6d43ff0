//! Reads the facts from the cluster. What the operator may not read becomes an unknown fact, and no error.

mod installation;
mod reader;
mod rights;
mod subject;

pub use installation::installation;
pub use reader::Reader;
pub use subject::{Target, subject};
