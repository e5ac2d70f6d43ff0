//! Reads the facts from the cluster. What the operator may not read becomes an unknown fact, and no error.

mod admission;
mod installation;
mod old_config;
mod read;
mod rights;
mod subject;

pub use installation::installation;
pub use old_config::explain_old_config;
pub use subject::{Target, subject};
