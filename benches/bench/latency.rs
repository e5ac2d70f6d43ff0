//! From a write to the API server until something has happened.

use std::{fs, process::Command};

use crate::{
    contender::{Contender, Named, crowded_namespace, take_turns},
    figures::{Samples, mib, print_heading},
    growth::builds,
    pipe::COMMAND,
    plot,
    support::{Build, Namespace, Program, repository, status_kib},
};

const ROUNDS: usize = 300;
const SIGNAL: &str = "{signal: HUP}";
/// The first so many contenders are measured again on a machine with many processes.
const MEASURED_WHEN_BUSY: usize = 6;

pub fn measure() {
    let (mut contenders, kubectl_pid) = start_contenders();
    let quiet = take_turns(&mut contenders, ROUNDS);
    let _sleepers = start_2000_processes();
    let busy = take_turns(&mut contenders[..MEASURED_WHEN_BUSY], ROUNDS);

    let names: Vec<&str> = contenders.iter().map(|(name, _contender)| *name).collect();
    print_table(&names, &quiet, &busy);
    let kubectl_resident = mib(status_kib(kubectl_pid, "VmRSS"));
    println!("\nkubectl is {kubectl_resident} resident.");

    let rows: Vec<_> = names.into_iter().zip(&quiet).collect();
    fs::write(
        repository("docs/reference/latency.svg"),
        plot::spreads(&rows),
    )
    .unwrap();
}

/// The contenders, with the floor first, and the pid of the kubectl among them.
fn start_contenders() -> (Vec<Named>, i32) {
    // This takes long to fill, so it comes first. The server would close connections that waited for it.
    let crowded = crowded_namespace();

    let kubectl = Contender::kubectl_loop();
    let kubectl_pid = kubectl.pod.read("kubectl").trim().parse().unwrap();
    let mut contenders = vec![
        ("a bare watch (the floor)", Contender::bare_watch()),
        ("a bare watch that runs the shell", Contender::bare_shell()),
        ("kubectl into a shell loop", kubectl),
        (
            "Generic to shell command",
            Contender::action(Build::This, &Namespace::new(), COMMAND),
        ),
        (
            "the same with the image's shell",
            Contender::busybox(&Namespace::new()),
        ),
        (
            "Generic to signal",
            Contender::action(Build::This, &Namespace::new(), SIGNAL),
        ),
        (
            "command, among 5,000 Generics",
            Contender::action(Build::This, &crowded, COMMAND),
        ),
    ];
    if builds().contains(&Build::Released) {
        let released = |action| Contender::action(Build::Released, &Namespace::new(), action);
        contenders.push(("the last release, to shell command", released(COMMAND)));
        contenders.push(("the last release, to signal", released(SIGNAL)));
    }
    (contenders, kubectl_pid)
}

fn start_2000_processes() -> Program {
    let script = "for _ in $(seq 2000); do sleep 600 & done; echo all; wait";
    let shell = Program::start(Command::new("sh").args(["-c", script]));
    shell.expect_log("all");
    shell
}

fn print_table(names: &[&str], quiet: &[Samples], busy: &[Samples]) {
    print_heading(&[
        "from the write to",
        "p50",
        "p99",
        "times the floor",
        "the same with 2,000 processes",
    ]);
    for (index, name) in names.iter().enumerate() {
        let p50 = quiet[index].median();
        let p99 = quiet[index].percentile(99);
        let quiet_ratio = times_the_floor(quiet, index);
        let busy_ratio = times_the_floor(busy, index);
        println!("| {name} | {p50:.2} ms | {p99:.2} ms | {quiet_ratio} | {busy_ratio} |");
    }
}

/// Empty for a contender that was not in this run.
fn times_the_floor(run: &[Samples], index: usize) -> String {
    match run.get(index) {
        Some(samples) => format!("{:.2}", samples.median() / run[0].median()),
        None => String::new(),
    }
}
