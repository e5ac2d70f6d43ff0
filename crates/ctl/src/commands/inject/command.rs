//! The command line of `inject`, and the files that it reads.

use std::{
    fs::File,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use configurator_config::Recipe;
use configurator_util::{
    console::{complain, print},
    yaml,
    yaml::{ConfigError, ConfigFileError},
};

use super::{ConfigFiles, Document, Options, Output, Selection, parse, recipe_config};

const MAX_MANIFEST_MEBIBYTES: usize = 32;

const AFTER_HELP: &str = "\
Examples:
  configurator inject --recipe redis deployment.yaml | kubectl apply -f -
  helm template shop ./chart | configurator inject --config app.yaml --workload deployment/web
  configurator inject --remove injected.yaml

It needs no cluster and changes no file.";

/// Add the sidecar, its config and its RBAC to the workloads in manifests, and print the result
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("what").args(["recipe", "config", "remove"]).multiple(true).required(true),
    after_help = AFTER_HELP
)]
pub struct Args {
    /// YAML or JSON files, or folders of YAML files [default: stdin]
    manifests: Vec<PathBuf>,
    /// Use this built-in config (see `configurator recipes`); can be repeated
    #[arg(long, value_name = "NAME")]
    recipe: Vec<String>,
    /// A config file, or a folder of them; can be repeated
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    /// Remove what an earlier inject added
    #[arg(long, conflicts_with_all = ["recipe", "config", "container", "run_from", "port", "requests", "limits"])]
    remove: bool,
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let output = if self.remove {
            super::remove(self.read_manifests()?, &self.selection)?
        } else {
            if let Some(resource) = self.options.requests.first_over(&self.options.limits) {
                bail!(
                    "the {resource} in --requests is over the one in --limits; raise --limits too"
                );
            }
            let config = self.read_config()?;
            warn_of(config.warnings());
            super::inject(
                self.read_manifests()?,
                &self.selection,
                &config,
                &self.options,
            )?
        };
        Ok(self.show(&output)?)
    }

    fn read_config(&self) -> Result<ConfigFiles> {
        let mut texts = Vec::new();
        for name in &self.recipe {
            let name = Recipe::named(name)?.name;
            texts.push((PathBuf::from(name), recipe_config(name)));
        }
        for path in &self.config {
            for file in yaml_files(path)? {
                let text = yaml::read(&file).map_err(|error| error.in_file(&file))?;
                texts.push((file, text));
            }
        }
        Ok(ConfigFiles::new(texts)?)
    }

    fn read_manifests(&self) -> Result<Vec<Document>> {
        if self.manifests.is_empty() {
            if io::stdin().is_terminal() {
                bail!("no manifests were given; name their files, or pipe them in");
            }
            return Ok(read_stdin()?);
        }
        let mut documents = Vec::new();
        for path in &self.manifests {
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

    fn show(&self, output: &Output) -> io::Result<()> {
        warn_of(&output.warnings);
        if output.workloads == 0 && self.remove {
            complain("warning: no workload in the manifests has an injected sidecar");
        } else if output.workloads == 0 {
            complain("warning: the manifests have no workload");
        }
        print(&output.manifests)
    }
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
