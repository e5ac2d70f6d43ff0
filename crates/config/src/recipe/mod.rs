//! The configs under config/, built into the program, and what `recipe: NAME` makes of one.

mod catalog;
mod merge;
mod replace;
mod setting;
#[cfg(test)]
mod tests;

pub use catalog::RECIPES;
use configurator_util::{
    text::{head, suggest},
    yaml,
    yaml::ConfigError,
};
use replace::{Replacements, replace_in_tree};
use serde_json::Value;
pub use setting::Setting;
use setting::Target;

use crate::{functions, shape::Text, spec, validate::Role};

const MAX_SHOWN_NAME_BYTES: usize = 80;

pub struct Recipe {
    pub name: &'static str,
    pub summary: &'static str,
    /// A whole config. It is parsed only when a config names the recipe.
    pub text: &'static str,
    pub settings: &'static [Setting],
}

#[derive(Debug, thiserror::Error)]
#[error("unknown recipe `{name}`; {suggestion}")]
pub struct UnknownRecipe {
    name: String,
    suggestion: String,
}

/// The whole service that a document stands for: its recipe, if it names one, under its own keys.
///
/// All that comes from the recipe is on line 1.
pub(super) fn expand(own: spec::Service, role: Role) -> Result<spec::Service, ConfigError> {
    let Some(name) = &own.recipe else {
        check_without_recipe(&own)?;
        return Ok(own);
    };
    let recipe = Recipe::named(name.as_str()).map_err(|error| name.error(error))?;
    let mut tree: Value = parse_one(recipe.text)?;
    recipe.remove_parameters(&mut tree, &own)?;
    recipe.apply_settings(&mut tree, &own, role)?;
    // JSON is YAML on one line, with each text in quotes.
    let base = parse_one(&tree.to_string())?;
    merge::service(own, base)
}

fn check_without_recipe(spec: &spec::Service) -> Result<(), ConfigError> {
    if let Some(with) = &spec.with {
        return Err(with.error("`with` needs a `recipe` beside it"));
    }
    if let Some(remove) = &spec.remove {
        return Err(remove.error("`remove` needs a `recipe` beside it"));
    }
    Ok(())
}

fn parse_one<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
    let mut documents = yaml::documents(text, |_| {})?;
    Ok(documents.remove(0))
}

