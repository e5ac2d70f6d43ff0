//! The first page of `--help`, with the commands under who uses them. clap has only one heading for subcommands.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::Cli;

const INTRODUCTION: &str = "\
A service is a program in a pod, and its parameters are the settings that its owner lets you change.
A Generic is the Kubernetes object that holds a change: which parameters have which values, on which pods, until when.
`set` writes one, and a sidecar in each pod applies it. When it is deleted or expires, the sidecar undoes it.";

/// Those that the platform lacks are left out.
const GROUPS: [(&str, &[&str]); 5] = [
    (
        "For operators, to look",
        &["knobs", "get", "status", "history"],
    ),
    (
        "For operators, to change",
        &[
            "set", "unset", "extend", "reapply", "rollout", "export", "attach",
        ],
    ),
    (
        "For owners of a service",
        &["inject", "recipes", "check", "plan", "doctor"],
    ),
    (
        "For manifests, as a container's command",
        &["run", "exec", "controller", "reloader", "k8s-sidecar"],
    ),
    ("For setting up", &["crd", "completions", "version"]),
];

/// The command line, with that page.
pub fn cli() -> Command {
    let cli = Cli::command();
    let template = format!(
        "{{about}}\n\n{INTRODUCTION}\n\n{{usage-heading}} {{usage}}\n\n{}{{options}}{{after-help}}",
        groups(&cli)
    );
    cli.help_template(template)
}

/// It ends with the heading of the options.
fn groups(cli: &Command) -> String {
    let styles = cli.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let names = GROUPS.iter().flat_map(|(_title, names)| *names);
    let width = names.map(|name| name.len()).max().unwrap_or_default();

    let mut text = String::new();
    for (title, names) in GROUPS {
        let mut rows = String::new();
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let (name, about) = (
                command.get_name(),
                command.get_about().cloned().unwrap_or_default(),
            );
            let _ = writeln!(rows, "  {literal}{name:width$}{literal:#}  {about}");
        }
        if !rows.is_empty() {
            let _ = writeln!(text, "{header}{title}:{header:#}\n{rows}");
        }
    }
    text + &format!("{header}Options:{header:#}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_hidden_or_in_one_group() {
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let groups = GROUPS
                .iter()
                .filter(|(_title, names)| names.contains(&name));
            assert_eq!(
                groups.count(),
                usize::from(!command.is_hide_set()),
                "{name}"
            );
        }
    }
}
