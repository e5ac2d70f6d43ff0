//! `configurator recipes`

use anyhow::Result;
use configurator_config::{RECIPES, Recipe};
use configurator_util::console::print;

const AFTER_HELP: &str = "\
Examples:
  configurator recipes
  configurator recipes postgresql

To use a recipe, write `recipe: NAME` in a config. You can also save the printed recipe as a config and edit it.";

/// List the built-in configs (recipes), or print one with its settings
#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP
)]
pub struct Args {
    /// The recipe to print
    name: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        match &self.name {
            Some(name) => print(&describe(Recipe::named(name)?))?,
            None => print(&list())?,
        }
        Ok(())
    }
}

fn list() -> String {
    let rows = RECIPES
        .iter()
        .map(|recipe| (recipe.name.to_owned(), recipe.summary));
    two_columns(rows.collect())
}

/// The recipe's file, under a comment that shows how a config names it.
fn describe(recipe: &Recipe) -> String {
    let settings = recipe.settings.iter().map(|setting| {
        let example = format!("#     {}: {}", setting.name, setting.example());
        (example, format!("# {}", setting.description))
    });
    let text = recipe.written_out();
    // The first line tells editors of a schema that lies beside the file only in the repository.
    let (_schema_line, config) = text.split_once('\n').unwrap_or_default();
    format!(
        "# To use this recipe, put this in a config. Leave out the settings that you do not change:\n#\n\
         #   recipe: {}\n#   with:\n{}{config}",
        recipe.name,
        two_columns(settings.collect()),
    )
}

fn two_columns(rows: Vec<(String, impl AsRef<str>)>) -> String {
    let width = rows.iter().map(|(left, _)| left.len()).max().unwrap_or(0);
    let mut text = String::new();
    for (left, right) in rows {
        text += &format!("{left:width$}  {}\n", right.as_ref());
    }
    text
}