impl Recipe {
    pub fn named(name: &str) -> Result<&'static Self, UnknownRecipe> {
        let found = RECIPES.iter().find(|recipe| recipe.name == name);
        found.ok_or_else(|| UnknownRecipe {
            name: head(name, MAX_SHOWN_NAME_BYTES).to_owned(),
            suggestion: suggest(name, RECIPES.iter().map(|recipe| recipe.name)),
        })
    }

    /// Whether it has `settings.each`, so that a config may `offer` what its program lists.
    pub fn can_offer(&self) -> bool {
        self.text.lines().any(|line| line == "  each:")
    }

    /// A regex for a container's whole `image`, if the recipe's program comes in images of its own.
    pub fn image_pattern(&self) -> Option<String> {
        let mut table = catalog::IMAGE_NAMES.iter();
        let (_, names) = table.find(|(recipe, _)| *recipe == self.name)?;
        Some(Self::pattern_for(&names.join("|")))
    }

    /// A regex for the images whose name matches `names`, with any registry, tag and digest.
    pub fn pattern_for(names: &str) -> String {
        format!("^(.*/)?({names})(-fips)?(:[^/]*)?(@[^/]*)?$")
    }

    /// The recipe with the code of its `functions` written out, so that it shows all that it runs and never changes.
    pub fn written_out(&self) -> String {
        let mut text = String::new();
        for line in self.text.lines() {
            let list = line.strip_prefix("functions: [");
            let Some(names) = list.and_then(|list| list.strip_suffix(']')) else {
                text += &format!("{line}\n");
                continue;
            };
            text += "functions:\n";
            for name in names.split(", ") {
                text += "  - |\n";
                for code in functions::resolve(name).unwrap_or(name).lines() {
                    text += format!("    {code}").trim_end();
                    text.push('\n');
                }
            }
        }
        text
    }

    /// Takes out the parameters under `remove`. A template that reads one gets its default instead.
    fn remove_parameters(&self, tree: &mut Value, own: &spec::Service) -> Result<(), ConfigError> {
        let removed = own.remove.as_deref().map_or(&[][..], Vec::as_slice);
        let parameters = tree["parameters"].as_object().cloned().unwrap_or_default();
        for name in removed {
            if !parameters.contains_key(name.as_str()) {
                let known = parameters.keys().map(String::as_str);
                return Err(self.unknown("parameter", name.as_str(), name, known));
            }
        }

        let mut replacements = Replacements::default();
        for (name, definition) in &parameters {
            let reference = format!("parameters.{}", name.trim_end_matches(".*"));
            let is_removed = removed.iter().any(|removed| removed.as_str() == name);
            let is_redefined = own.parameters().any(|(own_name, _)| own_name == name);
            if is_removed && let Some(remaining) = tree["parameters"].as_object_mut() {
                remaining.remove(name);
            }
            if is_removed && !is_redefined {
                replacements.insert(reference, expression_when_unset(name, definition));
            } else {
                // Guards it from the replacement of a shorter name that it starts with.
                replacements.insert(reference.clone(), reference);
            }
        }
        replace_in_tree(tree, &replacements);
        Ok(())
    }

    fn apply_settings(
        &self,
        tree: &mut Value,
        own: &spec::Service,
        role: Role,
    ) -> Result<(), ConfigError> {
        let mut replacements = Replacements::default();
        if let Role::Agent { folder } = role
            && catalog::WITH_PRIVATE_FILES.contains(&self.name)
        {
            replacements.insert(catalog::SHARED_PATH.to_owned(), folder.to_owned());
        }
        let mut variables = Vec::new();
        let mut keys = Vec::new();
        for (name, text) in own.with.iter().flat_map(|with| with.iter()) {
            let setting = self.setting(name, text)?;
            let value = setting.accept(text)?;
            match setting.target {
                Target::Text(default) => {
                    replacements.insert(default.to_owned(), value.to_owned());
                }
                Target::Override(name) => {
                    variables.push((name, value.to_owned()));
                }
                Target::Key(key) => keys.push((key, value)),
                Target::Password(name) => {
                    let template = format!("{{{{ env[\"{value}\"] }}}}");
                    variables.push(("WITH_PASSWORD", template.clone()));
                    variables.push((name, template));
                }
            }
        }
        replace_in_tree(tree, &replacements);
        for (key, value) in keys {
            tree[key] = value.into();
        }
        for (name, template) in variables {
            tree["env"][name] = template.into();
        }
        Ok(())
    }

    fn setting(&self, name: &str, place: &Text) -> Result<&'static Setting, ConfigError> {
        let found = self.settings.iter().find(|setting| setting.name == name);
        found.ok_or_else(|| {
            let known = self.settings.iter().map(|setting| setting.name);
            self.unknown("setting", name, place, known)
        })
    }

    fn unknown<'a>(
        &self,
        what: &str,
        name: &str,
        place: &Text,
        known: impl IntoIterator<Item = &'a str>,
    ) -> ConfigError {
        place.error(format!(
            "the recipe `{}` has no {what} `{}`; {}",
            self.name,
            head(name, MAX_SHOWN_NAME_BYTES),
            suggest(name, known)
        ))
    }
}

/// What a template reads of a parameter that no Generic sets, as a template would write it.
fn expression_when_unset(name: &str, definition: &Value) -> String {
    if name.ends_with(".*") {
        return "{}".to_owned();
    }
    match definition.get("default") {
        Some(default) => default.to_string(),
        None => "none".to_owned(),
    }
}
