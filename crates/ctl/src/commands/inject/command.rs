//! The command line of `inject`, and the files that it reads.

use std::{
    env,
    fs::File,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow, bail};
use configurator_config::Recipe;
use configurator_util::{
    console::{complain, print},
    yaml,
    yaml::{ConfigError, ConfigFileError},
};
use kube::config::Kubeconfig;

use super::{
    ConfigFiles, Document, Options, Output, Refused, Request, Selection, given,
    given::GivenFlags,
    offer_flag::OfferFlag,
    parse, program,
    recipe_use::{RecipeUse, Settings},
    refused::{Flag, Missing},
    request::recipes_in,
};
use crate::cluster::ClusterOptions;

const MAX_MANIFEST_MEBIBYTES: usize = 32;

const AFTER_HELP: &str = "\
Examples:
  configurator inject deployment.yaml | kubectl apply -f -
  configurator inject --recipe redis --with port=6380 deployment.yaml
  configurator inject --offer all postgres.yaml
  helm template shop ./chart | configurator inject --config app.yaml --workload deployment/web
  configurator inject --remove injected.yaml

Without --recipe or --config, it picks the recipe and the container by the images. A second run keeps the config and
the flags of the first, unless you give others; `--with KEY=` takes a setting back, and `--offer=` the offer.
It needs no cluster and changes no file.";

/// Add the sidecar, its config and its RBAC to the workloads in manifests, and print the result
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// YAML or JSON files, or folders of YAML files [default: stdin]
    manifests: Vec<PathBuf>,
    #[command(flatten)]
    configs: ConfigFlags,
    /// Remove what an earlier inject added
    #[arg(long, conflicts_with_all = ["recipe", "with", "offer", "config", "container", "run_from", "service_account", "port", "requests", "limits", "copy_from_image"])]
    remove: bool,
    #[command(flatten)]
    selection: Selection,

    // Before `options`, which takes its values out of clap's matches.
    #[command(flatten)]
    given: GivenFlags,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let paths = std::mem::take(&mut self.manifests);
        if self.remove {
            let output = super::remove(read_manifests(&paths)?, &self.selection)?;
            return show(
                &output,
                "no workload in the manifests has an injected sidecar",
            );
        }
        let request = self.into_request()?;
        let output = match super::inject(read_manifests(&paths)?, &request) {
            Ok(output) => output,
            // The command to try would show it.
            Err(error) if request.settings.may_hold_password() => return Err(error),
            Err(error) => return Err(add_retries(error)),
        };
        show(&output, "the manifests have no workload for the sidecar")
    }

    /// Checks all that can be checked without the manifests.
    pub(super) fn into_request(self) -> Result<Request> {
        self.options.check()?;
        self.configs.read(self.selection, self.options, self.given)
    }
}

/// The flags that choose the config, for `attach` too.
#[derive(Clone, Default, clap::Args)]
pub struct ConfigFlags {
    /// Use this built-in config (see `configurator recipes`); can be repeated [default: by the images]
    #[arg(long, value_name = "NAME")]
    pub recipe: Vec<String>,
    /// A setting of the recipe (see `configurator recipes NAME`); can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub with: Vec<String>,
    /// Also let operators set these settings of the recipe's program: `all`, or names and patterns with commas between
    #[arg(long, value_name = "SETTINGS", value_delimiter = ',')]
    pub offer: Vec<String>,
    /// A config file, or a folder of them; can be repeated
    #[arg(long, value_name = "PATH")]
    pub config: Vec<PathBuf>,
}

impl ConfigFlags {
    pub(super) fn read(
        &self,
        selection: Selection,
        options: Options,
        given: GivenFlags,
    ) -> Result<Request> {
        let settings = Settings::parse(&self.with)?;
        let mut recipes = Vec::new();
        let mut texts = Vec::new();
        for name in &self.recipe {
            recipes.push(recipe_named(name)?);
            texts.push((PathBuf::from(name), RecipeUse::new(name).text()));
        }
        let mut files = Vec::new();
        for path in &self.config {
            for file in yaml_files(path)? {
                let text = yaml::read(&file).map_err(|error| error.in_file(&file))?;
                files.push((file, text));
            }
        }
        texts.extend(files.clone());
        let config = ConfigFiles::new(texts)?;
        warn_of(config.warnings());

        let services = config.services().iter();
        let request = Request {
            selection,
            recipes,
            recipes_in_files: recipes_in(&files),
            files,
            services: services.map(|service| service.name.clone()).collect(),
            settings,
            offer: OfferFlag::parse(&self.offer)?,
            options,
            given,
        };
        if request.names_config() {
            request.check_flags_for(&request.recipes)?;
        }
        Ok(request)
    }
}

/// Valkey and MariaDB have the recipe of another program.
fn recipe_named(name: &str) -> Result<&'static Recipe> {
    match program::recipe_of(name) {
        Some(recipe) if recipe.name != name => {
            bail!("unknown recipe `{name}`; did you mean `{}`?", recipe.name)
        }
        _ => Ok(Recipe::named(name)?),
    }
}

