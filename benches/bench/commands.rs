//! The CPU time of the operator's commands, in a namespace with as many Generics as pods.

use std::{
    collections::BTreeMap,
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    controller::command_in,
    cpu::{self, CpuUse},
    figures::{millis, print_heading},
    growth::{Figure, LINEAR, Row, builds},
    simulated::SimulatedFleet,
    support::{Build, Program, eventually, is_alive},
};

const SIZES: [usize; 2] = [100, 1000];
const IDLE_TIME: Duration = Duration::from_secs(4);

pub const ROWS: &[Row] = &[
    row(
        "status",
        "`status`, with so many pods and Generics",
        |build, size| cpu_of(build, size, "status"),
    ),
    new_row("get", "`get`, the same", |build, size| {
        cpu_of(build, size, "get app n --all --timeout 1s")
    }),
    row("history", "`history`, the same", |build, size| {
        cpu_of(build, size, "history")
    }),
    row("knobs", "`knobs`, the same", |build, size| {
        cpu_of(build, size, "knobs")
    }),
    new_row("export", "`export`, the same", |build, size| {
        cpu_of(build, size, "export app-0")
    }),
    row("doctor", "`doctor`, the same", cpu_of_doctor),
    row("dry-run", "`set --dry-run`, the same", |build, size| {
        cpu_of(build, size, "set app n=2 --all --dry-run")
    }),
    row(
        "waits",
        "`set`, `extend` and `unset` until all pods have answered, the same",
        cpu_of_waits,
    ),
];

const fn row(name: &'static str, case: &'static str, measure: fn(Build, usize) -> Figure) -> Row {
    Row {
        name,
        case,
        sizes: SIZES,
        released_sizes: None,
        target: LINEAR,
        measure,
    }
}

/// For a command that the last release lacks.
const fn new_row(
    name: &'static str,
    case: &'static str,
    measure: fn(Build, usize) -> Figure,
) -> Row {
    Row {
        released_sizes: Some(&[]),
        ..row(name, case, measure)
    }
}

/// Each row leaves it as it was.
fn fleet_of(size: usize) -> SimulatedFleet {
    static BY_SIZE: Mutex<BTreeMap<usize, SimulatedFleet>> = Mutex::new(BTreeMap::new());
    let mut by_size = BY_SIZE.lock().unwrap();
    let fleet = by_size.entry(size);
    fleet
        .or_insert_with(|| SimulatedFleet::create(size, size))
        .clone()
}

fn cpu_of(build: Build, size: usize, line: &str) -> Figure {
    cpu::run(&mut command_in(build, &fleet_of(size).namespace, line))
}

/// Its exit status depends on what is installed, which does not matter here.
fn cpu_of_doctor(build: Build, size: usize) -> Figure {
    let doctor = Program::start(&mut command_in(build, &fleet_of(size).namespace, "doctor"));
    let time = cpu_at_end(&doctor);
    doctor.expect_log("controller");
    Figure::millis(millis(time))
}

fn cpu_of_waits(build: Build, size: usize) -> Figure {
    let fleet = fleet_of(size);
    let stored = || Some(fleet.namespace.get("generics/g")).filter(|generic| !generic.is_null());
    let mut total = Duration::ZERO;
    for (line, generation) in [
        ("set app m=1 --all --name g --for 1h", Some(1)),
        ("extend g 1h", Some(2)),
        ("unset g", None),
    ] {
        let mut command = Program::start(&mut command_in(build, &fleet.namespace, line));
        eventually("the command's write", || {
            stored().and_then(|generic| generic["metadata"]["generation"].as_u64()) == generation
        });
        let generic = stored();
        for pod in &fleet.pods {
            fleet.report(pod, generic.as_ref());
        }
        total += cpu_at_end(&command);
        assert!(command.wait().success(), "{line}");
    }
    Figure::millis(millis(total))
}

fn cpu_at_end(program: &Program) -> Duration {
    let pid = program.pid().to_string();
    eventually("the command to end", || !is_alive(&pid));
    CpuUse::of(program).running
}

pub fn idle_watch() {
    let [_, size] = SIZES;
    print_heading(&[
        "program",
        "pods and Generics",
        "an idle `status --watch`",
        "target",
    ]);
    for &build in builds() {
        let namespace = fleet_of(size).namespace;
        let watch = Program::start(&mut command_in(build, &namespace, "status --watch"));
        watch.expect_log("IN EFFECT");

        let (start, before) = (Instant::now(), cpu::time_of(&watch));
        sleep(IDLE_TIME);
        let share = (cpu::time_of(&watch) - before).div_duration_f64(start.elapsed());
        let (program, percent) = (build.name(), share * 100.0);
        println!("| {program} | {size} | {percent:.2}% of a core | 1% |");
    }
}
