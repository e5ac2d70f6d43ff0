//! Finds, follows and signals processes. All that are started are started, and reaped, here.

mod child;
mod command;
mod follow;
mod signal;
mod spawn;
mod table;

pub use child::{Child, Part, Timing};
pub use command::{Output, Trace, run};
pub use follow::{Followed, follow};
pub use signal::send;
pub use spawn::Spawner;
pub use table::{Snapshot, init, is_init, outlast, ticks};