/// Why `inject` with no flags refuses an object.
pub struct Obstacle {
    pub cause: String,
    /// Flags with which it does not.
    pub flags: Option<Vec<String>>,
    /// Whether all that it lacks is a config.
    pub needs_config: bool,
}

/// Runs `inject` on one object, and throws the output away.
pub fn try_on(object: &serde_json::Value) -> Result<(), Obstacle> {
    let attempt = |words: &[String]| {
        let request = given::parse::<Args>(words)?.into_request()?;
        super::inject(vec![Document::generated(object.clone().into())], &request)
    };
    let Err(error) = attempt(&[]) else {
        return Ok(());
    };
    let refused = error.downcast_ref::<Refused>();
    let retries = refused.iter().flat_map(|refused| &refused.retries);
    let mut retries = retries.map(|flags| replace_flags(&[], flags));
    Err(Obstacle {
        cause: refused.map_or(error.to_string(), |it| it.remark.error.message.clone()),
        flags: retries.find(|words| attempt(words).is_ok()),
        needs_config: refused.is_some_and(|refused| refused.missing == Some(Missing::Config)),
    })
}

/// Spells out this command again, for each way past a refusal.
fn add_retries(error: Error) -> Error {
    let Some(refused) = error.downcast_ref::<Refused>() else {
        return error;
    };
    let words = env::args_os().skip(1);
    let words: Vec<String> = words.map(|word| word.to_string_lossy().into()).collect();
    let mut message = refused.to_string();
    let for_missing = match refused.missing {
        Some(Missing::Namespace) => Some(vec![("namespace", context_namespace())]),
        Some(Missing::ConsentToCopy) => Some(vec![("copy-from-image", String::new())]),
        Some(Missing::Config) | None => None,
    };
    for flags in for_missing.iter().chain(&refused.retries) {
        let words = replace_flags(&words, flags);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        message += "\n  try: ";
        message += &ClusterOptions::default().command_line(&words);
    }
    anyhow!(message)
}

/// Where `kubectl apply` puts an object that names no namespace.
fn context_namespace() -> String {
    let kubeconfig = Kubeconfig::read().unwrap_or_default();
    let mut contexts = kubeconfig.contexts.into_iter();
    let current = contexts.find(|it| Some(&it.name) == kubeconfig.current_context.as_ref());
    let namespace = current.and_then(|it| it.context?.namespace);
    namespace.unwrap_or_else(|| "default".to_owned())
}

/// The words of a command line, with these flags in place of those that have the same names.
fn replace_flags(words: &[String], flags: &[Flag]) -> Vec<String> {
    let is_replaced = |word: &str| flags.iter().any(|(name, _)| word == format!("--{name}"));
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((flag, _)) if is_replaced(flag) => {}
            None if is_replaced(word) => {
                words.next();
            }
            _ => kept.push(word.clone()),
        }
    }
    // After `--`, every word is a file.
    let end = kept
        .iter()
        .position(|word| word == "--")
        .unwrap_or(kept.len());
    let new = flags
        .iter()
        .flat_map(|(name, value)| [format!("--{name}"), value.clone()])
        .filter(|word| !word.is_empty());
    kept.splice(end..end, new);
    kept
}

fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Document>> {
    if paths.is_empty() {
        if io::stdin().is_terminal() {
            bail!("no manifests were given; name their files, or pipe them in");
        }
        return Ok(read_stdin()?);
    }
    let mut documents = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            documents.extend(read_stdin()?);
            continue;
        }
        for file in yaml_files(path)? {
            let reader = File::open(&file)
                .map_err(|error| ConfigError::without_line(error).in_file(&file))?;
            documents.extend(read_documents(reader, &file)?);
        }
    }
    Ok(documents)
}

fn show(output: &Output, warning_if_unchanged: &str) -> Result<()> {
    for note in &output.notes {
        complain(note);
    }
    warn_of(&output.warnings);
    if output.workloads == 0 {
        complain(&format!("warning: {warning_if_unchanged}"));
    }
    Ok(print(&output.manifests)?)
}

/// A file, or those of a folder, which must have some.
fn yaml_files(path: &Path) -> Result<Vec<PathBuf>, ConfigFileError> {
    let files = yaml::files(path)?;
    if files.is_empty() {
        let error = ConfigError::without_line("the folder has no *.yaml or *.yml file");
        return Err(error.in_file(path));
    }
    Ok(files)
}

fn read_stdin() -> Result<Vec<Document>, ConfigFileError> {
    read_documents(io::stdin().lock(), Path::new("stdin"))
}

fn read_documents(reader: impl io::Read, name: &Path) -> Result<Vec<Document>, ConfigFileError> {
    let text = yaml::read_at_most(reader, MAX_MANIFEST_MEBIBYTES);
    parse(&text.map_err(|error| error.in_file(name))?, name)
}

fn warn_of(warnings: &[ConfigFileError]) {
    for warning in warnings {
        complain(&format!("warning: {warning}"));
    }
}
