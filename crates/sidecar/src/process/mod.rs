//! Finds and follows processes. All that are started are started, and reaped, here.

mod census;
mod child;
mod clock;
mod command;
mod descendants;
mod follow;
mod found;
mod handle;
pub(crate) mod proc;
mod roster;
mod scanner;
mod spawn;
mod supervisor;
mod table;
mod trace;
pub(crate) mod user;

pub use child::{Child, Part};
pub(crate) use clock::{init_identity, outlast, ticks};
pub(crate) use command::{Exit, Output, run};
pub(crate) use follow::follow;
pub(crate) use found::{Followed, Found};
pub(crate) use handle::Handle;
pub(crate) use proc::{may_inspect, read_lossy};
pub(crate) use scanner::Scanner;
pub use spawn::Spawner;
pub use supervisor::{Supervisor, Timing};
pub(crate) use table::ProcessTable;
pub(crate) use trace::Trace;
