//! `configurator reloader` on the real API server. No controller runs there, so tests write status themselves.

mod annotations;
mod extensions;
mod flags;
mod jobs;
mod outputs;
mod pacing;
mod receiver;
mod shop;
mod state;
