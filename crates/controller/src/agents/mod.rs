//! Counts the agents that have died before an undo, and starts their successors in the namespaces that allow it.

mod controller;
mod pace;

pub use controller::AgentController;
