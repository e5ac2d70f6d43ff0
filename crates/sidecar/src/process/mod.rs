//! Finds, follows and signals processes. All that are started are started, and reaped, here.

mod child;
mod clock;
mod command;
mod follow;
mod handle;
mod proc;
mod scanner;
mod signal;
mod spawn;
mod supervisor;
mod table;
mod trace;

pub use child::{Child, Part};
pub use clock::{init_identity, outlast, ticks};
pub use command::{Exit, Output, run};
pub use follow::{Followed, follow};
pub use scanner::Scanner;
pub use signal::{SignalError, send};
pub use spawn::Spawner;
pub use supervisor::Timing;
pub use table::ProcessTable;
pub use trace::Trace;
