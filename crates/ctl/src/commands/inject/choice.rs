//! Chooses the config and the container for one workload: by the flags, else as an earlier run did, else by its images.

use std::{collections::BTreeMap, path::PathBuf};

use configurator_config::{RECIPES, Recipe};

use super::{
    ConfigFiles, Options, Request,
    companions::Companions,
    given, java,
    manifest::Node,
    out_of_reach::inject_from_cluster,
    problem::{Refusal, Warning},
    program,
    program::Usage,
    recipe_use::{PASSWORD_ENV, RecipeUse, may_have_variable},
    record::Record,
    survey::Candidate,
};

pub struct Choice {
    pub record: Record,
    /// The app's place among the pod's `containers`.
    pub app_index: usize,
    /// The keys of an earlier run's ConfigMap that are not plain recipes.
    pub kept_files: BTreeMap<String, String>,
    /// Whether the ConfigMap is in the cluster and not among the manifests. It may have been edited there.
    pub leaves_config_map: bool,
    /// `None` where the request's own hold, since no earlier run adds to them.
    pub options: Option<Options>,
    pub warnings: Vec<Warning>,
}

/// Of the workloads that get the sidecar, `all` has at least one server of each recipe that has any.
pub fn choose(
    candidate: &Candidate,
    all: &[&Candidate],
    request: &Request,
) -> Result<Choice, Refusal> {
    let pod = candidate.pod();
    let earlier = Record::read(&candidate.object)?;
    let mut kept_files = BTreeMap::new();
    let mut leaves_config_map = false;

    let is_new = request.names_config() || !candidate.is_injected();
    let mut recipes = if request.names_config() {
        asked_for(candidate, all, earlier.as_ref(), request)
    } else if !candidate.is_injected() {
        vec![RecipeUse::new(by_images(pod, request)?.name)]
    } else if let Some(files) = &candidate.earlier_files {
        kept_files = files.clone();
        take_recipes(&mut kept_files)
    } else {
        leaves_config_map = !request.changes_recipes();
        recorded(candidate, earlier.as_ref())?
    };
    for recipe in &mut recipes {
        request.settings.apply_to(recipe);
        request.offer.apply_to(recipe);
    }

    let mut warnings = Vec::new();
    if candidate.is_injected() && earlier.is_none() {
        warnings.push(Warning::FlagsNotRecorded);
    }
    let earlier = earlier.unwrap_or_default();
    let (app_index, app) = find_app(pod, &recipes, &earlier, request, &mut warnings)?;
    check_password_variable(app, &recipes, request)?;
    if is_new {
        for recipe in &mut recipes {
            recipe.fit_to(app);
        }
    }
    let flags = request.given.over(&earlier.flags);
    let options = if earlier.flags.is_empty() {
        None
    } else {
        let options: Options = given::parse(&flags).map_err(|_| Refusal::BadRecord)?;
        options.check()?;
        Some(options)
    };
    Ok(Choice {
        record: Record {
            container: app.name().to_owned(),
            recipes,
            own_config: !kept_files.is_empty() || !request.files.is_empty(),
            flags,
        },
        app_index,
        kept_files,
        leaves_config_map,
        options,
        warnings,
    })
}

impl Choice {
    pub fn config(&self, request: &Request) -> Result<ConfigFiles, Refusal> {
        let mut config = ConfigFiles::new(self.texts(request))?;
        for (key, text) in &self.kept_files {
            config.keep(key, text)?;
        }
        Ok(config)
    }

    /// The path and text of each recipe, and of each file of `--config`.
    pub fn texts(&self, request: &Request) -> Vec<(PathBuf, String)> {
        let recipes = self.record.recipes.iter();
        let texts = recipes.map(|usage| (PathBuf::from(&usage.recipe), usage.text()));
        texts.chain(request.files.clone()).collect()
    }

    pub fn recipes(&self) -> impl Iterator<Item = &'static Recipe> {
        known(&self.record.recipes)
    }

    /// Such as `the recipe redis, for the container cache`.
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        for usage in &self.record.recipes {
            let mut part = format!("the recipe {}", usage.recipe);
            if !usage.with.is_empty() {
                let names: Vec<&str> = usage.with.keys().map(String::as_str).collect();
                part += &format!(" (with {})", names.join(", "));
            }
            if !usage.offer.is_empty() {
                part += &format!(" (offering {})", usage.offer.join(", "));
            }
            parts.push(part);
        }
        if self.record.own_config {
            parts.push("your config".to_owned());
        }
        let mut text = format!(
            "{}, for the container {}",
            parts.join(" and "),
            self.record.container
        );
        if self.leaves_config_map {
            text += "; its ConfigMap stays as it is";
        }
        text
    }
}

