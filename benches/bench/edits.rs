//! Changing one key of a large file, alone and while many other keys are set in it.

use std::fmt::Write;

use crate::{
    contender::{Contender, take_turns},
    figures::print_heading,
};

const FILE_BYTES: usize = 278_000;
const ROUNDS: usize = 100;

pub fn measure() {
    let file = large_file();
    let mut contenders = [
        ("1 key in 278 kB of YAML", Contender::edit(&file, 0)),
        ("250 keys in the same file", Contender::edit(&file, 249)),
    ];
    let samples = take_turns(&mut contenders, ROUNDS);

    print_heading(&[
        "from the write to the reload, with",
        "p50",
        "times the first",
    ]);
    for ((name, _contender), own) in contenders.iter().zip(&samples) {
        let ratio = own.median() / samples[0].median();
        println!("| {name} | {:.2} ms | {ratio:.2} |", own.median());
    }
}

fn large_file() -> String {
    let mut file = "settings:\n".to_owned();
    let mut number = 0;
    while file.len() < FILE_BYTES {
        writeln!(file, "  key{number}: 0 # what this setting is for").unwrap();
        number += 1;
    }
    file
}
