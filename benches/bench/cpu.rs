//! How much CPU time a program has had.

use std::{fs, process::Command, thread::sleep, time::Duration};

use procfs::process::Process;

use crate::{figures::millis, growth::Figure, support::Program};

/// A program that has not run for this long has nothing left to do.
const QUIET: Duration = Duration::from_millis(15);
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// What a program's main thread has used since it started. It can be read until the program has been waited for.
pub struct CpuUse {
    pub running: Duration,
}

impl CpuUse {
    pub fn of(program: &Program) -> Self {
        let schedstat = fs::read_to_string(format!("/proc/{}/schedstat", program.pid())).unwrap();
        let fields: Vec<u64> = schedstat
            .split_whitespace()
            .map(|field| field.parse().unwrap())
            .collect();
        Self {
            running: Duration::from_nanos(fields[0]),
        }
    }
}

/// Of all its threads that have not ended.
pub fn time_of(program: &Program) -> Duration {
    let threads = Process::new(program.pid()).unwrap().tasks().unwrap();
    let times = threads.filter_map(|thread| thread.ok()?.schedstat().ok());
    Duration::from_nanos(times.map(|time| time.sum_exec_runtime).sum())
}

/// Like [`time_of`], once the program has stopped working.
pub fn time_once_quiet(program: &Program) -> Duration {
    loop {
        let before = time_of(program);
        sleep(QUIET);
        if time_of(program) == before {
            return before;
        }
    }
}

/// Runs a command, which must succeed. Gives its main thread's CPU time, and its peak memory.
pub fn run(command: &mut Command) -> Figure {
    let mut program = Program::start(command);
    let process = Process::new(program.pid()).unwrap();
    let mut peak_kib = 0;
    // A process that has ended has no memory to tell of.
    while let Some(kib) = process.status().unwrap().vmhwm {
        peak_kib = kib;
        sleep(MEMORY_POLL_INTERVAL);
    }
    let time = CpuUse::of(&program).running;
    assert!(program.wait().success(), "{command:?} failed");
    Figure::millis(millis(time)).with_peak(peak_kib)
}
