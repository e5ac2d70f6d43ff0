//! How soon a change of a ConfigMap gets to its file, and to the signal or script that follows.

use crate::{
    contender::{Contender, take_turns},
    figures::print_heading,
    growth::builds,
    pipe::COMMAND,
    support::Build,
};

const ROUNDS: usize = 300;

pub fn measure() {
    let mut contenders = vec![
        (
            "a bare watch of ConfigMaps (the floor)",
            Contender::bare_watch_of_config_maps(),
        ),
        (
            "a bare watch that runs the script, and writes no file",
            Contender::bare_shell_for_config_maps(),
        ),
        (
            "ConfigMap to file and signal",
            Contender::source(Build::This, "{signal: HUP}"),
        ),
        (
            "ConfigMap to file and script",
            Contender::source(Build::This, COMMAND),
        ),
    ];
    if builds().contains(&Build::Released) {
        let released = Contender::source(Build::Released, COMMAND);
        contenders.push(("the last release, to file and script", released));
    }
    let samples = take_turns(&mut contenders, ROUNDS);

    print_heading(&["from the write to", "p50", "times the floor"]);
    let floor = samples[0].median();
    for ((name, _contender), samples) in contenders.iter().zip(&samples) {
        let p50 = samples.median();
        let ratio = p50 / floor;
        println!("| {name} | {p50:.2} ms | {ratio:.2} |");
    }
}
