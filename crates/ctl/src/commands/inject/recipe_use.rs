//! A recipe with its settings, as `--recipe`, `--with` and `--offer` give it.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use configurator_config::{Recipe, Setting};
use configurator_util::{
    secret::is_secret_name,
    text::{quoted, suggest},
};
use serde::{Deserialize, Serialize};

use super::{
    config_files::{documents_of, recipe_config},
    manifest,
    manifest::{Node, map},
    workload::{command_line, declares, mount_path},
};

pub const PASSWORD_ENV: &str = "password_env";
/// That image names its config in a script, and not in the container's command line.
const BITNAMI_PGBOUNCER_FOLDER: &str = "/opt/bitnami/pgbouncer/conf";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecipeUse {
    pub recipe: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub with: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offer: Vec<String>,
}

/// The values of `--with`. An empty one takes back that of an earlier run.
#[derive(Debug, Default)]
pub struct Settings(BTreeMap<String, String>);

impl RecipeUse {
    pub fn new(recipe: &str) -> Self {
        Self {
            recipe: recipe.to_owned(),
            with: BTreeMap::new(),
            offer: Vec::new(),
        }
    }

    /// `None` unless this key and text of a ConfigMap are just as `inject` writes them.
    pub fn read(key: &str, text: &str) -> Option<Self> {
        let mut found = Self::new(key.strip_suffix(".yaml")?);
        let service = documents_of(text).into_iter().next()?;
        for word in service.get("offer").items() {
            found.offer.push(word.text()?.to_owned());
        }
        for (name, value) in service.get("with").entries() {
            found
                .with
                .insert(name.text()?.to_owned(), value.text()?.to_owned());
        }
        (found.text() == text).then_some(found)
    }

    /// Finds what a recipe cannot find at run time: the file that it edits decides the pod's mounts.
    pub fn fit_to(&mut self, app: &Node) {
        if self.recipe != "pgbouncer" || self.with.contains_key("config") {
            return;
        }
        let words = command_line(app).into_iter();
        let named = words.flat_map(str::split_whitespace).map(str::to_owned);
        let named = named.filter(|word| word.starts_with('/') && word.ends_with(".ini"));
        let mounted = app.get("volumeMounts").items().iter().map(mount_path);
        let mounted = mounted.filter_map(pgbouncer_config_at);
        if let Some(path) = named.chain(mounted).next()
            && let Some(setting) = self.setting("config")
            && setting.default_value() != Some(&path)
            && setting.check(&path).is_ok()
        {
            self.with.insert(setting.name.to_owned(), path);
        }
    }

    fn setting(&self, name: &str) -> Option<&'static Setting> {
        let settings = Recipe::named(&self.recipe).ok()?.settings;
        settings.iter().find(|setting| setting.name == name)
    }

    /// As a service config.
    pub fn text(&self) -> String {
        let mut text = recipe_config(&self.recipe);
        if !self.offer.is_empty() {
            text += &format!("offer: {}\n", serde_json::json!(self.offer));
        }
        if !self.with.is_empty() {
            let mut with = map! {};
            for (name, value) in &self.with {
                with.set(name, value.as_str());
            }
            text += &manifest::write(&map! {"with": with});
        }
        text
    }
}

/// The path of pgbouncer.ini, if a mount at this path tells it.
fn pgbouncer_config_at(mount: String) -> Option<String> {
    if mount == BITNAMI_PGBOUNCER_FOLDER {
        return Some(format!("{BITNAMI_PGBOUNCER_FOLDER}/pgbouncer.ini"));
    }
    mount.ends_with("/pgbouncer.ini").then_some(mount)
}

impl Settings {
    /// No error shows a value, since any may be a password. clap's own errors would.
    pub fn parse(pairs: &[String]) -> Result<Self> {
        let mut settings = BTreeMap::new();
        for pair in pairs {
            let Some((name, value)) = pair.split_once('=') else {
                bail!("write --with as KEY=VALUE, such as --with port=6380");
            };
            let is_password = name.to_lowercase().contains("pass");
            if is_password && !name.starts_with("password_") {
                bail!(
                    "--with takes no password, since it would be stored in a ConfigMap; \
                     give --with password_env=VARIABLE or --with password_file=PATH"
                );
            }
            if settings.insert(name.to_owned(), value.to_owned()).is_some() {
                bail!("--with gives {} twice", quoted(name));
            }
        }
        Ok(Self(settings))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a value that should name a variable or a file does not look like either.
    pub fn may_hold_password(&self) -> bool {
        let mut settings = self.0.iter();
        settings.any(|(name, value)| {
            name.starts_with("password") && !value.starts_with('/') && !is_usual_variable(value)
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Each setting must be one of exactly one of the recipes, and have a value that fits it.
    pub fn check(&self, recipes: &[&'static Recipe]) -> Result<()> {
        if recipes.is_empty() && !self.is_empty() {
            bail!(
                "--with is for a recipe that inject writes out, and this config is your own; \
                 put `with:` into it, or replace it with --recipe"
            );
        }
        for (name, value) in &self.0 {
            let mut found = Vec::new();
            for recipe in recipes {
                let mut settings = recipe.settings.iter();
                found.extend(
                    settings
                        .find(|it| it.name == name)
                        .map(|it| (recipe.name, it)),
                );
            }
            match found[..] {
                [] => return Err(unknown_setting(name, recipes)),
                [_] if value.is_empty() => {}
                [(_, setting)] => setting
                    .check(value)
                    .map_err(|fault| anyhow!("--with: {fault}"))?,
                [(first, _), (second, _), ..] => bail!(
                    "--with: both {first} and {second} have the setting `{name}`; \
                     run inject for one --recipe at a time, or put both into a --config"
                ),
            }
        }
        Ok(())
    }

    /// Gives the recipe those of the settings that it has.
    pub fn apply_to(&self, usage: &mut RecipeUse) {
        for (name, value) in &self.0 {
            if value.is_empty() {
                usage.with.remove(name);
            } else if usage.setting(name).is_some() {
                usage.with.insert(name.clone(), value.clone());
            }
        }
    }
}

/// Those of `envFrom` cannot be seen, so any that is named like a password's may be among them.
pub fn may_have_variable(container: &Node, name: &str) -> bool {
    let has_unseen = !container.get("envFrom").items().is_empty();
    declares(container, name) || (has_unseen && is_usual_variable(name))
}

/// Such as `DB_PASSWORD`. Capitals alone do not tell, and neither does `PASSWORD123`.
fn is_usual_variable(name: &str) -> bool {
    let is_usual = |next: char| next.is_ascii_uppercase() || next.is_ascii_digit() || next == '_';
    let ends_in_letter = name.ends_with(|last: char| last.is_ascii_uppercase());
    name.chars().all(is_usual) && ends_in_letter && is_secret_name(name)
}

fn unknown_setting(name: &str, recipes: &[&'static Recipe]) -> anyhow::Error {
    let names: Vec<&str> = recipes.iter().map(|recipe| recipe.name).collect();
    let settings = recipes.iter().flat_map(|recipe| recipe.settings);
    anyhow!(
        "--with: {} is not a setting of {}; {}",
        quoted(name),
        names.join(" or "),
        suggest(name, settings.map(|setting| setting.name))
    )
}
