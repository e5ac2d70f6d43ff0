//! Makes the reference of the command line from its own help.

use clap::Command;
use configurator_util::testing::assert_generated;

use crate::help;

#[test]
fn command_line_reference_is_up_to_date() {
    let mut cli = help::cli().disable_help_subcommand(true);
    cli.build();

    let mut page =
        "# The command line\n\nMade from the program's own help by `make generate`.\n".to_owned();
    page += &section(&mut cli);
    // A hidden command has examples if people meet it in manifests and configs.
    for subcommand in cli
        .get_subcommands_mut()
        .filter(|it| it.get_after_help().is_some())
    {
        page += &section(subcommand);
        for nested in subcommand.get_subcommands_mut() {
            page += &section(nested);
        }
    }
    assert_generated("docs/reference/cli.md", &page);
}

fn section(command: &mut Command) -> String {
    let help = command.render_help().to_string();
    let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
    let name = command.get_bin_name().unwrap_or(command.get_name());
    let name = name.strip_prefix("configurator ").unwrap_or(name);
    format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"))
}
