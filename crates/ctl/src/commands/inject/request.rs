//! What one run of `inject` is asked to do.

use std::path::PathBuf;

use anyhow::Result;
use configurator_config::Recipe;

use super::{
    Options, Selection, config_files::documents_of, given::GivenFlags, offer_flag::OfferFlag,
    recipe_use::Settings,
};

pub struct Request {
    pub selection: Selection,
    /// Those of `--recipe`.
    pub recipes: Vec<&'static Recipe>,
    /// The path and text of each file of `--config`.
    pub files: Vec<(PathBuf, String)>,
    /// For each service in those files, the recipe that it builds on.
    pub recipes_in_files: Vec<Option<&'static Recipe>>,
    /// The names of the services in those recipes and files.
    pub services: Vec<String>,
    pub settings: Settings,
    pub offer: OfferFlag,
    pub options: Options,
    pub given: GivenFlags,
}

impl Request {
    /// Whether the user has said which config to use.
    pub fn names_config(&self) -> bool {
        !self.recipes.is_empty() || !self.files.is_empty()
    }

    /// Whether the flags change a recipe that an earlier run has written.
    pub fn changes_recipes(&self) -> bool {
        !self.settings.is_empty() || self.offer.is_given()
    }

    /// Whether `--with` and `--offer` fit these recipes.
    pub fn check_flags_for(&self, recipes: &[&'static Recipe]) -> Result<()> {
        self.settings.check(recipes)?;
        self.offer.check(recipes)
    }

    /// The recipes that the user has named, by flags or in files.
    pub fn programs(&self) -> impl Iterator<Item = &'static Recipe> {
        let in_files = self.recipes_in_files.iter().flatten();
        self.recipes.iter().chain(in_files).copied()
    }

    pub fn has_only_recipes(&self) -> bool {
        self.recipes_in_files.iter().all(Option::is_some)
    }
}

pub fn recipes_in(files: &[(PathBuf, String)]) -> Vec<Option<&'static Recipe>> {
    let services = files.iter().flat_map(|(_, text)| documents_of(text));
    services
        .map(|service| Recipe::named(service.get("recipe").text()?).ok())
        .collect()
}
