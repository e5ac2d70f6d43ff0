//! Reads the facts from the cluster. What the operator may not read becomes an unknown fact, and no error.

mod admission;
mod installation;
mod read;
mod rights;
mod subject;

pub use installation::installation;
pub use subject::{Target, subject};
