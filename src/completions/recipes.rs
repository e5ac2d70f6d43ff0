//! The names of recipes and of their settings, for `inject` and `attach`. They need no cluster.

use std::collections::BTreeSet;

use configurator_config::RECIPES;

use super::line::Line;

/// Those that start with what has been typed.
pub fn names_for(line: &Line) -> BTreeSet<String> {
    let mut names = match (line.command.as_str(), line.open_flag.as_deref()) {
        ("inject" | "attach" | "set", Some("recipe")) => {
            RECIPES.iter().map(|it| it.name.to_owned()).collect()
        }
        ("inject" | "attach" | "set", Some("with")) => settings(line),
        _ => BTreeSet::new(),
    };
    names.retain(|name| name.starts_with(&line.typed));
    names
}

/// `KEY=` for each setting of the line's recipe, or of all. After the `=` of a switch, its values.
fn settings(line: &Line) -> BTreeSet<String> {
    let of_service = line
        .positionals
        .first()
        .filter(|word| line.command == "set" && !word.contains(['/', '=']));
    let named = line.flags.get("recipe").or(of_service);
    let recipes = RECIPES.iter();
    let recipes = recipes.filter(|recipe| named.is_none_or(|name| name == recipe.name));
    let mut names = BTreeSet::new();
    for setting in recipes.flat_map(|recipe| recipe.settings) {
        let key = format!("{}=", setting.name);
        if !line.typed.starts_with(&key) {
            names.insert(key);
        } else if setting.example().contains('|') {
            let values = setting.example().split('|');
            names.extend(values.map(|value| format!("{key}{value}")));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    #[test]
    fn inject_offers_recipes_and_their_settings() {
        let table = [
            ("c inject --recipe re", "redis"),
            ("c inject --recipe zap --with ", "max_ttl= path= port="),
            ("c inject --with=password_", "password_env= password_file="),
            ("c inject --recipe redis --with tls=", "tls=false tls=true"),
            ("c attach --recipe re", "redis"),
            ("c set zap --attach --with ", "max_ttl= path= port="),
            ("c inject --with port=", ""),
            ("c inject ", ""),
        ];
        for (text, expected) in table {
            let names = names_for(&Line::parse(text, Cli::command()).unwrap());
            assert_eq!(Vec::from_iter(names).join(" "), expected, "{text}");
        }
    }
}
