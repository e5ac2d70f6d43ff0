//! ConfigRollouts, carried out by the real controller over real sidecars.

mod fixture;
mod freezes;
mod health;
mod lifecycle;
mod prometheus_access;
mod refusals;
mod watches;