/// Those of `--recipe`, with the settings that they had. One whose program only other workloads run is left to those.
fn asked_for(
    candidate: &Candidate,
    all: &[&Candidate],
    earlier: Option<&Record>,
    request: &Request,
) -> Vec<RecipeUse> {
    let runs = |workload: &Candidate, recipe: &Recipe| {
        program::usage(workload.pod(), recipe) == Some(Usage::Server)
    };
    let runs_one = request.recipes.iter().any(|recipe| runs(candidate, recipe));
    let earlier = earlier.map_or(&[][..], |record| &record.recipes);

    let mut recipes = Vec::new();
    for recipe in &request.recipes {
        if runs_one && !runs(candidate, recipe) && all.iter().any(|other| runs(other, recipe)) {
            continue;
        }
        let kept = earlier.iter().find(|usage| usage.recipe == recipe.name);
        recipes.push(kept.cloned().unwrap_or_else(|| RecipeUse::new(recipe.name)));
    }
    recipes
}

fn by_images(pod: &Node, request: &Request) -> Result<&'static Recipe, Refusal> {
    let recipe_in = |name: &str| {
        let mut containers = program::containers(pod).iter();
        let container = containers.find(|container| container.name() == name);
        container.map(program::recipe_for)
    };
    if let Some(name) = &request.selection.container {
        let recipe = recipe_in(name).ok_or_else(|| Refusal::no_such_container(name, pod))?;
        return recipe.ok_or_else(|| {
            Refusal::UnknownProgram(format!("the image of the container `{name}`"))
        });
    }

    let ranks = RECIPES
        .iter()
        .filter_map(|recipe| program::rank(pod, recipe));
    let best = ranks.min().ok_or_else(|| Refusal::unknown_program([pod]))?;
    let mut found: Vec<&Recipe> = RECIPES.iter().collect();
    found.retain(|recipe| program::rank(pod, recipe) == Some(best));
    let of_default = program::default_container(pod)
        .and_then(recipe_in)
        .flatten()
        .filter(|recipe| recipe.name != java::RECIPE);
    match (&found[..], of_default) {
        ([only], _) => Ok(only),
        (_, Some(recipe)) => Ok(recipe),
        _ => Err(Refusal::SeveralPrograms(
            found.iter().map(|it| it.name).collect(),
        )),
    }
}

/// Takes out the files that are plain recipes, and leaves those that the user has written or edited.
fn take_recipes(files: &mut BTreeMap<String, String>) -> Vec<RecipeUse> {
    let mut recipes = Vec::new();
    files.retain(|key, text| {
        let recipe = RecipeUse::read(key, text);
        recipes.extend(recipe.clone());
        recipe.is_none()
    });
    recipes
}

fn recorded(candidate: &Candidate, earlier: Option<&Record>) -> Result<Vec<RecipeUse>, Refusal> {
    match earlier {
        Some(record) if !record.own_config && !record.recipes.is_empty() => {
            Ok(record.recipes.clone())
        }
        _ => {
            let workload = &candidate.workload;
            let config_map = Companions::of(workload, None).name();
            let both = format!("{workload} configmap/{config_map}");
            Err(Refusal::NoEarlierConfig(inject_from_cluster(
                &candidate.object,
                &both,
            )))
        }
    }
}

/// The container that was asked for, the earlier one, the program's, or else the one that `kubectl logs` would take.
fn find_app<'a>(
    pod: &'a Node,
    recipes: &[RecipeUse],
    earlier: &Record,
    request: &Request,
    warnings: &mut Vec<Warning>,
) -> Result<(usize, &'a Node), Refusal> {
    let containers = program::containers(pod);
    let first = containers.first().ok_or(Refusal::NoContainers)?;
    let named = |name: &str| {
        let mut numbered = containers.iter().enumerate();
        numbered
            .find(|(_, container)| container.name() == name)
            .ok_or_else(|| Refusal::no_such_container(name, pod))
    };
    if let Some(name) = &request.selection.container {
        return named(name);
    }
    let was_used = |recipe: &&Recipe| earlier.recipes.iter().any(|it| it.recipe == recipe.name);
    if !earlier.container.is_empty()
        && request.recipes.iter().all(was_used)
        && let Ok(app) = named(&earlier.container)
    {
        return Ok(app);
    }
    for recipe in known(recipes).chain(request.programs()) {
        // The server then has an image of another name, beside a helper that has the usual one.
        if program::usage(pod, recipe) == Some(Usage::Client) && request.names_config() {
            continue;
        }
        if let Some(container) = program::container_of(pod, recipe)? {
            return named(container.name());
        }
    }
    if let Some(name) = program::default_container(pod) {
        return named(name);
    }
    if containers.len() > 1 {
        warnings.push(Warning::SeveralContainers(first.name().to_owned()));
    }
    Ok((0, first))
}

/// Many passwords would pass for the name of a variable.
fn check_password_variable(
    app: &Node,
    recipes: &[RecipeUse],
    request: &Request,
) -> Result<(), Refusal> {
    let mut names = recipes
        .iter()
        .filter_map(|usage| usage.with.get(PASSWORD_ENV));
    if request.settings.has(PASSWORD_ENV) && !names.all(|name| may_have_variable(app, name)) {
        return Err(Refusal::NoPasswordVariable(app.name().to_owned()));
    }
    Ok(())
}

fn known(recipes: &[RecipeUse]) -> impl Iterator<Item = &'static Recipe> {
    let names = recipes.iter().map(|usage| usage.recipe.as_str());
    names.filter_map(|name| Recipe::named(name).ok())
}
