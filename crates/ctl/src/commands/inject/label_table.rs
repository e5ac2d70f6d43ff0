//! Writes what the label's policy must know of each recipe, and the patterns that it shares with `inject`, into the chart.

use configurator_config::{RECIPES, Recipe};
use configurator_util::testing::assert_generated;
use serde_json::{Map, Value, json};

use super::{
    config_files::{ConfigFiles, recipe_config},
    editable, folders, host, java,
    needs::{Needs, PathUse},
    passwords, program, sizing,
};

#[test]
fn the_charts_table_of_recipes_is_up_to_date() {
    let recipes: Map<String, Value> = RECIPES.iter().filter_map(entry).collect();
    let ingress_names = program::INGRESS_CONTROLLERS.map(|(_, names)| names);
    let table = json!({
        "comment": "Made from crates/ctl/src/commands/inject by `make generate`.",
        "recipes": recipes,
        "systemFolders": folders::SYSTEM_FOLDERS,
        "patterns": {
            "ownFolder": folders::OWN_FOLDER,
            "runtimeFolder": folders::RUNTIME_FOLDER,
            "configFile": editable::CONFIG_FILE,
            "notConfig": editable::NOT_CONFIG,
            "windowsRuntimeClass": host::WINDOWS_RUNTIME_CLASS,
            "initProgram": host::INIT_PROGRAM,
            "initImage": host::INIT_IMAGE,
            "killsPid1": host::KILLS_PID_1,
            "requirepass": passwords::REQUIREPASS,
            "shellVariable": passwords::SHELL_VARIABLE,
            "shellFile": passwords::SHELL_FILE,
            "noShellSyntax": passwords::NO_SHELL_SYNTAX,
            "javaImage": java::image_pattern(),
            "javaCommand": java::COMMAND,
            "javaVariable": java::VARIABLE,
            "ingressImage": Recipe::pattern_for(&ingress_names.join("|")),
        },
    });
    assert_generated("deploy/chart/files/injection.json", &format!("{table:#}\n"));
}

/// `None` for a recipe that cannot be injected.
fn entry(recipe: &Recipe) -> Option<(String, Value)> {
    let text = recipe_config(recipe.name);
    let config = ConfigFiles::new(vec![(recipe.name.into(), text.clone())]).unwrap();
    let needs = Needs::of(config.services());
    if needs.supervisor {
        return None;
    }
    let paths = needs.paths.iter();
    let paths = paths.map(|(usage, path)| json!({"use": name_of(*usage), "path": path}));
    let editable = needs.editable.iter().map(|pattern| pattern.0.as_str());
    let settings = recipe.settings.iter();
    let settings = settings.map(|setting| (setting.name.to_owned(), json!(setting.example())));
    let entry = json!({
        "config": text,
        "image": recipe.image_pattern().unwrap_or_default(),
        "settings": Map::from_iter(settings),
        "canOffer": recipe.can_offer(),
        "process": needs.process,
        "commands": needs.commands,
        "appUser": needs.app_user(),
        "secrets": needs.secrets,
        "mebibytes": sizing::memory_limit(&needs),
        "paths": Vec::from_iter(paths),
        "editable": Vec::from_iter(editable),
        "placeholders": needs.placeholders,
    });
    Some((recipe.name.to_owned(), entry))
}

fn name_of(usage: PathUse) -> &'static str {
    match usage {
        PathUse::File => "file",
        PathUse::Folder => "folder",
        PathUse::Edit => "edit",
        PathUse::Base => "base",
        PathUse::Socket => "socket",
        PathUse::Journal { .. } => "journal",
        PathUse::Source => "source",
    }
}
