//! `configurator inject`

use std::{
    fs::File,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, bail};
use configurator_config::Recipe;
use configurator_ctl::{
    inject,
    inject::{ConfigFiles, Document, Options, Output, Resources, RunFrom, Selection},
};
use configurator_util::{
    text::quoted,
    yaml,
    yaml::{ConfigError, ConfigFileError},
};

use crate::{
    Exit, common,
    common::{complain, print},
};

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
    /// Change only this workload; can be repeated [default: all]
    #[arg(long, value_name = "[KIND/]NAME")]
    workload: Vec<String>,
    /// The app's container [default: the pod's default container, or else its first]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// The namespace of workloads that name none. Needed only if the config has a source outside that namespace
    #[arg(short, long, value_parser = common::namespace)]
    namespace: Option<String>,
    /// Configurator's image
    #[arg(
        long,
        env = "CONFIGURATOR_IMAGE",
        hide_env_values = true,
        default_value = "localhost/configurator:dev",
        value_parser = image
    )]
    image: String,
    /// Run the sidecar from the app's image or from Configurator's [default: app, if the config needs the app's programs or UID]
    #[arg(long, value_name = "IMAGE")]
    run_from: Option<RunFrom>,
    /// The sidecar's port, for its startup probe and its metrics
    #[arg(long, default_value_t = 9797, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// The sidecar's resource requests
    #[arg(long, value_name = "LIST", default_value = "cpu=5m,memory=16Mi")]
    requests: Resources,
    /// The sidecar's resource limits. The commands that it runs count against them
    #[arg(long, value_name = "LIST", default_value = "memory=64Mi")]
    limits: Resources,
}

impl Args {
    pub fn run(self) -> Exit {
        let selection = Selection {
            workloads: self.workload.clone(),
            namespace: self.namespace.clone(),
        };
        let output = if self.remove {
            inject::remove(self.read_manifests()?, &selection)?
        } else {
            let (options, config) = (self.options()?, self.read_config()?);
            warn_of(config.warnings());
            inject::inject(self.read_manifests()?, &selection, &config, &options)?
        };
        self.show(&output)?;
        Ok(ExitCode::SUCCESS)
    }

    fn options(&self) -> Result<Options> {
        if let Some(resource) = self.requests.first_over(&self.limits) {
            bail!("the {resource} in --requests is over the one in --limits; raise --limits too");
        }
        Ok(Options {
            container: self.container.clone(),
            image: self.image.clone(),
            run_from: self.run_from,
            port: self.port,
            requests: self.requests.clone(),
            limits: self.limits.clone(),
        })
    }

    fn read_config(&self) -> Result<ConfigFiles> {
        let mut texts = Vec::new();
        for name in &self.recipe {
            let name = Recipe::named(name)?.name;
            texts.push((PathBuf::from(name), inject::recipe_config(name)));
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

fn image(text: &str) -> Result<String> {
    if text.is_empty() || !text.chars().all(|next| next.is_ascii_graphic()) {
        bail!("{} is not the name of an image", quoted(text));
    }
    Ok(text.to_owned())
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
    inject::parse(&text.map_err(|error| error.in_file(name))?, name)
}

fn warn_of(warnings: &[ConfigFileError]) {
    for warning in warnings {
        complain(&format!("warning: {warning}"));
    }
}
