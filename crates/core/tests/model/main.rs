//! Proves that the core converges: once inputs and faults stop, a pod that has lived through any
//! history ends where a new pod would start, or reports exactly what keeps it from that.
//!
//! The real `plan`, transaction and journal conversion run against a simulated app.

#![allow(clippy::unwrap_used)]

mod app;
mod cluster;
mod crashes;
mod exhaustive;
mod histories;
mod oracle;
mod pod;
mod random;
