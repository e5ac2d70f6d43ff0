//! Holds the examples in each `--help` to the flags that exist.

use clap::{Command, CommandFactory, Parser};

use crate::Cli;

#[test]
fn each_command_shows_an_example_that_parses() {
    check_examples(&Cli::command(), "configurator");
}

fn check_examples(command: &Command, name: &str) {
    let help = command.get_after_help().map(ToString::to_string);
    let examples = examples_in(&help.unwrap_or_default());
    assert!(!examples.is_empty(), "`{name} --help` has no example");
    for example in examples {
        assert!(example.starts_with(name), "{example} is not about {name}");
        if let Err(error) = Cli::try_parse_from(shell_words::split(&example).unwrap()) {
            panic!("{example}: {error}");
        }
    }
    // A hidden one need not have any.
    let is_documented = |it: &&Command| !it.is_hide_set() || it.get_after_help().is_some();
    for subcommand in command.get_subcommands().filter(is_documented) {
        check_examples(subcommand, &format!("{name} {}", subcommand.get_name()));
    }
}

/// Our own command in each line under the heading, without the rest of its pipeline or a redirection.
fn examples_in(help: &str) -> Vec<String> {
    let from_heading = help.lines().skip_while(|line| !line.starts_with("Example"));
    let mut examples = Vec::new();
    for line in from_heading.skip(1).take_while(|line| !line.is_empty()) {
        let start = line.find("configurator ").unwrap();
        let command = line[start..].split(['|', ')', '>']).next().unwrap();
        examples.push(command.to_owned());
    }
    examples
}
