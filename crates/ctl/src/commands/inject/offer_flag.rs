//! The words of `--offer`.

use anyhow::{Result, bail};
use configurator_config::{RECIPES, Recipe, is_setting_pattern};
use configurator_util::text::quoted;

use super::recipe_use::RecipeUse;

/// `None` without the flag, so that an earlier run's offer stays. `--offer=` takes that back.
#[derive(Debug, Default)]
pub struct OfferFlag(Option<Vec<String>>);

impl OfferFlag {
    pub fn parse(given: &[String]) -> Result<Self> {
        if given.is_empty() {
            return Ok(Self(None));
        }
        let mut words: Vec<String> = Vec::new();
        for word in given.iter().map(|word| word.trim()) {
            if word.is_empty() || words.iter().any(|earlier| earlier == word) {
                continue;
            }
            if !is_setting_pattern(word) {
                bail!(
                    "--offer takes `all`, or names and patterns such as work_mem,'log_*', and not {}",
                    quoted(word)
                );
            }
            words.push(word.to_owned());
        }
        Ok(Self(Some(words)))
    }

    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    pub fn words(&self) -> &[String] {
        self.0.as_deref().unwrap_or_default()
    }

    /// At least one of the recipes must have settings to offer.
    pub fn check(&self, recipes: &[&'static Recipe]) -> Result<()> {
        if self.is_given() && recipes.is_empty() {
            bail!(
                "--offer is for a recipe, and this config is your own; \
                 put `offer:` into it, or replace it with --recipe"
            );
        }
        if self.words().is_empty() || recipes.iter().any(|recipe| recipe.can_offer()) {
            return Ok(());
        }
        let given = Vec::from_iter(recipes.iter().map(|recipe| recipe.name));
        let able = RECIPES.iter().filter(|recipe| recipe.can_offer());
        let able = Vec::from_iter(able.map(|recipe| recipe.name));
        bail!(
            "--offer is for the recipes {}, and not for {}",
            able.join(", "),
            given.join(" or ")
        )
    }

    pub fn apply_to(&self, usage: &mut RecipeUse) {
        if let Some(words) = &self.0
            && Recipe::named(&usage.recipe).is_ok_and(Recipe::can_offer)
        {
            usage.offer.clone_from(words);
        }
    }
}
